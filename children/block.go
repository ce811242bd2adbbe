package children

import (
	"cmp"

	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/children/internal/judge"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/children/internal/outcome"
)

// This file says what pruning waits for.

// block holds back the pruning of what a wanted child that is not as it should be may still use. It returns the child's outcome.
func (p *pass) block(w *wanted) *outcome.Child {
	blocker := p.out.Of(w.kind, w.id)
	p.blocker = cmp.Or(p.blocker, blocker)
	places := []place{{w.kind, w.id.Namespace}, {nil, w.id.Namespace}, {}}
	if w.have != nil && kinds.IsTerminating(w.have) && !p.isBeingReplaced(w) {
		places = places[:1] // it may be waiting for an unwanted workload
	}
	for _, place := range places {
		p.blockers[place] = cmp.Or(p.blockers[place], blocker)
	}
	return blocker
}

// obstacleToPruning says what must happen before an unwanted child may go. It returns "" if nothing must.
func (p *pass) obstacleToPruning(d judge.Prune) string {
	namespace := d.GetNamespace()
	blocker := cmp.Or(p.unready, p.blockers[place{d.Kind, namespace}], p.blockers[place{nil, namespace}])
	if d.Fate == judge.Retain {
		blocker = cmp.Or(blocker, p.blocker)
	}
	switch {
	case blocker != nil:
		return blocker.ID.String() + " is as it should be"
	case p.partial:
		return "every kind of child can be listed"
	case p.triedWitness && !p.judge.HasWitness() && p.judge.ControlOf(d.Object.Object) == marks.ThisOwner:
		return "the owner has a witness" // its ref is the only sign that an orphaning delete would leave
	}
	return ""
}

// hintAtBlocked adds to a child's error the first child of its kind that it keeps from being pruned, which may be the cause.
func (p *pass) hintAtBlocked(d judge.Prune) {
	if blocker := p.blockers[place{d.Kind, d.GetNamespace()}]; blocker != nil && blocker.Reason == outcome.Failed && d.Fate == judge.Delete && !blocker.Hinted {
		blocker.Hinted = true
		blocker.Err = explain.Advise(blocker.Err, "until it is written, %s is not pruned: if that holds a quota or a port that it needs, delete that by hand", d.ID())
	}
}
