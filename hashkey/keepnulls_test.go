package hashkey_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kinship/kinship/hashkey"
)

func TestKeepNullsTellsApartWhatTheDefaultDoesNot(t *testing.T) {
	type secret struct{ Data map[string][]byte }
	for name, pair := range map[string][2]any{
		"Helm values":        {tree{"probe": nil}, tree{}},
		"Helm values as raw": {spec{Raw: raw(`{"probe":null}`)}, spec{Raw: raw(`{}`)}},
		"in a list":          {[]any{tree{"a": nil}}, []any{tree{}}},
		"a nil pointer":      {map[string]*int{"a": nil}, map[string]*int{}},
		"a renamed key":      {secret{map[string][]byte{"a": nil}}, secret{map[string][]byte{"b": nil}}},
		"an added key":       {secret{map[string][]byte{"a": nil}}, secret{}},
	} {
		assert.Equal(t, content(t, pair[0]), content(t, pair[1]), name)
		assert.NotEqual(t, content(t, pair[0], hashkey.KeepNulls()), content(t, pair[1], hashkey.KeepNulls()), name)
	}
}

// nullable is a type whose zero value has a null in its JSON.
type nullable struct{ Value *int }

func (n nullable) MarshalJSON() ([]byte, error) { return json.Marshal(tree{"value": n.Value}) }

func TestUnderKeepNullsAnUpgradeStillChangesNoHash(t *testing.T) {
	type before struct{ A int }
	type after struct {
		A        int
		New      spec
		Pointer  *int
		Nullable nullable
	}
	assert.Equal(t, content(t, before{1}), content(t, after{A: 1}, hashkey.KeepNulls()))
}

func TestKeepNullsChangesNoHashOfAValueWithoutNulls(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := jsonValue(3).Draw(t, "value")
		require.Equal(t, content(t, v), content(t, v, hashkey.KeepNulls()))
	})
}

func TestUnderKeepNullsOnlyEqualJSONHashesAlike(t *testing.T) {
	// Few keys and values, so that two draws often differ by a single null.
	key, leaf := rapid.SampledFrom([]string{"a", "b"}), rapid.SampledFrom([]any{nil, true})
	value := rapid.MapOf(key, rapid.OneOf(leaf, rapid.MapOf(key, leaf).AsAny()))
	rapid.Check(t, func(t *rapid.T) {
		a, b := value.Draw(t, "a"), value.Draw(t, "b")
		require.Equal(t, reflect.DeepEqual(a, b), content(t, a, hashkey.KeepNulls()) == content(t, b, hashkey.KeepNulls()))
	})
}
