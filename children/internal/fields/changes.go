package fields

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
)

// Changed returns the path of each field, other than the status and what the server
// changes with every write, in which two versions of an object differ.
func Changed(before, after client.Object) []string {
	ignored := []Path{{"apiVersion"}, {"kind"}, {"status"}, {"metadata", "resourceVersion"}, {"metadata", "generation"}, {"metadata", "managedFields"},
		{"spec", "volumeClaimTemplates", "apiVersion"}, {"spec", "volumeClaimTemplates", "kind"}} // protobuf lacks these two
	if converted, err := kinds.Convert(after, before); err == nil {
		after = converted // a Go type may lack fields
	}
	return changedBelow("", blank(Of(before), ignored...), blank(Of(after), ignored...))
}

func changedBelow(path string, before, after any) (paths []string) {
	beforeFields, wasMap := before.(map[string]any)
	afterFields, isMap := after.(map[string]any)
	beforeItems, _ := before.([]any)
	afterItems, _ := after.([]any)
	switch {
	case reflect.DeepEqual(before, after):
		return nil
	case wasMap || isMap:
		for _, key := range sets.List(sets.KeySet(beforeFields).Union(sets.KeySet(afterFields))) {
			paths = append(paths, changedBelow(path+"."+key, beforeFields[key], afterFields[key])...)
		}
	case !slices.Equal(namesOf(beforeItems), namesOf(afterItems)):
		for _, name := range sets.List(sets.New(namesOf(beforeItems)...).Insert(namesOf(afterItems)...)) {
			paths = append(paths, changedBelow(fmt.Sprintf("%s[name=%q]", path, name), named(beforeItems, name), named(afterItems, name))...)
		}
	case len(beforeItems) == len(afterItems):
		for i := range afterItems {
			paths = append(paths, changedBelow(fmt.Sprintf("%s[%d]", path, i), beforeItems[i], afterItems[i])...)
		}
	}
	if paths == nil {
		return []string{path}
	}
	return paths
}

// namesOf returns the names of those items that have one.
func namesOf(items []any) (names []string) {
	for _, name := range valuesAt(items, Path{"name"}) {
		names = append(names, fmt.Sprint(name))
	}
	return names
}

// named returns the first item of that name, or nil.
func named(items []any, name string) any {
	if i := slices.IndexFunc(items, func(item any) bool { return slices.Equal(namesOf([]any{item}), []string{name}) }); i >= 0 {
		return items[i]
	}
	return nil
}

// Changes is Changed without the marks.
func (c Marked) Changes(before, after client.Object) []string {
	return slices.DeleteFunc(Changed(before, after), func(path string) bool {
		_, key, isMetadata := strings.Cut(strings.TrimPrefix(path, ".metadata."), ".")
		return strings.HasPrefix(path, ".metadata.ownerReferences") || isMetadata && (c.owner.IsMarkKey(key) || marks.IsAnybodys(before, key))
	})
}

// Reverted returns the fields in which an apply has undone other writers' changes, and those
// writers' field managers. Nothing records who removed a field, so there may be no manager.
func (c Marked) Reverted(before, after client.Object) (paths, managers []string) {
	key := c.owner.AppliedKey
	if before.GetAnnotations()[key] != c.Object.GetAnnotations()[key] {
		return nil, nil // the config has changed
	}
	left, ours := othersFields(after, c.owner.FieldManager), cmp.Or(managedIn(before, c.owner.FieldManager).ours, &fieldpath.Set{})
	for manager, had := range othersFields(before, c.owner.FieldManager) {
		// A field that was ours too had our value.
		if had = had.Difference(ours).Difference(cmp.Or(left[manager], &fieldpath.Set{})); !had.Empty() {
			managers = append(managers, manager)
			had.Leaves().Iterate(func(path fieldpath.Path) { paths = append(paths, path.String()) })
		}
	}
	if managers == nil {
		// The hash leaves out a Secret's values, so those may be the config's changes.
		paths = slices.DeleteFunc(c.Changes(before, after), func(path string) bool { return isSecret(c.Object) && strings.HasPrefix(path, ".data") })
	}
	slices.Sort(paths)
	slices.Sort(managers)
	return slices.Compact(paths), managers
}

// othersFields returns the fields of each manager but ours, apart from the status.
func othersFields(obj client.Object, ours string) map[string]*fieldpath.Set {
	byManager := map[string]*fieldpath.Set{}
	for _, entry := range obj.GetManagedFields() {
		if set := setOf(entry); entry.Manager != ours && entry.Subresource != "status" && set != nil {
			byManager[entry.Manager] = set.Union(cmp.Or(byManager[entry.Manager], &fieldpath.Set{}))
		}
	}
	return byManager
}
