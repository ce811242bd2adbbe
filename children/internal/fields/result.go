package fields

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Result returns what applying the config would make of obj, before the server sets its defaults. No dry
// run of an apply can show that, since an apply goes by the managedFields that are stored, and not by obj's.
func (c Marked) Result(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	apply, err := c.For(obj)
	if err != nil {
		return nil, err
	}
	content := merged(obj.DeepCopy().Object, apply.Object, managedIn(obj, c.owner.FieldManager))
	return &unstructured.Unstructured{Object: content.(map[string]any)}, nil
}

// merged returns a stored value with a given one applied to it.
func merged(stored, given any, m managed) any {
	isAtomic := !m.unknown && !m.inParts() && (m.ours != nil || m.theirs != nil)
	switch given := given.(type) {
	case map[string]any:
		fields, isMap := stored.(map[string]any)
		if !isMap || isAtomic && len(given) > 0 {
			return given
		}
		for key, value := range fields {
			if _, isGiven := given[key]; isGiven {
				continue
			}
			if fields[key] = remainsOf(value, m.field(key)); fields[key] == nil {
				delete(fields, key)
			}
		}
		for key, value := range given {
			// A Job's template has labels that no manager has, and they stay if the config's are empty.
			_, isMap := fields[key].(map[string]any)
			if labels, _ := value.(map[string]any); key != "labels" || !isMap || len(labels) > 0 {
				fields[key] = merged(fields[key], value, m.field(key))
			} else if m.field(key).inParts() {
				fields[key] = merged(fields[key], map[string]any{}, m.field(key))
			}
		}
		return fields
	case []any:
		rest, _ := stored.([]any)
		if !m.inParts() {
			return given
		}
		var items []any
		for _, item := range given {
			if i := slices.IndexFunc(rest, func(other any) bool { return m.isSameItem(item, other) }); i >= 0 {
				item = merged(rest[i], item, m.item(rest[i]))
				rest = slices.Delete(rest, i, i+1)
			}
			items = append(items, item)
		}
		for _, item := range rest {
			// To have a field of an item does not keep the item.
			itemM := m.item(item)
			if key := m.listKey(); key != nil && itemM.ours != nil && itemM.field(key[0].Name).theirs == nil {
				continue
			}
			if item = remainsOf(item, itemM); item != nil {
				items = append(items, item)
			}
		}
		return items
	}
	return given
}

// remainsOf returns what is left of a stored value that the config lacks, or nil.
func remainsOf(stored any, m managed) any {
	switch _, isList := stored.([]any); {
	case m.ours == nil, m.theirs != nil && !m.inParts():
		return stored
	case m.theirs == nil:
		return nil
	case isList:
		return merged(stored, []any{}, m)
	}
	return merged(stored, map[string]any{}, m)
}
