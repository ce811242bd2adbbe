package childrentest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// firstVersion is above 1, since an apply with resourceVersion "1" must conflict with every stored object.
const firstVersion = 100

// An objectKey says where an object is stored. All versions of a kind share a key.
type objectKey struct {
	kind            schema.GroupKind
	namespace, name string
}

func storedKey(u *unstructured.Unstructured) objectKey {
	return objectKey{u.GroupVersionKind().GroupKind(), u.GetNamespace(), u.GetName()}
}

func (k objectKey) compare(o objectKey) int {
	return cmp.Or(cmp.Compare(k.kind.Group, o.kind.Group), cmp.Compare(k.kind.Kind, o.kind.Kind),
		cmp.Compare(k.namespace, o.namespace), cmp.Compare(k.name, o.name))
}

// A snapshot is all that a Cluster holds at one moment.
type snapshot struct {
	kinds   *catalog
	now     metav1.Time
	version int // the latest resourceVersion; UIDs and generated names are made from it too

	// Snapshots share their objects, so DeepCopy one before changing it. A write stores a new pointer, so two
	// snapshots of a Cluster hold the same pointer for as long as the object is unchanged.
	objects map[objectKey]*unstructured.Unstructured
}

// sorted returns the objects by group, kind, namespace and name.
func (s snapshot) sorted() []*unstructured.Unstructured {
	objs := make([]*unstructured.Unstructured, 0, len(s.objects))
	for _, key := range slices.SortedFunc(maps.Keys(s.objects), objectKey.compare) {
		objs = append(objs, s.objects[key])
	}
	return objs
}

// A change is one write that changed something. Its objects are shared with snapshots.
type change struct {
	key       objectKey
	before    *unstructured.Unstructured // nil if the write created the object
	after     *unstructured.Unstructured // nil if the write removed it
	collector bool                       // the garbage collector wrote
}

// A server is the state behind a Cluster. Its methods that take a request expect mu to be held.
type server struct {
	mu sync.Mutex
	snapshot
	observer func(change, snapshot)
	watchers []*watcher
}

const uidFormat = "00000000-0000-4000-8000-%012d"

func (s *server) nextUID() types.UID { return types.UID(fmt.Sprintf(uidFormat, s.version+1)) }

// reserve keeps nextUID from ever returning uid, which may come from another Cluster.
func (s *server) reserve(uid types.UID) {
	var version int
	if _, err := fmt.Sscanf(string(uid), uidFormat, &version); err == nil {
		s.version = max(s.version, version)
	}
}

// commit stores after in place of what r names, or removes that if after is nil.
func (s *server) commit(r request, after *unstructured.Unstructured) {
	if r.dryRun {
		return
	}
	c := change{key: r.key, before: s.objects[r.key], after: after, collector: r.collector}
	s.version++
	if after == nil {
		delete(s.objects, r.key)
	} else {
		after.SetResourceVersion(strconv.Itoa(s.version))
		s.objects[r.key] = after
	}
	s.notify(c)
	if s.observer != nil {
		s.observer(c, s.clone())
	}
}
