package karmada_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/hashkey/karmada"
	"github.com/kinship/kinship/internal/proptest"
	"github.com/kinship/kinship/names"
)

type getter = func(names.ID) (metav1.Object, error)

func prefixOf(owner names.ID) string {
	if owner.Namespace == "" {
		return "clusterresourcebinding.karmada.io/"
	}
	return "resourcebinding.karmada.io/"
}

// idOf stands for the binding's UUID.
func idOf(owner names.ID) string { return "id-" + hashkey.Of(owner) }

func getBinding(owner names.ID) (metav1.Object, error) {
	return &metav1.ObjectMeta{Labels: map[string]string{prefixOf(owner) + "permanent-id": idOf(owner)}}, nil
}

// failing has the ways in which a binding's permanent ID can be out of reach.
var failing = map[string]getter{
	"an error":     func(names.ID) (metav1.Object, error) { return nil, errors.New("not found") },
	"no binding":   func(names.ID) (metav1.Object, error) { return (*metav1.ObjectMeta)(nil), nil },
	"no ID yet":    func(names.ID) (metav1.Object, error) { return &metav1.ObjectMeta{}, nil },
	"a nil getter": nil,
}

// karmadaWork returns a Work as Karmada writes it, with one label such as "key" or "permanent-id".
func karmadaWork(name string, owner names.ID, label, value string) *metav1.ObjectMeta {
	prefix := prefixOf(owner)
	work := &metav1.ObjectMeta{
		Name: name, ResourceVersion: "1",
		Labels: map[string]string{prefix + label: value}, Annotations: map[string]string{prefix + "name": owner.Name},
	}
	if owner.Namespace != "" {
		work.Annotations[prefix+"namespace"] = owner.Namespace
	}
	return work
}

// everyScheme returns a Marker for both kinds of binding and every release.
func everyScheme(get getter, prune bool) *hashkey.Marker {
	var schemes []hashkey.Legacy
	for _, r := range []karmada.Release{karmada.V0_10_0, karmada.V0_10_1, karmada.V1_5_0} {
		schemes = append(schemes, r.ResourceBinding(), r.ClusterResourceBinding())
	}
	var opts []hashkey.Option
	for _, scheme := range append(schemes, karmada.ResourceBindingByID(get), karmada.ClusterResourceBindingByID(get)) {
		scheme.Prune = prune
		opts = append(opts, hashkey.WithLegacy(scheme))
	}
	return hashkey.MustNewMarker("example.com/binding", opts...)
}

func namesOf(works []*metav1.ObjectMeta) (all []string) {
	for _, work := range works {
		all = append(all, work.Name)
	}
	return all
}

var bothKinds = map[string]names.ID{"namespaced": binding("dev", "web"), "cluster-scoped": binding("", "web")}

func TestWorksWithAPermanentIDAreFoundEvenIfTheIDCannotBeRead(t *testing.T) {
	getters := maps.Clone(failing)
	getters["the binding"] = getBinding
	w := works{"other": karmadaWork("other", binding("qa", "web"), "permanent-id", idOf(binding("qa", "web")))}
	for kind, owner := range bothKinds {
		w[kind] = karmadaWork(kind, owner, "permanent-id", idOf(owner))
	}
	for kind, owner := range bothKinds {
		for name, get := range getters {
			t.Run(kind+" with "+name, func(t *testing.T) {
				type plan = hashkey.Plan[*metav1.ObjectMeta]
				own := []*metav1.ObjectMeta{w[kind]}
				proptest.Equal(t, plan{Keep: own, Remaining: 1}, w.plan(t, everyScheme(get, false), owner, kind))
				proptest.Equal(t, plan{Suspect: own, Remaining: 1}, w.plan(t, everyScheme(get, false), owner))
				proptest.Equal(t, plan{Delete: own, Remaining: 1}, w.plan(t, everyScheme(get, true), owner))
			})
		}
	}
}

func TestAKnownIDListsOnlyItsOwnWorks(t *testing.T) {
	w := works{}
	for kind, owner := range bothKinds {
		w[kind] = karmadaWork(kind, owner, "permanent-id", idOf(owner))
		other := binding(owner.Namespace, "other")
		w["other "+kind] = karmadaWork("other "+kind, other, "permanent-id", idOf(other))
	}
	for kind, owner := range bothKinds {
		listed, err := hashkey.Gather(t.Context(), everyScheme(getBinding, false), owner, nil, w.list, nil)
		require.NoError(t, err)
		proptest.Equal(t, []string{kind}, namesOf(listed))
	}
}

func TestAWorkOfAnEarlierBindingOfTheSameNameIsAConflict(t *testing.T) {
	owner := binding("dev", "web")
	p := works{"w": karmadaWork("w", owner, "permanent-id", "earlier")}.plan(t, everyScheme(getBinding, true), owner, "w")
	require.Len(t, p.Conflicts, 1)
	assert.Equal(t, hashkey.Damaged, p.Conflicts[0].Verdict)
}

func TestANewWorkGetsThePermanentIDOrAnError(t *testing.T) {
	for kind, owner := range bothKinds {
		t.Run(kind, func(t *testing.T) {
			stamp := func(get getter) (*metav1.ObjectMeta, error) {
				work := &metav1.ObjectMeta{Name: "w"}
				_, err := proptest.Mutate(t, work, func(obj metav1.Object) (bool, error) { return everyScheme(get, false).Stamp(obj, owner) })
				return work, err
			}
			work, err := stamp(getBinding)
			require.NoError(t, err)
			want := karmadaWork("w", owner, "permanent-id", idOf(owner))
			assert.Subset(t, work.Labels, want.Labels)
			assert.Subset(t, work.Annotations, want.Annotations)

			for name, get := range failing {
				if work, err := stamp(get); get != nil {
					assert.ErrorIs(t, err, hashkey.ErrUnknownHash, name)
				} else {
					require.NoError(t, err, name)
					assert.NotContains(t, work.Labels, prefixOf(owner)+"permanent-id")
				}
			}
		})
	}
}

// Bindings whose hashes collide have Works from any mix of releases, and the cache
// of bindings comes and goes. The test knows each Work's owner without reading its marks.
func TestAMigrationFromAnyReleasesFindsEachWorkForItsOwnerAlone(t *testing.T) {
	owners := []names.ID{
		binding("a", "b-c"), binding("a-b", "c"), binding("b", "c"), binding("", "c"), binding("", "a-b-c"),
		binding("ecp-stress-test-15870", "test16-4-deployment"), binding("ecp-stress-test-22982", "test23-3-configmap"),
	}
	getters := append(slices.Sorted(maps.Keys(failing)), "")
	rapid.Check(t, func(t *rapid.T) {
		w, owned := works{}, map[names.ID][]string{}
		for i, owner := range rapid.SliceOfN(rapid.SampledFrom(owners), 1, 9).Draw(t, "owners") {
			name := fmt.Sprint(i)
			release := karmada.Release(rapid.IntRange(int(karmada.V0_10_0), int(karmada.V1_5_0)).Draw(t, "release"))
			w[name] = karmadaWork(name, owner, "key", release.ReferenceKey(owner.Namespace, owner.Name))
			if rapid.Bool().Draw(t, "has an ID") {
				if rapid.Bool().Draw(t, "has no key") {
					clear(w[name].Labels)
				}
				w[name].Labels[prefixOf(owner)+"permanent-id"] = idOf(owner)
			}
			owned[owner] = append(owned[owner], name)
		}
		marker := func() *hashkey.Marker {
			if get, ok := failing[rapid.SampledFrom(getters).Draw(t, "get fails with")]; ok {
				return everyScheme(get, true)
			}
			return everyScheme(getBinding, true)
		}
		for _, last := range []bool{false, true} {
			for _, owner := range rapid.Permutation(owners).Draw(t, "order") {
				m := marker()
				proptest.Equal(t, owned[owner], namesOf(w.plan(t, m, owner).Delete), "if %s wanted nothing", owner)
				keep := w.plan(t, m, owner, owned[owner]...).Keep
				proptest.Equal(t, owned[owner], namesOf(keep), "%s keeps", owner)
				for _, work := range keep {
					before, opts := maps.Clone(work.Labels), []hashkey.StampOption(nil)
					if last {
						before, opts = nil, append(opts, hashkey.DropLegacy())
					}
					_, err := m.Stamp(work, owner, opts...)
					require.NoError(t, err)
					want := map[string]string{m.Key(): hashkey.Of(owner)}
					maps.Copy(want, before)
					proptest.Equal(t, want, work.Labels, "Karmada's labels stay until the last step")
				}
			}
		}
		for _, owner := range owners {
			proptest.Equal(t, owned[owner], namesOf(w.plan(t, markerFor(), owner).Delete), "%s, with no legacy scheme", owner)
		}
	})
}

func TestASchemeVerifiesWhatItMarkedAndNoSimilarOwner(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		at := []string{proptest.Text().Draw(t, "namespace"), proptest.Text().Draw(t, "name") + "x"}
		near := proptest.NearMiss(at).Filter(func(near []string) bool { return near[1] != "" }).Draw(t, "near")
		owner, other := binding(at[0], at[1]), binding(near[0], near[1])
		release := karmada.Release(rapid.IntRange(int(karmada.V0_5_0), int(karmada.V1_5_0)).Draw(t, "release"))
		schemes := []hashkey.Legacy{release.ResourceBinding(), karmada.ResourceBindingByID(getBinding)}
		if owner.Namespace == "" {
			schemes = []hashkey.Legacy{release.ClusterResourceBinding(), karmada.ClusterResourceBindingByID(getBinding)}
		}
		for _, scheme := range schemes {
			work := &metav1.ObjectMeta{Name: "w"}
			scheme.Mark(work, owner)
			m := hashkey.MustNewMarker("example.com/binding", hashkey.WithLegacy(scheme))
			require.Equal(t, hashkey.Ours, m.Check(work, owner), scheme.Label)
			require.Equal(t, hashkey.Foreign, m.Check(work, other), scheme.Label)
		}
	})
}

func TestAnOwnerOfAnotherKindGetsNoneOfABindingsWorks(t *testing.T) {
	for scope, owner := range bothKinds {
		w := works{"w": karmadaWork("w", owner, "permanent-id", idOf(owner))}
		owner.Kind = "PropagationPolicy"
		assert.Zero(t, w.plan(t, everyScheme(nil, true), owner), scope)
	}
}
