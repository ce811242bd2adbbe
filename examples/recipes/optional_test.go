//go:build cluster

package recipes

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

func TestRecipeAnOptionalKindIsUsedWhileItIsInstalled(t *testing.T) {
	t.Parallel()
	r := newRecipe(t, markersIn(t, "reconciler.go"), markersIn(t, "optional.go"))
	r.start(func(ctx context.Context, owner shop) (ctrl.Result, error) {
		return r.withOptionalMonitor(ctx, owner, 500*time.Millisecond, byApply(owner.GetNamespace(), owner.GetName(), nil))
	}, func(_ ctrl.Manager, config *children.Config) {
		config.Kinds = append(config.Kinds, optionalMonitor("", ""))
	})
	owner := r.createOwner("web", nil)
	r.awaitGeneration(owner, "")
	settings := controlplane.Await(t, admin, configMapAt(r.home, "web"))

	require.NoError(t, controlplane.CreateAll(admin, "testdata/optional-crd.yaml"))
	monitor := controlplane.Await(t, admin, optionalMonitor(r.home, "web"))
	assert.True(t, metav1.IsControlledBy(monitor, owner))

	t.Log("The kind is watched from then on.")
	require.NoError(t, admin.Delete(t.Context(), monitor))
	assert.NotEqual(t, monitor.GetUID(), controlplane.Await(t, admin, monitor).GetUID())

	t.Log("Once the CRD is uninstalled, passes write nothing and return no error.")
	crd := object(schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}, "", "podmonitors.optional.example.com")
	require.NoError(t, admin.Delete(t.Context(), crd))
	controlplane.AwaitGone(t, admin, crd)
	r.awaitGeneration(touch(t, owner), "")
	before := len(r.Writes())
	for range 3 {
		r.awaitGeneration(touch(t, owner), "")
	}
	assert.Empty(t, r.Writes()[before:])
	controlplane.AssertUntouched(t, admin, settings)

	t.Log("The child comes back with its CRD.")
	require.NoError(t, controlplane.CreateAll(admin, "testdata/optional-crd.yaml"))
	assert.True(t, metav1.IsControlledBy(controlplane.Await(t, admin, monitor), owner))

	t.Log("An owner can be deleted after the CRD.")
	require.NoError(t, admin.Delete(t.Context(), crd))
	controlplane.AwaitGone(t, admin, crd)
	require.NoError(t, admin.Delete(t.Context(), owner))
	controlplane.AwaitGone(t, admin, owner, settings)
}

// touch gives the owner a new generation.
func touch(t *testing.T, owner shop) shop {
	controlplane.Patch(t, admin, owner, fmt.Sprintf(`{"spec":{"after":%d}}`, owner.GetGeneration()))
	return owner
}
