//go:build cluster

package recipes

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

func TestRecipeAnOptionalKindIsUsedOnceItIsInstalled(t *testing.T) {
	t.Parallel()
	r := newRecipe(t, markersIn(t, "reconciler.go"), markersIn(t, "optional.go"))
	r.start(func(ctx context.Context, owner shop) (ctrl.Result, error) {
		return r.withOptionalMonitor(ctx, owner, 500*time.Millisecond, byApply(owner.GetNamespace(), owner.GetName(), nil))
	}, func(_ ctrl.Manager, config *children.Config) {
		config.Kinds = append(config.Kinds, optionalMonitor("", ""))
	})
	owner := r.createOwner("web", nil)
	r.awaitGeneration(owner, "")
	controlplane.Await(t, admin, configMapAt(r.home, "web"))

	require.NoError(t, controlplane.CreateAll(admin, "testdata/optional-crd.yaml"))
	monitor := controlplane.Await(t, admin, optionalMonitor(r.home, "web"))
	assert.True(t, metav1.IsControlledBy(monitor, owner))

	t.Log("The kind is watched from then on.")
	require.NoError(t, admin.Delete(t.Context(), monitor))
	assert.NotEqual(t, monitor.GetUID(), controlplane.Await(t, admin, monitor).GetUID())
}
