package children

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file says where a Set looks for children, and what it means if it can't.

// covers reports whether Config.Namespaces allows a namespace.
func (s *Set) covers(namespace string) bool {
	return s.namespaces == nil || slices.Contains(s.namespaces, namespace)
}

// searched returns the namespaces in which to list a kind, where "" stands for all.
// home is the owner's namespace, or "" for the children of all owners.
func (s *Set) searched(k *kind, home string) []string {
	switch {
	case s.namespaces != nil && k.scopeIn(s.children.client.RESTMapper()) == meta.RESTScopeNameRoot:
		return nil
	case s.namespaces == nil && s.hasFinalizer():
		return []string{""}
	case s.namespaces == nil, home != "" && !s.hasFinalizer():
		return []string{home} // all children have refs, so a Role is enough
	}
	return s.namespaces
}

// listIn lists a kind of child in each of the namespaces.
func (s *Set) listIn(ctx context.Context, from client.Reader, k *kind, namespaces []string, opts ...client.ListOption) (all []client.Object, _ error) {
	for _, namespace := range namespaces {
		objs, err := list(ctx, from, k, append(slices.Clip(opts), client.InNamespace(namespace))...)
		if apierrors.IsForbidden(err) && namespace == "" {
			return nil, fmt.Errorf("%w; if the controller has only Roles, name their namespaces in Config.Namespaces", err)
		}
		if err != nil {
			return nil, s.checkUnserved(ctx, k, namespace, err)
		}
		all = append(all, objs...)
	}
	return all, nil
}

// checkUnserved returns err, unless err says that a kind is not served and another
// version of the kind is. There may then be children that the Set can't see.
func (s *Set) checkUnserved(ctx context.Context, k *kind, namespace string, err error) error {
	if !isUnserved(err) {
		return err
	}
	mapper := s.children.client.RESTMapper()
	// Only an unknown group makes controller-runtime's mapper look for new versions of the others.
	_, _ = mapper.RESTMappings(schema.GroupKind{Group: "kinship.invalid"})
	mappings, mapErr := mapper.RESTMappings(k.GroupKind())
	if mapErr != nil && !isUnserved(mapErr) {
		return mapErr
	}
	var served []string
	for _, m := range mappings {
		// A mapper remembers versions that have gone, so ask the server.
		probe := &metav1.PartialObjectMetadataList{}
		probe.SetGroupVersionKind(m.GroupVersionKind.GroupVersion().WithKind(k.Kind + "List"))
		if version := m.GroupVersionKind.Version; version != k.Version &&
			!isUnserved(s.children.live.List(ctx, probe, client.InNamespace(namespace), client.Limit(1))) {
			served = append(served, version)
		}
	}
	if len(served) == 0 {
		return err
	}
	return fmt.Errorf("the server has %s in %s, but not in %s; change the version in Config.Kinds", k.GroupKind(), strings.Join(served, " and "), k.Version)
}

// serverStart is how long a server that is starting may deny that it has a custom kind.
const serverStart = 30 * time.Second

// unlessAbsent returns the error of a live list, or nil if it shows that there can be no objects of the kind.
func (s *Set) unlessAbsent(k *kind, err error) error {
	switch deniedFor := k.setDenied(isUnserved(err)); {
	case !isUnserved(err):
		return err
	case s.scheme.remote && deniedFor < serverStart:
		return fmt.Errorf("the remote cluster may still be starting, so it must lack a kind for %s: %w", serverStart, err)
	}
	return nil
}
