package objmeta_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kinship/kinship/internal/objmeta"
)

func TestAKindComesFromTypeMetaOrTheGoType(t *testing.T) {
	type Widget struct{ metav1.PartialObjectMetadata }
	assert.Equal(t, "Widget", objmeta.Kind(&Widget{}))
	assert.Equal(t, "Pod", objmeta.Kind(&unstructured.Unstructured{Object: map[string]any{"kind": "Pod"}}))
	for _, obj := range []metav1.Object{&metav1.ObjectMeta{}, &metav1.PartialObjectMetadata{}, &unstructured.Unstructured{}} {
		assert.Empty(t, objmeta.Kind(obj), "%T", obj)
	}
}
