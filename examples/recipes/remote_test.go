//go:build cluster

package recipes

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

func TestRecipeAnOwnerCanGiveUpOnARemoteCluster(t *testing.T) {
	t.Parallel()
	r, edge := newRecipe(t, markersIn(t, "reconciler.go")), controlplane.Second(t)
	there := controlplane.Namespace(t, edge.Client)
	edgeUser := userWith(t, edge.Config, markersIn(t, "remote.go"))
	start := func() {
		r.start(func(ctx context.Context, owner shop) (ctrl.Result, error) {
			return r.unlessAbandoned(ctx, owner, byApply(there, owner.GetName(), nil))
		}, func(mgr ctrl.Manager, config *children.Config) {
			var err error
			config.Remote, err = remoteFor(mgr, edgeUser)
			require.NoError(t, err)
		})
	}
	start()
	owner := r.createOwner("web", nil)
	child := controlplane.Await(t, edge.Client, configMapAt(there, "web"))

	t.Log("The owner waits for a cluster that can't be reached, also after a restart.")
	r.Stop()
	edge.Stop(t)
	require.NoError(t, errors.Join(admin.Delete(t.Context(), owner), admin.Get(t.Context(), client.ObjectKeyFromObject(owner), owner)))
	start()
	r.awaitGeneration(owner, "connection refused")
	assert.True(t, finalizer.In(controlplane.Await(t, admin, owner)))

	controlplane.Patch(t, admin, owner, `{"metadata":{"annotations":{"example.com/abandon":"true"}}}`)
	controlplane.AwaitGone(t, admin, owner)

	t.Log("If the cluster comes back after all, Strays lists what was left there.")
	edge.Start(t)
	controlplane.Eventually(t, func(c *assert.CollectT) {
		strays, err := r.children.Strays(t.Context())
		require.NoError(c, err)
		assert.True(c, slices.ContainsFunc(strays, func(stray client.Object) bool { return stray.GetUID() == child.UID }))
	})
}
