package childrentest

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// idleRounds is how often a reconciler is run while it asks for a retry and changes nothing.
const idleRounds = 3

// A pace is when the other controllers and the garbage collector act. Its value ends the clause that describes a trial.
type pace string

const (
	afterEachPass  pace = "" // Scenario.Advance runs after each pass, and the collector only when both are idle
	afterEachWrite pace = ", and the other controllers act after each write"
	collectorFirst pace = ", and the garbage collector is faster than any controller"
)

// settle runs the reconciler and the garbage collector until neither has anything to do. The reconciler sees the state
// after each of the collector's writes.
func (t *trial) settle() {
	for t.drain(); t.collectOne(); {
		t.drain()
	}
}

// drain runs the reconciler until it has nothing to do, and ends each disturbance on the way.
func (t *trial) drain() {
	for idle := 0; t.ok(); {
		t.stirred = false
		retry := t.round()
		t.afterRound()
		switch {
		case t.stirred:
			idle = 0
		case retry && idle+1 < idleRounds:
			idle++
		case t.marked != nil:
			t.unmark()
		default:
			return
		}
	}
}

// round makes a pass for each owner, and reports whether one asked for a retry.
func (t *trial) round() (retry bool) {
	for _, owner := range t.owners {
		if t.letCollectorLead(); !t.ok() {
			break
		}
		result, err := t.pass(owner)
		t.errs[owner] = err
		retry = retry || err != nil || !result.IsZero()
		t.letCollectorLead()
		t.advance()
		t.checkProgress()
	}
	return retry
}

func (t *trial) letCollectorLead() {
	if t.pace == collectorFirst {
		t.collect()
	}
}

// advance has the Scenario play the other controllers, and reports whether they changed anything.
func (t *trial) advance() bool {
	from := len(t.history)
	t.advanced = from
	if t.Advance != nil && t.ok() {
		t.must(byAdvance, "", fakeserver.Key{}, func() error {
			t.call("Advance", func() error { return t.Advance(t.ctx, t.othersClient()) })
			return nil
		})
	}
	return len(t.history) > from
}

// endWait does what a pass that polls may be waiting for. Deletions finish only if the reconciler has begun one, so that
// a pass that merely repeats a read still sees each of the collector's steps.
func (t *trial) endWait() {
	deleted := t.last(func(m moment) bool { return m.actor == byReconciler && m.Deletes() })
	if deleted > t.last(func(m moment) bool { return m.actor == byUser }) {
		if t.marked != nil {
			t.unmark()
		}
		t.collect()
	}
	if t.advanced != len(t.history) {
		t.advance()
		t.checkProgress()
	}
}

// othersClient reads from a cache that is never behind, which decodes each object only once.
func (t *trial) othersClient() client.Client {
	now := func(fakeserver.Key) fakeserver.State { return t.now }
	return client.WithFieldOwner(interceptor.NewClient(t.cluster, interceptor.Funcs{
		Get: func(_ context.Context, _ client.WithWatch, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
			return t.reads.Get(now, key, obj)
		},
		List: func(_ context.Context, _ client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			return t.reads.List(now, list, opts...)
		},
	}), "other-controllers")
}

// checkProgress ends a trial that has had too many changes, and says who keeps it going.
func (t *trial) checkProgress() {
	if len(t.history) <= t.maxChanges || !t.ok() {
		return
	}
	recent := t.history[len(t.history)/2:]
	i := t.last(func(m moment) bool { return m.actor == byReconciler })
	if i < len(t.history)/2 || t.advancesForEver() {
		t.abort(errors.New("Scenario.Advance changes something each time it is called; it must write only what has yet to happen"))
		return
	}
	for _, m := range slices.Backward(recent) {
		if m.actor == byReconciler && m.Before == nil && t.ownerless(m) {
			t.fail(recreated, createsWhileDeleting, m.Key, "")
			return
		}
	}
	t.fail(neverSettles, loops, t.history[i].Key, "")
}

// advancesForEver reports whether Scenario.Advance goes on writing with no reconciler to answer.
func (t *trial) advancesForEver() bool {
	alone := t.fork(t.hazard, t.when)
	for range 50 {
		if !alone.advance() {
			return false
		}
	}
	return true
}

func (t *trial) collectOne() (wrote bool) {
	t.must(byCollector, "", fakeserver.Key{}, func() (err error) {
		wrote, err = t.cluster.CollectOne(t.ctx)
		return err
	})
	return wrote && t.ok()
}

// collect lets the garbage collector finish before the next pass.
func (t *trial) collect() {
	for more := true; more; {
		more = t.collectOne()
	}
}

// orphaning reports whether the collector has yet to finish an orphaning delete of the owner.
func (t *trial) orphaning() bool {
	owner := t.now.Objects[t.ownerKey]
	return owner != nil && fakeserver.HeldBy(owner, metav1.FinalizerOrphanDependents)
}
