package ownership_test

import (
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/kinship/kinship/internal/proptest"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
	"github.com/kinship/kinship/ownership/ownershiptest"
)

type policy = ownership.Policy[string]

func policyOn(target names.ID, name string) policy {
	return policy{ID: names.ID{Kind: "Policy", Name: name}, Target: target, Value: name}
}

func TestIndexReadsOnlyWhatItsAnswerNeeds(t *testing.T) {
	cluster := ownershiptest.New()
	pod, r := cluster.Pod("shop", "p", replicaSet, deployment, app), ownership.NewResolver(cluster)
	cluster.Forbid(app)
	nearest, topmost := ownership.NewIndex[string](r), ownership.NewIndex[string](r, ownership.PreferTopmost())
	nearest.Set(policyOn(in("other", deployment), "elsewhere"))
	m, err := nearest.Match(t.Context(), pod)
	require.NoError(t, err)
	assert.Zero(t, m)
	assert.Zero(t, cluster.Reads())

	nearest.Set(policyOn(deployment, "web"))
	m, err = nearest.Match(t.Context(), proptest.Unstructured(pod))
	require.NoError(t, err)
	assert.Equal(t, "web", m.Winner.Value)
	requireSame(t, []names.ID{replicaSet, deployment}, idsOf(m.Chain))

	topmost.Set(policyOn(deployment, "web"))
	partial, err := topmost.Match(t.Context(), pod)
	assert.True(t, apierrors.IsForbidden(err))
	requireSame(t, m, partial)

	only := ownership.NewIndex[string](r, ownership.OnlyTopmost())
	only.Set(policyOn(deployment, "web"))
	partial, err = only.Match(t.Context(), pod)
	assert.True(t, apierrors.IsForbidden(err))
	requireSame(t, ownership.Match[string]{Chain: m.Chain}, partial)
}

func TestAPolicyOnAHiddenOwnerIsAnError(t *testing.T) {
	cluster, node := ownershiptest.New(), names.MustParseID("Node/node-1")
	index := ownership.NewIndex[string](ownership.NewResolver(cluster))
	index.Set(policyOn(in("shop", node), "node"))
	_, err := index.Match(t.Context(), cluster.Pod("shop", "p", node))
	assert.ErrorIs(t, err, ownership.ErrHidden)
	_, err = index.Match(t.Context(), cluster.Pod("shop", "q", names.MustParseID("Node/node-2")))
	assert.NoError(t, err)
}

func TestAPolicyOnAHiddenOwnerMattersOnlyIfItCouldWin(t *testing.T) {
	cluster := ownershiptest.New()
	pod := cluster.Pod("shop", "p", replicaSet, deployment, app)
	r := ownership.NewResolver(cluster, ownership.StopBefore(func(kind schema.GroupKind) bool { return kind == app.GroupKind() }))
	for name, c := range map[string]struct {
		rule   ownership.IndexOption
		below  names.ID // the target of a second policy
		winner string
		err    error
	}{
		"the nearest wins anyway":              {nil, deployment, "below", nil},
		"it may be the nearest":                {nil, names.ID{}, "", ownership.ErrHidden},
		"it may be the topmost":                {ownership.PreferTopmost(), deployment, "below", ownership.ErrHidden},
		"only the last owner's wins":           {ownership.OnlyTopmost(), deployment, "below", nil},
		"none wins if the last owner has none": {ownership.OnlyTopmost(), replicaSet, "", nil},
	} {
		t.Run(name, func(t *testing.T) {
			index := ownership.NewIndex[string](r, c.rule)
			index.Set(policyOn(app, "hidden"))
			index.Set(policyOn(c.below, "below"))
			m, err := index.Match(t.Context(), pod)
			require.ErrorIs(t, err, c.err)
			assert.Equal(t, c.winner, ptr.Deref(m.Winner, policy{}).Value)
		})
	}
}

func TestABadIndexOrObjectIsAnError(t *testing.T) {
	cluster := ownershiptest.New()
	for name, index := range map[string]*ownership.Index[string]{"nil": nil, "zero": {}, "no Resolver": ownership.NewIndex[string](nil)} {
		index.Set(policyOn(deployment, "a"))
		index.Delete(names.ID{})
		assert.Nil(t, index.Targeting(app), name)
		_, err := index.Match(t.Context(), cluster.Pod("shop", "p"))
		assert.ErrorIs(t, err, ownership.ErrInvalid, name)
	}
	_, err := ownership.NewIndex[string](ownership.NewResolver(cluster)).Match(t.Context(), proptest.Malformed("labels", true))
	assert.ErrorIs(t, err, ownership.ErrInvalid)
}

func TestPoliciesOnOneTargetCostLinearMemory(t *testing.T) {
	allocated := func(n int) uint64 {
		var before, after runtime.MemStats
		index := ownership.NewIndex[string](nil)
		runtime.ReadMemStats(&before)
		for i := range 2 * n { // the second round replaces each policy
			index.Set(policyOn(deployment, strconv.Itoa(i%n)))
		}
		require.Len(t, index.Targeting(deployment), n)
		for i := range n {
			index.Delete(policyOn(deployment, strconv.Itoa(i)).ID)
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	assert.Less(t, allocated(5000), 15*allocated(500))
}

func TestMatchRunsBesideUpdates(t *testing.T) {
	cluster := ownershiptest.New()
	pod, index := cluster.Pod("shop", "p", replicaSet, deployment), ownership.NewIndex[string](ownership.NewResolver(cluster))
	index.Set(policyOn(deployment, "a"))
	var wg sync.WaitGroup
	for _, name := range []string{"b", "c", "d"} {
		wg.Add(1)
		go func() {
			defer wg.Done()
			for range 300 {
				index.Set(policyOn(deployment, name))
				if m, err := index.Match(t.Context(), pod); assert.NoError(t, err) {
					assert.Equal(t, "a", m.Winner.Value)
				}
				assert.Equal(t, "a", index.Targeting(deployment)[0].Value)
				index.Delete(policyOn(deployment, name).ID)
			}
		}()
	}
	wg.Wait()
}
