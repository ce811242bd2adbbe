package fakeserver

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/names"
)

// firstVersion is above 1, since an apply with resourceVersion "1" must conflict with every stored object.
const firstVersion = 100

// A Key says where an object is stored. All versions of a kind share a key.
type Key struct {
	Kind            schema.GroupKind
	Namespace, Name string
}

// KeyOf returns the key of a stored object.
func KeyOf(u *unstructured.Unstructured) Key {
	return Key{u.GroupVersionKind().GroupKind(), u.GetNamespace(), u.GetName()}
}

// Compare orders keys by group, kind, namespace and name.
func (k Key) Compare(o Key) int {
	return cmp.Or(cmp.Compare(k.Kind.Group, o.Kind.Group), cmp.Compare(k.Kind.Kind, o.Kind.Kind),
		cmp.Compare(k.Namespace, o.Namespace), cmp.Compare(k.Name, o.Name))
}

// String names the object. A generated name shows as "*".
func (k Key) String() string {
	return names.ID{Group: k.Kind.Group, Kind: k.Kind.Kind, Namespace: k.Namespace, Name: cmp.Or(k.Name, "*")}.String()
}

// A State is all that a Server holds at one moment.
type State struct {
	Kinds   *Catalog
	now     metav1.Time
	Version int // the latest resourceVersion; UIDs and generated names are made from it too

	defaulter func(client.Object)

	// Snapshots share their objects, so DeepCopy one before changing it. A write stores a new pointer, so two
	// snapshots of a Server hold the same pointer for as long as the object is unchanged.
	Objects map[Key]*unstructured.Unstructured
}

// Sorted returns the objects by group, kind, namespace and name.
func (s State) Sorted() []*unstructured.Unstructured {
	objs := make([]*unstructured.Unstructured, 0, len(s.Objects))
	for _, key := range slices.SortedFunc(maps.Keys(s.Objects), Key.Compare) {
		objs = append(objs, s.Objects[key])
	}
	return objs
}

// HasUID reports whether an object has this UID.
func (s State) HasUID(uid types.UID) bool {
	for _, u := range s.Objects {
		if u.GetUID() == uid {
			return true
		}
	}
	return false
}

// A Change is one write that changed something. Its objects are shared with snapshots.
type Change struct {
	Key       Key
	Before    *unstructured.Unstructured // nil if the write created the object
	After     *unstructured.Unstructured // nil if the write removed it
	Collector bool                       // the garbage collector wrote
}

// Deletes reports whether c is the start of a deletion.
func (c Change) Deletes() bool {
	if c.Before == nil || c.Before.GetDeletionTimestamp() != nil {
		return false
	}
	return c.After == nil || c.After.GetDeletionTimestamp() != nil
}

const uidFormat = "00000000-0000-4000-8000-%012d"

func (s *Server) nextUID() types.UID { return types.UID(fmt.Sprintf(uidFormat, s.Version+1)) }

// reserve keeps nextUID from ever returning uid, which may come from another Server.
func (s *Server) reserve(uid types.UID) {
	var version int
	if _, err := fmt.Sscanf(string(uid), uidFormat, &version); err == nil {
		s.Version = max(s.Version, version)
	}
}

// commit stores after in place of what r names, or removes that if after is nil.
func (s *Server) commit(r request, after *unstructured.Unstructured) {
	if r.dryRun {
		return
	}
	c := Change{Key: r.key, Before: s.Objects[r.key], After: after, Collector: r.collector}
	s.Version++
	if after == nil {
		delete(s.Objects, r.key)
	} else {
		after.SetResourceVersion(strconv.Itoa(s.Version))
		s.Objects[r.key] = after
	}
	s.notify(c)
	if s.observer != nil {
		s.observer(c, s.clone())
	}
}
