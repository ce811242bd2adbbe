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
)

// Changed returns the path of each field, other than the status and what the server
// changes with every write, in which two versions of an object differ.
func Changed(before, after client.Object) []string {
	ignored := []Path{{"apiVersion"}, {"kind"}, {"status"}, {"metadata", "resourceVersion"}, {"metadata", "generation"}, {"metadata", "managedFields"}}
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
		paths = slices.DeleteFunc(Changed(before, after), func(path string) bool {
			_, key, isMetadata := strings.Cut(strings.TrimPrefix(path, ".metadata."), ".")
			mayBeConfigs := isSecret(c.Object) && strings.HasPrefix(path, ".data") // the hash leaves out its values
			return mayBeConfigs || strings.HasPrefix(path, ".metadata.ownerReferences") || isMetadata && c.owner.IsMarkKey(key)
		})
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
