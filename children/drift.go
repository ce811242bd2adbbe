package children

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
)

// fieldSet is one node of a managedFields entry, which is a tree of the fields
// that a manager owns. It is empty for a field that is owned whole, and nil where
// ownership is not known.
type fieldSet = map[string]any

// ownedFields returns what manager has applied to obj and nobody has changed
// since. It reports false if the manager owns nothing. Without any managedFields,
// as from a cache that strips them, the result is nil and true.
func ownedFields(obj metav1.Object, manager string) (owned fieldSet, ok bool) {
	entries := obj.GetManagedFields()
	for _, entry := range entries {
		if entry.Manager != manager || entry.Operation != metav1.ManagedFieldsOperationApply || entry.Subresource != "" {
			continue
		}
		data, err := json.Marshal(entry.FieldsV1)
		if err == nil {
			err = json.Unmarshal(data, &owned)
		}
		return owned, err == nil && len(owned) > 0
	}
	return nil, len(entries) == 0
}

// holds reports whether the JSON value have still has all that was applied as
// want. The server takes a field from its manager when somebody else changes it,
// so a scalar that is still owned is as applied, whatever form the server gave it.
func holds(have, want any, owned fieldSet) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		have, _ := have.(map[string]any)
		return holdsMap(have, want, owned)
	case []any:
		have, _ := have.([]any)
		return holdsList(have, want, owned)
	}
	if have == nil {
		// The server omits zero values.
		return want == false || want == "" || want == int64(0)
	}
	return owned != nil || have == want
}

func holdsMap(have, want map[string]any, owned fieldSet) bool {
	for key, value := range want {
		below, isOwned := owned["f:"+key].(fieldSet)
		if list, isList := value.([]any); isList && len(list) == 0 {
			isOwned = true // an empty list is often recorded nowhere
		}
		if len(owned) > 0 && !isOwned && value != nil {
			return false
		}
		if !holds(have[key], value, below) {
			return false
		}
	}
	return true
}

func holdsList(have, want []any, owned fieldSet) bool {
	below := make([]fieldSet, len(have))
	if len(owned) > 0 {
		have, below = ownedItems(have, owned)
	}
	if len(have) != len(want) {
		return false
	}
	for i := range want {
		if !holds(have[i], want[i], below[i]) {
			return false
		}
	}
	return true
}

// ownedItems returns the items of a list that are in owned, each with its own
// fields. An entry of owned is "k:" and an item's key fields, or "v:" and the item.
func ownedItems(list []any, owned fieldSet) (items []any, below []fieldSet) {
	byKey := map[string]fieldSet{}
	var keyFields []string
	for entry, fields := range owned {
		var key any
		if _, text, _ := strings.Cut(entry, ":"); json.Unmarshal([]byte(text), &key) != nil {
			continue // "." stands for the list itself
		}
		if key, ok := key.(map[string]any); ok {
			keyFields = slices.Collect(maps.Keys(key))
		}
		byKey[itemKey(key, keyFields)], _ = fields.(fieldSet)
	}
	for _, item := range list {
		if fields, ok := byKey[itemKey(item, keyFields)]; ok {
			items, below = append(items, item), append(below, fields)
		}
	}
	return items, below
}

func itemKey(item any, keyFields []string) string {
	if fields, ok := item.(map[string]any); ok {
		key := map[string]any{}
		for _, name := range keyFields {
			key[name] = fields[name]
		}
		item = key
	}
	text, _ := json.Marshal(item) // it came from JSON
	return string(text)
}
