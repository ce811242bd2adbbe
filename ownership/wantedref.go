package ownership

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// wantedRef is the ref that SetController or AddOwner was asked to write.
type wantedRef struct {
	kind schema.GroupVersionKind
	name string
	uid  types.UID

	controller, adopt bool
	setsBlock, block  bool // block counts only if setsBlock
}

func (w *wantedRef) complete(owner metav1.Object, opts []RefOption) {
	w.name, w.uid = owner.GetName(), owner.GetUID()
	for _, opt := range opts {
		switch opt := opt.(type) {
		case adopt:
			w.adopt = true
		case block:
			w.setsBlock, w.block = true, bool(opt)
		}
	}
}

// check refuses a ref that is wrong whatever refs obj has.
func (w *wantedRef) check(obj, owner metav1.Object) error {
	if err := checkOwnerKind(w.kind); err != nil {
		return err
	}
	switch {
	case w.name == "":
		return errNoOwnerName
	case w.uid == obj.GetUID():
		return ErrSelf
	case !inScope(obj, owner):
		return ErrScope
	}
	return nil
}

var errNoOwnerName = invalid("the owner has no name")

// isIn reports whether refs need no change. Unlike mergeInto, it does not allocate.
func (w *wantedRef) isIn(refs []metav1.OwnerReference) bool {
	found := false
	for i := range refs {
		switch ref := &refs[i]; {
		case ref.UID == w.uid:
			if found || !w.isMetBy(ref) {
				return false
			}
			found = true
		case w.competesWith(ref):
			return false
		}
	}
	return found
}

// isMetBy reports whether ref, which has the owner's UID, is up to date.
func (w *wantedRef) isMetBy(ref *metav1.OwnerReference) bool {
	switch {
	case w.controller && !isController(ref):
		return false
	case w.setsBlock && w.block != isBlocking(ref):
		return false
	}
	return ref.Name == w.name && kindOf(ref) == w.kind
}

func (w *wantedRef) competesWith(ref *metav1.OwnerReference) bool {
	return w.controller && isController(ref)
}

// succeeds reports whether ref is to an earlier owner of the same kind and name.
func (w *wantedRef) succeeds(ref *metav1.OwnerReference) bool {
	id := idOf(ref)
	return ref.UID != w.uid && id.Name == w.name && id.Group == w.kind.Group && sameKind(id.Kind, w.kind.Kind)
}

// mergeInto returns a copy of refs with exactly one ref to the owner. That ref
// takes the place of the first one that it replaces, or else goes last.
func (w *wantedRef) mergeInto(refs []metav1.OwnerReference, obj, owner metav1.Object) ([]metav1.OwnerReference, error) {
	ours := metav1.OwnerReference{APIVersion: w.kind.GroupVersion().String(), Kind: w.kind.Kind, Name: w.name, UID: w.uid}
	owned := hasRefTo(refs, w.uid)

	merged := make([]metav1.OwnerReference, 0, len(refs)+1)
	at, succeeded, controls, blocks := -1, false, w.controller, false
	for _, ref := range refs {
		// Beside a ref to the present owner, a ref to an earlier one is harmless unless it competes.
		mayReplace := !owned || w.competesWith(&ref)
		earlier := mayReplace && w.succeeds(&ref)
		switch {
		case ref.UID == w.uid || earlier:
			succeeded = succeeded || earlier
			controls, blocks = controls || isController(&ref), blocks || isBlocking(&ref)
			if at < 0 {
				at, merged = len(merged), append(merged, ours)
			}
		case w.competesWith(&ref):
			return nil, &ControlledError{types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}, *ref.DeepCopy()}
		default:
			merged = append(merged, ref)
		}
	}
	switch {
	case !owned && owner.GetDeletionTimestamp() != nil:
		return nil, ErrTerminating
	case succeeded && !w.adopt:
		return nil, fmt.Errorf("%w; Adopt moves the ref to the new one", ErrReplaced)
	case !owned && !w.adopt && obj.GetResourceVersion() != "":
		return nil, fmt.Errorf("%w; delete or rename it, or Adopt it", ErrNotOwned)
	case at < 0:
		at, merged = len(merged), append(merged, ours)
	}
	if controls {
		merged[at].Controller = &controls
	}
	if w.setsBlock {
		blocks = w.block
	}
	if blocks || w.setsBlock {
		merged[at].BlockOwnerDeletion = &blocks
	}
	return merged, nil
}
