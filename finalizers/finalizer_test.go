package finalizers_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/internal/proptest"
)

const x, y = "a.example/x", "b.example/y"

var (
	ours    = finalizers.MustNew(x)
	deleted = &metav1.Time{Time: time.Unix(1e9, 0)}
)

func remove(f finalizers.Finalizer) func(metav1.Object) (bool, error) {
	return func(obj metav1.Object) (bool, error) { return f.Remove(obj), nil }
}

func TestAddAndRemoveKeepOthersInOrder(t *testing.T) {
	obj := &metav1.ObjectMeta{Finalizers: []string{"z.example/z", y}}
	_, err := proptest.Mutate(t, obj, ours.Add)
	require.NoError(t, err)
	proptest.Equal(t, []string{"z.example/z", y, x}, obj.Finalizers)

	obj.Finalizers = []string{x, "z.example/z", x, y}
	_, err = proptest.Mutate(t, obj, remove(ours))
	require.NoError(t, err)
	proptest.Equal(t, []string{"z.example/z", y}, obj.Finalizers)
}

func TestRemoveOnAShallowCopyLeavesTheOriginal(t *testing.T) {
	original := metav1.ObjectMeta{Finalizers: []string{x, y}}
	shallow := original
	assert.True(t, ours.Remove(&shallow))
	proptest.Equal(t, []string{x, y}, original.Finalizers)
}

func TestARestartMakesNoWriteAndNoAllocation(t *testing.T) {
	obj := &metav1.ObjectMeta{Finalizers: []string{y, x, "c.example/z"}}
	desired := []string{"c.example/z", x}
	var added, merged bool
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		added, _ = ours.Add(obj)
		_, merged = finalizers.Merge(obj.Finalizers, desired)
	}))
	assert.False(t, added || merged)
}

func TestPhase(t *testing.T) {
	for want, obj := range map[finalizers.Phase]*metav1.ObjectMeta{
		finalizers.Missing:  {Finalizers: []string{y}},
		finalizers.Active:   {Finalizers: []string{y, x}},
		finalizers.Cleanup:  {Finalizers: []string{x}, DeletionTimestamp: deleted},
		finalizers.Released: {Finalizers: []string{y}, DeletionTimestamp: deleted},
	} {
		assert.Equal(t, want, ours.Phase(obj), "typed")
		assert.Equal(t, want, ours.Phase(proptest.Unstructured(obj)), "Unstructured")
		assert.Equal(t, want == finalizers.Active || want == finalizers.Cleanup, ours.In(obj), want.String())
	}
	assert.Equal(t, "Phase(9)", finalizers.Phase(9).String())
}

func TestATerminatingObjectGetsNoFinalizerAndNoRequest(t *testing.T) {
	obj := &metav1.ObjectMeta{Namespace: "shop", Name: "web", ResourceVersion: "1", DeletionTimestamp: deleted}
	_, err := proptest.Mutate(t, obj, ours.Add)
	require.ErrorIs(t, err, finalizers.ErrTerminating)
	assert.ErrorContains(t, err, `"a.example/x" on "shop/web"`)
	patch, err := ours.AddPatch(obj)
	assert.Nil(t, patch)
	assert.ErrorIs(t, err, finalizers.ErrTerminating)

	obj.Finalizers = []string{x}
	_, err = proptest.Mutate(t, obj, ours.Add)
	assert.NoError(t, err, "it is held already")
}

func TestARenameStrandsNothing(t *testing.T) {
	const old = "finalizer.a.example" // no slash: the usual reason to rename
	releases := []finalizers.Finalizer{finalizers.MustNew(old, finalizers.Formerly(x)), finalizers.MustNew(x, finalizers.Formerly(old))}
	for _, first := range releases {
		for _, then := range releases {
			obj := &metav1.ObjectMeta{Finalizers: []string{y}}
			_, err := proptest.Mutate(t, obj, first.Add)
			require.NoError(t, err)
			proptest.Equal(t, []string{y, first.String()}, obj.Finalizers)
			changed, err := proptest.Mutate(t, obj, then.Add)
			require.NoError(t, err)
			assert.False(t, changed)

			obj.DeletionTimestamp = deleted
			assert.Equal(t, finalizers.Cleanup, then.Phase(obj))
			obj.Finalizers = append(obj.Finalizers, old, x)
			assert.True(t, then.Remove(obj))
			proptest.Equal(t, []string{y}, obj.Finalizers)
		}
	}
}

func TestNewNamesTheCause(t *testing.T) {
	for name, cause := range map[string]string{
		"": "empty", "cleanup": "needs a domain", "example.com": "needs a domain", "example.com/a ": "' ' is not allowed",
		"Example.com/a": "upper-case", "orphan": "belongs to Kubernetes",
	} {
		_, err := finalizers.New(name, nil)
		require.ErrorIs(t, err, finalizers.ErrInvalid, name)
		assert.ErrorContains(t, err, cause)
	}
	assert.Panics(t, func() { finalizers.MustNew(x, finalizers.Formerly("foregroundDeletion")) })
}

func TestBadObjectsAndTheZeroFinalizerAreRefused(t *testing.T) {
	check := func(name string, f finalizers.Finalizer, obj metav1.Object) {
		t.Run(name, func(t *testing.T) {
			_, err := f.Add(obj)
			assert.ErrorIs(t, err, finalizers.ErrInvalid)
			_, err = f.RemovePatch(obj)
			assert.ErrorIs(t, err, finalizers.ErrInvalid)
			assert.False(t, f.In(obj) || f.Remove(obj))
			assert.Equal(t, finalizers.Missing, f.Phase(obj))
		})
	}
	for _, obj := range proptest.Nils() {
		check(fmt.Sprintf("nil %T", obj), ours, obj)
	}
	for field, obj := range proptest.MalformedScalars() {
		obj.SetFinalizers([]string{x})
		check("malformed "+field, ours, obj)
	}
	check("the zero Finalizer", finalizers.Finalizer{}, &metav1.ObjectMeta{Finalizers: []string{""}})
	check("a string for the list", ours, proptest.Malformed("finalizers", y))
	malformed := proptest.Malformed("finalizers", []any{y, int64(1)})
	check("a number in the list", ours, malformed)
	proptest.Equal(t, proptest.Malformed("finalizers", []any{y, int64(1)}), malformed)
}

func TestAddWorksOnAnObjectWithoutMetadata(t *testing.T) {
	for name, obj := range proptest.WithoutMetadata() {
		changed, err := ours.Add(obj)
		require.NoError(t, err, name)
		assert.True(t, changed, name)
		proptest.Equal(t, []string{x}, obj.GetFinalizers(), name)
	}
}
