package hashkey_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/proptest"
	"github.com/kinship/kinship/names"
)

func TestGolden(t *testing.T) {
	golden := proptest.Golden[struct {
		Keys     []struct{ ID, Key string }
		Stamps   []struct{ Owner, Namespace, Name, GenerateName, Stamp string }
		Contents []struct{ JSON, Hash string }
		Excluded []struct {
			JSON, Hash string
			Path       []string
		}
	}](t)
	require.Positive(t, min(len(golden.Keys), len(golden.Stamps), len(golden.Contents), len(golden.Excluded)))

	for _, v := range golden.Keys {
		assert.Equal(t, v.Key, hashkey.Of(names.MustParseID(v.ID)))
	}
	for _, v := range golden.Stamps {
		obj := &metav1.ObjectMeta{Namespace: v.Namespace, Name: v.Name, GenerateName: v.GenerateName}
		_, err := marker.Stamp(obj, names.MustParseID(v.Owner))
		require.NoError(t, err)
		assert.Equal(t, v.Stamp, obj.Annotations[key])
		owner, _ := marker.Owner(obj)
		assert.Equal(t, v.Owner, owner.String())
	}
	for _, v := range golden.Contents {
		assert.Equal(t, v.Hash, content(t, json.RawMessage(v.JSON)), v.JSON)
	}
	for _, v := range golden.Excluded {
		assert.Equal(t, v.Hash, content(t, json.RawMessage(v.JSON), hashkey.Exclude(v.Path...)), v.JSON)
	}

	// The last content vector is also what this struct comes to.
	typed := spec{
		Replicas: new(int32), Image: "app:1", CPU: resource.MustParse("0.5"), Port: intstr.FromInt32(8080),
		At: metav1.Date(2026, 1, 2, 4, 4, 5, 0, time.FixedZone("", 3600)), Data: []byte{1, 2}, Env: map[string]string{"A": ""},
		Args: []string{"", "x"}, EmptyDir: &struct{}{}, Raw: runtime.RawExtension{Raw: []byte(`{"n": 15e-1, "null": null}`)},
	}
	assert.Equal(t, golden.Contents[len(golden.Contents)-1].Hash, content(t, typed))
}

func TestGoldenKeepNulls(t *testing.T) {
	vectors := proptest.Vectors[[]struct {
		JSON, Hash string
		Exclude    []string
	}](t, "golden-keepnulls.json")
	require.NotEmpty(t, vectors)
	for _, v := range vectors {
		opts := []hashkey.ContentOption{hashkey.KeepNulls()}
		if v.Exclude != nil {
			opts = append(opts, hashkey.Exclude(v.Exclude...))
		}
		assert.Equal(t, v.Hash, content(t, json.RawMessage(v.JSON), opts...), "%s without %q", v.JSON, v.Exclude)
	}
}
