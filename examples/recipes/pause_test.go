//go:build cluster

package recipes

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

func TestRecipeAPausedOwnerIsLeftAloneAndCanBeDeleted(t *testing.T) {
	t.Parallel()
	r := newRecipe(t, markersIn(t, "reconciler.go"))
	r.start(func(ctx context.Context, owner shop) (ctrl.Result, error) {
		return r.unlessPaused(ctx, owner, byApply(r.away, owner.GetName(), strs{"mode": specOf(owner, "mode")}))
	})
	owner := r.createOwner("web", strs{"mode": "first"})
	awaitMode := func(mode string) *corev1.ConfigMap {
		return controlplane.Await(t, admin, configMapAt(r.away, "web"), func(c *assert.CollectT, now *corev1.ConfigMap) {
			assert.Equal(c, strs{"mode": mode}, now.Data)
		})
	}
	pauseAndEdit := func(mode string) {
		controlplane.Patch(t, admin, owner, `{"metadata":{"annotations":{"example.com/paused":"true"}},"spec":{"mode":"`+mode+`"}}`)
		r.awaitGeneration(owner, "")
	}
	child := awaitMode("first")

	pauseAndEdit("second")
	controlplane.AssertUntouched(t, admin, child)

	paused := owner.GetGeneration()
	controlplane.Patch(t, admin, owner, `{"metadata":{"annotations":null}}`)
	require.Equal(t, paused, owner.GetGeneration(), "only the annotation can wake the controller")
	awaitMode("second")

	pauseAndEdit("third")
	require.NoError(t, admin.Delete(t.Context(), owner))
	controlplane.AwaitGone(t, admin, owner, child)
}
