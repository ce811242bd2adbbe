package ownership_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/internal/proptest"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
	"github.com/kinship/kinship/ownership/ownershiptest"
)

func TestNoRefIsWrittenToAKindThatTheCollectorIgnores(t *testing.T) {
	for want, kinds := range map[error][]string{
		nil: {
			"apps|v1|Deployment", "apps|v1|deployment", "batch|v1|CronJob", "|v1|ReplicationController", "|v1|Endpoints",
			"apps.kruise.io|v1beta1|StatefulSet", "batch.volcano.sh|v1alpha1|Job", "example.com|v1|Jobs", "events.k8s.io|v1|Event",
		},
		ownership.ErrInvalid: {
			"extensions|v1beta1|Deployment", "extensions|v1beta1|ReplicaSet", "extensions|v1beta1|DaemonSet", "extensions|v1beta1|Ingress",
			"apps|v1beta1|StatefulSet", "apps|v1beta2|Deployment", "batch|v1beta1|CronJob", "batch|v2alpha1|CronJob",
			"|v1|Deployment", "apps|v1|Job", "batch|v1|DaemonSet", "apps|v1|ReplicationController", "core|v1|ReplicationController",
			"app|v1|Deployment", "apps.k8s.io|v1|Deployment", "apps|v1|Statefulset", "apps|v1|deployments",
			"||", "|apps/v1|Deployment", "example.com/v1|v1|App", "|v1|Event",
		},
	} {
		for _, fields := range kinds {
			t.Run(fields, func(t *testing.T) {
				f := strings.Split(fields, "|")
				kind := schema.GroupVersionKind{Group: f[0], Version: f[1], Kind: f[2]}
				for _, set := range []setter{control, own} {
					_, err := proptest.Mutate(t, stored(), set.to(owner, kind, adopt))
					assert.ErrorIs(t, err, want)
				}
			})
		}
	}
	_, err := ownership.SetController(stored(), owner, schema.GroupVersionKind{Group: "extensions", Version: "v1beta1", Kind: "Deployment"})
	assert.ErrorContains(t, err, `use "Deployment" in "apps/v1"`)
}

func spelled(kind string, id names.ID) names.ID {
	id.Kind = kind
	return id
}

func TestAKindInLowerCaseIsTheSameKind(t *testing.T) {
	cluster := ownershiptest.New()
	pod := cluster.Pod("shop", "p", app)
	typed := &metav1.ObjectMeta{Namespace: "shop", Name: "store", UID: pod.OwnerReferences[0].UID} // it does not know its kind
	for via, g := range map[string]ownership.Getter{
		"cluster": cluster,
		"ByKind":  ownership.ByKind(map[schema.GroupKind]ownership.Getter{app.GroupKind(): returning(typed)}),
	} {
		for _, c := range []struct {
			ref, target string
			want        bool
		}{{"app", "App", true}, {"App", "app", true}, {"app", "app", true}, {"App", "APP", false}, {"App", "aPP", false}} {
			t.Run(via+"/ref "+c.ref+"/target "+c.target, func(t *testing.T) {
				pod.OwnerReferences[0].Kind = c.ref
				r, target := ownership.NewResolver(g), spelled(c.target, app)
				matches, err := r.Matches(t.Context(), pod, target)
				require.NoError(t, err)
				assert.Equal(t, c.want, matches)

				index := ownership.NewIndex[string](r)
				index.Set(policyOn(target, "a"))
				m, err := index.Match(t.Context(), pod)
				require.NoError(t, err)
				assert.Equal(t, c.want, m.Winner != nil)
				assert.Equal(t, c.want, index.Targeting(app) != nil)
			})
		}
	}
}

func TestAChainHasTheDeclaredKindWhereItIsKnown(t *testing.T) {
	cluster := ownershiptest.New()
	pod := cluster.Pod("shop", "p", app)
	pod.OwnerReferences[0].Kind = "app"
	chain, err := ownership.NewResolver(cluster).Chain(t.Context(), pod)
	require.NoError(t, err)
	requireSame(t, []names.ID{app}, idsOf(chain))

	// As client-go fills a mapper from discovery.
	version := schema.GroupVersion{Group: app.Group, Version: "v1"}
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{version})
	mapper.Add(version.WithKind("app"), meta.RESTScopeNamespace)
	mapper.Add(version.WithKind("App"), meta.RESTScopeNamespace)
	chain, err = ownership.NewResolver(ownership.FromReader(&reader[metav1.Object]{}, mapper)).ChainFrom(t.Context(), refTo(spelled("app", app), "v1"))
	require.NoError(t, err)
	assert.Equal(t, "App", chain[0].ID.Kind)
}

func TestAnOwnerHiddenByItsSpellingIsNotAPlainNo(t *testing.T) {
	cluster := ownershiptest.New()
	pod := cluster.Pod("shop", "p", app)
	pod.OwnerReferences[0].Kind = "app"
	r := ownership.NewResolver(cluster, ownership.StopBefore(func(kind schema.GroupKind) bool { return kind != app.GroupKind() }))
	_, err := r.Matches(t.Context(), pod, app)
	assert.ErrorIs(t, err, ownership.ErrHidden)
}

func TestAChainStopsBeforeAKindThatARefSpellsInLowerCase(t *testing.T) {
	cluster := ownershiptest.New()
	pod := cluster.Pod("shop", "p", app, fleet)
	pod.OwnerReferences[0].Kind = "app"
	r := ownership.NewResolver(cluster, ownership.StopBefore(func(kind schema.GroupKind) bool { return kind == app.GroupKind() }))
	chain, err := r.Chain(t.Context(), pod)
	require.NoError(t, err)
	assert.Empty(t, chain)
	_, err = r.ChainFrom(t.Context(), refTo(spelled("app", app), "v1"))
	assert.ErrorIs(t, err, ownership.ErrHidden)
}
