package hierarchy

import (
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/names"
)

// Forest holds each namespace's parent, each kind's [Mode], and the sources,
// which are the objects that users created. Its answers depend only on what it
// holds now, never on what it held before. The zero Forest is empty and has no
// filter.
//
// A Forest is safe for concurrent use. A check and the change that follows it
// are not atomic, so two changes that are each harmless can conflict if both are
// admitted at once. The controller should therefore still refuse to overwrite an
// object that it did not create.
type Forest struct {
	filters []filter

	mu      sync.RWMutex
	tree    tree
	modes   map[schema.GroupKind]Mode
	sources map[schema.GroupKind]sourceSet
}

// sourceSet holds the sources of one kind, by namespace and then by name.
type sourceSet map[string]map[string]*source

type source struct {
	obj        metav1.Object
	namespace  string
	propagates bool
}

func newSource(obj metav1.Object) *source {
	return &source{
		obj:        obj,
		namespace:  obj.GetNamespace(),
		propagates: len(obj.GetFinalizers()) == 0 && obj.GetDeletionTimestamp() == nil,
	}
}

// New returns an empty Forest.
func New(opts ...Option) *Forest {
	f := &Forest{}
	for _, opt := range opts {
		if reaches, _ := opt.(filter); reaches != nil {
			f.filters = append(f.filters, reaches)
		}
	}
	return f
}

// SetParent puts namespace under parent, or makes it a root if parent is "".
// The parent need not exist yet.
//
// A parent that would close a cycle is refused with [ErrCycle]. The namespace
// then keeps its old parent, and the Forest does not remember the request. Events
// that arrive out of order can look like a cycle, so requeue on ErrCycle.
func (f *Forest) SetParent(namespace, parent string) error {
	if f == nil {
		return errNilForest
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	changes, err := f.checkMove(move{namespace, parent})
	if changes {
		f.tree.setParent(namespace, parent)
	}
	return err
}

// checkMove reports whether m is a change, and refuses one that can't be made.
func (f *Forest) checkMove(m move) (changes bool, err error) {
	if m.namespace == "" {
		return false, fmt.Errorf("hierarchy: %w: the namespace is empty", ErrInvalid)
	}
	if f.tree.parents[m.namespace] == m.parent {
		return false, nil
	}
	if path := f.tree.cycle(m); path != nil {
		return false, cycleError(path)
	}
	return true, nil
}

// DeleteNamespace forgets a namespace's parent and its sources. Its children
// still name it as their parent, as they do in the cluster, so they are below it
// again if it is re-created. To detach a child, call [Forest.SetParent].
func (f *Forest) DeleteNamespace(namespace string) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.tree.setParent(namespace, "")
	for _, sources := range f.sources {
		delete(sources, namespace)
	}
}

// SetMode sets a kind's mode. It does nothing if mode is not one of the constants.
//
// Every call with [Ignore] forgets the kind's sources, because nothing keeps them
// current any more. Stop the kind's informer first: a source that is set
// afterwards is kept for the kind's next mode.
func (f *Forest) SetMode(kind schema.GroupKind, mode Mode) {
	if f == nil || !mode.valid() {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if mode == Ignore {
		delete(f.modes, kind)
		delete(f.sources, kind)
		return
	}
	if f.modes == nil {
		f.modes = map[schema.GroupKind]Mode{}
	}
	f.modes[kind] = mode
}

// SetSource adds or replaces an object that a user created. Never pass one of
// the controller's copies. The Forest keeps obj, so don't modify it afterwards;
// an object from an informer is fine. An object without a namespace or a name is
// ignored.
//
// A source that has finalizers or is terminating is not copied anywhere, but it
// can be overwritten like any other.
func (f *Forest) SetSource(kind schema.GroupKind, obj metav1.Object) {
	if f == nil || checkIdentity(kind, obj) != nil {
		return
	}
	s := newSource(obj)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.sources == nil {
		f.sources = map[schema.GroupKind]sourceSet{}
	}
	if f.sources[kind] == nil {
		f.sources[kind] = sourceSet{}
	}
	sources := f.sources[kind]
	if sources[s.namespace] == nil {
		sources[s.namespace] = map[string]*source{}
	}
	sources[s.namespace][obj.GetName()] = s
}

// DeleteSource forgets a source, if the Forest has it.
func (f *Forest) DeleteSource(id names.ID) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	sources := f.sources[id.GroupKind()]
	delete(sources[id.Namespace], id.Name)
	if len(sources[id.Namespace]) == 0 {
		delete(sources, id.Namespace)
	}
}

func checkIdentity(kind schema.GroupKind, obj metav1.Object) error {
	if kind.Kind == "" || objmeta.IsNil(obj) || obj.GetNamespace() == "" || obj.GetName() == "" {
		return fmt.Errorf("hierarchy: %w: source %s needs a kind, a namespace and a name", ErrInvalid, objmeta.Describe(obj))
	}
	return nil
}
