package childrentest

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// An owner that was edited need not have the same children as one that was created so: a revision has a higher number,
// and a field that is set at creation has its old value. This file learns such things from undisturbed edits.

// A rehearsal is an edit of an owner whose reconciler had settled.
type rehearsal struct {
	to            *variant
	before, after result
}

func (h *harness) learnEdits(ctx context.Context) {
	all := slices.Concat(
		h.rehearse(ctx, UnwantedChild, "the owner is edited by Shrink, and that is undone", h.shrunk, h.full),
		h.rehearse(ctx, EditedOwner, "the owner is changed by Edit", h.edited))
	for _, r := range all {
		h.learnRenames(r)
	}
	h.compareRuns()
	for _, r := range all {
		h.learnFields(r)
	}
}

// rehearse makes the edits in turn. It expects no particular children, which the hazard's own stories do.
func (h *harness) rehearse(ctx context.Context, hazard Hazard, when string, edits ...*variant) (all []rehearsal) {
	if !h.tries(hazard) {
		return nil
	}
	t := h.newTrial(ctx, h.blank, hazard, when)
	t.settleFull()
	from := h.full
	t.want = nil
	for _, to := range edits {
		before := t.result()
		t.edit(h.ownerKey, from, to)
		if t.settle(); !t.ok() {
			break
		}
		all, from = append(all, rehearsal{to, before, t.result()}), to
	}
	return all
}

// learnRenames looks for a child whose name no clean run has. Of its kind, only the names that every variant has are
// then taken as fixed.
func (h *harness) learnRenames(r rehearsal) {
	for _, u := range r.after.children {
		s := h.slotOf(fakeserver.KeyOf(u))
		if s.Name != "" || len(r.to.children[s]) > 0 {
			continue
		}
		for key := range h.named {
			lacks := func(v *variant) bool { return v.clean().Objects[key] == nil }
			if key.Kind == s.Kind && key.Namespace == s.Namespace && slices.ContainsFunc(h.variants(), lacks) {
				h.named.Delete(key)
			}
		}
	}
}

func (h *harness) learnFields(r rehearsal) {
	earlier := h.familyOf(r.before.children)
	for _, u := range r.after.children {
		s := h.slotOf(fakeserver.KeyOf(u))
		old, changes := h.closest(u, r.after.State, earlier[s], r.before.State)
		if old != nil && fakeserver.ImmutableDiffers(old, u) {
			h.rigid.Insert(s)
		}
		_, found := h.closest(u, r.after.State, r.to.children[s], r.to.clean().State)
		for _, d := range found {
			changed := slices.ContainsFunc(changes, func(c difference) bool { return c.path == d.path })
			// A field that kept its old value was forgotten, unless the child is applied: an apply states every field.
			if (old == nil || changed || isApplied(u)) && !isAboutRefs(d) {
				h.historic[place{s, d.path}] = true
			}
		}
	}
}

func isApplied(u *unstructured.Unstructured) bool {
	return slices.ContainsFunc(u.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Operation == metav1.ManagedFieldsOperationApply && e.Subresource == ""
	})
}

func isAboutRefs(d difference) bool { return strings.HasPrefix(d.path, "metadata.ownerReferences") }

// mayReplace reports whether a child that was made before an edit may be deleted, and created again as now wanted.
func (t *trial) mayReplace(u *unstructured.Unstructured) bool {
	s := t.slotOf(fakeserver.KeyOf(u))
	switch {
	case t.want == nil, t.claims.Has(u.GetUID()):
		return false
	case t.rigid.Has(s):
		return true
	case t.want == t.edited && s.Name != "":
		return s.Kind == podKind
	}
	return len(t.mismatch(u, t.want)) > 0
}
