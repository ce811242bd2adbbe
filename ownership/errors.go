package ownership

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kinship/kinship/internal/errs"
	"github.com/kinship/kinship/internal/objmeta"
)

// These errors say why an owner could not be verified. Test for them with
// [errors.Is]. The client's own error stays wrapped too, so checks such as
// apierrors.IsForbidden work. Only ErrMissing can satisfy apierrors.IsNotFound.
var (
	// ErrMissing means that the owner does not exist or, if it was read from a
	// cache, that the cache has not seen it yet; see [Fallback].
	ErrMissing = errors.New("the owner does not exist")
	// ErrReplaced means that the owner was deleted and created again: its name
	// is the same, but its UID is not. [SetController] and [AddOwner] return it
	// too, unless given [Adopt].
	ErrReplaced = errors.New("the owner was replaced by another of the same name")
	// ErrUnknownKind means that the [Getter] can't read the owner's kind or version.
	ErrUnknownKind = errors.New("the owner's kind or version is unknown")
	// ErrCycle means that the refs lead in a circle. [SetController] and
	// [AddOwner] return it if two objects would own each other.
	ErrCycle = errors.New("ownership cycle")
	// ErrTooDeep means that a chain has more than 64 owners.
	ErrTooDeep = fmt.Errorf("the chain has more than %d owners", maxChain)
	// ErrHidden means that the answer depends on an object that the [Resolver]
	// does not read: a Node, or one of a kind excluded by [StopBefore].
	ErrHidden = errors.New("the resolver stops before the target's kind")
)

// These errors say why a ref was not written. See also [ControlledError].
var (
	// ErrScope means that the owner is in another namespace, or that it is
	// namespaced and the object is cluster-scoped. In the first case the garbage
	// collector would delete the object at once, and in the second case never.
	ErrScope = errors.New("an ownerRef can't cross namespaces; use package hashkey")
	// ErrSelf means that the owner is the object itself.
	ErrSelf = errors.New("an object can't own itself")
	// ErrTerminating means that the owner is being deleted, so it must not gain
	// a dependent. [Confirm] returns it too.
	ErrTerminating = errors.New("the owner is terminating")
	// ErrNotOwned means that the object is already on the server and has no ref
	// to the owner. To take it over, pass [Adopt].
	ErrNotOwned = errors.New("the object already exists and is not this owner's")
)

// ErrInvalid means that an argument is nil, empty or malformed, so retrying
// won't help. It is the same value as ErrInvalid in kinship's other packages.
var ErrInvalid = errs.ErrInvalid

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

// ControlledError is returned by [SetController] for an object that already has
// another controller.
type ControlledError struct {
	Object     types.NamespacedName
	Controller metav1.OwnerReference // the object's ref to that controller
}

func (e *ControlledError) Error() string {
	if e == nil {
		return "<nil>"
	}
	return fmt.Sprintf("%s is already controlled by %s (UID %q)",
		objmeta.DescribeName(e.Object.Namespace, e.Object.Name), idOf(&e.Controller), e.Controller.UID)
}
