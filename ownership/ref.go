package ownership

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/names"
)

// Ref says which object to read. It is an ownerRef plus a namespace.
//
// An ownerRef does not say whether its owner is namespaced, so a [Resolver]
// always fills in the dependent's namespace. A [Getter] must ignore Namespace
// for a cluster-scoped kind.
type Ref struct {
	Kind            schema.GroupVersionKind
	Namespace, Name string
	UID             types.UID
}

func (r *Ref) id() names.ID {
	return names.ID{Group: r.Kind.Group, Kind: r.Kind.Kind, Namespace: r.Namespace, Name: r.Name}
}

// learnFrom corrects r from the object that it led to: the object may be
// cluster-scoped, and may know how a kind that r has in lower case is declared.
func (r *Ref) learnFrom(obj metav1.Object) {
	r.Namespace = obj.GetNamespace()
	if !startsLower(r.Kind.Kind) {
		return
	}
	if typed, ok := obj.(runtime.Object); ok {
		if declared := typed.GetObjectKind().GroupVersionKind().Kind; isLowerCaseOf(r.Kind.Kind, declared) {
			r.Kind.Kind = declared
		}
	}
}

// kindOf returns the kind exactly as ref spells it.
func kindOf(ref *metav1.OwnerReference) schema.GroupVersionKind {
	slash := strings.LastIndexByte(ref.APIVersion, '/')
	return schema.GroupVersionKind{Group: ref.APIVersion[:max(slash, 0)], Version: ref.APIVersion[slash+1:], Kind: ref.Kind}
}

// idOf returns the ID of ref's owner, without a namespace.
func idOf(ref *metav1.OwnerReference) names.ID {
	kind := currentKind(kindOf(ref))
	return names.ID{Group: kind.Group, Kind: kind.Kind, Name: ref.Name}
}

func isController(ref *metav1.OwnerReference) bool { return ptr.Deref(ref.Controller, false) }

func isBlocking(ref *metav1.OwnerReference) bool { return ptr.Deref(ref.BlockOwnerDeletion, false) }

// refsOf returns obj's refs, or ErrInvalid if obj is nil or malformed.
func refsOf(obj metav1.Object) ([]metav1.OwnerReference, error) {
	if err := objmeta.CheckOwnerReferences(obj); err != nil {
		return nil, invalid("%w", err)
	}
	return obj.GetOwnerReferences(), nil
}

// controllerIn returns the controller ref, or nil if there is none.
func controllerIn(refs []metav1.OwnerReference) (*metav1.OwnerReference, error) {
	var controller *metav1.OwnerReference
	for i := range refs {
		if !isController(&refs[i]) {
			continue
		}
		if controller != nil && controller.UID != refs[i].UID {
			return nil, invalid("it has more than one controller")
		}
		controller = &refs[i]
	}
	return controller, nil
}

// soleOwnerIn returns the first ref if all refs are to one owner, and otherwise nil.
func soleOwnerIn(refs []metav1.OwnerReference) *metav1.OwnerReference {
	if len(refs) == 0 || slices.ContainsFunc(refs, func(r metav1.OwnerReference) bool { return r.UID != refs[0].UID }) {
		return nil
	}
	return &refs[0]
}

func hasRefTo(refs []metav1.OwnerReference, uid types.UID) bool {
	return uid != "" && slices.ContainsFunc(refs, func(r metav1.OwnerReference) bool { return r.UID == uid })
}

// checkOwner returns ErrInvalid if owner is nil, is malformed or has no UID.
func checkOwner(owner metav1.Object) error {
	if err := objmeta.Check(owner); err != nil {
		return invalid("the owner: %w", err)
	}
	if owner.GetUID() == "" {
		return invalid("the owner has no UID; read it from the server")
	}
	return nil
}

// inScope reports whether a ref on obj can point to owner.
func inScope(obj, owner metav1.Object) bool {
	namespace := owner.GetNamespace()
	return namespace == "" || namespace == obj.GetNamespace()
}
