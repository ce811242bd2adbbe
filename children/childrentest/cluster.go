package childrentest

import (
	"errors"
	"fmt"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

// Cluster is controller-runtime's fake client with what ownership depends on. It is safe for concurrent use.
//
// As on an API server of Kubernetes 1.34:
//
//   - Each object gets a UID of its own, and each write that changes something gets a new resourceVersion. A delete,
//     update, patch or apply that names another UID or resourceVersion fails.
//   - A delete obeys finalizers and the three cascade policies. A terminating object takes no new finalizer.
//   - Labels, annotations, finalizers and ownerReferences are validated, so an object has at most one controller.
//   - Server-side apply merges, removes and conflicts by managedFields, which reads return.
//   - metadata.generation counts changes to the spec, and the start of a deletion.
//   - Status is a subresource. For a custom kind, that is so if its Go type has a Status field, unless [New] is
//     given its CustomResourceDefinition, which then decides.
//
// The garbage collector runs only in [Cluster.Collect]. The same calls always give the same UIDs, resourceVersions and
// generated names, and every timestamp is the time of the call to [New].
//
// Cluster does not model:
//
//   - any controller but the garbage collector: a Deployment makes no pods, and deleting a Namespace deletes nothing
//     in it;
//   - admission and authorization: an object's namespace need not exist;
//   - defaults, immutable fields, or validation outside metadata;
//   - the grace period of a pod, or the times in managedFields;
//   - the collector's races and delays: where a real one can reach several outcomes, Collect always reaches the same;
//   - a custom kind's schema: no field is pruned, and apply replaces each list outside metadata whole;
//   - conversion: every version of a kind is served, and shows the same fields;
//   - field indexes: a field selector can name only metadata.name and metadata.namespace;
//   - paging, and the past: a watch sends only the changes that follow it.
//
// The scale, eviction and token subresources behave as in the fake client. No others are served.
type Cluster struct {
	client.WithWatch
	server *server
}

// New returns a Cluster that holds copies of objs. Each keeps its status and, if it has them, its UID, timestamps and
// managedFields. Give an owner a UID if another of objs refers to it.
//
// The Cluster serves the built-in kinds, the kinds in scheme and the kinds of objs. A nil scheme is client-go's. A
// custom kind is namespaced, unless objs has an object of that kind with no namespace, or a CustomResourceDefinition
// that makes the kind cluster-scoped.
//
// If one of objs can't be stored, every request to the Cluster returns an error that says why.
func New(scheme *runtime.Scheme, objs ...client.Object) *Cluster {
	if scheme == nil {
		scheme = clientgoscheme.Scheme
	}
	s := &server{snapshot: snapshot{
		kinds:   newCatalog(scheme),
		now:     metav1.NewTime(time.Now().Truncate(time.Second)),
		version: firstVersion,
		objects: map[objectKey]*unstructured.Unstructured{},
	}}
	if err := s.seed(objs); err != nil {
		s.kinds.err = fmt.Errorf("childrentest.New: %w", err)
	}
	return s.cluster()
}

func (s *server) seed(objs []client.Object) error {
	var errs []error
	seeds := make([]*unstructured.Unstructured, len(objs))
	for i, obj := range objs {
		u, err := s.kinds.encode(obj)
		if err != nil {
			errs = append(errs, fmt.Errorf("object %d: %w", i, err))
			continue
		}
		seeds[i] = u
	}
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	s.kinds.learn(seeds)
	for _, u := range seeds {
		s.reserve(u.GetUID())
		for _, ref := range u.GetOwnerReferences() {
			s.reserve(ref.UID)
		}
	}
	for _, u := range seeds {
		if err := s.add(u); err != nil {
			errs = append(errs, fmt.Errorf("%s %s: %w", u.GetKind(), client.ObjectKeyFromObject(u), err))
		}
	}
	return errors.Join(errs...)
}

func (s *server) cluster() *Cluster {
	base := fake.NewClientBuilder().WithScheme(s.kinds.scheme).WithRESTMapper(s.kinds.mapper).
		WithObjectTracker(tracker{server: s}).WithReturnManagedFields().Build()
	return &Cluster{WithWatch: interceptor.NewClient(base, s.funcs()), server: s}
}

// err returns what was wrong with the arguments to New.
func (c *Cluster) err() error { return c.server.kinds.err }

// snapshot returns the present state. It costs one copy of a map of pointers.
func (c *Cluster) snapshot() snapshot {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	return c.server.clone()
}

// observe has f called after each write that changes something, the collector's included, with the state after it.
// It replaces any earlier f. The Cluster is locked meanwhile, so f must not call it.
func (c *Cluster) observe(f func(change, snapshot)) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	c.server.observer = f
}

// cluster returns a new, independent Cluster in this state, with the same UIDs, resourceVersions and managedFields.
// It takes microseconds, unlike New: call New once, and make further Clusters from its snapshot.
func (s snapshot) cluster() *Cluster { return (&server{snapshot: s.clone()}).cluster() }

func (s snapshot) clone() snapshot {
	s.objects = maps.Clone(s.objects)
	return s
}
