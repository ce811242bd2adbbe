package ownership

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/internal/objmeta"
)

// RefOption changes what [SetController] and [AddOwner] do.
type RefOption interface{ refOption() }

type (
	adopt struct{}
	block bool
)

func (adopt) refOption() {}
func (block) refOption() {}

// Adopt lets [SetController] or [AddOwner] take over an object that is already
// on the server and has no ref to the owner. It also lets them replace a ref to
// an earlier owner of the same kind and name, as is needed after a restore.
//
// An adopted object is deleted with its owner, so first make sure that it is
// yours. Then call [Confirm]: if the owner came from a cache and is already gone,
// the garbage collector deletes what it adopts. Adopt never takes an object from
// another controller.
func Adopt() RefOption { return adopt{} }

// BlockOwnerDeletion sets whether a foreground deletion of the owner waits for
// the object to go. Without this option, [SetController] sets the flag to true
// and [AddOwner] leaves it as it is.
//
// If the cluster runs the OwnerReferencesPermissionEnforcement admission plugin,
// setting the flag needs "update" on the owner's finalizers subresource. Any
// change to an existing object's refs then also needs "delete" on that object.
func BlockOwnerDeletion(blocks bool) RefOption { return block(blocks) }

// SetController makes owner, which is of the given kind, the controller of obj.
// The object comes first: controllerutil.SetControllerReference has the opposite
// order. If obj already has a ref to owner, that ref is updated in place.
//
// SetController returns an error and leaves obj as it was if:
//
//   - obj has another controller: [*ControlledError]
//   - obj has a resourceVersion, so it is already on the server, and has no ref to owner: [ErrNotOwned], unless given [Adopt]
//   - obj has a ref to an earlier owner of the same kind and name: [ErrReplaced], unless given [Adopt]
//   - owner is namespaced, and obj is not in its namespace: [ErrScope]
//   - owner is being deleted, and obj has no ref to it yet: [ErrTerminating]
//   - owner is obj itself: [ErrSelf]
//   - owner has a ref to obj, as when the arguments are swapped: [ErrCycle]
//   - owner has no name or UID, or either object is nil or malformed: [ErrInvalid]
//   - kind is incomplete, or is a built-in workload in a group or version that is not served: [ErrInvalid]
//
// It reads nothing from the server, so it can't see a longer cycle, nor whether
// any other kind is served. Nor can it know whether a newly built object's name
// is taken. Create such an object: server-side apply would take over whatever
// has that name.
func SetController(obj, owner metav1.Object, kind schema.GroupVersionKind, opts ...RefOption) (changed bool, err error) {
	return setRef(obj, owner, wantedRef{kind: kind, controller: true, setsBlock: true, block: true}, opts)
}

// AddOwner is like [SetController], but adds owner as an ordinary owner, so obj
// may have another controller. If owner is already the controller, it stays so.
func AddOwner(obj, owner metav1.Object, kind schema.GroupVersionKind, opts ...RefOption) (changed bool, err error) {
	return setRef(obj, owner, wantedRef{kind: kind}, opts)
}

func setRef(obj, owner metav1.Object, want wantedRef, opts []RefOption) (changed bool, err error) {
	refs, err := readRefs(obj, owner)
	if err != nil {
		return false, refused(obj, owner, err)
	}
	want.complete(owner, opts)
	if err := want.check(obj, owner); err != nil {
		return false, refused(obj, owner, err)
	}
	if want.isIn(refs) {
		return false, nil
	}
	refs, err = want.mergeInto(refs, obj, owner)
	if cycle := checkNoCycle(obj, owner); cycle != nil {
		return false, refused(obj, owner, join(cycle, err))
	}
	if err != nil {
		return false, refused(obj, owner, err)
	}
	objmeta.SetOwnerReferences(obj, refs)
	return true, nil
}

// checkNoCycle returns ErrCycle if obj owns owner.
func checkNoCycle(obj, owner metav1.Object) error {
	refs, err := refsOf(owner)
	if err != nil {
		return fmt.Errorf("the owner: %w", err)
	}
	if hasRefTo(refs, obj.GetUID()) {
		return fmt.Errorf("%w: the owner has a ref to the object, so the arguments may be swapped", ErrCycle)
	}
	return nil
}

// join is errors.Join on one line. The first error is not nil.
func join(first, second error) error {
	if second == nil {
		return first
	}
	return fmt.Errorf("%w (besides, %w)", first, second)
}

// RemoveOwner removes every ref that has owner's UID from obj, and keeps the
// other refs in order. It returns [ErrInvalid] if owner has no UID, or if either
// object is nil or malformed.
func RemoveOwner(obj, owner metav1.Object) (changed bool, err error) {
	refs, err := readRefs(obj, owner)
	if err != nil {
		return false, refused(obj, owner, err)
	}
	uid := owner.GetUID()
	if !hasRefTo(refs, uid) {
		return false, nil
	}
	refs = slices.DeleteFunc(slices.Clone(refs), func(r metav1.OwnerReference) bool { return r.UID == uid })
	if len(refs) == 0 {
		refs = nil
	}
	objmeta.SetOwnerReferences(obj, refs)
	return true, nil
}

// ControlledBy reports whether owner is the controller of obj: the controller
// ref has owner's name and UID, and owner is cluster-scoped or in obj's
// namespace. It is false if owner has no UID, or if either object is nil or
// malformed.
func ControlledBy(obj, owner metav1.Object) bool {
	refs, err := readRefs(obj, owner)
	if err != nil {
		return false
	}
	ref, _ := controllerIn(refs)
	return ref != nil && ref.UID == owner.GetUID() && ref.Name == owner.GetName() && inScope(obj, owner)
}

// readRefs returns obj's refs, after checking that they can be compared with owner.
func readRefs(obj, owner metav1.Object) ([]metav1.OwnerReference, error) {
	if err := checkOwner(owner); err != nil {
		return nil, err
	}
	return refsOf(obj)
}

func refused(obj, owner metav1.Object, cause error) error {
	return fmt.Errorf("ownership: %s as owner of %s: %w", objmeta.Describe(owner), objmeta.Describe(obj), cause)
}
