package ownership

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Decision is what [Claim] tells an owner to do with an object.
type Decision int

const (
	// Leave means that the owner should neither change the object nor count it.
	Leave Decision = iota
	// Keep means that the owner controls the object, and should go on doing so.
	Keep
	// Take means that the owner should adopt the object. Call [Confirm], then
	// [SetController] with [Adopt], and send a [RefsPatch].
	Take
	// Release means that the owner controls the object but no longer selects it.
	// Call [RemoveOwner], and send a [RefsPatch].
	Release
)

// String returns the constant's name, such as "Take".
func (d Decision) String() string {
	if d < Leave || d > Release {
		return fmt.Sprintf("Decision(%d)", int(d))
	}
	return [...]string{"Leave", "Keep", "Take", "Release"}[d]
}

// Claim decides what an owner that finds its objects by selector should do with
// obj. The selected argument says whether the owner's selector matches obj.
// Claim changes nothing. It follows the rules of Kubernetes' own controllers:
//
//   - [Keep] if owner controls obj and selects it.
//   - [Release] if owner controls obj, does not select it, and is not being deleted.
//   - [Take] if obj has no controller, owner selects it, and neither is being deleted.
//   - [Leave] otherwise. In particular, another controller's object is never taken.
//
// The controller is compared by UID alone. Call Claim for the objects that the
// selector does not match too, or none is ever released.
//
// Claim also returns Leave if no valid ref could be written: owner has no UID,
// owner is namespaced and obj is not in its namespace, obj is owner itself or
// one of its owners, or either object is nil or malformed.
func Claim(obj, owner metav1.Object, selected bool) Decision {
	refs, err := readRefs(obj, owner)
	if err != nil || !inScope(obj, owner) {
		return Leave
	}
	controller, err := controllerIn(refs)
	switch {
	case err != nil:
		return Leave
	case controller == nil:
		if selected && mayAdopt(obj, owner) {
			return Take
		}
		return Leave
	case controller.UID != owner.GetUID():
		return Leave
	case selected:
		return Keep
	case owner.GetDeletionTimestamp() != nil:
		return Leave
	}
	return Release
}

func mayAdopt(obj, owner metav1.Object) bool {
	if obj.GetDeletionTimestamp() != nil || owner.GetDeletionTimestamp() != nil {
		return false
	}
	return obj.GetUID() != owner.GetUID() && checkNoCycle(obj, owner) == nil
}
