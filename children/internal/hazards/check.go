package hazards

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// expectations is what a trial checks each change and each settled state against.
type expectations struct {
	want        *variant             // whose children are wanted; nil if none are
	doomed      sets.Set[types.UID]  // children that may be deleted although their slot is wanted
	orphans     sets.Set[types.UID]  // nil unless the owner was deleted with --cascade=orphan
	namesakes   sets.Set[types.UID]  // while there are two owners, the children of the one that stays
	theirs      map[types.UID]rights // other people's objects
	formerOwner types.UID
	blocked     bool // a user's object holds a name that the owner wants
}

// rights is what may be done to somebody else's object.
type rights struct {
	change  bool // by the reconciler
	collect bool // it came with ownerRefs
}

func (t *trial) checkChange(m moment) {
	if m.actor == byUser || m.actor == byOther {
		return
	}
	if m.Before == nil {
		if refersTo(m.After, t.formerOwner) {
			t.doomed.Insert(m.After.GetUID()) // made from a stale cache, for an owner that has gone
		}
		return
	}
	if t.marked != nil && *t.marked == m.Key {
		if lost := lostMarks(m.Change); len(lost) > 0 {
			t.fail(marksLost, m.Key, strings.Join(lost, ", "))
		}
	}
	uid := m.Before.GetUID()
	rights, theirs := t.theirs[uid]
	switch {
	case theirs:
		t.checkTheirs(m, rights)
	case !m.Deletes():
	case slices.Contains(t.owners, m.Key):
		t.fail(theirsDeleted, m.Key, "")
	case t.orphans.Has(uid):
		t.fail(orphanDeleted, m.Key, "")
	case t.namesakes.Has(uid), !t.doomed.Has(uid) && t.lacks(t.slotOf(m.Key)):
		t.fail(wantedDeleted, m.Key, "")
	}
}

func (t *trial) checkTheirs(m moment, may rights) {
	switch {
	case m.actor == byCollector && may.collect:
	case m.Deletes():
		t.fail(theirsDeleted, m.Key, "")
	case !may.change && !t.clean:
		t.fail(theirsChanged, m.Key, "")
	}
}

// lacks reports whether s has fewer live children than are wanted. Deleting one of two with generated names is no fault
// if only one is wanted.
func (t *trial) lacks(s slot) bool {
	if t.want == nil {
		return false
	}
	return len(slices.DeleteFunc(t.familyOf(t.children())[s], isTerminating)) < len(t.want.children[s])
}

func isTerminating(u *unstructured.Unstructured) bool { return u.GetDeletionTimestamp() != nil }

// finish settles, and checks the result.
func (t *trial) finish() {
	t.settle()
	t.checkSettled()
	if t.ok() && !t.blocked && t.orphans == nil && t.namesakes == nil {
		t.checkChildren()
	}
	clear(t.doomed)
}

func (t *trial) checkSettled() {
	if !t.ok() {
		return
	}
	for _, u := range t.now.Sorted() {
		if _, theirs := t.theirs[u.GetUID()]; isTerminating(u) && !theirs {
			t.fail(stuck, fakeserver.KeyOf(u), "its finalizers are "+strings.Join(u.GetFinalizers(), ", "))
		}
	}
	// A namesake may fail, since it may want the names that the first owner holds.
	if err := t.errs[t.ownerKey]; err != nil && !t.blocked {
		t.fail(keepsFailing, t.ownerKey, err.Error())
	}
}

func (t *trial) checkChildren() {
	got, want := t.familyOf(t.children()), family{}
	if t.want != nil {
		want = t.want.children
	}
	slots := sets.KeySet(got).Union(sets.KeySet(want))
	for _, s := range slices.SortedFunc(maps.Keys(slots), func(a, b slot) int { return fakeserver.Key(a).Compare(fakeserver.Key(b)) }) {
		switch {
		case len(got[s]) > len(want[s]):
			t.fail(leaked, fakeserver.KeyOf(got[s][len(want[s])]), "")
		case len(got[s]) < len(want[s]):
			t.fail(missing, fakeserver.Key(s), "")
		default:
			for _, u := range got[s] {
				t.checkContent(s, u)
			}
		}
	}
}

// checkContent makes further clean runs before it reports a difference. A field that holds the time, or one of a few
// random values, may have been the same in the first two.
func (t *trial) checkContent(s slot, child *unstructured.Unstructured) {
	for {
		found := t.mismatch(child, t.want)
		if len(found) == 0 || t.aborted != nil {
			return
		}
		at := place{s, found[0].path}
		if t.steady.Has(at) {
			t.fail(differs, fakeserver.KeyOf(child), found[0].String())
			return
		}
		for range 8 {
			t.learnVolatile(t.want, t.cleanRun(t.ctx, t.want).now)
		}
		t.steady.Insert(at)
	}
}

// mismatch returns how child differs from the most similar child of its slot in v's clean run.
func (t *trial) mismatch(child *unstructured.Unstructured, v *variant) (least []difference) {
	s := t.slotOf(fakeserver.KeyOf(child))
	for i, clean := range v.children[s] {
		found := slices.DeleteFunc(differences(content(child, t.now), content(clean, v.settled)), func(d difference) bool {
			// A reconciler may have handed the other controller's label down from the owner.
			return t.volatile.HasAny(place{s, d.path}, place{s, d.parent}) || strings.HasSuffix(d.path, otherKey)
		})
		if i == 0 || len(found) < len(least) {
			least = found
		}
	}
	return least
}

// writesOf returns the reconciler's successful writes during run.
func (t *trial) writesOf(run func()) []entry {
	from := len(t.log)
	run()
	return slices.DeleteFunc(slices.Clone(t.log[from:]), func(e entry) bool { return e.actor != byReconciler || e.err != nil })
}
