package hashkey_test

import (
	"encoding/json"
	"errors"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/proptest"
)

type spec struct {
	Replicas *int32               `json:"replicas,omitempty"`
	Image    string               `json:"image"`
	CPU      resource.Quantity    `json:"cpu"`
	Port     intstr.IntOrString   `json:"port"`
	At       metav1.Time          `json:"at"`
	Timeout  metav1.Duration      `json:"timeout"`
	Data     []byte               `json:"data"`
	Env      map[string]string    `json:"env"`
	Args     []string             `json:"args"`
	EmptyDir *struct{}            `json:"emptyDir"`
	Raw      runtime.RawExtension `json:"raw"`
	Any      any                  `json:"any"`
	Big      int64                `json:"big"`
	Pair     [2]uint8             `json:"pair"`
	Meta     metav1.ObjectMeta    `json:"metadata"`
	Children []spec               `json:"children"`
	Ignored  int                  `json:"-"`
	private  int
}

type tree = map[string]any

func content(t require.TestingT, v any, opts ...hashkey.ContentOption) string {
	hash, err := hashkey.Content(v, opts...)
	require.NoError(t, err)
	require.Empty(t, validation.IsValidLabelValue(hash))
	return hash
}

func raw(text string) runtime.RawExtension { return runtime.RawExtension{Raw: []byte(text)} }

// fragile is a type whose zero can't be marshalled.
type fragile struct{ text *string }

func (f *fragile) MarshalJSON() ([]byte, error) {
	if *f.text == "" {
		return nil, errors.New("no text")
	}
	return []byte(*f.text), nil
}

func fragileOf(text string) fragile { return fragile{&text} }

// level is a type for which every negative value counts as unset.
type level int

func (l level) IsZero() bool { return l < 0 }

func (l level) MarshalText() ([]byte, error) {
	if l > 9 {
		return nil, errors.New("too high")
	}
	return []byte{"-+"[max(min(l, 1), 0)]}, nil
}

func TestAnUpgradeChangesNoHash(t *testing.T) {
	type before struct{ A, B int }
	type after struct {
		New     spec
		Pointer *int
		Fragile fragile
		Level   level `json:",omitzero"`
		Renamed int   `json:"B"`
		A       int64
	}
	assert.Equal(t, content(t, before{1, 2}), content(t, &after{A: 1, Renamed: 2, Level: -1}))
}

func TestTheseChangeNothing(t *testing.T) {
	for name, pair := range map[string][2]any{
		"empty and hidden fields":   {spec{}, spec{Env: map[string]string{}, Args: []string{}, Data: []byte{}, Ignored: 1, private: 1}},
		"zero and null fields":      {spec{}, spec{CPU: resource.MustParse("0"), Raw: raw("null"), Meta: metav1.ObjectMeta{Labels: map[string]string{}}, Any: (*int)(nil)}},
		"null map values":           {tree{}, tree{"a": nil, "b": []byte(nil), "c": tree(nil)}},
		"spelling of a quantity":    {spec{CPU: resource.MustParse("1000m")}, spec{CPU: resource.MustParse("1")}},
		"fraction of a second":      {spec{At: metav1.Unix(1e9, 0)}, spec{At: metav1.Unix(1e9, 5)}},
		"spelling of JSON":          {raw(`{"b": 1.0, "a": "\u00e9"}`), raw(`{"a":"é","b":1}`)},
		"Object or Raw":             {runtime.RawExtension{Object: &metav1.Status{Code: 4}}, raw(`{"metadata":{},"code":4}`)},
		"type of a number":          {[]any{100, 0.1, 0}, []any{100.0, float32(0.1), json.Number("")}},
		"MarshalJSON":               {fragileOf(`"a"`), "a"},
		"field with MarshalJSON":    {struct{ F fragile }{fragileOf("0")}, tree{"F": 0}},
		"int keys":                  {map[int]bool{-1: true}, tree{"-1": true}},
		"uint keys and MarshalText": {map[uint]netip.Addr{1: netip.IPv6Loopback()}, tree{"1": "::1"}},
		"nil key":                   {map[*netip.Addr]level{nil: 1}, tree{"": "+"}},
	} {
		assert.Equal(t, content(t, pair[0]), content(t, pair[1]), name)
	}
	hash := content(t, map[string]int{"x": 1, "y": 2, "z": 3})
	for range 100 {
		require.Equal(t, hash, content(t, map[string]int{"x": 1, "y": 2, "z": 3}))
	}
}

func TestTheseAllDiffer(t *testing.T) {
	seen := map[string]string{}
	for name, v := range map[string]spec{
		"zero":                 {},
		"pointer to 0":         {Replicas: new(int32)},
		"pointer to {}":        {EmptyDir: &struct{}{}},
		"empty map value":      {Env: map[string]string{"a": ""}},
		"empty element":        {Args: []string{""}},
		"zero struct element":  {Children: []spec{{}}},
		"a, b":                 {Args: []string{"a", "b"}},
		"b, a":                 {Args: []string{"b", "a"}},
		"ab and empty":         {Args: []string{"ab", ""}},
		"tag byte in a string": {Args: []string{"asb"}},
		"largest int64":        {Big: math.MaxInt64},
		"next int64":           {Big: math.MaxInt64 - 1},
		"1":                    {Big: 1},
		"10":                   {Big: 10},
		"-1":                   {Big: -1},
		"array":                {Pair: [2]uint8{0, 1}},
		"raw 2^53+1":           {Raw: raw("9007199254740993")},
		"raw [2^53]":           {Raw: raw("[9007199254740992]")},
		"raw [2^53+1]":         {Raw: raw("[9007199254740993]")},
		"raw {}":               {Raw: raw("{}")},
		"port number":          {Port: intstr.FromInt32(80)},
		"port string":          {Port: intstr.FromString("80")},
		"empty port string":    {Port: intstr.FromString("")},
		"quantity 1":           {CPU: resource.MustParse("1")},
		"quantity 1m":          {CPU: resource.MustParse("1m")},
		"time":                 {At: metav1.Unix(1e9, 0)},
		"duration":             {Timeout: metav1.Duration{Duration: time.Second}},
		"any 0":                {Any: 0},
		"any false":            {Any: false},
		"any empty string":     {Any: ""},
		"any []":               {Any: []any{}},
		"any [null]":           {Any: []any{nil}},
		"any {}":               {Any: tree{}},
		"byte ff":              {Image: "\xff"},
		"byte fe":              {Image: "\xfe"},
	} {
		hash := content(t, v)
		require.NotContains(t, seen, hash, "%q hashes like %q", name, seen[hash])
		seen[hash] = name
	}
}

func TestFieldsAreThoseOfEncodingJSON(t *testing.T) {
	type (
		inner struct{ A, Shadowed, Tied, Tagged int }
		Other struct {
			Tied int
			X    int `json:"Tagged"`
		}
		Absent struct{ Z int }
		Named  struct{ N int }
		small  struct{ S int }
		Outer  struct {
			inner `json:",inline"`
			*Other
			*Absent
			*Outer
			Named    `json:"named"`
			small    `json:"small"`
			Shadowed string
			Dash     int `json:"-,"` //nolint:staticcheck // the name "-" is under test
		}
	)
	v := Outer{inner: inner{1, 2, 3, 4}, Other: &Other{5, 6}, Named: Named{7}, small: small{8}, Shadowed: "s", Dash: 9}
	data, err := json.Marshal(v)
	require.NoError(t, err)
	assert.Equal(t, content(t, json.RawMessage(data)), content(t, v), "%s", data)
}

func jsonValue(depth int) *rapid.Generator[any] {
	text := rapid.Map(proptest.Text(), func(s string) string { return strings.ToValidUTF8(s, "?") })
	values := []*rapid.Generator[any]{rapid.Bool().AsAny(), rapid.Int64().AsAny(), text.AsAny()}
	if depth > 0 {
		inner := jsonValue(depth - 1)
		values = append(values, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(text, inner, 0, 3).AsAny())
	}
	return rapid.OneOf(values...)
}

func TestContentIsThatOfTheJSONValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := jsonValue(3).Draw(t, "a"), jsonValue(3).Draw(t, "b")
		require.Equal(t, reflect.DeepEqual(a, b), content(t, a) == content(t, b))
		parts := rapid.SliceOfN(proptest.Text(), 1, 3).Draw(t, "parts")
		require.NotEqual(t, content(t, parts), content(t, proptest.NearMiss(parts).Draw(t, "near")))

		v := []any{a, rapid.Float64().Draw(t, "float"), rapid.Float32().Draw(t, "float32")}
		data, err := json.MarshalIndent(v, "", " ")
		require.NoError(t, err)
		require.Equal(t, content(t, v), content(t, json.RawMessage(data)))
	})
}

func TestExcludedPathsDoNotCount(t *testing.T) {
	opts := []hashkey.ContentOption{
		hashkey.Exclude("args"), hashkey.Exclude("metadata", "annotations", "example.com/at"), hashkey.Exclude("metadata", "name"),
		hashkey.Exclude("children", "image"), hashkey.Exclude("raw", "peers"), hashkey.Exclude("any", "absent"), nil,
	}
	plain := spec{Image: "a", Children: []spec{{Big: 1}}, Raw: raw(`{"n":1}`)}
	noisy := spec{
		Image: "a", Children: []spec{{Big: 1, Image: "b"}}, Raw: raw(`{"n":1,"peers":[1,2,3,4]}`), Args: []string{"x"},
		Meta: metav1.ObjectMeta{Name: "x", Annotations: map[string]string{"example.com/at": "noon"}},
	}
	assert.Equal(t, content(t, plain), content(t, noisy, opts...))

	bare, annotated := tree{"metadata": tree{"name": "x"}}, tree{"metadata": tree{"name": "x", "annotations": tree{"k": "v"}}}
	assert.Equal(t, content(t, bare), content(t, annotated, hashkey.Exclude("metadata", "annotations", "k")))

	for cause, path := range map[string][]string{
		`no field "Args"`: {"Args"}, "its own argument": {"metadata.name"}, `no field "spec"`: {"spec", "replicas"},
		`"children": no field "imag"`: {"children", "imag"}, `"env": "A": no field "x"`: {"env", "A", "x"}, "path is empty": nil,
	} {
		_, err := hashkey.Content(&spec{}, hashkey.Exclude(path...))
		require.ErrorIs(t, err, hashkey.ErrInvalid, cause)
		assert.ErrorContains(t, err, cause)
	}
}

func TestWhatCannotBeHashedIsAnError(t *testing.T) {
	type node struct{ Next *node }
	chain := func(n int) (head *node) {
		for range n {
			head = &node{head}
		}
		return head
	}
	content(t, chain(1000))
	shared := chain(100)
	content(t, []*node{shared, shared}) // sharing is no cycle

	loop, loopMap, loopList := &node{}, tree{}, []any{nil, nil}
	var loopAny, pointers any
	loop.Next, loopMap["a"], loopMap["b"], loopList[0], loopList[1], loopAny = loop, loopMap, loopMap, loopList, loopList, &loopAny
	for range 5000 {
		inner := pointers
		pointers = &inner
	}
	for name, c := range map[string]struct {
		v     any
		cause string
	}{
		"pointer cycle":     {loop, "cyclic"},
		"map cycle":         {loopMap, "cyclic"},
		"slice cycle":       {loopList, "cyclic"},
		"interface cycle":   {loopAny, "cyclic"},
		"deep structs":      {chain(1001), "past 1000 levels"},
		"deep pointers":     {pointers, "past 1000 levels"},
		"deep JSON":         {raw(strings.Repeat("[", 1001) + strings.Repeat("]", 1001)), "past 1000 levels"},
		"func":              {tree{"spec": struct{ F func() }{}}, `"spec": "F": type func() has no JSON form`},
		"unexported":        {struct{ image string }{"a"}, "only unexported fields"},
		"nil embedded":      {struct{ *resource.Quantity }{}, "panicked"},
		"chan":              {make(chan int), "no JSON form"},
		"complex":           {1i, "no JSON form"},
		"bool keys":         {map[bool]int{}, "no JSON form"},
		"NaN":               {math.NaN(), "no number"},
		"infinity":          {math.Inf(1), "no number"},
		"bad json.Number":   {json.Number("true"), "no number"},
		"huge exponent":     {raw("1e99999999999"), "no number"},
		"bad JSON":          {fragileOf("{} x"), "not JSON"},
		"MarshalJSON fails": {fragileOf(""), "no text"},
		"MarshalText fails": {level(10), "too high"},
		"key fails":         {map[level]int{10: 1}, "too high"},
		"equal keys":        {map[level]int{1: 1, 2: 2}, `have the text "+"`},
	} {
		_, err := hashkey.Content(c.v)
		require.ErrorIs(t, err, hashkey.ErrInvalid, name)
		assert.ErrorContains(t, err, c.cause, name)
	}
}
