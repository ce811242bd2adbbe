package hashkey_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/proptest"
	"github.com/kinship/kinship/names"
)

func TestMain(m *testing.M) { proptest.Main(m) }

const key = "example.com/owner"

var (
	us        = names.MustParseID("App.example.com/shop/us")
	them      = names.MustParseID("App.example.com/shop/them")
	marker    = hashkey.MustNewMarker(key)
	colliding = hashkey.MustNewMarker(key, hashkey.WithHash(func(names.ID) string { return "same" }))
)

type object = *metav1.ObjectMeta

func stamp(m *hashkey.Marker, owner names.ID, opts ...hashkey.StampOption) func(metav1.Object) (bool, error) {
	return func(obj metav1.Object) (bool, error) { return m.Stamp(obj, owner, opts...) }
}

func unstamp(m *hashkey.Marker, owner names.ID) func(metav1.Object) (bool, error) {
	return func(obj metav1.Object) (bool, error) { return m.Unstamp(obj, owner) }
}

// child returns a stored child of owner in the namespace "ns".
func child(t require.TestingT, m *hashkey.Marker, owner names.ID, name string) object {
	obj := &metav1.ObjectMeta{Namespace: "ns", Name: name}
	_, err := proptest.Mutate(t, obj, stamp(m, owner))
	require.NoError(t, err)
	obj.ResourceVersion = "1"
	return obj
}

func edited(obj object, edit func(object)) object {
	obj = obj.DeepCopy()
	edit(obj)
	return obj
}

func TestDistinctOwnersHaveDistinctValidKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := proptest.ID().Draw(t, "id")
		require.NotEqual(t, hashkey.Of(id), hashkey.Of(proptest.NearID(id).Draw(t, "near")))
		require.Empty(t, validation.IsValidLabelValue(hashkey.Of(id)))
	})
	for a, b := range map[string]string{
		"ResourceBinding.work.karmada.io/ecp-stress-test-15870/test16-4-deployment": "ResourceBinding.work.karmada.io/ecp-stress-test-22982/test23-3-configmap",
		"StatefulSet.apps/shop/db": "StatefulSet.apps.kruise.io/shop/db",
		"Widget.a.example/w":       "Widget.b.example/w",
	} {
		assert.NotEqual(t, hashkey.Of(names.MustParseID(a)), hashkey.Of(names.MustParseID(b)))
	}
}

func TestCollisionsAndCopiesNeverCrossOwners(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		owner := proptest.ID().Draw(t, "owner")
		other := proptest.NearID(owner).Draw(t, "other")
		at := []string{proptest.Text().Draw(t, "namespace"), proptest.Text().Draw(t, "name") + "x"}
		obj := &metav1.ObjectMeta{Namespace: at[0], Name: at[1]}
		_, err := proptest.Mutate(t, obj, stamp(colliding, owner))
		require.NoError(t, err)

		got, ok := colliding.Owner(obj)
		require.True(t, ok)
		require.Equal(t, owner, got)
		require.True(t, colliding.Selector(other).Matches(labels.Set(obj.Labels)))
		require.Equal(t, hashkey.Ours, colliding.Check(obj, owner))
		require.Equal(t, hashkey.Foreign, colliding.Check(obj, other))
		_, err = proptest.Mutate(t, obj, stamp(colliding, other, hashkey.Adopt()))
		require.Error(t, err)

		at = proptest.NearMiss(at).Draw(t, "copied to")
		obj.Namespace, obj.Name = at[0], at[1]
		require.Equal(t, hashkey.Cloned, colliding.Check(obj, owner))
		_, ok = colliding.Owner(obj)
		require.False(t, ok)
	})
}

func TestEveryVerdictAndWhatItAllows(t *testing.T) {
	ours := child(t, marker, us, "x")
	annotated := func(text string) object { return edited(ours, func(o object) { o.Annotations[key] = text }) }
	for name, c := range map[string]struct {
		obj       object
		verdict   hashkey.Verdict
		adoptable bool
		message   string
	}{
		"ours":                {ours, hashkey.Ours, true, ""},
		"label stripped":      {edited(ours, func(o object) { o.Labels = nil }), hashkey.Ours, true, ""},
		"label changed":       {edited(ours, func(o object) { o.Labels[key] = hashkey.Of(them) }), hashkey.Ours, true, ""},
		"a user's":            {edited(ours, func(o object) { o.Labels, o.Annotations = nil, nil }), hashkey.Unmarked, true, "somebody's own object; delete or rename it"},
		"theirs":              {child(t, marker, them, "x"), hashkey.Foreign, false, "belongs to App.example.com/shop/them; use another name"},
		"a copy":              {edited(child(t, marker, us, "y"), func(o object) { o.Name = "x" }), hashkey.Cloned, true, "copy of a child of App.example.com/shop/us"},
		"annotation stripped": {edited(ours, func(o object) { o.Annotations = nil }), hashkey.Damaged, true, "no readable stamp"},
		"truncated":           {annotated("kinship:v1:stamp owner=App.example.com/shop/us"), hashkey.Damaged, true, "no readable stamp"},
		"trailing newline":    {annotated(ours.Annotations[key] + "\n"), hashkey.Damaged, true, "no readable stamp"},
		"256 KiB":             {annotated("kinship:v1:stamp owner=" + strings.Repeat("%", 256<<10-50)), hashkey.Damaged, true, "no readable stamp"},
		"a later version":     {annotated("kinship:v2:stamp"), hashkey.Damaged, false, "upgrade this controller"},
		"a record":            {annotated("kinship:v1:record labels=a annotations="), hashkey.Damaged, false, "a key of its own"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.verdict, marker.Check(c.obj, us))
			assert.Equal(t, c.verdict, marker.Check(proptest.Unstructured(c.obj), us))

			obj := c.obj.DeepCopy()
			if _, err := proptest.Mutate(t, obj, stamp(marker, us, nil)); c.verdict == hashkey.Ours {
				require.NoError(t, err)
				proptest.Equal(t, ours, obj)
			} else {
				var conflict *hashkey.ConflictError
				require.ErrorAs(t, err, &conflict)
				assert.Equal(t, c.verdict, conflict.Verdict)
				proptest.Equal(t, types.NamespacedName{Namespace: "ns", Name: "x"}, conflict.Object)
				assert.ErrorContains(t, err, `"ns/x" is not a child of App.example.com/shop/us`)
				assert.ErrorContains(t, err, c.message)
			}

			obj = c.obj.DeepCopy()
			_, err := proptest.Mutate(t, obj, stamp(marker, us, hashkey.Adopt()))
			assert.Equal(t, c.adoptable, err == nil)
			assert.Equal(t, c.adoptable, cmp.Equal(ours, obj))

			_, err = proptest.Mutate(t, edited(c.obj, func(o object) { o.ResourceVersion = "" }), stamp(marker, us))
			assert.Equal(t, c.adoptable, err == nil, "an object that is not stored needs no Adopt")

			obj = c.obj.DeepCopy()
			if _, err := proptest.Mutate(t, obj, unstamp(marker, us)); c.verdict == hashkey.Ours || c.verdict == hashkey.Unmarked {
				require.NoError(t, err)
				proptest.Equal(t, &metav1.ObjectMeta{Namespace: "ns", Name: "x", ResourceVersion: "1"}, obj)
			} else {
				assert.ErrorAs(t, err, new(*hashkey.ConflictError))
			}
		})
	}
	assert.Equal(t, "Verdict(9)", hashkey.Verdict(9).String())
}

func TestAGeneratedNameIsOursButNotDeletedUntilPinned(t *testing.T) {
	for _, prefix := range []string{"web-", strings.Repeat("a", 70)} {
		obj := &metav1.ObjectMeta{Namespace: "ns", GenerateName: prefix}
		_, err := proptest.Mutate(t, obj, stamp(marker, us))
		require.NoError(t, err)
		assert.Equal(t, hashkey.Foreign, marker.Check(obj, them))
		assert.Equal(t, hashkey.Cloned, marker.Check(edited(obj, func(o object) { o.GenerateName = "db-" }), us))

		prefix = prefix[:min(len(prefix), 58)]
		for _, name := range []string{prefix + "x7k2", prefix + "x7k2pp", prefix + "copy1", "b-x7k2p"} {
			assert.Equal(t, hashkey.Cloned, marker.Check(edited(obj, func(o object) { o.Name = name }), us), name)
		}
		obj.Name, obj.ResourceVersion = prefix+"x7k2p", "1"
		assert.Equal(t, hashkey.Ours, marker.Check(obj, us))
		proptest.Equal(t, hashkey.Plan[object]{Suspect: []object{obj}, Remaining: 1}, hashkey.NewPlan(marker, us, nil, []object{obj}))
		_, err = proptest.Mutate(t, obj, stamp(marker, us))
		require.NoError(t, err)
		proptest.Equal(t, hashkey.Plan[object]{Delete: []object{obj}, Remaining: 1}, hashkey.NewPlan(marker, us, nil, []object{obj}))
	}
}

func TestAnIdleStampAndCheckAllocateNothing(t *testing.T) {
	long := names.ID{Group: "example.com", Kind: "App", Namespace: "shop", Name: strings.Repeat("a", 253)}
	obj := child(t, marker, long, strings.Repeat("b", 253))
	var changed bool
	var verdict, other hashkey.Verdict
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		changed, _ = marker.Stamp(obj, long, hashkey.Adopt())
		verdict, other = marker.Check(obj, long), marker.Check(obj, them)
	}))
	assert.False(t, changed)
	assert.Equal(t, hashkey.Ours, verdict)
	assert.Equal(t, hashkey.Foreign, other)
}

func TestBadInputIsRefusedAndSelectsNothing(t *testing.T) {
	injecting := hashkey.MustNewMarker(key, nil, hashkey.WithHash(func(names.ID) string { return "v,z" }))
	for cause, c := range map[string]struct {
		m     *hashkey.Marker
		owner names.ID
	}{
		"the zero Marker":         {&hashkey.Marker{}, us},
		"use NewMarker":           {nil, us},
		"needs a kind and a name": {marker, names.ID{Name: "us"}},
		`returned "v,z"`:          {injecting, us},
	} {
		_, err := proptest.Mutate(t, &metav1.ObjectMeta{Name: "x"}, stamp(c.m, c.owner))
		require.ErrorIs(t, err, hashkey.ErrInvalid, cause)
		assert.ErrorContains(t, err, cause)
		_, err = hashkey.Find(t.Context(), c.m, c.owner, store{}.list)
		assert.ErrorIs(t, err, hashkey.ErrInvalid)

		onTheWire, err := labels.Parse(c.m.Selector(c.owner).String())
		require.NoError(t, err)
		for _, set := range []labels.Set{nil, {key: "v", "z": ""}, {"kinship": ""}} {
			assert.False(t, onTheWire.Matches(set))
		}
	}
	for cause, obj := range map[string]object{
		"needs a name or generateName": {},
		"256 KiB":                      {Name: "x", Annotations: map[string]string{"a": strings.Repeat("a", 256<<10-20)}},
	} {
		_, err := proptest.Mutate(t, obj, stamp(marker, us))
		require.ErrorIs(t, err, hashkey.ErrInvalid, cause)
		assert.ErrorContains(t, err, cause)
	}
	_, err := hashkey.NewMarker("Example.com/owner")
	assert.ErrorIs(t, err, hashkey.ErrInvalid)
	assert.Panics(t, func() { hashkey.MustNewMarker(key, hashkey.WithHash(nil)) })
}

func TestANilOrMalformedObjectIsNeverTaken(t *testing.T) {
	objs := map[string]metav1.Object{"labels": proptest.Malformed("labels", map[string]any{"a": true})}
	for field, obj := range proptest.MalformedScalars() {
		objs[field] = obj
	}
	for _, obj := range proptest.Nils() {
		objs[fmt.Sprintf("nil %T", obj)] = obj
	}
	for name, obj := range objs {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, hashkey.Unknown, marker.Check(obj, us))
			_, ok := marker.Owner(obj)
			assert.False(t, ok)
			_, err := marker.Stamp(obj, us, hashkey.Adopt())
			assert.ErrorIs(t, err, hashkey.ErrInvalid)
			_, err = marker.Unstamp(obj, us)
			assert.ErrorIs(t, err, hashkey.ErrInvalid)
		})
	}
}

func FuzzStamp(f *testing.F) {
	f.Add("kinship:v1:stamp owner=App.example.com/shop/us child=ns/x")
	f.Add("kinship:v1:stamp owner=A%2E/%FF prefix=ns/x")
	f.Add(`kinship:v1:stamp owner=""/"" child=ns/x`)
	f.Fuzz(func(t *testing.T, text string) {
		obj := &metav1.ObjectMeta{Namespace: "ns", Name: "x", ResourceVersion: "1", Annotations: map[string]string{key: text}}
		owner, ok := marker.Owner(obj)
		if ok {
			require.Equal(t, child(t, marker, owner, "x").Annotations[key], text, "one stamp has one text")
		}
		require.Equal(t, owner == us, marker.Check(obj, us) == hashkey.Ours)
		_, err := proptest.Mutate(t, obj, stamp(marker, us))
		require.Equal(t, owner == us, err == nil)
	})
}
