package childrencluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// claimsController is a controller that wants the set with Claims, and keeps its data.
type claimsController struct {
	*controller
	db       dbSet
	filtered bool // its cache has only the claims with the Marker's label
}

func startClaimsController(t *testing.T, filtered bool) claimsController {
	require.NoError(t, permitClaims())
	c := &controller{Operator: &controlplane.Operator{User: "claims"}, t: t, home: controlplane.Namespace(t, admin)}
	c.owner = controlplane.Create(t, admin, &corev1.ServiceAccount{ObjectMeta: c.named("owner")})
	started := claimsController{c, dbSet{t, c.home}, filtered}
	started.startManager()
	return started
}

func (c claimsController) startManager() {
	var options manager.Options
	if c.filtered {
		marked, err := labels.Parse(markerKey)
		require.NoError(c.t, err)
		options.Cache.ByObject = map[client.Object]cache.ByObject{&corev1.PersistentVolumeClaim{}: {Label: marked}}
	}
	c.startSet(options, claimKinds, func(config *children.Config) {
		config.DeleteData = func(_, _ client.Object) bool { return false }
	})
}

// scale runs passes until the set has that many pods, and a pass has nothing to do.
func (c claimsController) scale(replicas int) []children.Child {
	want := []children.Child{children.Apply(c.db.config(replicas, "1Gi"), children.Claims())}
	controlplane.Eventually(c.t, func(collect *assert.CollectT) {
		_, _, err := c.try(want...)
		assert.NoError(collect, err)
	})
	c.awaitCached(c.db.awaitPods(replicas))
	c.settle(wanting(want...))
	return want
}

func TestTakingAClaimCostsOneWriteAndAnIdlePassNoRequest(t *testing.T) {
	t.Parallel()
	for name, filtered := range map[string]bool{"whole cache": false, "filtered cache": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startClaimsController(t, filtered)
			var writes []string
			for _, claim := range []int{0, 1, 2} {
				writes = append(writes, "PATCH /api/v1/namespaces/"+c.home+"/persistentvolumeclaims/"+c.db.claim(claim).Name)
			}
			c.scale(0)
			want := []children.Child{children.Apply(c.db.config(3, "1Gi"), children.Claims())}
			controlplane.Patch(t, admin, c.db.object(), `{"spec":{"replicas":3}}`)
			c.awaitCached(c.db.awaitPods(3))
			if !filtered {
				for _, claim := range c.db.awaitClaims(isUnmarked, 0, 1, 2) {
					c.awaitCached(claim)
				}
			}
			_, _, err := c.try(want...)
			require.NoError(t, err)
			for _, claim := range c.db.awaitClaims(isTaken, 0, 1, 2) {
				c.awaitCached(claim)
			}
			c.scale(3)
			want = c.scale(2)
			assert.Equal(t, writes, about(c.Writes(c.home), "persistentvolumeclaims"))

			c.Stop()
			c.startManager()
			report, requests, err := c.try(want...)
			require.NoError(t, err)
			assert.Empty(t, requests, "after a restart")
			assert.Len(t, report.Retained, 1)
		})
	}
}

func TestAClaimThatTheCacheHidesIsTakenBesideThoseOfAScaleDown(t *testing.T) {
	t.Parallel()
	c := startClaimsController(t, true)
	c.scale(3)
	want := c.scale(1)
	c.db.remakeClaim(0)
	controlplane.Eventually(t, func(collect *assert.CollectT) {
		assert.True(collect, apierrors.IsNotFound(c.mgr.GetCache().Get(t.Context(), client.ObjectKeyFromObject(c.db.claim(0)), c.db.claim(0))))
	})
	c.settle(wanting(want...))
	assert.Contains(t, controlplane.Await(t, admin, c.db.claim(0)).Labels, markerKey+".retained")
}
