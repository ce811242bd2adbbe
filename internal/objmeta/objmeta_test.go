package objmeta_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/internal/proptest"
)

// read returns the error of every reader, by the reader's name.
func read(obj metav1.Object) map[string]error {
	errs := map[string]error{"Check": objmeta.Check(obj), "CheckOwnerReferences": objmeta.CheckOwnerReferences(obj)}
	_, _, errs["Maps"] = objmeta.Maps(obj)
	_, errs["Labels"] = objmeta.Labels(obj)
	_, errs["Finalizers"] = objmeta.Finalizers(obj)
	return errs
}

func TestEveryReaderRefusesANilObject(t *testing.T) {
	for _, obj := range proptest.Nils() {
		t.Run(fmt.Sprintf("%T", obj), func(t *testing.T) {
			assert.Equal(t, "<nil>", objmeta.Describe(obj))
			for reader, err := range read(obj) {
				assert.ErrorIs(t, err, objmeta.ErrNil, reader)
			}
		})
	}
}

func TestANilPointerBesideTheMetadataIsHarmless(t *testing.T) {
	assert.False(t, objmeta.IsNil(&struct {
		metav1.ObjectMeta
		*metav1.TypeMeta
	}{}))
}

func TestEveryReaderRefusesAMalformedScalar(t *testing.T) {
	for field, obj := range proptest.MalformedScalars() {
		t.Run(field, func(t *testing.T) {
			for reader, err := range read(struct{ *unstructured.Unstructured }{obj}) {
				assert.ErrorContains(t, err, "metadata."+field, reader)
			}
		})
	}
	assert.ErrorContains(t, objmeta.Check(proptest.Malformed("deletionTimestamp", true)), "is a bool")
	assert.ErrorContains(t, objmeta.Check(&unstructured.Unstructured{Object: map[string]any{"metadata": "x"}}), "metadata is a string")
}

// Hand-built objects often hold a map[string]string, which a client sends without complaint.
func TestAMalformedMapStopsOnlyItsOwnReaders(t *testing.T) {
	for reader, err := range read(proptest.Malformed("labels", map[string]string{"a": "b"})) {
		assert.Equal(t, reader == "Maps" || reader == "Labels", err != nil, reader)
	}
}

func TestAbsentMetadataCanBeReadAndWritten(t *testing.T) {
	edit := func(labels, annotations map[string]string) func(metav1.Object) {
		return func(obj metav1.Object) {
			e := objmeta.NewEdit(nil, nil)
			for k, v := range labels {
				e.Labels.Set(k, v)
			}
			for k, v := range annotations {
				e.Annotations.Set(k, v)
			}
			_, err := e.Apply(obj)
			require.NoError(t, err)
		}
	}
	for field, write := range map[string]func(metav1.Object){
		"labels":          edit(map[string]string{"a": "b"}, nil),
		"annotations":     edit(nil, map[string]string{"a": "b"}),
		"uid":             func(obj metav1.Object) { objmeta.SetUID(obj, "a") },
		"finalizers":      func(obj metav1.Object) { objmeta.SetFinalizers(obj, []string{"a"}) },
		"ownerReferences": func(obj metav1.Object) { objmeta.SetOwnerReferences(obj, []metav1.OwnerReference{{Name: "a"}}) },
	} {
		for name, obj := range proptest.WithoutMetadata() {
			t.Run(field+" with "+name, func(t *testing.T) {
				for reader, err := range read(obj) {
					require.NoError(t, err, reader)
				}
				require.Empty(t, cmp.Diff(proptest.WithoutMetadata()[name], obj), "reading changed the object")
				write(obj)
				assert.Contains(t, obj.Object["metadata"], field)
			})
		}
	}
}
