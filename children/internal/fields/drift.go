package fields

import (
	"crypto/sha256"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/kinds"
)

// Drift is the hash of all the ways in which a child differs from its config. It is zero if there are none.
type Drift [sha256.Size]byte

// DriftOf compares a child with the config, apart from its CreateOnly fields.
func (c Marked) DriftOf(have client.Object) Drift {
	content, want := Of(have), &unstructured.Unstructured{Object: blank(c.Object.Object, c.CreateOnly...)}
	m, fields := managedIn(have, c.owner.FieldManager), maps.Clone(want.Object)
	// No manager has an object's identity.
	metadata, _, _ := unstructured.NestedMap(fields, "metadata")
	fields["apiVersion"], fields["kind"], fields["metadata"], metadata["name"], metadata["namespace"] = nil, nil, metadata, nil, nil

	found := c.configChanges(content, want)
	if m.field("status").ours == nil {
		// Either the server ignores an applied status, or somebody has taken all of it.
		if fields["status"] = nil; mayHaveLostStatus(have, want.GroupVersionKind().Group) {
			found = append(found, differences(content["status"], want.Object["status"], managed{unknown: true})...)
		}
	}
	if found = append(found, differences(content, fields, m)...); found == nil {
		return Drift{}
	}
	data, _ := json.Marshal(found) // it holds only JSON values
	return sha256.Sum256(data)
}

// Wrote reports whether a child was last written from this config.
func (c Marked) Wrote(have client.Object) bool { return c.configChanges(Of(have), c.Object) == nil }

// configChanges returns what shows that a child was written from another config than want.
func (c Marked) configChanges(have map[string]any, want *unstructured.Unstructured) []any {
	hash, _, _ := unstructured.NestedString(have, "metadata", "annotations", c.owner.AppliedKey)
	found := differences(hash, want.GetAnnotations()[c.owner.AppliedKey], managed{unknown: true})
	if isSecret(want) { // the hash leaves out its values
		found = append(found, differences(have["data"], want.Object["data"], managed{unknown: true})...)
	}
	return found
}

// mayHaveLostStatus reports whether obj may be of a custom kind with no status
// subresource, and has been changed. A change to such a status counts in the generation.
func mayHaveLostStatus(obj metav1.Object, group string) bool {
	entries := obj.GetManagedFields()
	return kinds.MayBeCustom(group) && obj.GetGeneration() > 1 && len(entries) > 0 &&
		!slices.ContainsFunc(entries, func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "status" })
}

// differences returns nil if the JSON value have still has all that was applied as
// want. Otherwise it returns, as JSON, where they differ and both values there.
//
// The server takes a value from its manager when somebody else changes it. So a
// value that is still ours is as applied, whatever form the server gave it.
func differences(have, want any, m managed) (found []any) {
	var holds bool
	switch want := want.(type) {
	case nil:
		return nil
	case map[string]any:
		have, _ := have.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(want)) {
			if below := differences(have[key], want[key], m.field(key)); below != nil {
				found = append(found, key, below)
			}
		}
		if len(want) > 0 {
			return found
		}
		holds = m.unknown || m.ours != nil || m.inParts()
	case []any:
		have, _ := have.([]any)
		if m.unknown || m.inParts() {
			return itemDifferences(have, want, m)
		}
		// An empty list is often recorded nowhere.
		holds = len(have)+len(want) == 0 || m.ours != nil && len(have) > 0
	default:
		isOurs := m.ours != nil && !m.inParts()
		isOmitted := have == nil && (want == false || want == "" || want == int64(0))
		holds = isOurs && (have != nil || isOmitted) || m.unknown && (have == want || isOmitted)
	}
	if holds {
		return nil
	}
	return []any{have, want}
}

// itemDifferences compares two lists in order, without the items that only others manage.
func itemDifferences(have, want []any, m managed) (found []any) {
	if !m.unknown {
		have = slices.DeleteFunc(slices.Clone(have), func(item any) bool { return m.item(item).ours == nil })
	}
	if len(have) != len(want) {
		return []any{have, want}
	}
	for i := range want {
		below := differences(have[i], want[i], m.item(have[i]))
		// Moving an item changes no manager, so only its key shows that.
		haveFields, _ := have[i].(map[string]any)
		wantFields, _ := want[i].(map[string]any)
		for _, key := range m.listKey() {
			below = append(below, differences(haveFields[key.Name], wantFields[key.Name], managed{unknown: true})...)
		}
		if below != nil {
			found = append(found, i, below)
		}
	}
	return found
}
