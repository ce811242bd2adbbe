package children_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
)

// The vectors are of a child that is both shared and applied, which has every mark of this module's own.
func TestStoredBytesMatchTheGoldenVectors(t *testing.T) {
	var vectors []struct {
		Key, Owner, FieldManager string
		Config                   *unstructured.Unstructured
		Labels, Annotations      strs
	}
	data, err := os.ReadFile("testdata/golden.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &vectors))
	require.NotEmpty(t, vectors)
	for _, v := range vectors {
		w := newWorld(t, func(c *children.Config) { c.Marker = hashkey.MustNewMarker(v.Key) })
		if v.Owner != w.owner.Name {
			w.owner = w.newOwner("home", v.Owner)
		}
		w.sync(children.Apply(client.ApplyConfigurationFromUnstructured(v.Config), children.Shared()))
		child := v.Config.DeepCopy()
		require.NoError(t, w.Get(t.Context(), client.ObjectKeyFromObject(child), child))
		assert.Equal(t, v.Labels, child.GetLabels())
		assert.Equal(t, v.Annotations, child.GetAnnotations())
		assert.Equal(t, v.FieldManager, child.GetManagedFields()[0].Manager)
	}
}
