package hashkey_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/proptest"
)

// These tests hold the limits that the doc comments state, and the ways around them.

func TestExcludeCanEraseOrCreateAnEmptyParent(t *testing.T) {
	exclude := hashkey.Exclude("parent", "x")
	assert.Equal(t, content(t, tree{}, exclude), content(t, tree{"parent": tree{}}, exclude), "erased from a map")

	type parent struct {
		X int `json:"x"`
	}
	type value struct {
		Parent *parent `json:"parent"`
	}
	assert.NotEqual(t, content(t, value{}, exclude), content(t, value{&parent{X: 1}}, exclude), "created behind a pointer")
}

func TestEqualQuantitiesHashAlikeOnlyInOneFormat(t *testing.T) {
	binary, decimal := resource.MustParse("1Gi"), resource.MustParse("1073741824")
	assert.NotEqual(t, content(t, binary), content(t, decimal))
	assert.Equal(t, content(t, binary), content(t, resource.NewQuantity(decimal.Value(), resource.BinarySI)))
}

func TestTwoCornersDifferFromEncodingJSON(t *testing.T) {
	type (
		deep   struct{ X int }
		shared struct{ deep }
		left   struct{ shared }
		right  struct{ shared }
		twice  struct {
			left
			right
		}
		tagged struct {
			X int `json:"a'b"` //nolint:staticcheck // the tag is under test
		}
	)
	inner := shared{deep{1}}
	for name, c := range map[string]struct{ value, hashedAs any }{
		"embedded twice": {twice{left{inner}, right{inner}}, tree{}},
		"a'b":            {tagged{1}, tree{"a'b": 1}},
	} {
		assert.Equal(t, content(t, c.hashedAs), content(t, c.value), name)
		data, err := json.Marshal(c.value)
		require.NoError(t, err, name)
		assert.Equal(t, content(t, tree{"X": 1}), content(t, json.RawMessage(data)), name)
	}
}

func TestASavedChildPassesForTheChildUntilItsMarksAreRemoved(t *testing.T) {
	saved := edited(child(t, marker, us, "x"), func(o object) { o.UID = "created-again" })
	assert.Equal(t, hashkey.Ours, marker.Check(saved, us))
	delete(saved.Labels, key)
	delete(saved.Annotations, key)
	assert.Equal(t, hashkey.Unmarked, marker.Check(saved, us))
}

func TestStampingWhatFindReturnsPinsACopy(t *testing.T) {
	generated := &metav1.ObjectMeta{Namespace: "ns", GenerateName: "web-"}
	_, err := marker.Stamp(generated, us)
	require.NoError(t, err)
	s := storeOf(edited(generated, func(o object) { o.Name, o.ResourceVersion = "web-bckp2", "1" }))
	require.Empty(t, s.plan(t, marker, us).Delete)

	found, err := hashkey.Find(t.Context(), marker, us, s.list)
	require.NoError(t, err)
	_, err = marker.Stamp(found[0], us)
	require.NoError(t, err)
	proptest.Equal(t, []string{"web-bckp2"}, namesOf(s.plan(t, marker, us).Delete))
}
