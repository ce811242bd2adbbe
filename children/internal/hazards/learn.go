package hazards

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// learned is what the clean runs showed, beyond each variant's children.
type learned struct {
	runs     int
	named    sets.Set[fakeserver.Key] // children whose name is the same in every run
	touched  sets.Set[fakeserver.Key] // those of Scenario.Objects that the reconciler changes
	volatile sets.Set[place]          // fields that differ between clean runs
	steady   sets.Set[place]          // fields that further clean runs have shown not to
}

// A slot is a child's key, without the name if that is generated. So one slot can hold several children.
type slot fakeserver.Key

// A place is one field of a child.
type place struct {
	slot slot
	path string
}

// A family is an owner's children.
type family map[slot][]*unstructured.Unstructured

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

// created returns the objects in s that are not from the Scenario, in order.
func (h *harness) created(s fakeserver.State) []*unstructured.Unstructured {
	var objs []*unstructured.Unstructured
	for _, u := range s.Sorted() {
		if key := fakeserver.KeyOf(u); key != h.ownerKey && h.blank.Objects[key] == nil && !isEvent(key) {
			objs = append(objs, u)
		}
	}
	return objs
}

func isEvent(key fakeserver.Key) bool {
	if key.Kind.Kind != "Event" {
		return false
	}
	return key.Kind.Group == "" || key.Kind.Group == "events.k8s.io"
}

// learn makes the clean runs, and reports whether the hazards can be tried.
func (h *harness) learn(ctx context.Context) bool {
	h.learned = learned{
		named: sets.New[fakeserver.Key](), touched: sets.New[fakeserver.Key](), volatile: sets.New[place](), steady: sets.New[place](),
	}
	if !h.learnVariant(ctx, h.full) {
		return false
	}
	if len(h.full.children) == 0 {
		h.aborted = errors.New("the reconciler created no child in the clean run, so no hazard can show anything")
		return false
	}
	if h.shrunk == nil {
		return true
	}
	if !h.learnVariant(ctx, h.shrunk) {
		return false
	}
	for s, children := range h.full.children {
		if len(h.shrunk.children[s]) < len(children) {
			return true
		}
	}
	h.aborted = errors.New("the reconciler wants every child after Scenario.Shrink too, so pruning can't be tested")
	return false
}

func (h *harness) learnVariant(ctx context.Context, v *variant) bool {
	first, second := h.cleanRun(ctx, v), h.cleanRun(ctx, v)
	if !first.ok() || !second.ok() {
		return false
	}
	for _, u := range h.created(first.now) {
		if key := fakeserver.KeyOf(u); second.now.Objects[key] != nil {
			h.named.Insert(key)
		}
	}
	for _, m := range first.history {
		if h.blank.Objects[m.Key] != nil {
			h.touched.Insert(m.Key, fakeserver.Key{Kind: m.Key.Kind, Namespace: spareNamespace, Name: m.Key.Name})
		}
	}
	if v == h.full {
		h.maxChanges = 100 + 20*len(first.history)
	}
	v.settled, v.children = first.now, h.familyOf(h.created(first.now))
	h.learnVolatile(v, second.now)
	return true
}

// cleanRun creates the owner and lets the reconciler settle. Runs differ in their UIDs, resourceVersions and generated
// names, and in the owner's generation, so that content made from those is found to be volatile.
func (h *harness) cleanRun(ctx context.Context, v *variant) *trial {
	h.runs++
	start := h.blank
	start.Version += 1001 * h.runs
	t := h.newTrial(ctx, start, noHazard, "the owner is created")
	t.clean = true
	switch {
	case h.shrunk == nil || h.runs%2 == 1:
		t.createOwner(v)
	case v == h.full:
		t.createOwner(h.shrunk)
		t.editOwner(v)
	default:
		t.createOwner(h.full)
		t.editOwner(v)
	}
	t.want = nil
	t.settle()
	t.checkSettled()
	return t
}

// learnVolatile compares the end of a further clean run with the first.
func (h *harness) learnVolatile(v *variant, end fakeserver.State) {
	for s, children := range h.familyOf(h.created(end)) {
		for i, first := range v.children[s][:min(len(children), len(v.children[s]))] {
			for _, d := range differences(content(children[i], end), content(first, v.settled)) {
				if d.got == nil || d.want == nil {
					d.path = d.parent // the key itself varies
				}
				h.volatile.Insert(place{s, d.path})
			}
		}
	}
}
