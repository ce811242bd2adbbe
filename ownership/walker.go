package ownership

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/names"
)

const maxChain = 64

// walker is a cursor on a chain, used like a bufio.Scanner. It lives on its
// caller's stack, so a walk allocates only what the getter does.
type walker struct {
	*Resolver
	ctx   context.Context
	start metav1.Object

	obj    metav1.Object // the owner reached, or start
	ref    Ref           // the ref to obj, with obj's own namespace
	hidden bool          // the walk stopped before ref, which may still have its dependent's namespace
	err    error

	depth int
	path  [maxChain]*metav1.OwnerReference // the refs followed so far
}

func (w *walker) init(ctx context.Context, r *Resolver, obj metav1.Object) {
	if w.err = r.usable(ctx); w.err != nil {
		return
	}
	if err := objmeta.Check(obj); err != nil {
		w.err = about(obj, invalid("%w", err))
		return
	}
	w.Resolver, w.ctx, w.start, w.obj = r, ctx, obj, obj
	w.ref.Namespace = obj.GetNamespace()
}

func about(obj metav1.Object, err error) error {
	return fmt.Errorf("ownership: %s: %w", objmeta.Describe(obj), err)
}

func (w *walker) owner() Owner { return Owner{ID: w.ref.id(), Object: w.obj} }

// isAt reports whether the ref reached has target's group, kind and name.
func (w *walker) isAt(target names.ID) bool {
	return w.ref.Name == target.Name && w.ref.Kind.Group == target.Group && sameKind(w.ref.Kind.Kind, target.Kind)
}

// next moves to the next verified owner, and reports whether there is one.
func (w *walker) next() bool {
	if w.err != nil {
		return false
	}
	up, err := w.refToFollow()
	if err != nil {
		w.err = about(w.obj, err)
	}
	if up == nil {
		return false
	}
	w.ref.Kind, w.ref.Name, w.ref.UID = currentKind(kindOf(up)), up.Name, up.UID
	if w.hidden = w.stops(w.ref.Kind.GroupKind()); w.hidden {
		return false
	}
	spelled := w.ref.Kind.Kind
	if err := w.follow(up); err != nil {
		w.err = fmt.Errorf("ownership: owner %s of %s: %w", w.ref.id(), objmeta.Describe(w.obj), err)
		return false
	}
	w.hidden = w.ref.Kind.Kind != spelled && w.stops(w.ref.Kind.GroupKind())
	return !w.hidden
}

// refToFollow returns nil at the top of the chain.
func (w *walker) refToFollow() (*metav1.OwnerReference, error) {
	// w.obj has passed objmeta.Check, which is all that a typed object needs.
	if _, ok := w.obj.(runtime.Unstructured); ok {
		if err := objmeta.CheckOwnerReferences(w.obj); err != nil {
			return nil, invalid("%w", err)
		}
	}
	refs := w.obj.GetOwnerReferences()
	controller, err := controllerIn(refs)
	if controller == nil && w.soleOwner {
		return soleOwnerIn(refs), err
	}
	return controller, err
}

func (w *walker) follow(up *metav1.OwnerReference) error {
	isUp := func(earlier *metav1.OwnerReference) bool { return earlier.UID == up.UID }
	switch {
	case up.UID == "" || up.Name == "" || up.Kind == "":
		return invalid("the ownerRef needs a kind, a name and a UID")
	case up.UID == w.start.GetUID() || slices.ContainsFunc(w.path[:w.depth], isUp):
		return w.cycle(up)
	case w.depth == maxChain:
		return ErrTooDeep
	}
	owner, err := getExact(w.ctx, w.getter, &w.ref)
	if err != nil {
		return err
	}
	w.ref.learnFrom(owner)
	w.obj, w.path[w.depth] = owner, up
	w.depth++
	return nil
}

func (w *walker) cycle(last *metav1.OwnerReference) error {
	steps := []string{objmeta.Describe(w.start)}
	for _, ref := range w.path[:w.depth] {
		steps = append(steps, idOf(ref).String())
	}
	return fmt.Errorf("%w: %s -> %s", ErrCycle, strings.Join(steps, " -> "), idOf(last))
}
