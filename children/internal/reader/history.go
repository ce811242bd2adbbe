package reader

import (
	"slices"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kinship/kinship/children/internal/kinds"
)

// Deletion is what is known about how an owner is being deleted.
type Deletion struct {
	Seen, Orphan, Foreground bool
	Witnessed                bool      // its witness has been read
	Listed                   time.Time // when a pass last listed its children live
	Released                 bool      // a pass has removed the finalizer, whatever the cache says
}

func (d Deletion) with(owner metav1.Object) Deletion {
	if owner.GetDeletionTimestamp() != nil {
		d.Seen = true
		d.Orphan = d.Orphan || slices.Contains(owner.GetFinalizers(), metav1.FinalizerOrphanDependents)
		d.Foreground = d.Foreground || slices.Contains(owner.GetFinalizers(), metav1.FinalizerDeleteDependents)
	}
	return d
}

// History collects what passes and events have shown of the versions of one owner.
type History struct {
	watched bool // an event handler sees every version of the owner
	mu      sync.Mutex
	known   Deletion
	// older has unwanted children, each with a version of the owner that was read after the child was seen.
	older map[types.UID]uint64
	// gone has children that the server lacks and the cache still shows, as it does for ever once their CRD is uninstalled.
	gone sets.Set[types.UID]
}

// Get returns what is known.
func (h *History) Get() Deletion {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.known
}

// Update reports whether edit has changed anything.
func (h *History) Update(edit func(*Deletion)) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.known
	edit(&h.known)
	return h.known != before
}

// With returns what is known, together with what one version of the owner shows.
func (h *History) With(owner metav1.Object) Deletion {
	before := h.Get()
	known := before.with(owner)
	if h.watched {
		known.Seen = before.Seen // the cache may be ahead of the event handler, which may yet see the orphan finalizer
	}
	return known
}

// Note records that a child existed before a version of the owner was read.
func (h *History) Note(child types.UID, owner metav1.Object) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if version := versionOf(owner); version > 0 && h.older[child] == 0 {
		if h.older == nil {
			h.older = map[types.UID]uint64{}
		}
		h.older[child] = version
	}
}

// Predates reports whether a child is known to be older than a version of the owner.
func (h *History) Predates(child types.UID, owner metav1.Object) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	noted, ok := h.older[child]
	return ok && noted <= versionOf(owner)
}

// Forget undoes Note.
func (h *History) Forget(child types.UID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.older, child)
}

// NoteGone records that the server lacks a child.
func (h *History) NoteGone(child types.UID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.gone == nil {
		h.gone = sets.New[types.UID]()
	}
	h.gone.Insert(child)
}

// WithoutGone removes such children from all that the cache shows, and forgets those that it no longer shows.
func (h *History) WithoutGone(cached []kinds.Object) []kinds.Object {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.gone) == 0 {
		return cached
	}
	gone := h.gone
	h.gone = sets.New[types.UID]()
	return slices.DeleteFunc(cached, func(obj kinds.Object) bool {
		if gone.Has(obj.GetUID()) {
			h.gone.Insert(obj.GetUID())
		}
		return gone.Has(obj.GetUID())
	})
}

func (h *History) isEmpty() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !h.known.Seen && len(h.older)+len(h.gone) == 0
}

// versionOf returns the resourceVersion, which grows with each write to one object, or 0 if it is no number.
func versionOf(obj metav1.Object) uint64 {
	version, _ := strconv.ParseUint(obj.GetResourceVersion(), 10, 64)
	return version
}
