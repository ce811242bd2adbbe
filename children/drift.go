package children

import (
	"bytes"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// ownedFields returns what manager has applied to obj and nobody has changed
// since. It reports false if the manager owns nothing. Without any managedFields,
// as from a cache that strips them, the result is nil and true.
func ownedFields(obj metav1.Object, manager string) (owned *fieldpath.Set, ok bool) {
	entries := obj.GetManagedFields()
	for _, entry := range entries {
		if entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == "" {
			owned = &fieldpath.Set{}
			data, err := json.Marshal(entry.FieldsV1)
			return owned, err == nil && owned.FromJSON(bytes.NewReader(data)) == nil && !owned.Empty()
		}
	}
	return nil, len(entries) == 0
}

// below returns what is owned of one field or item. The set is empty if that is
// owned whole, and nil if it is not known to be owned.
func below(owned *fieldpath.Set, element fieldpath.PathElement) *fieldpath.Set {
	if owned == nil {
		return nil
	}
	set, ok := owned.Children.Get(element)
	if !ok && owned.Members.Has(element) {
		return &fieldpath.Set{}
	}
	return set
}

// holds reports whether the JSON value have still has all that was applied as
// want. The server takes a field from its manager when somebody else changes it,
// so a scalar that is still owned is as applied, whatever form the server gave it.
func holds(have, want any, owned *fieldpath.Set) bool {
	inParts := owned != nil && !owned.Empty()
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		have, _ := have.(map[string]any)
		for key, field := range want {
			list, isList := field.([]any)
			unrecorded := field == nil || isList && len(list) == 0
			owned := below(owned, fieldpath.PathElement{FieldName: &key})
			if inParts && owned == nil && !unrecorded || !holds(have[key], field, owned) {
				return false
			}
		}
		return true
	case []any:
		have, _ := have.([]any)
		if inParts {
			have = slices.DeleteFunc(slices.Clone(have), func(item any) bool { return below(owned, elementOf(item, owned)) == nil })
		}
		return slices.EqualFunc(have, want, func(have, want any) bool { return holds(have, want, below(owned, elementOf(have, owned))) })
	}
	if have == nil {
		// The server omits zero values.
		return want == false || want == "" || want == int64(0)
	}
	return owned != nil || have == want
}

// elementOf returns what stands for an item in the set of its list: its key fields, or the item itself.
func elementOf(item any, list *fieldpath.Set) fieldpath.PathElement {
	if fields, ok := item.(map[string]any); ok && list != nil {
		for other := range list.Members.All() {
			if other.Key != nil {
				key := slices.Clone(*other.Key)
				for i := range key {
					key[i].Value = value.NewValueInterface(fields[key[i].Name])
				}
				return fieldpath.PathElement{Key: &key}
			}
		}
	}
	whole := value.NewValueInterface(item)
	return fieldpath.PathElement{Value: &whole}
}
