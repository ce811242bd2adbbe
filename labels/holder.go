package labels

import (
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/internal/syntax"
)

// heldSuffix ends the key of a record that is about another object than the one
// it is on. The record's text can't say so, because its format is frozen.
const heldSuffix = ".kinship-held"

// syncHeld is Sync with the record on holder. own is the Tracker's record on
// obj itself, from before RecordOn was used.
func (t *Tracker) syncHeld(obj, holder metav1.Object, r request, c claims, own record) (Diff, error) {
	if err := syntax.CheckAnnotationKey(t.heldKey); err != nil {
		return Diff{}, failed(obj, ErrInvalid, fmt.Errorf("RecordOn needs a shorter record key: annotation %q: %w", t.heldKey, err))
	}
	_, holderAnnotations, err := objmeta.Maps(holder)
	if err != nil {
		return Diff{}, failed(holder, ErrInvalid, fmt.Errorf("the holder given to RecordOn: %w", err))
	}
	held, intact, err := readRecord(holderAnnotations, t.heldKey, c.take)
	if err != nil {
		return Diff{}, failed(holder, ErrRecord, err)
	}
	both := record{
		labels:      held.labels.plus(own.labels, r.labels.current),
		annotations: held.annotations.plus(own.annotations, r.annotations.current),
	}
	d := newDecision(t.key, r, c, both, holderAnnotations)
	if intact && both == held && d.settled() {
		return Diff{}, nil
	}

	edit := r.newEdit()
	diff, next := d.decide(&edit)
	holderEdit := objmeta.NewEdit(nil, holderAnnotations)
	if own != (record{}) && !diff.Changed() {
		// Removing the old record would restart the pods. While it stays, even an
		// empty record on the holder tells other Trackers to disregard it.
		diff.RecordChanged = holderEdit.Annotations.Set(t.heldKey, next.String())
	} else {
		removed := diff.Changed() && edit.Annotations.Delete(t.key)
		diff.RecordChanged = next.write(&holderEdit.Annotations, t.heldKey) || removed
	}
	// Try the holder's edit on a scratch object, so that it can't fail after obj has changed.
	if _, err := holderEdit.Apply(&metav1.ObjectMeta{}); err != nil {
		return Diff{}, failed(holder, ErrInvalid, err)
	}
	if _, err := edit.Apply(obj); err != nil {
		return Diff{}, failed(obj, ErrInvalid, err)
	}
	_, err = holderEdit.Apply(holder)
	return diff, err
}

// sameObject reports whether a and b share their metadata, as a Deployment and
// a pointer to its ObjectMeta do.
func sameObject(a, b metav1.Object) bool {
	return address(a) != 0 && address(a) == address(b)
}

// address returns where obj's metadata is in memory, or 0 if that isn't known.
func address(obj metav1.Object) uintptr {
	if typed, ok := obj.(metav1.ObjectMetaAccessor); ok {
		obj = typed.GetObjectMeta()
	}
	if u, ok := obj.(runtime.Unstructured); ok && len(u.UnstructuredContent()) > 0 {
		return reflect.ValueOf(u.UnstructuredContent()).Pointer()
	}
	if v := reflect.ValueOf(obj); v.Kind() == reflect.Pointer {
		return v.Pointer()
	}
	return 0
}
