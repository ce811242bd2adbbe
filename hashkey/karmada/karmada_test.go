package karmada_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/hashkey/karmada"
	"github.com/kinship/kinship/internal/proptest"
	"github.com/kinship/kinship/names"
)

func TestMain(m *testing.M) { proptest.Main(m) }

func TestEveryVectorInEveryReleaseThatWroteIt(t *testing.T) {
	type binding struct{ Namespace, Name string }
	type row struct {
		Variant, Kind, Namespace, Name, Key, WorkName, BindingName string
		A, B                                                       binding
	}
	golden := proptest.Golden[struct{ ReferenceKeys, WorkNames, BindingNames, Collisions []row }](t)
	releases := strings.Fields("v0.5.0 v0.6.0 v0.8.0 v0.10.0 v0.10.1 v1.4.0 v1.5.0")
	// each checks a row from its release up to the next variant; the first variant also holds before.
	each := func(rows []row, count int, check func(karmada.Release, row)) {
		require.Len(t, rows, count)
		variant := rows[0].Variant
		for i, release := range releases {
			if slices.ContainsFunc(rows, func(v row) bool { return v.Variant == release }) {
				variant = release
			}
			for _, v := range rows {
				if v.Variant == variant {
					check(karmada.V0_5_0+karmada.Release(i), v)
				}
			}
		}
	}
	each(golden.ReferenceKeys, 129, func(r karmada.Release, v row) { assert.Equal(t, v.Key, r.ReferenceKey(v.Namespace, v.Name), "%+v", v) })
	each(golden.WorkNames, 160, func(r karmada.Release, v row) {
		assert.Equal(t, v.WorkName, r.WorkName(v.Kind, v.Namespace, v.Name), "%+v", v)
	})
	each(golden.BindingNames, 80, func(r karmada.Release, v row) {
		assert.Equal(t, v.BindingName, r.BindingName(v.Kind, v.Name), "%+v", v)
	})
	each(golden.Collisions, 60, func(r karmada.Release, v row) {
		assert.Equal(t, v.Key, r.ReferenceKey(v.A.Namespace, v.A.Name))
		assert.Equal(t, v.Key, r.ReferenceKey(v.B.Namespace, v.B.Name))
	})
}

func binding(namespace, name string) names.ID {
	return names.ID{Group: "work.karmada.io", Kind: "ResourceBinding", Namespace: namespace, Name: name}
}

// works is the Works of one member cluster, by name.
type works map[string]*metav1.ObjectMeta

func (w works) list(_ context.Context, selector labels.Selector) (found []*metav1.ObjectMeta, _ error) {
	for _, work := range w {
		if selector.Matches(labels.Set(work.Labels)) {
			found = append(found, work)
		}
	}
	return found, nil
}

func (w works) get(_ context.Context, name types.NamespacedName) (*metav1.ObjectMeta, error) {
	if work, ok := w[name.Name]; ok {
		return work, nil
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{Resource: "works"}, name.Name)
}

func (w works) plan(t require.TestingT, m *hashkey.Marker, owner names.ID, wanted ...string) hashkey.Plan[*metav1.ObjectMeta] {
	var want []types.NamespacedName
	for _, name := range wanted {
		want = append(want, types.NamespacedName{Name: name})
	}
	have, err := hashkey.Gather(context.Background(), m, owner, want, w.list, w.get)
	require.NoError(t, err)
	return hashkey.NewPlan(m, owner, want, have)
}

func (w works) names() []string { return slices.Sorted(maps.Keys(w)) }

// reconcileByHash does what Karmada did: any other Work with the binding's hash is an orphan.
func (w works) reconcileByHash(r karmada.Release, owner names.ID, want string) {
	scheme := r.ResourceBinding()
	maps.DeleteFunc(w, func(name string, work *metav1.ObjectMeta) bool {
		return name != want && work.Labels[scheme.Label] == scheme.Hash(owner)
	})
	w[want] = &metav1.ObjectMeta{Name: want, ResourceVersion: "1"}
	scheme.Mark(w[want], owner)
}

// reconcile uses a Marker, and returns how many Works it created or deleted.
func (w works) reconcile(t *testing.T, m *hashkey.Marker, owner names.ID, name string, opts ...hashkey.StampOption) int {
	plan := w.plan(t, m, owner, name)
	require.Empty(t, plan.Suspect)
	for _, n := range plan.Create {
		w[n.Name] = &metav1.ObjectMeta{Name: n.Name}
	}
	_, err := m.Stamp(w[name], owner, opts...)
	require.NoError(t, err)
	for _, work := range plan.Delete {
		delete(w, work.Name)
	}
	return len(plan.Create) + len(plan.Delete)
}

func markerFor(releases ...karmada.Release) *hashkey.Marker {
	var opts []hashkey.Option
	for _, r := range releases {
		opts = append(opts, hashkey.WithLegacy(r.ResourceBinding()), hashkey.WithLegacy(r.ClusterResourceBinding()))
	}
	return hashkey.MustNewMarker("example.com/binding", opts...)
}

func TestCollidingBindingsStopDeletingEachOthersWorks(t *testing.T) {
	for release, pair := range map[karmada.Release][2]names.ID{
		karmada.V0_10_1: {binding("ecp-stress-test-15870", "test16-4-deployment"), binding("ecp-stress-test-22982", "test23-3-configmap")},
		karmada.V0_10_0: {binding("default", "nginx-deployment"), binding("test", "nginx-deployment")},
	} {
		w := works{}
		w.reconcileByHash(release, pair[0], "a")
		w.reconcileByHash(release, pair[1], "b")
		proptest.Equal(t, []string{"b"}, w.names())
		w.reconcileByHash(release, pair[0], "a")
		proptest.Equal(t, []string{"a"}, w.names())

		m := markerFor(release)
		assert.Equal(t, 1, w.reconcile(t, m, pair[1], "b"))
		assert.Zero(t, w.reconcile(t, m, pair[0], "a")+w.reconcile(t, m, pair[1], "b"))
		proptest.Equal(t, []string{"a", "b"}, w.names())
	}
}

func TestAnUpgradeThroughAllThreeFormatsLosesAndDuplicatesNothing(t *testing.T) {
	releases := []karmada.Release{karmada.V0_10_0, karmada.V0_10_1, karmada.V1_5_0}
	owners := []names.ID{binding("dev", "web"), binding("qa", "web"), binding("prod", "web")}
	written := works{}
	for i, r := range releases {
		written.reconcileByHash(r, owners[i], owners[i].Namespace)
	}
	w := works{}
	pass := func(m *hashkey.Marker, owners []names.ID, opts ...hashkey.StampOption) {
		for _, owner := range owners {
			require.Zero(t, w.reconcile(t, m, owner, owner.Namespace, opts...))
		}
		require.Len(t, w, len(owners))
	}
	for i := range releases {
		w[owners[i].Namespace] = written[owners[i].Namespace].DeepCopy()
		pass(markerFor(releases[:i+1]...), owners[:i+1])
	}
	for name, work := range written {
		assert.Subset(t, w[name].Labels, work.Labels, "a rollback still finds it")
	}

	w = written // all three at once, and then the last step
	pass(markerFor(releases...), owners, hashkey.DropLegacy())
	pass(markerFor(), owners)
	assert.Len(t, w["dev"].Labels, 1)
}

func TestANewWorkGetsTheLastReleasesMarksForItsScope(t *testing.T) {
	m := markerFor(karmada.V0_10_0, karmada.V1_5_0)
	for prefix, owner := range map[string]names.ID{"resourcebinding": binding("dev", "web"), "clusterresourcebinding": binding("", "web")} {
		work := &metav1.ObjectMeta{Name: "w"}
		_, err := m.Stamp(work, owner)
		require.NoError(t, err)
		proptest.Equal(t, map[string]string{
			prefix + ".karmada.io/key": karmada.V1_5_0.ReferenceKey(owner.Namespace, "web"), "example.com/binding": hashkey.Of(owner),
		}, work.Labels)
		assert.Equal(t, "web", work.Annotations[prefix+".karmada.io/name"])
		assert.Equal(t, owner.Namespace, work.Annotations[prefix+".karmada.io/namespace"])
	}
	assert.False(t, karmada.V1_5_0.ResourceBinding().Verify(nil, binding("dev", "web")))
}
