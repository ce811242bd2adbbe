package marks

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kinship/kinship/names"
)

// Witness returns the owner's witness: an empty object with a ref to the owner. The garbage collector
// removes that ref in an orphaning delete, and only then. So the witness shows such a delete where no child can.
func (o *Owner) Witness() *unstructured.Unstructured {
	witness := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apps/v1", "kind": "ControllerRevision", "data": map[string]any{}, "revision": int64(0),
	}}
	name, _ := names.DNSLabel.Join("witness", o.ID.Name, o.Marker.Key(), string(o.Object.GetUID())) // it fails only with no parts
	witness.SetName(name)
	witness.SetNamespace(cmp.Or(o.ID.Namespace, metav1.NamespaceDefault))
	// A workload controller would take a controller ref off a revision that it doesn't know.
	witness.SetOwnerReferences([]metav1.OwnerReference{{
		APIVersion: o.OwnerKind.GroupVersion().String(), Kind: o.ID.Kind, Name: o.ID.Name, UID: o.Object.GetUID(),
	}})
	return witness
}

// HasWitness reports whether this incarnation of the owner says that it has a witness.
func (o *Owner) HasWitness() bool {
	value, ok := o.Object.GetAnnotations()[o.WitnessKey]
	return ok && value == o.UIDKey()
}
