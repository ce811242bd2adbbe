package hazards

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
