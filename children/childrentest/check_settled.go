package childrentest

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// This file checks the state in which a trial has settled.

// finish settles, and checks the result.
func (t *trial) finish() {
	t.settle()
	t.checkSettled()
	if t.ok() && !t.blocked && t.orphans == nil && t.namesakes == nil && t.chosen == nil {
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
			t.fail(stuck, t.unlessConfused(keepsFinalizer), fakeserver.KeyOf(u), "its finalizers are "+strings.Join(u.GetFinalizers(), ", "))
		}
	}
	// A namesake may fail, since it may want the names that the first owner holds.
	if err := t.errs[t.ownerKey]; err != nil && !t.blocked {
		t.fail(keepsFailing, t.whyFailing(), t.ownerKey, err.Error())
	}
}

func (t *trial) checkChildren() {
	children, want := t.children(), family{}
	if !t.swept {
		children = without(children, t.claims)
	}
	if t.want != nil {
		want = t.familyOf(without(t.want.clean().children, t.want.clean().claims))
	}
	got := t.familyOf(children)
	slots := sets.KeySet(got).Union(sets.KeySet(want))
	for _, s := range slices.SortedFunc(maps.Keys(slots), func(a, b slot) int { return fakeserver.Key(a).Compare(fakeserver.Key(b)) }) {
		switch {
		case len(got[s]) > len(want[s]):
			t.checkSurplus(got[s], want[s])
		case len(got[s]) < len(want[s]):
			t.fail(missing, t.unlessConfused(givesUp), fakeserver.Key(s), "")
		default:
			for _, u := range got[s] {
				t.checkContent(s, u)
			}
		}
	}
}

// checkSurplus checks a slot that has more children than are wanted.
func (t *trial) checkSurplus(got, want []*unstructured.Unstructured) {
	got, want = slices.DeleteFunc(got, t.mayStay), slices.DeleteFunc(slices.Clone(want), t.mayStay)
	if len(got) > len(want) {
		t.fail(leaked, t.unlessConfused(t.whyLeaked(got, len(want))), fakeserver.KeyOf(got[len(want)]), "")
	}
}

var (
	revisionKind    = schema.GroupKind{Group: "apps", Kind: "ControllerRevision"}
	statefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	claimKind       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
)

// keptKinds hold a live owner's history or data.
var keptKinds = sets.New(revisionKind, namespaceKind, claimKind, schema.GroupKind{Kind: "PersistentVolume"},
	schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"})

// mayStay reports whether an unwanted child is no leak: it is retained or in use, or it is the history or the data
// of a live owner, or Scenario.Edit has only paused it.
func (t *trial) mayStay(u *unstructured.Unstructured) bool {
	return t.isRetained(u) || t.inUse || t.want != nil && (keptKinds.Has(fakeserver.KeyOf(u).Kind) || hasSucceeded(u) || t.isPaused(u))
}

// isPaused reports whether u is a child that an owner created as Edit leaves it would lack, with none in its place.
func (t *trial) isPaused(u *unstructured.Unstructured) bool {
	own := t.slotOf(fakeserver.KeyOf(u))
	if t.want != t.edited || len(t.edited.children[own]) > 0 {
		return false
	}
	for s := range t.edited.children {
		if s.Kind == own.Kind && len(t.full.children[s]) == 0 {
			return false
		}
	}
	return len(t.full.children[own]) > 0
}

// checkContent makes further clean runs before it reports a difference. A field that holds the time, or one of a few
// random values, may have been the same in the first two.
func (t *trial) checkContent(s slot, child *unstructured.Unstructured) {
	for {
		found := slices.DeleteFunc(t.mismatch(child, t.want), func(d difference) bool {
			return t.historic[place{s, d.path}] || hasSucceeded(child) && !isAboutRefs(d)
		})
		if len(found) == 0 || t.aborted != nil {
			return
		}
		at := place{s, found[0].path}
		if t.steady[at] {
			t.fail(differs, t.unlessConfused(whyDiffers(found[0])), fakeserver.KeyOf(child), found[0].String())
			return
		}
		for range 8 {
			t.cleanRun(t.ctx, t.want)
		}
		t.compareRuns()
		t.steady[at] = true
	}
}

// writesOf returns the reconciler's successful writes during run.
func (t *trial) writesOf(run func()) []entry {
	from := len(t.log)
	run()
	return slices.DeleteFunc(slices.Clone(t.log[from:]), func(e entry) bool { return e.actor != byReconciler || e.err != nil })
}
