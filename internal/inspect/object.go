package inspect

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// object is as much of a Kubernetes object as inspect needs.
type object struct {
	metav1.PartialObjectMetadata
	id   names.ID
	spec spec

	// dropUnused may have freed the labels that these come from.
	labelled, madeBySet bool

	owners, dependents []*link
}

// spec has the few fields of any kind's spec that inspect reads.
type spec struct {
	TargetRef, TargetRefs, ScaleTargetRef *json.RawMessage // a policy's

	UpdatePolicy struct{ UpdateMode string } // a VerticalPodAutoscaler's
	NodeName     string                      // a Pod's
	Finalizers   []string                    // a Namespace's
	Group        string                      // a CustomResourceDefinition's
	Names        struct{ Kind string }       // a CustomResourceDefinition's
}

// UnmarshalJSON skips a field of another type, since other kinds may use the same names.
func (s *spec) UnmarshalJSON(data []byte) error {
	type plain spec
	_ = json.Unmarshal(data, (*plain)(s))
	return nil
}

func (o *object) String() string { return o.id.String() }

// field returns where to decode the top-level field called key.
func (o *object) field(key string) any {
	switch strings.ToLower(key) {
	case "apiversion":
		return &o.APIVersion
	case "kind":
		return &o.Kind
	case "metadata":
		return &o.ObjectMeta
	case "spec":
		return &o.spec
	}
	return &json.RawMessage{}
}

// dropUnused frees the bulk of the metadata.
func (o *object) dropUnused() {
	o.ManagedFields, o.labelled = nil, len(o.Labels) > 0
	o.madeBySet = o.Labels[podNameLabel] == o.Name
	if len(hashkey.Stamps(o)) == 0 && !o.hasWitness() {
		o.Labels, o.Annotations = nil, nil
	}
}

func (o *object) terminating() bool { return o.DeletionTimestamp != nil }

// finalizers includes those that a Namespace has in its spec.
func (o *object) finalizers() []string {
	if o.id.GroupKind() == namespaceKind {
		return slices.Concat(o.Finalizers, o.spec.Finalizers)
	}
	return o.Finalizers
}

// controller returns the link of o's controller ref. It is nil if there is none, or if o is nil.
func (o *object) controller() *link {
	if o == nil {
		return nil
	}
	if i := slices.IndexFunc(o.owners, (*link).isController); i >= 0 {
		return o.owners[i]
	}
	return nil
}
