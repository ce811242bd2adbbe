package hashkey_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/proptest"
	"github.com/kinship/kinship/names"
)

// store is the objects of the namespace "ns", by name.
type store map[string]object

func storeOf(objs ...object) store {
	s := store{}
	for _, obj := range objs {
		s[obj.Name] = obj
	}
	return s
}

func (s store) list(_ context.Context, selector labels.Selector) (found []object, _ error) {
	for _, obj := range s {
		if selector.Matches(labels.Set(obj.Labels)) {
			found = append(found, obj)
		}
	}
	return found, nil
}

func (s store) get(_ context.Context, name types.NamespacedName) (object, error) {
	if obj, ok := s[name.Name]; ok {
		return obj, nil
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{}, name.Name)
}

func (s store) plan(t require.TestingT, m *hashkey.Marker, owner names.ID, want ...string) hashkey.Plan[object] {
	have, err := hashkey.Gather(context.Background(), m, owner, inNamespace(want...), s.list, s.get)
	require.NoError(t, err)
	return hashkey.NewPlan(m, owner, inNamespace(want...), have)
}

func inNamespace(list ...string) (all []types.NamespacedName) {
	for _, name := range list {
		all = append(all, types.NamespacedName{Namespace: "ns", Name: name})
	}
	return all
}

func namesOf(objs []object) (all []string) {
	for _, obj := range objs {
		all = append(all, obj.Name)
	}
	return all
}

func TestAPlanPutsEveryObjectInItsPlace(t *testing.T) {
	ours := func(name string) object { return child(t, colliding, us, name) }
	terminating := func(o object) { o.DeletionTimestamp = &metav1.Time{Time: time.Unix(1e9, 0)} }
	s := storeOf(
		ours("keep"), edited(ours("keep-stripped"), func(o object) { o.Labels = nil }), ours("old-b"), ours("old-a"),
		edited(ours("going"), terminating), edited(ours("going-wanted"), terminating),
		edited(ours("keep"), func(o object) { o.Name = "copy" }), edited(ours("damaged"), func(o object) { o.Annotations = nil }),
		child(t, colliding, them, "theirs"), child(t, colliding, them, "theirs-wanted"),
		edited(child(t, colliding, them, "theirs"), func(o object) { o.Name = "their-copy" }),
		&metav1.ObjectMeta{Namespace: "ns", Name: "users"}, &metav1.ObjectMeta{Namespace: "ns", Name: "users-wanted"},
	)
	want := []string{"users-wanted", "new-b", "keep", "theirs-wanted", "new-a", "keep", "new-b", "going-wanted", "keep-stripped"}
	p := s.plan(t, colliding, us, want...)
	proptest.Equal(t, inNamespace("new-a", "new-b"), p.Create)
	proptest.Equal(t, []string{"keep", "keep-stripped"}, namesOf(p.Keep))
	proptest.Equal(t, []string{"old-a", "old-b"}, namesOf(p.Delete))
	proptest.Equal(t, []string{"going", "going-wanted"}, namesOf(p.Terminating))
	proptest.Equal(t, []string{"copy", "damaged"}, namesOf(p.Suspect))
	assert.Equal(t, 6, p.Remaining)
	require.Len(t, p.Conflicts, 2)
	proptest.Equal(t, []names.ID{us, them}, []names.ID{p.Conflicts[0].Claimant, p.Conflicts[0].Holder})
	assert.Equal(t, hashkey.Unmarked, p.Conflicts[1].Verdict)

	everything := slices.Collect(maps.Values(s))
	everything = append(append(everything, nil), everything...)
	before, wanted := slices.Clone(everything), inNamespace(want...)
	proptest.Equal(t, p, hashkey.NewPlan(colliding, us, wanted, everything), "an unfiltered list, twice over")
	proptest.Equal(t, before, everything)
	proptest.Equal(t, inNamespace(want...), wanted)

	found, err := hashkey.Find(t.Context(), colliding, us, s.list)
	require.NoError(t, err)
	proptest.Equal(t, []string{"going", "going-wanted", "keep", "old-a", "old-b"}, namesOf(found))
}

func TestAPlanHasEachNameOnceWhateverTheOrderOfWant(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want []types.NamespacedName
		for _, parts := range rapid.SliceOf(rapid.SliceOfN(proptest.Text(), 2, 2)).Draw(t, "names") {
			for _, p := range [][]string{parts, proptest.NearMiss(parts).Draw(t, "near"), parts, {parts[0], parts[1] + "\x00"}} {
				want = append(want, types.NamespacedName{Namespace: p[0], Name: "x" + p[1]})
			}
		}
		got := hashkey.NewPlan[object](marker, us, want, nil).Create
		require.ElementsMatch(t, sets.New(want...).UnsortedList(), got)
		proptest.Equal(t, got, hashkey.NewPlan[object](marker, us, rapid.Permutation(want).Draw(t, "order"), nil).Create)
	})
}

func TestAPlanIsSortedByNamespaceAndThenName(t *testing.T) {
	a, b, c, d := types.NamespacedName{Name: "z"}, types.NamespacedName{Namespace: "a", Name: "y"},
		types.NamespacedName{Namespace: "a", Name: "z"}, types.NamespacedName{Namespace: "a-b", Name: "a"}
	got := hashkey.NewPlan[object](marker, us, []types.NamespacedName{d, c, a, b}, nil).Create
	proptest.Equal(t, []types.NamespacedName{a, b, c, d}, got)
}

func TestWhatMayBeAChildHoldsTheFinalizer(t *testing.T) {
	later := func(owner names.ID) object {
		return edited(child(t, marker, owner, "x"), func(o object) { o.Annotations[key] = "kinship:v2:stamp" })
	}
	for name, c := range map[string]struct {
		obj       metav1.Object
		remaining int
	}{
		"our label and a later release's stamp":   {later(us), 1},
		"their label and a later release's stamp": {later(them), 0},
		"malformed annotations":                   {proptest.Malformed("annotations", "text"), 1},
		"a malformed deletionTimestamp":           {proptest.MalformedScalars()["deletionTimestamp"], 1},
	} {
		t.Run(name, func(t *testing.T) {
			for _, want := range [][]string{nil, {"x"}} {
				p := hashkey.NewPlan(marker, us, inNamespace(want...), []metav1.Object{c.obj})
				assert.Equal(t, c.remaining, p.Remaining, "wanting %q", want)
				assert.Empty(t, slices.Concat(p.Keep, p.Delete), "wanting %q", want)
			}
		})
	}
}

func TestTheLatestReadOfANameDecides(t *testing.T) {
	stale, fresh := child(t, marker, us, "x"), child(t, marker, them, "x")
	assert.Zero(t, hashkey.NewPlan(marker, us, nil, []object{stale, fresh}))
}

func TestABadPlanCreatesAndDeletesNothing(t *testing.T) {
	obj := child(t, marker, us, "x")
	p := hashkey.NewPlan(nil, us, inNamespace("y"), []object{obj})
	require.Len(t, p.Conflicts, 1)
	proptest.Equal(t, hashkey.Plan[object]{Suspect: []object{obj}, Conflicts: p.Conflicts, Remaining: 1}, p)
	assert.ErrorIs(t, p.Conflicts[0], hashkey.ErrInvalid)
	assert.ErrorContains(t, hashkey.NewPlan[object](marker, us, inNamespace(""), nil).Conflicts[0], "has no name")

	var none *hashkey.ConflictError
	assert.Equal(t, "<nil>", none.Error())
	assert.NoError(t, none.Unwrap())
}

func TestAPlanOfSeveralKindsCreatesAndDeletesNothing(t *testing.T) {
	type (
		ConfigMap struct{ metav1.PartialObjectMetadata }
		Secret    struct{ metav1.PartialObjectMetadata }
	)
	stamped := func(obj metav1.Object, namespace, name string) metav1.Object {
		obj.SetNamespace(namespace)
		obj.SetName(name)
		_, err := marker.Stamp(obj, us)
		require.NoError(t, err)
		return obj
	}
	for name, c := range map[string]struct {
		want []types.NamespacedName
		have []metav1.Object
	}{
		"two kinds":                        {inNamespace("a"), []metav1.Object{stamped(&ConfigMap{}, "ns", "a"), nil, stamped(&Secret{}, "ns", "b")}},
		"wanted with a needless namespace": {inNamespace("a"), []metav1.Object{stamped(&metav1.ObjectMeta{}, "", "a")}},
		"wanted without its namespace":     {[]types.NamespacedName{{Name: "a"}}, []metav1.Object{stamped(&ConfigMap{}, "ns", "a")}},
	} {
		t.Run(name, func(t *testing.T) {
			p := hashkey.NewPlan(marker, us, c.want, c.have)
			assert.Empty(t, p.Create)
			assert.Empty(t, slices.Concat(p.Keep, p.Delete, p.Leave))
			assert.Len(t, p.Suspect, 1)
			assert.NotZero(t, p.Remaining)
			require.Len(t, p.Conflicts, 1)
			assert.ErrorIs(t, p.Conflicts[0], hashkey.ErrInvalid)
		})
	}
}

func TestAFailedReadIsNeverAnEmptyAnswer(t *testing.T) {
	boom, s := errors.New("boom"), store{}
	gather := func(name string, list func(context.Context, labels.Selector) ([]object, error), get func(context.Context, types.NamespacedName) (object, error)) error {
		_, err := hashkey.Gather(t.Context(), marker, us, inNamespace(name, "z"), list, get)
		return err
	}
	assert.ErrorIs(t, gather("x", func(context.Context, labels.Selector) ([]object, error) { return nil, boom }, s.get), boom)
	assert.ErrorIs(t, gather("x", s.list, func(context.Context, types.NamespacedName) (object, error) { return nil, boom }), boom)
	assert.ErrorIs(t, gather("x", s.list, func(context.Context, types.NamespacedName) (object, error) { return nil, nil }), hashkey.ErrInvalid)
	clusterScoped := func(context.Context, types.NamespacedName) (object, error) { return &metav1.ObjectMeta{Name: "x"}, nil }
	assert.ErrorContains(t, gather("x", s.list, clusterScoped), `get "ns/x" for App.example.com/shop/us: invalid argument: the get function returned "x"`)
	assert.ErrorIs(t, gather("x", nil, s.get), hashkey.ErrInvalid)
	assert.ErrorIs(t, gather("x", s.list, nil), hashkey.ErrInvalid)
	assert.ErrorIs(t, gather("", s.list, s.get), hashkey.ErrInvalid)

	_, err := hashkey.Find(t.Context(), marker, us, func(context.Context, labels.Selector) ([]metav1.Object, error) {
		return []metav1.Object{proptest.Malformed("annotations", "text")}, nil
	})
	assert.ErrorIs(t, err, hashkey.ErrInvalid)
}

func TestPreconditionsAreAlwaysSet(t *testing.T) {
	p := hashkey.Preconditions(&metav1.ObjectMeta{UID: "u", ResourceVersion: "7"})
	proptest.Equal(t, []string{"u", "7"}, []string{string(*p.UID), *p.ResourceVersion})
	p = hashkey.Preconditions(nil)
	proptest.Equal(t, []string{"", ""}, []string{string(*p.UID), *p.ResourceVersion})
}

// Owners whose keys all collide, and a user, act on a few names in any order.
// The model knows who made each object, without reading a stamp.
func TestOwnersAndAUserLoseNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, makers, used := store{}, map[string]names.ID{}, map[string]bool{}
		name := rapid.SampledFrom([]string{"a", "b", "c", "d", "e", "f"})
		existing := func(t *rapid.T) object {
			obj, ok := s[name.Draw(t, "existing")]
			if !ok {
				t.Skip()
			}
			return obj
		}
		reconcile := func(t *rapid.T, owner names.ID, want []string) (writes int) {
			p := s.plan(t, colliding, owner, want...)
			for _, n := range p.Create {
				require.NotContains(t, s, n.Name)
				s[n.Name], makers[n.Name], used[n.Name] = child(t, colliding, owner, n.Name), owner, true
			}
			for _, obj := range slices.Concat(p.Keep, p.Delete) {
				require.Equal(t, owner, makers[obj.Name], "%s is somebody else's", obj.Name)
			}
			for _, obj := range p.Keep {
				changed, err := proptest.Mutate(t, obj, stamp(colliding, owner))
				require.NoError(t, err)
				if changed {
					writes++
				}
			}
			for _, obj := range p.Delete {
				delete(s, obj.Name)
			}
			for n, obj := range s {
				conflicts := slices.ContainsFunc(p.Conflicts, func(c *hashkey.ConflictError) bool { return c.Object.Name == n })
				require.Equal(t, slices.Contains(want, n) && makers[n] != owner, conflicts)
				if makers[n] == owner {
					require.Equal(t, slices.Contains(want, n), obj.Labels != nil, "only a stripped label hides an unwanted child")
				}
			}
			return writes + len(p.Create) + len(p.Delete)
		}
		t.Repeat(map[string]func(*rapid.T){
			"reconcile": func(t *rapid.T) {
				owner, want := rapid.SampledFrom([]names.ID{us, them}).Draw(t, "owner"), rapid.SliceOfN(name, 0, 3).Draw(t, "want")
				reconcile(t, owner, want)
				require.Zero(t, reconcile(t, owner, want), "an idle pass")
			},
			"user copies": func(t *rapid.T) {
				// Under the name that its stamp holds, a copy is a restored child.
				if from, to := existing(t), name.Draw(t, "to"); !used[to] {
					s[to], makers[to], used[to] = edited(from, func(o object) { o.Name = to }), names.ID{}, true
				}
			},
			"user creates": func(t *rapid.T) {
				n := name.Draw(t, "name")
				s[n], makers[n] = &metav1.ObjectMeta{Namespace: "ns", Name: n, ResourceVersion: "1"}, names.ID{}
			},
			"user strips the label": func(t *rapid.T) { existing(t).Labels = nil },
			"user strips the stamp": func(t *rapid.T) { obj := existing(t); obj.Annotations, makers[obj.Name] = nil, names.ID{} },
			"user deletes":          func(t *rapid.T) { delete(s, existing(t).Name) },
		})
	})
}
