package proptest

import (
	"maps"
	"slices"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Mutate applies a mutation to obj, and checks the rules that every mutation obeys:
//
//   - It writes to no map or slice that obj had, nor to a slice's spare capacity.
//   - It reports a change, and calls a setter, exactly when it changes obj.
//   - An error changes nothing, and neither does a second call.
//   - An Unstructured copy of obj gives the same result.
func Mutate(t require.TestingT, obj *metav1.ObjectMeta, mutate func(metav1.Object) (bool, error)) (changed bool, err error) {
	const spare = "spare"
	if obj.Finalizers != nil {
		obj.Finalizers = append(slices.Clip(obj.Finalizers), spare)[:len(obj.Finalizers)]
	}
	if obj.OwnerReferences != nil {
		obj.OwnerReferences = append(slices.Clip(obj.OwnerReferences), metav1.OwnerReference{Name: spare})[:len(obj.OwnerReferences)]
	}
	before, u := obj.DeepCopy(), Unstructured(obj)
	shared := *obj
	shared.Finalizers = obj.Finalizers[:cap(obj.Finalizers)]
	shared.OwnerReferences = obj.OwnerReferences[:cap(obj.OwnerReferences)]
	sharedBefore := shared.DeepCopy()

	watched := &spy{ObjectMeta: obj}
	changed, err = mutate(watched)
	Equal(t, sharedBefore, &shared, "an input was written to")
	require.Equal(t, changed, watched.sets > 0, "changed must be true exactly when a setter was called")
	if changed {
		require.NoError(t, err)
		require.NotEqual(t, before, obj, "reported a change and made none")
		again, err := mutate(obj.DeepCopy())
		require.NoError(t, err)
		require.False(t, again, "not idempotent")
	} else {
		Equal(t, before, obj, "reported no change and made one")
	}

	uChanged, uErr := mutate(u)
	require.Equal(t, changed, uChanged, "Unstructured")
	if err == nil {
		require.NoError(t, uErr)
	} else {
		require.EqualError(t, uErr, err.Error())
	}
	got := meta.AsPartialObjectMetadata(u)
	require.True(t, maps.Equal(obj.Labels, got.Labels) && maps.Equal(obj.Annotations, got.Annotations), "Unstructured: %v, typed: %v", got, obj)
	Equal(t, obj.Finalizers, got.Finalizers, "Unstructured")
	Equal(t, obj.OwnerReferences, got.OwnerReferences, "Unstructured")
	return changed, err
}

type spy struct {
	*metav1.ObjectMeta
	sets int
}

func (s *spy) SetLabels(m map[string]string)                { s.sets++; s.Labels = m }
func (s *spy) SetAnnotations(m map[string]string)           { s.sets++; s.Annotations = m }
func (s *spy) SetFinalizers(l []string)                     { s.sets++; s.Finalizers = l }
func (s *spy) SetOwnerReferences(l []metav1.OwnerReference) { s.sets++; s.OwnerReferences = l }
