package childrentest

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// This file checks each change as it is made.

// expectations is what a trial checks each change and each settled state against.
type expectations struct {
	want        *variant             // whose children are wanted; nil if none are
	doomed      sets.Set[types.UID]  // children that may be deleted although their slot is wanted
	orphans     sets.Set[types.UID]  // nil unless the owner was deleted with --cascade=orphan
	namesakes   sets.Set[types.UID]  // while there are two owners, the children of the one that stays
	theirs      map[types.UID]rights // other people's objects
	claims      sets.Set[types.UID]  // children that Scenario.Advance made, as a StatefulSet does
	swept       bool                 // those claims must go with the owner
	chosen      sets.Set[types.UID]  // what existed when the user made the edit in Scenario.Protect; nil before
	inUse       bool                 // a user's StatefulSet runs on those claims, and may need any other child too
	formerOwner types.UID
	blocked     bool // a user's object holds a name that the owner wants
}

// rights is what may be done to somebody else's object.
type rights struct {
	change  bool   // by the reconciler
	collect bool   // it came with ownerRefs
	harm    *cause // why a reconciler would do more; nil if it may do anything, as to a StatefulSet's pods
}

func (t *trial) checkChange(m moment) {
	switch {
	case m.actor == byUser, m.actor == byOther:
	case m.actor == byAdvance && m.Before == nil && m.Key.Kind == claimKind:
		t.noteClaim(m.After)
	case m.actor == byAdvance && m.Before == nil:
		t.theirs[m.After.GetUID()] = rights{}
	case m.actor == byAdvance && m.Deletes():
		t.doomDependents(m.Before)
	case m.actor == byAdvance:
		// A StatefulSet that deletes its claims puts its ref on a user's claim too, which no reconciler can prevent.
		if may, theirs := t.theirs[m.Before.GetUID()]; theirs && m.After != nil && len(m.After.GetOwnerReferences()) > 0 {
			may.collect = true
			t.theirs[m.Before.GetUID()] = may
		}
	case m.Before == nil:
		t.checkCreate(m)
	default:
		t.checkMarks(m)
		if may := t.theirs[m.Before.GetUID()]; may.harm != nil {
			t.checkTheirs(m, may)
		} else if m.Deletes() {
			t.checkDelete(m)
		}
	}
}

func (t *trial) checkCreate(m moment) {
	switch {
	case slices.Contains(t.owners, m.Key):
		t.fail(ownerRevived, revivesOwner, m.Key, "")
	case t.runsAgain(m.After):
		t.fail(ranAgain, t.unlessConfused(rerunsJob), m.Key, "")
	case refersTo(m.After, t.formerOwner), m.stale && t.mayReplace(m.After):
		t.doomed.Insert(m.After.GetUID()) // made from a stale cache, for an owner that has gone or changed
	}
}

func (t *trial) checkMarks(m moment) {
	if t.marked == nil || *t.marked != m.Key {
		return
	}
	if lost := lostMarks(m.Change); len(lost) > 0 {
		t.fail(marksLost, t.unlessOvertaken(assignsMarks), m.Key, strings.Join(lost, ", "))
	}
}

func (t *trial) checkTheirs(m moment, may rights) {
	switch {
	case m.actor == byCollector && may.collect:
	case m.Deletes():
		t.fail(theirsDeleted, t.unlessOvertaken(may.harm), m.Key, "")
	case !may.change && !t.clean && !bookkeepingOnly(m.Change):
		t.fail(theirsChanged, t.unlessOvertaken(may.harm), m.Key, "")
	}
}

func (t *trial) checkDelete(m moment) {
	uid := m.Before.GetUID()
	_, theirs := t.theirs[uid]
	switch {
	case slices.Contains(t.owners, m.Key):
		t.fail(theirsDeleted, deletesOwner, m.Key, "")
	case isWitness(m.Before):
	case t.mustRetain(m):
		t.fail(retainedDeleted, t.whyNotRetained(m), m.Key, "")
	case theirs:
	case t.orphans.Has(uid):
		t.fail(orphanDeleted, whyNotOrphaned(m), m.Key, "")
	case t.namesakes.Has(uid), !t.doomed.Has(uid) && t.want != nil && t.lacks(m, len(t.want.children[t.slotOf(m.Key)])):
		t.fail(wantedDeleted, t.whyDeleted(m), m.Key, "")
	case t.doomed.Has(uid):
		t.doomDependents(m.Before)
	}
}

// doomDependents allows the collector to take the children that have a ref to u, but for a StatefulSet's claims.
// The set would make those again, and only their UIDs would show that the data is gone.
func (t *trial) doomDependents(u *unstructured.Unstructured) {
	for _, child := range t.children() {
		if refersTo(child, u.GetUID()) && !t.claims.Has(child.GetUID()) {
			t.doomed.Insert(child.GetUID())
		}
	}
}

// mustRetain reports whether m deletes a child that Scenario.Retained protects. One that was created for an owner that
// had gone holds nothing yet.
func (t *trial) mustRetain(m moment) bool {
	if !t.isRetained(m.Before) {
		return false
	}
	if born := t.history[t.birth(m.Before)]; born.actor == byReconciler && t.ownerless(born) {
		return false
	}
	return t.lacks(m, max(1, len(t.full.children[t.slotOf(m.Key)])))
}

func (t *trial) isRetained(child *unstructured.Unstructured) bool {
	return (t.Protect == nil || t.chosen.Has(child.GetUID())) && t.ask("Retained", t.Retained, child)
}

// lacks reports whether the delete m has left fewer than n live children in its slot. Deleting one of two with generated
// names is no fault if only one is wanted.
func (t *trial) lacks(m moment, n int) bool {
	return n > 0 && len(slices.DeleteFunc(t.familyOf(t.children())[t.slotOf(m.Key)], isTerminating)) < n
}

func isTerminating(u *unstructured.Unstructured) bool { return u.GetDeletionTimestamp() != nil }
