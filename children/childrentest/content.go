package childrentest

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// content returns what must be the same of a child in every run. Of a ref's UID, that is whether s has its object.
func content(child *unstructured.Unstructured, s fakeserver.State) map[string]any {
	u := manifest(child)
	u.SetName("")
	u.SetFinalizers(slices.Sorted(slices.Values(u.GetFinalizers())))
	refs := u.GetOwnerReferences()
	for i, ref := range refs {
		refs[i].UID = "gone"
		if s.HasUID(ref.UID) {
			refs[i].UID = "present"
		}
	}
	slices.SortFunc(refs, func(a, b metav1.OwnerReference) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	u.SetOwnerReferences(refs)
	return u.Object
}

// bookkeepingOnly reports whether c changed nothing but managedFields.
func bookkeepingOnly(c fakeserver.Change) bool {
	return keepsManifest(c) && reflect.DeepEqual(c.Before.Object["status"], c.After.Object["status"])
}

// keepsManifest reports whether c changed only the status, or what a server fills in.
func keepsManifest(c fakeserver.Change) bool {
	return c.Before != nil && c.After != nil && !c.Deletes() && reflect.DeepEqual(manifest(c.Before), manifest(c.After))
}

// closest returns the candidate whose content is most like child's, and how child differs from it in fields that are
// the same in every clean run. Each object comes with the state that holds it.
func (h *harness) closest(child *unstructured.Unstructured, now fakeserver.State, candidates []*unstructured.Unstructured, then fakeserver.State) (like *unstructured.Unstructured, least []difference) {
	s, got := h.slotOf(fakeserver.KeyOf(child)), content(child, now)
	for _, u := range candidates {
		found := slices.DeleteFunc(differences(got, content(u, then)), func(d difference) bool {
			// A reconciler may have handed the other controller's label down from the owner.
			return h.volatile.has(s, d) || strings.HasSuffix(d.path, otherKey)
		})
		if like == nil || len(found) < len(least) {
			like, least = u, found
		}
	}
	return like, least
}

// mismatch returns how child differs from the most similar child of its slot in v's clean run.
func (t *trial) mismatch(child *unstructured.Unstructured, v *variant) []difference {
	_, found := t.closest(child, t.now, v.children[t.slotOf(fakeserver.KeyOf(child))], v.clean().State)
	return found
}

// A place is one field of a child.
type place struct {
	slot slot
	path string
}

// places is a set of fields.
type places map[place]bool

func (p places) add(s slot, d difference) {
	if d.got == nil || d.want == nil {
		d.path = d.parent // the key itself varies
	}
	p[place{s, d.path}] = true
}

func (p places) has(s slot, d difference) bool { return p[place{s, d.path}] || p[place{s, d.parent}] }

// A difference is a field in which two JSON values differ.
type difference struct {
	parent, path string
	got, want    any // nil if absent
}

// differences compares two objects field by field, in order. An absent map counts as an empty one.
func differences(got, want map[string]any) []difference {
	return difference{got: got, want: want}.split()
}

func (d difference) split() []difference {
	if reflect.DeepEqual(d.got, d.want) {
		return nil
	}
	var parts []difference
	gotMap, _ := d.got.(map[string]any)
	wantMap, _ := d.want.(map[string]any)
	gotList, _ := d.got.([]any)
	wantList, _ := d.want.([]any)
	switch {
	case gotMap != nil || wantMap != nil:
		for _, key := range sets.List(sets.KeySet(gotMap).Union(sets.KeySet(wantMap))) {
			path := strings.TrimPrefix(d.path+"."+key, ".")
			parts = append(parts, difference{d.path, path, gotMap[key], wantMap[key]}.split()...)
		}
	case len(gotList) > 0 && len(gotList) == len(wantList):
		for i := range gotList {
			parts = append(parts, difference{d.path, fmt.Sprintf("%s[%d]", d.path, i), gotList[i], wantList[i]}.split()...)
		}
	default:
		parts = append(parts, d)
	}
	return parts
}
