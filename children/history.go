package children

import (
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// deletion is what is known about how an owner is being deleted.
type deletion struct {
	seen, orphan, foreground bool
	witnessed                bool // its witness has been read
	released                 bool // a pass has removed the finalizer, whatever the cache says
}

func (d deletion) with(owner metav1.Object) deletion {
	if owner.GetDeletionTimestamp() != nil {
		d.seen = true
		d.orphan = d.orphan || slices.Contains(owner.GetFinalizers(), metav1.FinalizerOrphanDependents)
		d.foreground = d.foreground || slices.Contains(owner.GetFinalizers(), metav1.FinalizerDeleteDependents)
	}
	return d
}

// history collects what passes and events have shown of one owner's deletion.
type history struct {
	watched bool // an event handler sees every version of the owner
	mu      sync.Mutex
	known   deletion
}

func (h *history) get() deletion {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.known
}

// update reports whether edit has changed anything.
func (h *history) update(edit func(*deletion)) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.known
	edit(&h.known)
	return h.known != before
}

// with returns what is known, together with what one version of the owner shows.
func (h *history) with(owner metav1.Object) deletion {
	before := h.get()
	known := before.with(owner)
	if h.watched {
		known.seen = before.seen // the cache may be ahead of the event handler, which may yet see the orphan finalizer
	}
	return known
}
