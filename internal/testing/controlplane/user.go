package controlplane

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file has what a user does to objects, and what a user then waits for.

// blank returns an object of obj's kind with only its name, since a read into obj would keep removed fields.
func blank[T client.Object](obj T) T {
	fresh := reflect.New(reflect.TypeOf(obj).Elem()).Interface().(T)
	fresh.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	fresh.SetNamespace(obj.GetNamespace())
	fresh.SetName(obj.GetName())
	return fresh
}

// Await waits until the object with obj's kind and name exists and passes the checks, and returns it.
func Await[T client.Object](t testing.TB, c client.Client, obj T, checks ...func(*assert.CollectT, T)) (now T) {
	t.Helper()
	Eventually(t, func(collect *assert.CollectT) {
		now = blank(obj)
		require.NoError(collect, c.Get(t.Context(), client.ObjectKeyFromObject(obj), now))
		for _, check := range checks {
			check(collect, now)
		}
	})
	return now
}

// AwaitGone waits until none of the objects' names is taken.
func AwaitGone(t testing.TB, c client.Client, objs ...client.Object) {
	t.Helper()
	Eventually(t, func(collect *assert.CollectT) {
		for _, obj := range objs {
			err := c.Get(t.Context(), client.ObjectKeyFromObject(obj), blank(obj))
			assert.True(collect, apierrors.IsNotFound(err), "%T %s is not gone", obj, client.ObjectKeyFromObject(obj))
		}
	})
}

// AssertUntouched checks that the objects have not changed since they were read.
func AssertUntouched(t testing.TB, c client.Client, objs ...client.Object) {
	t.Helper()
	for _, obj := range objs {
		now := blank(obj)
		require.NoError(t, c.Get(t.Context(), client.ObjectKeyFromObject(obj), now))
		assert.Equal(t, obj.GetResourceVersion(), now.GetResourceVersion(), "%T %s has changed", obj, client.ObjectKeyFromObject(obj))
	}
}

// AssertKept checks that the objects were neither deleted nor created again.
func AssertKept(t testing.TB, c client.Client, objs ...client.Object) {
	t.Helper()
	for _, obj := range objs {
		now := blank(obj)
		require.NoError(t, c.Get(t.Context(), client.ObjectKeyFromObject(obj), now))
		assert.Equal(t, obj.GetUID(), now.GetUID(), "%T %s was created again", obj, client.ObjectKeyFromObject(obj))
		assert.Nil(t, now.GetDeletionTimestamp(), "%T %s is being deleted", obj, client.ObjectKeyFromObject(obj))
	}
}

// Patch sends a merge patch, and reads the result into obj.
func Patch(t testing.TB, c client.Client, obj client.Object, merge string) {
	t.Helper()
	require.NoError(t, c.Patch(t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(merge))))
}

// Restore creates a copy of obj in a namespace as a backup tool does: with a new
// UID, and without ownerRefs.
func Restore[T client.Object](t testing.TB, c client.Client, obj T, namespace string) T {
	t.Helper()
	restored := obj.DeepCopyObject().(T)
	restored.SetNamespace(namespace)
	restored.SetUID("")
	restored.SetResourceVersion("")
	restored.SetOwnerReferences(nil)
	restored.SetManagedFields(nil)
	return Create(t, c, restored)
}

// Policies are the three cascade policies of a delete.
var Policies = []metav1.DeletionPropagation{
	metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan,
}
