package fields

import (
	"bytes"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// managed is what an object's managedFields say about one of its values. A set is
// nil if nothing of the value is managed, and empty if the value is managed whole.
type managed struct {
	ours    *fieldpath.Set // applied by Sync, and changed by nobody since
	theirs  *fieldpath.Set // written by anybody else
	unknown bool           // there are no managedFields, as in a cache that strips them
}

func managedIn(obj metav1.Object, manager string) managed {
	entries := obj.GetManagedFields()
	m := managed{theirs: &fieldpath.Set{}, unknown: len(entries) == 0}
	for _, entry := range entries {
		switch set := setOf(entry); {
		case entry.Subresource == "status", set == nil:
		case entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == "":
			m.ours = set
		default:
			m.theirs = m.theirs.Union(set)
		}
	}
	return m
}

// setOf returns the fields of an entry, or nil if they can't be read.
func setOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	set := &fieldpath.Set{}
	if data, err := json.Marshal(entry.FieldsV1); err != nil || set.FromJSON(bytes.NewReader(data)) != nil {
		return nil
	}
	return set
}

// inParts reports whether the value's fields or items have managers of their own.
func (m managed) inParts() bool {
	return m.ours != nil && !m.ours.Empty() || m.theirs != nil && !m.theirs.Empty()
}

func (m managed) onlyTheirs() bool { return m.ours == nil && m.theirs != nil }

func (m managed) field(name string) managed { return m.part(fieldpath.PathElement{FieldName: &name}) }

func (m managed) item(item any) managed { return m.part(m.element(item)) }

// element returns how a path names an item of the list.
func (m managed) element(item any) fieldpath.PathElement {
	fields, _ := item.(map[string]any)
	key := slices.Clone(m.listKey())
	if key == nil {
		whole := value.NewValueInterface(item)
		return fieldpath.PathElement{Value: &whole}
	}
	for i := range key {
		key[i].Value = value.NewValueInterface(fields[key[i].Name])
	}
	return fieldpath.PathElement{Key: &key}
}

// isSameItem reports whether an item of a config stands for a stored item. The config may leave a part of the key to its default.
func (m managed) isSameItem(given, stored any) bool {
	givenFields, isMap := given.(map[string]any)
	storedFields, _ := stored.(map[string]any)
	if !isMap {
		return reflect.DeepEqual(given, stored)
	}
	key := m.listKey()
	if key == nil {
		key = value.FieldList{{Name: "name"}}
	}
	return !slices.ContainsFunc(key, func(f value.Field) bool {
		value := givenFields[f.Name]
		if value == nil && f.Name == "protocol" {
			value = "TCP"
		}
		return value != nil && !reflect.DeepEqual(value, storedFields[f.Name])
	})
}

// listKey returns the key of some item of a list, or nil if its items have no keys.
func (m managed) listKey() value.FieldList {
	for _, set := range []*fieldpath.Set{m.ours, m.theirs} {
		if set == nil {
			continue
		}
		for element := range set.Members.All() {
			if element.Key != nil {
				return *element.Key
			}
		}
	}
	return nil
}

func (m managed) part(element fieldpath.PathElement) managed {
	if !m.inParts() {
		return managed{ours: m.ours, unknown: m.unknown} // an apply must give all of an atomic value, whoever wrote it
	}
	return managed{ours: below(m.ours, element), theirs: below(m.theirs, element)}
}

func below(set *fieldpath.Set, element fieldpath.PathElement) *fieldpath.Set {
	if set == nil {
		return nil
	}
	parts, ok := set.Children.Get(element)
	if !ok && set.Members.Has(element) {
		return &fieldpath.Set{}
	}
	return parts
}

// keysOf returns a path without the list items in it.
func keysOf(path fieldpath.Path) (keys Path) {
	for _, element := range path {
		if element.FieldName != nil {
			keys = append(keys, *element.FieldName)
		}
	}
	return keys
}

// eachPair calls visit for each item of a config's list that the stored list has too. It goes
// by the list's key. In a list without one, it goes by the items' names, or else by their places.
func eachPair(given []any, stored any, m managed, visit func(given, stored map[string]any)) {
	storedItems, _ := stored.([]any)
	for i, item := range given {
		fields, _ := item.(map[string]any)
		j := i
		if m.listKey() != nil || fields["name"] != nil {
			j = slices.IndexFunc(storedItems, func(other any) bool { return m.isSameItem(item, other) })
		}
		if j >= 0 && j < len(storedItems) && fields != nil {
			other, _ := storedItems[j].(map[string]any)
			visit(fields, other)
		}
	}
}
