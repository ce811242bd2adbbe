package childrentest

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// disturbances is what is set to go wrong in a trial. Each happens once.
type disturbances struct {
	interruption *interruption
	refusal      *refusal
	lag          *lag
	marked       *fakeserver.Key // what the other controller has put its marks on

	beforeWrite func(fakeserver.Key) (done bool) // called before each of the reconciler's writes
	sequel      func(*trial)                     // what a user does after the first disturbed pass
	disturbed   bool                             // the sequel is due

	raced       bool // beforeWrite has acted in this pass
	interrupted bool // the interruption has happened
}

// A sequel is what a user does to a new owner while the reconciler is disturbed.
type sequel struct {
	when string
	act  func(*trial)
}

// try plays a story. If that passes, it plays it again with each disturbance at each of its writes.
func (h *harness) try(ctx context.Context, s story) {
	if !h.tries(s.hazard) {
		return
	}
	for _, hazard := range s.needs {
		if !h.passes(hazard) {
			return
		}
	}
	h.reads.Clear() // stories share few objects
	clear(h.inCache)
	t := h.newTrial(ctx, h.blank, s.hazard, s.when)
	switch {
	case s.shared:
		if h.settled == nil {
			t.settleFull()
			h.settled = t
		}
		t = h.settled.resume(s.hazard, s.when)
	case s.setUp != nil:
		s.setUp(t)
	}
	again := replay{s, t.fork(s.hazard, s.when)}
	s.play(t)
	t.finish()
	if !t.ok() {
		return
	}
	first := len(again.start.history)
	switch s.depth {
	case lagOnce:
		again.with(LaggingCache, "the cache stops after the user's first write", func(t *trial) {
			t.lag = &lag{from: len(t.history) + 1}
		})
	case everyWrite, ownWrites:
		for n, m := range t.history[first:] {
			again.disturbAt(n, m, t.stoppable(first+n))
		}
		if s.depth == everyWrite {
			first = 0
		}
		t.rewind(first)
	}
}

// A replay is a story whose setup is done.
type replay struct {
	story
	start *trial
}

// with plays the story as a trial of hazard, whose disturbance arm sets up.
func (r replay) with(hazard Hazard, also string, arm func(*trial)) {
	if !r.start.tries(hazard) {
		return
	}
	t := r.start.resume(hazard, r.when+", and "+also)
	arm(t)
	r.play(t)
	t.finish()
}

// disturbAt tries each disturbance at m, which was the story's nth change. whole is whether to stop the whole cache too.
func (r replay) disturbAt(n int, m moment, whole bool) {
	sequels := []sequel{{}}
	if r.hazard == noHazard {
		sequels = append(sequels, r.start.sequels(m)...)
	}
	id := m.Key.String()
	stopCache := func(only schema.GroupKind, next sequel) {
		l := &lag{only: only}
		r.with(LaggingCache, l.subject()+" stops before a write to "+id+next.when, func(t *trial) {
			l.from = len(t.history) + n
			t.lag, t.sequel = l, next.act
		})
	}
	if whole && m.actor != byCollector && m.actor != byAdvance { // their writes follow from one at which it was stopped
		stopCache(schema.GroupKind{}, sequel{})
	}
	interrupt := func(crash bool, next sequel) func(*trial) {
		return func(t *trial) {
			t.interruption, t.sequel = &interruption{len(t.history) + n, m.Key.Kind, crash}, next.act
		}
	}
	for _, next := range sequels {
		stopCache(m.Key.Kind, next)
		if m.actor == byReconciler {
			r.with(Crash, "the reconciler crashes after a write to "+id+next.when, interrupt(true, next))
		}
	}
	if m.actor == byReconciler {
		r.with(LostReply, "the reply to a write to "+id+" is lost", interrupt(false, sequel{}))
		refuse := func(times int) func(*trial) {
			return func(t *trial) { t.refusal = &refusal{at: len(t.history) + n, kind: m.Key.Kind, left: times} }
		}
		r.with(RefusedWrite, "a write to "+id+" is refused once", refuse(1))
		if !keepsManifest(m.Change) {
			r.with(RefusedWrite, "a write to "+id+" is refused for several passes", refuse(maxRefusals))
		}
	}
	if m.actor != byReconciler || m.Before == nil {
		return
	}
	race := func(act func(*trial, fakeserver.Key)) func(*trial) {
		return func(t *trial) {
			at := len(t.history) + n
			t.beforeWrite = func(key fakeserver.Key) bool {
				due := key == m.Key && len(t.history) >= at && t.now.Objects[key] != nil
				if due {
					act(t, key)
				}
				return due
			}
		}
	}
	r.with(ConcurrentWrite, "another controller marks "+id+" just before the reconciler writes it", race((*trial).mark))
	if m.Deletes() && metav1.GetControllerOf(m.Before) == nil {
		r.with(ConcurrentWrite, "another controller takes "+id+" just before the reconciler deletes it", race((*trial).takeControl))
	}
}

// sequels returns those that could make a leak of m. A write of a status leaves nothing to clean up.
func (h *harness) sequels(m moment) (sequels []sequel) {
	if keepsManifest(m.Change) {
		return nil
	}
	if h.passes(UnwantedChild) {
		sequels = append(sequels, sequel{"; then the owner is edited", func(t *trial) { t.editOwner(h.full, h.shrunk) }})
	}
	if h.passes(BackgroundDelete) {
		sequels = append(sequels, sequel{"; then the owner is deleted", func(t *trial) { t.deleteOwner(metav1.DeletePropagationBackground) }})
	}
	return sequels
}

// afterRound moves the disturbances on.
func (t *trial) afterRound() {
	if r := t.refusal; r != nil && r.verb != "" {
		t.stirred = true
		if r.passes++; r.passes == refusedPasses || r.left == 0 {
			t.refusal = nil
		}
	}
	if t.stale() {
		t.lag.passes++
		if !t.stirred && t.lag.read {
			t.lag.passes = stalePasses // the next would be the same
		}
		t.disturbed, t.stirred = true, true
	}
	if t.disturbed && t.sequel != nil {
		t.sequel(t)
		t.sequel = nil
		if t.lag != nil {
			t.lag.passes = 0
		}
	}
	if t.stale() && t.lag.passes >= stalePasses {
		// The collector acts on what the stale passes wrote before a fresh pass can mend it. But if it finished an
		// orphaning delete now, it might leave no sign of one.
		if !t.orphaning() {
			t.collect()
		}
		t.catchUp()
	}
}

// An interruption is a crash or a lost reply.
type interruption struct {
	at    int              // how many changes come before the write
	kind  schema.GroupKind // of the object written; its name may be generated
	crash bool
}

func (i *interruption) hits(key fakeserver.Key, changes int) bool {
	return i != nil && changes >= i.at && key.Kind == i.kind
}

// interrupt returns the error for a write that has succeeded.
func (p *process) interrupt() error {
	t := p.trial
	crash := t.interruption.crash
	t.interruption, t.disturbed, t.interrupted = nil, true, true
	if crash {
		p.stop()
		t.restart()
		return errStopped
	}
	t.note("the reply is lost")
	return apierrors.NewTimeoutError("childrentest: the reply was lost", 0)
}

const (
	refusedPasses = 3
	maxRefusals   = 20 // so that a reconciler that retries within a pass gets through
)

// A refusal is a write that gets a 503, as do the repeats of that request.
type refusal struct {
	at     int // as for an interruption
	kind   schema.GroupKind
	verb   string // empty until the first is refused
	key    fakeserver.Key
	left   int
	passes int
}

// refuses returns the error for a write that is not to happen.
func (r *refusal) refuses(verb string, key fakeserver.Key, changes int) error {
	if r == nil || r.left == 0 {
		return nil
	}
	if r.verb == "" && changes >= r.at && key.Kind == r.kind {
		r.verb, r.key = verb, key
	}
	if verb != r.verb || key != r.key {
		return nil
	}
	r.left--
	return apierrors.NewServiceUnavailable("childrentest: the write was refused")
}
