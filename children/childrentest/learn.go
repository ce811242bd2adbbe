package childrentest

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// learned is what the clean runs showed, beyond each variant's children.
type learned struct {
	runs     int
	named    sets.Set[fakeserver.Key] // children whose name is the same in every run
	touched  sets.Set[fakeserver.Key] // those of Scenario.Objects that the reconciler changes
	sought   map[fakeserver.Key]bool  // names that the reconciler asked for in vain, and false for those that were ever created
	volatile places                   // fields that differ between clean runs
	steady   places                   // fields that further clean runs have shown not to
	repeats  int                      // the most Jobs or Pods that a clean run makes for the same work

	historic places         // fields whose value depends on what the owner was before an edit
	rigid    sets.Set[slot] // children in which an edit changes an immutable field
}

// A slot is a child's key, without the name if that is generated. So one slot can hold several children.
type slot fakeserver.Key

// A family is an owner's children.
type family map[slot][]*unstructured.Unstructured

// A result is a settled state.
type result struct {
	fakeserver.State
	children  []*unstructured.Unstructured
	claims    sets.Set[types.UID]          // those of the children that Scenario.Advance made
	transient []*unstructured.Unstructured // children that have come and gone, such as a migration's Job, as created
}

func (t *trial) result() result {
	r := result{State: t.now, children: t.children(), claims: t.claims.Clone()}
	seen := sets.KeySet(t.now.Objects)
	for _, m := range t.history {
		if m.actor == byReconciler && m.Before == nil && !seen.Has(m.Key) && !isWitness(m.After) {
			r.transient = append(r.transient, m.After)
			seen.Insert(m.Key)
		}
	}
	return r
}

func (r result) keys() sets.Set[fakeserver.Key] {
	keys := sets.New[fakeserver.Key]()
	for _, u := range slices.Concat(r.children, r.transient) {
		keys.Insert(fakeserver.KeyOf(u))
	}
	return keys
}

func (v *variant) clean() result { return v.runs[0] }

func (h *harness) slotOf(key fakeserver.Key) slot {
	if !h.named.Has(key) {
		key.Name = ""
	}
	return slot(key)
}

func (h *harness) familyOf(children []*unstructured.Unstructured) family {
	f := family{}
	for _, u := range children {
		s := h.slotOf(fakeserver.KeyOf(u))
		f[s] = append(f[s], u)
	}
	return f
}

// learn makes the clean runs, and reports whether the hazards can be tried.
func (h *harness) learn(ctx context.Context) bool {
	h.learned = learned{
		named: sets.New[fakeserver.Key](), touched: sets.New[fakeserver.Key](), sought: map[fakeserver.Key]bool{},
		steady: places{}, historic: places{}, rigid: sets.New[slot](),
	}
	for _, v := range h.variants() {
		for range 2 {
			if !h.cleanRun(ctx, v) {
				return false
			}
		}
		h.named = h.named.Union(v.runs[0].keys().Intersection(v.runs[1].keys()))
	}
	h.compareRuns()
	switch {
	case len(h.full.clean().keys()) == 0:
		h.abort(errors.New("the reconciler created no child in the clean run, so no hazard can show anything; " +
			"does it need more in Scenario.Objects or Scenario.Cached, or wait for what Scenario.Advance could do?"))
	case h.shrunk != nil && !h.shrinks():
		h.abort(errors.New("the reconciler wants every child after Scenario.Shrink too, so pruning can't be tested; " +
			"give an edit that only changes content as Scenario.Edit"))
	default:
		h.learnEdits(ctx)
	}
	return h.aborted == nil
}

func (h *harness) shrinks() bool {
	for s, children := range h.full.children {
		if len(h.shrunk.children[s]) < len(children) {
			return true
		}
	}
	return h.shrunk.clean().pods() < h.full.clean().pods()
}

func (r result) pods() (n int) {
	for key := range r.Objects {
		if key.Kind == podKind {
			n++
		}
	}
	return n
}

// seek notes a name that the reconciler has asked for, if nothing has it.
func (t *trial) seek(key fakeserver.Key) {
	if _, known := t.sought[key]; !known && t.hazard.isPlain() && t.now.Objects[key] == nil {
		t.sought[key] = true
	}
}

// cleanRun creates the owner, lets the reconciler settle, and adds the result to v's runs. Runs differ in their UIDs,
// resourceVersions and generated names, and in the owner's generation, so that content made from those is found to be
// volatile.
func (h *harness) cleanRun(ctx context.Context, v *variant) bool {
	h.runs++
	start := h.blank
	start.Version += 1001 * h.runs
	t := h.newTrial(ctx, start, noHazard, "the owner is created")
	t.clean = true
	others := slices.DeleteFunc(h.variants(), func(other *variant) bool { return other == v })
	if len(others) == 0 || h.runs%2 == 1 {
		t.create(v.owner)
	} else {
		t.create(others[0].owner)
		t.edit(h.ownerKey, others[0], v)
	}
	t.settle()
	t.checkSettled()
	if !t.ok() {
		return false
	}
	for _, m := range t.history {
		if h.blank.Objects[m.Key] != nil && m.actor != byAdvance {
			h.touched.Insert(m.Key, fakeserver.Key{Kind: m.Key.Kind, Namespace: spareNamespace, Name: m.Key.Name})
		}
	}
	if h.runs == 1 {
		h.maxChanges = 100 + 20*len(t.history)
	}
	v.runs = append(v.runs, t.result())
	return true
}

// compareRuns sorts each variant's children into slots, and finds the fields in which its clean runs differ.
func (h *harness) compareRuns() {
	volatile := places{}
	h.volatile = nil // so that closest hides no difference
	for _, v := range h.variants() {
		v.children = h.familyOf(v.clean().children)
		for _, run := range v.runs[1:] {
			for _, u := range run.children {
				s := h.slotOf(fakeserver.KeyOf(u))
				_, found := h.closest(u, run.State, v.children[s], v.clean().State)
				for _, d := range found {
					volatile.add(s, d)
				}
			}
		}
	}
	h.volatile = volatile
}
