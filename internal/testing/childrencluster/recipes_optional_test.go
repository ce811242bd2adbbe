package childrencluster

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

func optionalMonitor(namespace, name string) *unstructured.Unstructured {
	monitor := custom("PodMonitor", namespace, name)
	monitor.SetAPIVersion("optional.example.com/v1")
	return monitor
}

func (r *recipe) withOptionalMonitor(ctx context.Context, owner shop) (result ctrl.Result, err error) {
	const pollInterval = 500 * time.Millisecond // an operator would take a minute
	want := []children.Child{byApply(owner.GetNamespace(), owner.GetName(), nil)}
	monitor := optionalMonitor(owner.GetNamespace(), owner.GetName())

	kind := monitor.GroupVersionKind()
	if _, err := r.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version); meta.IsNoMatchError(err) {
		result.RequeueAfter = pollInterval // no event tells of the CRD
	} else {
		want = append(want, children.Apply(client.ApplyConfigurationFromUnstructured(monitor)))
	}
	if _, err := r.children.Sync(ctx, owner, want...); err != nil {
		return ctrl.Result{}, err
	}
	return result, nil
}

func TestRecipeAnOptionalKindIsUsedOnceItIsInstalled(t *testing.T) {
	t.Parallel()
	r := newRecipe(t)
	r.start(r.withOptionalMonitor, func(_ ctrl.Manager, config *children.Config) {
		config.Kinds = append(config.Kinds, optionalMonitor("", ""))
	})
	owner := r.create("web")
	r.awaitGeneration(owner, "")
	controlplane.Await(t, admin, configMap(r.home, "web"))

	require.NoError(t, controlplane.CreateAll(admin, "testdata/recipes-optional-crd.yaml"))
	monitor := controlplane.Await(t, admin, optionalMonitor(r.home, "web"))
	assert.True(t, metav1.IsControlledBy(monitor, owner))

	t.Log("The kind is watched from then on.")
	require.NoError(t, admin.Delete(t.Context(), monitor))
	assert.NotEqual(t, monitor.GetUID(), controlplane.Await(t, admin, monitor).GetUID())
}
