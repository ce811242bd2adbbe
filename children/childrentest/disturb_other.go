package childrentest

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// This file is another controller. It takes its marks back once the reconciler has nothing more to do, and before the
// garbage collector runs, so that a trial can end as the clean run does.

// otherKey is the other controller's label, annotation and finalizer.
const otherKey = "other.example.com/mark"

var otherRef = metav1.OwnerReference{APIVersion: "other.example.com/v1", Kind: "Other", Name: "other", UID: "other"}

func otherController() metav1.OwnerReference {
	ref := otherRef
	ref.Controller = ptr.To(true)
	return ref
}

func (t *trial) mark(key fakeserver.Key) {
	t.marked = &key
	t.update(byOther, key, func(u *unstructured.Unstructured) {
		_ = unstructured.SetNestedField(u.Object, "yes", "metadata", "labels", otherKey) // stored metadata is well formed
		_ = unstructured.SetNestedField(u.Object, "yes", "metadata", "annotations", otherKey)
		u.SetOwnerReferences(append(u.GetOwnerReferences(), otherRef))
		if u.GetDeletionTimestamp() == nil {
			u.SetFinalizers(append(u.GetFinalizers(), otherKey))
		}
	})
}

// takeControl makes a child the other controller's. The reconciler may still remove its own marks from it.
func (t *trial) takeControl(key fakeserver.Key) {
	if _, noChild := t.theirs[t.now.Objects[key].GetUID()]; noChild || isWitness(t.now.Objects[key]) {
		return
	}
	t.marked = &key
	t.theirs[t.now.Objects[key].GetUID()] = rights{change: true, harm: writesBlindly}
	t.update(byOther, key, func(u *unstructured.Unstructured) {
		u.SetOwnerReferences(append(u.GetOwnerReferences(), otherController()))
	})
}

func (t *trial) unmark() {
	key := *t.marked
	t.marked = nil
	u := t.now.Objects[key]
	if u == nil {
		return
	}
	if ref := metav1.GetControllerOf(u); ref != nil && ref.UID == otherRef.UID {
		t.remove(byOther, key)
		return
	}
	t.update(byOther, key, func(u *unstructured.Unstructured) {
		unstructured.RemoveNestedField(u.Object, "metadata", "labels", otherKey)
		unstructured.RemoveNestedField(u.Object, "metadata", "annotations", otherKey)
		u.SetOwnerReferences(slices.DeleteFunc(u.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == otherRef.UID }))
		u.SetFinalizers(slices.DeleteFunc(u.GetFinalizers(), func(name string) bool { return name == otherKey }))
	})
}

// lostMarks returns which of the other controller's marks c removed.
func lostMarks(c fakeserver.Change) []string {
	if c.After == nil {
		// A delete removes no mark. But an object can't go while it has the finalizer.
		if slices.Contains(c.Before.GetFinalizers(), otherKey) {
			return []string{"finalizer"}
		}
		return nil
	}
	kept := otherMarks(c.After)
	return slices.DeleteFunc(otherMarks(c.Before), func(mark string) bool { return slices.Contains(kept, mark) })
}

func otherMarks(u *unstructured.Unstructured) (marks []string) {
	if slices.Contains(u.GetFinalizers(), otherKey) {
		marks = append(marks, "finalizer")
	}
	if u.GetLabels()[otherKey] != "" {
		marks = append(marks, "label")
	}
	if u.GetAnnotations()[otherKey] != "" {
		marks = append(marks, "annotation")
	}
	if refersTo(u, otherRef.UID) {
		marks = append(marks, "ownerRef")
	}
	return marks
}
