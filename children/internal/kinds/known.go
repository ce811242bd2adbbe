package kinds

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/names"
)

// The kinds that a pass treats in a way of their own.
var (
	Claim       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	Volume      = schema.GroupKind{Kind: "PersistentVolume"}
	Namespace   = schema.GroupKind{Kind: "Namespace"}
	Pod         = schema.GroupKind{Kind: "Pod"}
	Secret      = schema.GroupKind{Kind: "Secret"}
	Service     = schema.GroupKind{Kind: "Service"}
	StatefulSet = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	Definition  = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// IsContainer reports whether deleting an object of the kind deletes the objects that it holds.
func IsContainer(kind schema.GroupKind) bool { return kind == Namespace || kind == Definition }

// IsData reports whether objects of the kind are data even without Retain.
func IsData(kind schema.GroupKind) bool { return kind == Claim || kind == Volume || IsContainer(kind) }

// MayBeCustom reports whether a CustomResourceDefinition could define kinds in the group.
func MayBeCustom(group string) bool { return strings.Contains(group, ".") }

// List is the kinds of a Set's children.
type List []*Kind

// Find returns the entry for a kind, or nil.
func (l List) Find(kind schema.GroupKind) *Kind {
	if i := slices.IndexFunc(l, func(k *Kind) bool { return k.GroupKind() == kind }); i >= 0 {
		return l[i]
	}
	return nil
}

// ContainersOf returns the Namespace and the CustomResourceDefinition that would hold an object, if their kinds are listed.
func (l List) ContainersOf(k *Kind, namespace string) (ids []names.ID) {
	if l.Find(Namespace) != nil && namespace != "" {
		ids = append(ids, names.ID{Kind: Namespace.Kind, Name: namespace})
	}
	if l.Find(Definition) != nil {
		if mapping, err := k.Mapping(); err == nil {
			ids = append(ids, names.ID{Group: Definition.Group, Kind: Definition.Kind, Name: mapping.Resource.GroupResource().String()})
		}
	}
	return ids
}
