package reader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/names"
)

// Cluster is the clients of one cluster.
type Cluster struct {
	Client client.Client
	Live   client.Reader
}

// Scope says where a Set looks for children, and what it means if it can't.
type Scope struct {
	Cluster // of the children
	*marks.Scheme
	Kinds      kinds.List
	Namespaces []string // nil for all
	Finalizer  finalizers.Finalizer

	reserved sync.Map // the names that Watch has taken on a manager
	turns
	absences
}

// HasFinalizer reports whether the Set has a finalizer.
func (s *Scope) HasFinalizer() bool { return s.Finalizer != finalizers.Finalizer{} }

// Covers reports whether Config.Namespaces allows a namespace.
func (s *Scope) Covers(namespace string) bool {
	return s.Namespaces == nil || slices.Contains(s.Namespaces, namespace)
}

// CheckName returns an error unless a later pass could find a child of the kind at id.
func (s *Scope) CheckName(k *kinds.Kind, id names.ID) error {
	// An unserved kind has no scope. Its list reports that, for this child alone.
	switch scope := k.Scope(); {
	case id.Name == "":
		return errors.New("it has no name; a later pass could not find a generated one, so name it with package names")
	case scope == meta.RESTScopeNameNamespace && id.Namespace == "":
		return errors.New("its kind is namespaced; set its namespace")
	case scope == meta.RESTScopeNameRoot && id.Namespace != "":
		return errors.New("its kind is cluster-scoped; leave its namespace empty")
	case !s.Covers(id.Namespace):
		return errors.New("it is outside Config.Namespaces, where a later pass could not find it")
	}
	return nil
}

// CoversOwner reports whether Config.Namespaces allows an owner's namespace.
func (s *Scope) CoversOwner(namespace string) bool {
	return namespace == "" || s.Remote || s.Covers(namespace)
}

// Searched returns the namespaces in which to list a kind, where "" stands for all.
// home is the owner's namespace, or "" for the children of all owners.
func (s *Scope) Searched(k *kinds.Kind, home string) []string {
	switch {
	case s.Namespaces != nil && k.Scope() == meta.RESTScopeNameRoot:
		return nil
	case s.Namespaces == nil && s.HasFinalizer():
		return []string{""}
	case s.Namespaces == nil, home != "" && !s.HasFinalizer():
		return []string{home} // all children have refs, so a Role is enough
	}
	return s.Namespaces
}

// ListIn lists a kind of child in each of the namespaces.
func (s *Scope) ListIn(ctx context.Context, from client.Reader, k *kinds.Kind, namespaces []string, opts ...client.ListOption) (all []client.Object, _ error) {
	for _, namespace := range namespaces {
		objs, err := k.List(ctx, from, append(slices.Clip(opts), client.InNamespace(namespace))...)
		if apierrors.IsForbidden(err) && namespace == "" {
			return nil, explain.Advise(err, "if the controller has only Roles, name their namespaces in Config.Namespaces")
		}
		if err = s.unlessGone(ctx, namespace, err); err != nil {
			return nil, s.checkUnserved(ctx, k, namespace, err)
		}
		all = append(all, objs...)
	}
	return all, nil
}

// GetLive returns the object at id, or nil if there is none, as in a namespace that was deleted with its Roles.
func (s *Scope) GetLive(ctx context.Context, k *kinds.Kind, id names.ID) (client.Object, error) {
	obj, err := k.Get(ctx, s.Live, id)
	return obj, s.unlessGone(ctx, id.Namespace, err)
}

// unlessGone returns the error of a read, or nil if it was forbidden because one of Config.Namespaces was deleted with its Roles.
func (s *Scope) unlessGone(ctx context.Context, namespace string, err error) error {
	if !apierrors.IsForbidden(err) || s.Namespaces == nil {
		return err
	}
	stored := &metav1.PartialObjectMetadata{}
	stored.SetGroupVersionKind(kinds.Namespace.WithVersion("v1"))
	switch readErr := s.Live.Get(ctx, client.ObjectKey{Name: namespace}, stored); {
	case apierrors.IsNotFound(readErr), readErr == nil && kinds.IsTerminating(stored):
		return nil
	case readErr != nil:
		return explain.Advise(fmt.Errorf("%w; if the namespace %s was deleted, let the controller get namespaces, or create it again with the controller's Roles", err, namespace),
			"or take it out of Config.Namespaces")
	}
	return err
}

// checkUnserved returns err, unless err says that a kind is not served and another
// version of the kind is. There may then be children that the Set can't see.
func (s *Scope) checkUnserved(ctx context.Context, k *kinds.Kind, namespace string, err error) error {
	if !IsUnserved(err) {
		return err
	}
	mapper := s.Client.RESTMapper()
	// Only an unknown group makes controller-runtime's mapper look for new versions of the others.
	_, _ = mapper.RESTMappings(schema.GroupKind{Group: "kinship.invalid"})
	mappings, mapErr := mapper.RESTMappings(k.GroupKind())
	if mapErr != nil && !IsUnserved(mapErr) {
		return mapErr
	}
	var served []string
	for _, m := range mappings {
		// A mapper remembers versions that have gone, so ask the server.
		probe := &metav1.PartialObjectMetadataList{}
		probe.SetGroupVersionKind(m.GroupVersionKind.GroupVersion().WithKind(k.Kind + "List"))
		if version := m.GroupVersionKind.Version; version != k.Version &&
			!IsUnserved(s.Live.List(ctx, probe, client.InNamespace(namespace), client.Limit(1))) {
			served = append(served, version)
		}
	}
	if len(served) == 0 {
		return err
	}
	return explain.Advise(fmt.Errorf("the server has %s in %s, but not in %s", k.GroupKind(), strings.Join(served, " and "), k.Version), "change the version in Config.Kinds")
}

// serverStart is how long a server that is starting may deny that it has a custom kind.
const serverStart = 30 * time.Second

// UnlessAbsent returns the error of a live list at the time now, or nil if it shows that there can be no objects of the kind.
func (s *Scope) UnlessAbsent(k *kinds.Kind, err error, now time.Time) error {
	if !IsUnserved(err) {
		s.firstDenied.Delete(k)
		return err
	}
	if since, _ := s.firstDenied.LoadOrStore(k, now); s.Remote && now.Sub(since.(time.Time)) < serverStart {
		return fmt.Errorf("the remote cluster may still be starting, so it must lack a kind for %s: %w", serverStart, err)
	}
	return nil
}
