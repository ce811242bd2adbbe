// Package ownershiptest provides an in-memory [ownership.Getter] for unit tests.
//
// A fake client assigns no UIDs, so a test that uses one can't tell an owner
// from a later one of the same name. A [Cluster] assigns UIDs, builds a pod and
// all its owners in one call, and can delete, re-create or forbid an owner.
//
// # What a walk gives
//
//   - For an orphan, call [Cluster.Pod] without owners. Its chain is empty.
//   - For a cluster-scoped owner, pass an ID without a namespace.
//   - After [Cluster.Delete], a walk gives [ownership.ErrMissing].
//   - After [Cluster.Recreate], it gives [ownership.ErrReplaced].
//   - After [Cluster.Forbid], it gives a 403, as when RBAC lacks a rule.
//   - For a cache that lags, use [ownership.Fallback] from an empty Cluster to a
//     full one.
//   - For your own typed objects, call [Cluster.Add], and then
//     [ownership.SetController].
package ownershiptest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// Cluster is an [ownership.Getter] that holds objects in memory. It treats an
// object without a namespace as cluster-scoped. The zero Cluster is empty and
// ready to use. A Cluster is safe for concurrent use.
type Cluster struct {
	mu        sync.Mutex
	objects   map[types.NamespacedName][]*entry
	forbidden map[names.ID]bool
	uids      int
	reads     int
}

type entry struct {
	kind schema.GroupKind // zero: not known
	obj  metav1.Object
}

// New returns a Cluster that holds objs. It adds each one as [Cluster.Add] does,
// with the kind in its TypeMeta.
//
// An object with an empty TypeMeta is returned for a ref of any kind that has its
// name. If objects of two kinds share a name, use Add instead.
func New(objs ...metav1.Object) *Cluster {
	c := &Cluster{}
	for _, obj := range objs {
		var kind schema.GroupKind
		if typed, ok := obj.(runtime.Object); ok && !objmeta.IsNil(obj) {
			kind = typed.GetObjectKind().GroupVersionKind().GroupKind()
		}
		c.Add(kind, obj)
	}
	return c
}

// Add stores obj, and replaces any object of the same kind, namespace and name.
// It does not copy obj, and sets its UID if it has none. It ignores a nil obj,
// and stores a malformed one as it is.
func (c *Cluster) Add(kind schema.GroupKind, obj metav1.Object) {
	if objmeta.IsNil(obj) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(kind, obj)
}

func (c *Cluster) add(kind schema.GroupKind, obj metav1.Object) *entry {
	if obj.GetUID() == "" && objmeta.Check(obj) == nil {
		objmeta.SetUID(obj, c.newUID())
	}
	if c.objects == nil {
		c.objects = map[types.NamespacedName][]*entry{}
	}
	key, added := types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}, &entry{kind, obj}
	others := slices.DeleteFunc(c.objects[key], func(e *entry) bool { return e.kind == kind && !kind.Empty() })
	c.objects[key] = append(others, added)
	return added
}

func (c *Cluster) newUID() types.UID {
	c.uids++
	return types.UID(fmt.Sprintf("ownershiptest-%d", c.uids))
}

// Pod adds a pod and returns it. The first of owners controls the pod, the second
// controls the first, and so on. Pod creates the owners that don't exist yet. To
// make a cycle, list an owner twice.
func (c *Cluster) Pod(namespace, name string, owners ...names.ID) *metav1.PartialObjectMetadata {
	c.mu.Lock()
	defer c.mu.Unlock()
	pod := newObject(names.ID{Kind: "Pod", Namespace: namespace, Name: name})
	dependent := c.add(schema.GroupKind{Kind: "Pod"}, pod)
	for _, id := range owners {
		owner := c.find(id, "")
		if owner == nil {
			owner = c.add(id.GroupKind(), newObject(id))
		}
		// A walk may be reading a stored owner, so it is replaced and not edited.
		if dependent.obj != pod {
			dependent.obj = clone(dependent.obj)
		}
		refs := slices.DeleteFunc(slices.Clone(dependent.obj.GetOwnerReferences()), func(r metav1.OwnerReference) bool {
			return ptr.Deref(r.Controller, false)
		})
		dependent.obj.SetOwnerReferences(append(refs, *metav1.NewControllerRef(owner.obj, id.GroupKind().WithVersion("v1"))))
		dependent = owner
	}
	return pod
}

func newObject(id names.ID) *metav1.PartialObjectMetadata {
	obj := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: id.Namespace, Name: id.Name}}
	obj.SetGroupVersionKind(id.GroupKind().WithVersion("v1"))
	return obj
}

func clone(obj metav1.Object) metav1.Object {
	if typed, ok := obj.(runtime.Object); ok {
		if copied, ok := typed.DeepCopyObject().(metav1.Object); ok {
			return copied
		}
	}
	return meta.AsPartialObjectMetadata(obj).DeepCopy()
}

// Delete removes an object, and reports whether it existed. Its dependents stay,
// as they do in a real cluster until the garbage collector runs.
func (c *Cluster) Delete(id names.ID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	found := c.find(id, "")
	if found != nil {
		key := types.NamespacedName{Namespace: id.Namespace, Name: id.Name}
		c.objects[key] = slices.DeleteFunc(c.objects[key], func(e *entry) bool { return e == found })
	}
	return found != nil
}

// Recreate replaces an object with a copy that has a new UID, and reports whether
// the object existed. Its dependents' refs keep the old UID.
func (c *Cluster) Recreate(id names.ID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	found := c.find(id, "")
	if found != nil {
		found.obj = clone(found.obj)
		found.obj.SetUID(c.newUID())
	}
	return found != nil
}

// Forbid makes reading id fail with 403 Forbidden, whether or not it exists.
func (c *Cluster) Forbid(id names.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.forbidden == nil {
		c.forbidden = map[names.ID]bool{}
	}
	c.forbidden[id] = true
}

// Reads returns the number of calls to [Cluster.Get] so far.
func (c *Cluster) Reads() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reads
}

// Get returns the object that ref names, whatever the ref's version. Otherwise it
// returns the NotFound or Forbidden error that an API server would. Like a
// RESTMapper, it also accepts a kind that is written all in lower case.
func (c *Cluster) Get(_ context.Context, ref ownership.Ref) (metav1.Object, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reads++
	resource := schema.GroupResource{Group: ref.Kind.Group, Resource: strings.ToLower(ref.Kind.Kind)}
	for _, namespace := range []string{ref.Namespace, ""} {
		id := names.ID{Group: ref.Kind.Group, Kind: ref.Kind.Kind, Namespace: namespace, Name: ref.Name}
		id = c.declared(id)
		if c.forbidden[id] {
			return nil, apierrors.NewForbidden(resource, ref.Name, errors.New("the test forbids it"))
		}
		if found := c.find(id, ref.UID); found != nil {
			return found.obj, nil
		}
	}
	return nil, fmt.Errorf("%w: %w", ownership.ErrMissing, apierrors.NewNotFound(resource, ref.Name))
}

// declared corrects id's kind if it is the lower case of a stored object's kind.
func (c *Cluster) declared(id names.ID) names.ID {
	declared := id
	for _, e := range c.objects[types.NamespacedName{Namespace: id.Namespace, Name: id.Name}] {
		if e.kind == id.GroupKind() {
			return id
		}
		if e.kind.Group == id.Group && strings.ToLower(e.kind.Kind) == id.Kind {
			declared.Kind = e.kind.Kind
		}
	}
	return declared
}

// find returns the object of id's kind. Failing that, it returns one whose kind
// is not known, preferably the one that has uid.
func (c *Cluster) find(id names.ID, uid types.UID) (found *entry) {
	for _, e := range c.objects[types.NamespacedName{Namespace: id.Namespace, Name: id.Name}] {
		if e.kind == id.GroupKind() {
			return e
		}
		preferred := found == nil || e.obj.GetUID() == uid
		if e.kind.Empty() && preferred {
			found = e
		}
	}
	return found
}
