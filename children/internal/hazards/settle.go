package hazards

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// idleRounds is how often a reconciler is run while it asks for a retry and changes nothing.
const idleRounds = 3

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
		if !t.ok() {
			break
		}
		result, err := t.pass(owner)
		t.errs[owner] = err
		retry = retry || err != nil || !result.IsZero()
	}
	return retry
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
