package fields

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kinship/kinship/children/internal/marks"
)

// The server removes a field when the manager that applied it last leaves it out, and nobody else has it.
// So to have an apply remove any other field, Sync first hands that field over to its own manager.

// FirstWriter is the server's name for whatever wrote an object that had no managedFields.
const FirstWriter = "before-first-apply"

// MayTakeFrom reports whether one of the managers may have a field to hand over. Without managedFields, it can't tell.
func (c Marked) MayTakeFrom(have client.Object, managers []string) bool {
	if managers == nil {
		return false
	}
	entries := have.GetManagedFields()
	return len(entries) == 0 || slices.ContainsFunc(entries, func(entry metav1.ManagedFieldsEntry) bool { return !c.takeable(have, entry, managers).Empty() })
}

func (c Marked) isOurs(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == c.owner.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

// takeable returns the fields of an entry that are to be handed over.
func (c Marked) takeable(have client.Object, entry metav1.ManagedFieldsEntry, managers []string) *fieldpath.Set {
	taken := &fieldpath.Set{}
	if entry.Subresource != "" || c.isOurs(entry) || !slices.Contains(managers, entry.Manager) {
		return taken
	}
	cmp.Or(setOf(entry), taken).Iterate(func(path fieldpath.Path) {
		if !c.isSpared(have, keysOf(path)) {
			taken.Insert(path.Copy())
		}
		// The server stores an applied stringData as data, and records nobody as its manager.
		if keys := keysOf(path); isSecret(c.Object) && len(keys) == 2 && keys[0] == "stringData" && !c.isSpared(have, Path{"data", keys[1]}) {
			taken.Insert(fieldpath.MakePathOrDie("data", keys[1]))
		}
	})
	return taken
}

// HandOver moves fields to Sync's manager in the managedFields of obj: those of the managers, and those that are in the
// config's way. It returns the managers that had any, and reports whether it has changed obj.
func (c Marked) HandOver(obj *unstructured.Unstructured, managers []string) (from []string, changed bool) {
	entries := obj.GetManagedFields()
	if !slices.ContainsFunc(entries, c.isOurs) {
		entries = append(entries, metav1.ManagedFieldsEntry{Manager: c.owner.FieldManager, Operation: metav1.ManagedFieldsOperationApply})
	}
	ours := slices.IndexFunc(entries, c.isOurs)
	move := func(fieldsOf func(metav1.ManagedFieldsEntry) *fieldpath.Set, all *fieldpath.Set) {
		for i, entry := range entries {
			if set := fieldsOf(entry); i != ours && !set.Empty() {
				all = all.Union(set)
				c.setFields(&entries[i], setOf(entry).Difference(set))
			}
		}
		if !all.Empty() {
			c.setFields(&entries[ours], all.Union(cmp.Or(setOf(entries[ours]), all)))
			obj.SetManagedFields(entries)
			changed = true
		}
	}
	move(func(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
		set := c.takeable(obj, entry, managers)
		if !set.Empty() {
			from = append(from, entry.Manager)
		}
		return set
	}, &fieldpath.Set{})
	inTheWay := c.inTheWay(obj)
	move(func(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
		set := cmp.Or(setOf(entry), &fieldpath.Set{})
		return set.Difference(set.RecursiveDifference(inTheWay))
	}, inTheWay)
	if changed {
		// If the pass is cut off before the apply, the next one must not find the child as its config says.
		marks.Annotate(obj, c.owner.AppliedKey, marks.Unapplied())
	}
	slices.Sort(from)
	return slices.Compact(from), changed
}

func (c Marked) setFields(entry *metav1.ManagedFieldsEntry, set *fieldpath.Set) {
	data, _ := set.ToJSON() // its keys were decoded from JSON
	entry.FieldsType, entry.FieldsV1, entry.APIVersion = "FieldsV1", &metav1.FieldsV1{}, cmp.Or(entry.APIVersion, c.Object.GetAPIVersion())
	_ = entry.FieldsV1.UnmarshalJSON(data)
}

// Nothing returns an apply to stored that has no fields.
func (c Marked) Nothing(stored client.Object) *unstructured.Unstructured {
	apply := &unstructured.Unstructured{}
	apply.SetGroupVersionKind(c.Object.GroupVersionKind())
	apply.SetNamespace(stored.GetNamespace())
	apply.SetName(stored.GetName())
	apply.SetUID(stored.GetUID())
	return apply
}
