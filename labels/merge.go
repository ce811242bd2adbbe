package labels

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/internal/objmeta"
)

// Merge returns a new map with the entries of current and desired. Where both
// have a key, desired wins. If that would change nothing, Merge returns current
// itself and false. It does not validate keys or values.
func Merge(current, desired map[string]string) (merged map[string]string, changed bool) {
	if contains(current, desired) {
		return current, false
	}
	merged = make(map[string]string, len(current)+len(desired))
	maps.Copy(merged, current)
	maps.Copy(merged, desired)
	return merged, true
}

func contains(current, desired map[string]string) bool {
	for k, v := range desired {
		if old, ok := current[k]; !ok || old != v {
			return false
		}
	}
	return true
}

// Without returns a new map with the entries of current, except for the given
// keys. If current has none of them, Without returns current itself and false.
func Without(current map[string]string, keys ...string) (rest map[string]string, changed bool) {
	rest = current
	for _, k := range keys {
		if _, ok := rest[k]; !ok {
			continue
		}
		if !changed {
			rest, changed = maps.Clone(current), true
		}
		delete(rest, k)
	}
	return rest, changed
}

// MergeInto validates the given labels and annotations and sets them on obj. It
// overwrites the values of those keys, and keeps all other keys. An error leaves
// obj untouched.
//
// It never copies or overwrites a [Tracker]'s record, a stamp, or the label that
// goes with a stamp. It recognises that label only if the stamp is among the
// annotations, so pass a parent's labels through [Inherit] first.
func MergeInto(obj metav1.Object, labels, annotations map[string]string) (changed bool, err error) {
	r, err := newRequest(obj, labels, annotations)
	if err != nil {
		return false, failed(obj, ErrInvalid, err)
	}
	edit := r.newEdit()
	r.labels.mergeInto(&edit.Labels)
	r.annotations.mergeInto(&edit.Annotations)
	if changed, err = edit.Apply(obj); err != nil {
		return false, failed(obj, ErrInvalid, err)
	}
	return changed, nil
}

func (s *side) mergeInto(edit *objmeta.MapEdit) {
	for k, v := range s.desired {
		if !s.isCopiedMark(k) && !s.holdsMark(k) {
			edit.Set(k, v)
		}
	}
}
