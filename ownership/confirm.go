package ownership

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/internal/objmeta"
)

// Confirm reads owner, which is of the given kind, and returns nil if it still
// exists and is not being deleted. Otherwise it returns [ErrMissing],
// [ErrReplaced] or [ErrTerminating]. Any other error means that the read failed,
// or is [ErrInvalid].
//
// Call it after listing the objects and before adopting the first of them. A
// cache may still hold an owner that was just deleted with --cascade=orphan. If
// that owner adopted its orphans again, the garbage collector would delete them.
// For that reason, live must read from the API server and not from a cache.
func Confirm(ctx context.Context, live Getter, owner metav1.Object, kind schema.GroupVersionKind) error {
	if err := confirm(ctx, nonNil(live), owner, kind); err != nil {
		return fmt.Errorf("ownership: confirming owner %s: %w", objmeta.Describe(owner), err)
	}
	return nil
}

func confirm(ctx context.Context, live Getter, owner metav1.Object, kind schema.GroupVersionKind) error {
	if err := checkOwner(owner); err != nil {
		return err
	}
	if err := checkOwnerKind(kind); err != nil {
		return err
	}
	switch {
	case owner.GetName() == "":
		return errNoOwnerName
	case ctx == nil:
		return errNilContext
	}
	current, err := getExact(ctx, live, &Ref{Kind: kind, Namespace: owner.GetNamespace(), Name: owner.GetName(), UID: owner.GetUID()})
	if err == nil && current.GetDeletionTimestamp() != nil {
		return ErrTerminating
	}
	return err
}
