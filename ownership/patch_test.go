package ownership_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kinship/kinship/internal/proptest"
	"github.com/kinship/kinship/ownership"
)

func TestRefsPatchHoldsTheRefsAndItsGuardsOnly(t *testing.T) {
	for name, c := range map[string]struct {
		obj  *metav1.ObjectMeta
		want string
	}{
		"a name with quotes": {
			stored(ref(`a","uid":"b`, "u", &yes, nil)),
			`{"ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "a\",\"uid\":\"b", "uid": "u", "controller": true}],
				"resourceVersion": "1", "uid": "api"}`,
		},
		"an empty list": {stored(refs{}...), `{"ownerReferences": null, "resourceVersion": "1", "uid": "api"}`},
		"no UID":        {&metav1.ObjectMeta{ResourceVersion: "10"}, `{"ownerReferences": null, "resourceVersion": "10"}`},
	} {
		t.Run(name, func(t *testing.T) {
			c.obj.Labels, c.obj.Finalizers = map[string]string{"app": "web"}, []string{"example.com/hold"}
			for _, obj := range []metav1.Object{c.obj, proptest.Unstructured(c.obj)} {
				p, err := ownership.RefsPatch(obj)
				require.NoError(t, err)
				assert.Equal(t, types.MergePatchType, p.Type)
				assert.JSONEq(t, `{"metadata": `+c.want+`}`, string(p.Data))
			}
		})
	}
}

func TestRefsPatchIsNeverUnconditional(t *testing.T) {
	for _, version := range []string{"", "0", "00"} {
		p, err := ownership.RefsPatch(&metav1.ObjectMeta{Name: "api", UID: "api", ResourceVersion: version})
		assert.ErrorIs(t, err, ownership.ErrInvalid, "resourceVersion %q", version)
		assert.Nil(t, p)
	}
}
