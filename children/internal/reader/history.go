package reader

import (
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Deletion is what is known about how an owner is being deleted.
type Deletion struct {
	Seen, Orphan, Foreground bool
	Witnessed                bool // its witness has been read
	Released                 bool // a pass has removed the finalizer, whatever the cache says
}

func (d Deletion) with(owner metav1.Object) Deletion {
	if owner.GetDeletionTimestamp() != nil {
		d.Seen = true
		d.Orphan = d.Orphan || slices.Contains(owner.GetFinalizers(), metav1.FinalizerOrphanDependents)
		d.Foreground = d.Foreground || slices.Contains(owner.GetFinalizers(), metav1.FinalizerDeleteDependents)
	}
	return d
}

// History collects what passes and events have shown of one owner's deletion.
type History struct {
	watched bool // an event handler sees every version of the owner
	mu      sync.Mutex
	known   Deletion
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
