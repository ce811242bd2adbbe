package ownership

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kinship/kinship/internal/objmeta"
)

// Getter reads the object that has a ref's kind, namespace and name. It need not
// compare UIDs: its caller does.
//
// A Getter can return its client's errors unchanged. A NotFound error with
// Details.Name set becomes [ErrMissing]. Any other NotFound error, and a
// RESTMapper's NoMatch error, become [ErrUnknownKind].
//
// A Getter must return ErrUnknownKind for a kind that it does not read. [ByKind]
// does that for a function that looks only at the name.
type Getter interface {
	Get(ctx context.Context, ref Ref) (metav1.Object, error)
}

// GetterFunc lets an ordinary function be used as a [Getter].
type GetterFunc func(ctx context.Context, ref Ref) (metav1.Object, error)

// Get calls f. If f is nil, it returns [ErrInvalid].
func (f GetterFunc) Get(ctx context.Context, ref Ref) (metav1.Object, error) {
	if f == nil {
		return nil, invalid("the getter is nil")
	}
	return f(ctx, ref)
}

// nonNil replaces a nil g by a Getter that returns ErrInvalid.
func nonNil(g Getter) Getter {
	if objmeta.IsNil(g) {
		return GetterFunc(nil)
	}
	return g
}

var errNilContext = invalid("the context is nil")

// get calls g, and returns either a well-formed object or a classified error.
func get(ctx context.Context, g Getter, ref *Ref) (metav1.Object, error) {
	obj, err := g.Get(ctx, *ref)
	if err != nil {
		return nil, classify(err)
	}
	if err := objmeta.Check(obj); err != nil {
		return nil, invalid("the getter's result: %w", err)
	}
	return obj, nil
}

// getExact is like get, but also checks the object's namespace, and its UID if ref has one.
func getExact(ctx context.Context, g Getter, ref *Ref) (metav1.Object, error) {
	// Listers and stores ignore the context.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	obj, err := get(ctx, g, ref)
	if err != nil {
		// A cache reports an ended context as a plain timeout.
		if ended := ctx.Err(); ended != nil && !errors.Is(err, ended) {
			err = fmt.Errorf("%w: %w", err, ended)
		}
		return nil, err
	}
	if !hasUID(obj, ref) {
		if obj.GetUID() == "" {
			return nil, invalid("the getter returned an object without a UID")
		}
		return nil, fmt.Errorf("%w: its UID is %.64q, not %.64q", ErrReplaced, obj.GetUID(), ref.UID)
	}
	if namespace := obj.GetNamespace(); namespace != "" && namespace != ref.Namespace {
		return nil, ErrScope
	}
	return obj, nil
}

// hasUID reports whether obj has the UID that ref asks for, if it asks for one.
func hasUID(obj metav1.Object, ref *Ref) bool { return ref.UID == "" || ref.UID == obj.GetUID() }

// classify adds ErrMissing or ErrUnknownKind to a client's error.
func classify(err error) error {
	notFound := apierrors.IsNotFound(err)
	switch {
	case errors.Is(err, ErrMissing), errors.Is(err, ErrUnknownKind) && !notFound:
		return err
	case notFound && namesAnObject(err) && !errors.Is(err, ErrUnknownKind):
		return fmt.Errorf("%w: %w", ErrMissing, err)
	case notFound:
		// Keep only the text, or client.IgnoreNotFound would take the owner for gone.
		return fmt.Errorf("%w: %s", ErrUnknownKind, err.Error())
	case meta.IsNoMatchError(err):
		return fmt.Errorf("%w: %w", ErrUnknownKind, err)
	}
	return err
}

// namesAnObject tells a 404 for an object from one for a path that the server does
// not serve. That one has no name, unless a client added it and marked it as unexpected.
func namesAnObject(notFound error) bool {
	return detailsOf(notFound).Name != "" && !apierrors.IsUnexpectedServerError(notFound)
}

func detailsOf(err error) metav1.StatusDetails {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return metav1.StatusDetails{}
	}
	return ptr.Deref(status.Status().Details, metav1.StatusDetails{})
}
