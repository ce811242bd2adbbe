package ownership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/internal/objmeta"
)

// oneKind is a Getter on a cache that holds one kind and looks up names alone.
// It keeps that cache from answering for an owner of another kind. ByKind makes
// sure of the kind itself, and so calls byName directly.
type oneKind struct {
	byName GetterFunc
	// holds reports whether a cache that gave the error miss is known to hold the kind.
	holds func(kind schema.GroupVersionKind, miss error) bool
}

var errMayBeAnotherKind = fmt.Errorf("%w: the cache is not known to hold that kind; wrap its getter in ByKind", ErrUnknownKind)

func (g oneKind) Get(ctx context.Context, ref Ref) (metav1.Object, error) {
	obj, err := g.byName(ctx, ref)
	switch {
	case errors.Is(err, ErrMissing) && !g.holds(ref.Kind, err):
		return nil, errMayBeAnotherKind
	case err != nil, ref.UID != "" && ref.UID == obj.GetUID():
		return obj, err
	}
	// Only a ref without a UID is content with an object that does not show its kind.
	if same, known := isOfKind(obj, ref.Kind); !same && (known || ref.UID != "") {
		return nil, errMayBeAnotherKind
	}
	return obj, nil
}

// isOfKind reports whether obj has the group and kind, and whether obj shows enough to tell.
func isOfKind(obj metav1.Object, kind schema.GroupVersionKind) (same, known bool) {
	name := objmeta.Kind(obj)
	if name == "" || !sameKind(name, kind.Kind) {
		return false, name != ""
	}
	if typed, ok := obj.(runtime.Object); ok {
		if declared := typed.GetObjectKind().GroupVersionKind(); declared.Version != "" {
			return declared.Group == kind.Group, true
		}
	}
	// A built-in type's package is named after its group, as k8s.io/api/rbac/v1 is after rbac.authorization.k8s.io.
	path, builtIn := strings.CutPrefix(objmeta.GoType(obj).PkgPath(), "k8s.io/api/")
	first, _, dotted := strings.Cut(cmp.Or(kind.Group, "core"), ".")
	return builtIn && strings.HasPrefix(path, first+"/") && (!dotted || strings.HasSuffix(kind.Group, ".k8s.io")), builtIn
}

// namesKind reports whether a lister's NotFound error is about the kind. A typed
// lister names its resource in the singular, and a generic one in the plural.
func namesKind(kind schema.GroupVersionKind, miss error) bool {
	details := detailsOf(miss)
	plural, singular := meta.UnsafeGuessKindToResource(kind)
	return details.Group == kind.Group && (details.Kind == singular.Resource || details.Kind == plural.Resource)
}
