package names_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/kinship/kinship/internal/proptest"
	"github.com/kinship/kinship/names"
)

func TestMain(m *testing.M) { proptest.Main(m) }

var web = names.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}

func TestIDTextRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := rapid.SliceOfN(proptest.Text(), 4, 4).Draw(t, "fields")
		id := names.ID{Group: f[0], Kind: f[1], Namespace: f[2], Name: f[3]}
		require.Equal(t, id, names.MustParseID(id.String()))
		require.Regexp(t, `^[!-~]+$`, id.String())

		data, err := json.Marshal(map[names.ID]names.ID{id: id})
		require.NoError(t, err)
		var back map[names.ID]names.ID
		require.NoError(t, json.Unmarshal(data, &back))
		proptest.Equal(t, map[names.ID]names.ID{id: id}, back)
	})
}

func TestDistinctIDsHaveDistinctTextsAndAnOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := proptest.ID().Draw(t, "a")
		b := proptest.NearID(a).Draw(t, "b")
		require.NotEqual(t, a.String(), b.String())
		require.NotZero(t, a.Compare(b))
		require.Equal(t, a.Compare(b), -b.Compare(a))
		require.Zero(t, a.Compare(a))
	})
}

func TestIDsSortByGroupKindNamespaceAndName(t *testing.T) {
	var want []names.ID
	for _, text := range []string{"Node/z", "Pod/a/z", "Pod/a-b/a", "Pod/a-b/b", "Deployment.apps/a/a", "CronJob.batch/a/a"} {
		want = append(want, names.MustParseID(text))
	}
	rapid.Check(t, func(t *rapid.T) {
		ids := rapid.Permutation(want).Draw(t, "ids")
		proptest.Equal(t, want, slices.SortedFunc(slices.Values(ids), names.ID.Compare))
	})
}

func TestParseIDTakesTextAsTyped(t *testing.T) {
	assert.Equal(t, web, names.MustParseID(" Deployment.apps/shop/web\r\n"))
	assert.Equal(t, names.ID{Kind: "Role", Name: "管/"}, names.MustParseID("Role/管%2f"))
}

func TestParseIDNamesTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"":                  "want Kind.group/namespace/name",
		"web":               "want Kind.group/namespace/name",
		"Pod/a/b/c":         "want Kind.group/namespace/name",
		"/shop/web":         "kind is empty",
		"Pod./web":          "group is empty",
		"Pod//web":          "namespace is empty",
		"Pod/shop/":         "name is empty",
		"Pod/shop/ web":     "' ' must be percent-encoded",
		"\ufeffPod/web":     `'\ufeff' must be percent-encoded`,
		"Pod/100%":          "invalid URL escape",
		`"Pod/shop/web"`:    "quotation mark",
		`Pod/""/namespaced`: "quotation mark",
	} {
		id := web
		_, err := names.ParseID(text)
		require.ErrorIs(t, err, names.ErrInvalid, text)
		assert.ErrorContains(t, err, cause)
		assert.Panics(t, func() { names.MustParseID(text) })
		if text != "" {
			assert.Error(t, id.UnmarshalText([]byte(text)))
			assert.Equal(t, web, id)
		}
	}
	assert.ErrorIs(t, (*names.ID)(nil).UnmarshalText(nil), names.ErrInvalid)
}

func TestIDOf(t *testing.T) {
	obj := &metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "1"}
	assert.Equal(t, web, names.IDOf(web.GroupKind(), obj))
	assert.Equal(t, web, names.IDOf(web.GroupKind(), proptest.Unstructured(obj)))
	for _, obj := range proptest.Nils() {
		assert.Zero(t, names.IDOf(web.GroupKind(), obj), "%T", obj)
	}
}

func TestIDOfNeverNamesAnotherObject(t *testing.T) {
	for _, field := range []string{"namespace", "name"} {
		assert.Zero(t, names.IDOf(web.GroupKind(), proptest.Malformed(field, int64(42))), field)
	}
}

func FuzzParseID(f *testing.F) {
	for _, seed := range []string{"Deployment.apps/shop/web", `""/""`, "K%2Ed.g/n%25/%FF", "a/b/c/d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := names.ParseID(text); err != nil {
			require.ErrorIs(t, err, names.ErrInvalid)
		} else {
			require.Equal(t, id, names.MustParseID(id.String()))
		}
	})
}
