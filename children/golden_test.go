package children_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
)

type vector struct {
	Key, Owner, Option, FieldManager string
	Config                           *unstructured.Unstructured
	Labels, Annotations              strs
}

func readVectors(t *testing.T, file string) (vectors []vector) {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &vectors))
	require.NotEmpty(t, vectors)
	return vectors
}

func (v vector) newWorld(t *testing.T) *world {
	w := newWorld(t, func(c *children.Config) { c.Marker = hashkey.MustNewMarker(v.Key) })
	if v.Owner != w.owner.Name {
		w.owner = w.newOwner("home", v.Owner)
	}
	return w
}

// The vectors are of a child that is both shared and applied.
func TestStoredBytesMatchTheGoldenVectors(t *testing.T) {
	for _, v := range readVectors(t, "testdata/golden.json") {
		w := v.newWorld(t)
		w.sync(children.Apply(client.ApplyConfigurationFromUnstructured(v.Config), children.Shared()))
		child := v.Config.DeepCopy()
		require.NoError(t, w.Get(t.Context(), client.ObjectKeyFromObject(child), child))
		assert.Equal(t, v.Labels, child.GetLabels())
		assert.Equal(t, v.Annotations, child.GetAnnotations())
		assert.Equal(t, v.FieldManager, child.GetManagedFields()[0].Manager)
	}
}

func TestRecordsMatchTheGoldenVectors(t *testing.T) {
	options := map[string]children.Option{"Retain(true)": retain, "Retain(false)": dontRetain, "DeleteFirst()": children.DeleteFirst()}
	for _, v := range readVectors(t, "testdata/golden_records.json") {
		w := v.newWorld(t)
		w.sync(byUpdate("home", "child", v1, options[v.Option]))
		child := w.read("home", "child")
		assert.Equal(t, v.Labels, child.Labels)
		assert.Equal(t, v.Annotations, child.Annotations)

		// What another program wrote from the vector is read as that option.
		w = v.newWorld(t)
		create(w, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "home", Name: "child", Labels: v.Labels, Annotations: v.Annotations}})
		assert.Zero(t, w.sync(byKeep("home", "child", nil, options[v.Option])))
	}
}
