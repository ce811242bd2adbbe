package childrencluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// These tests show that an owner is neither stuck nor busy for nothing.

func TestAnOwnerGoesThoughItsVolumeWaitsForItsClaim(t *testing.T) {
	t.Parallel()
	for _, policy := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground} {
		t.Run(string(policy), func(t *testing.T) {
			t.Parallel()
			o := newDataOperator(t, &corev1.PersistentVolume{}, &corev1.PersistentVolumeClaim{})
			o.also(func(config *children.Config) { config.DeleteData = always })
			size, data := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, claim(o.home, 0)
			o.run(wantingAlways(
				children.Apply(corev1ac.PersistentVolume(o.home).WithSpec(corev1ac.PersistentVolumeSpec().WithStorageClassName(o.home).
					WithAccessModes(corev1.ReadWriteOnce).WithCapacity(size).WithCSI(corev1ac.CSIPersistentVolumeSource().WithDriver("example.com").WithVolumeHandle("a")))),
				children.Apply(corev1ac.PersistentVolumeClaim(data.Name, o.home).WithSpec(corev1ac.PersistentVolumeClaimSpec().WithStorageClassName(o.home).
					WithAccessModes(corev1.ReadWriteOnce).WithResources(corev1ac.VolumeResourceRequirements().WithRequests(size)))),
			))
			owner := o.create("a")
			volume := controlplane.Await(t, admin, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: o.home}}, func(collect *assert.CollectT, now *corev1.PersistentVolume) {
				assert.Equal(collect, corev1.VolumeBound, now.Status.Phase)
			})
			require.Contains(t, volume.Finalizers, "kubernetes.io/pv-protection")
			require.NotEmpty(t, controlplane.Await(t, admin, data).OwnerReferences)

			require.NoError(t, admin.Delete(t.Context(), owner, client.PropagationPolicy(policy)))
			controlplane.AwaitGone(t, admin, owner, volume, data)
		})
	}
}

// busyStatus makes each of the operator's requests wait until write has changed an owner's status, once the result is true.
// No rate of writes and no distance from the server is worse than that.
func (o *operator) busyStatus(write func(client.Patch) error) *atomic.Bool {
	var busy atomic.Bool
	var beats atomic.Int64
	o.Delay = func(*http.Request) {
		if busy.Load() {
			assert.NoError(o.t, client.IgnoreNotFound(write(client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"beat":%d}}`, beats.Add(1))))))
		}
	}
	return &busy
}

func TestAnOwnerWithABusyStatusAndNoSubresourceIsReleased(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"Retain", "Delete"} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			o := newDataOperator(t, &corev1.ConfigMap{})
			o.kind = "Widget" // each write of its status is a new generation
			busy := o.busyStatus(func(patch client.Patch) error { return admin.Patch(context.Background(), o.shop("a"), patch) })
			o.run(wantingAlways(byApply(o.home, "data", nil, children.Retain())))
			owner := o.create("a")
			o.setSpec(owner, `{"deletionPolicy":%q}`, policy)
			data := controlplane.Await(t, admin, configMap(o.home, "data"))
			o.awaitIdle(owner)

			busy.Store(true)
			require.NoError(t, admin.Delete(t.Context(), owner))
			controlplane.AwaitGone(t, admin, owner)
			if policy == "Delete" {
				controlplane.AwaitGone(t, admin, data)
			} else {
				controlplane.AssertKept(t, admin, data)
			}
		})
	}
}

func TestAnOwnerWithABusyStatusHasItsChildrenPruned(t *testing.T) {
	t.Parallel()
	o := newDataOperator(t, &corev1.ConfigMap{})
	busy := o.busyStatus(func(patch client.Patch) error { return admin.Status().Patch(context.Background(), o.shop("a"), patch) })
	var unwanted []client.Object
	for i := range 20 {
		unwanted = append(unwanted, configMap(o.home, fmt.Sprint("n", i)))
	}
	o.run(func(owner shop) []children.Child {
		want := []children.Child{byApply(o.home, "stays", nil)}
		for _, child := range unwanted {
			if specOf(owner, "size") != "small" {
				want = append(want, byApply(o.home, child.GetName(), nil))
			}
		}
		return want
	})
	owner := o.create("a")
	o.awaitIdle(owner)
	stays := controlplane.Await(t, admin, configMap(o.home, "stays"))

	busy.Store(true)
	o.setSpec(owner, `{"size":"small"}`)
	controlplane.AwaitGone(t, admin, unwanted...)
	controlplane.AssertUntouched(t, admin, stays)
}

func TestAChildIsNotPrunedByAStatusThatIsOlderThanIt(t *testing.T) {
	t.Parallel()
	o := newDataOperator(t, &corev1.ConfigMap{})
	o.run(func(owner shop) []children.Child {
		if owner.Object["status"] == nil {
			return nil
		}
		return []children.Child{byApply(o.home, "new", nil)}
	})
	old := o.create("a")
	o.awaitIdle(old)
	newer := old.DeepCopy()
	patchStatus(t, newer, `{"phase":"Grown"}`)
	controlplane.Eventually(t, func(collect *assert.CollectT) {
		cached := o.shop("a")
		require.NoError(collect, o.mgr.GetCache().Get(t.Context(), client.ObjectKeyFromObject(old), cached))
		assert.Equal(collect, newer.GetResourceVersion(), cached.GetResourceVersion())
	})
	_, err := o.set.Sync(t.Context(), newer, byApply(o.home, "new", nil))
	require.NoError(t, err)
	child := controlplane.Await(t, o.mgr.GetClient(), configMap(o.home, "new"))

	for range 3 {
		_, err := o.set.Sync(t.Context(), old.DeepCopy())
		assert.True(t, apierrors.IsConflict(err), "%v", err)
	}
	controlplane.AssertKept(t, admin, child)
}

func TestChildrenThatFinishOneByOneCostAFewLiveLists(t *testing.T) {
	t.Parallel()
	const n = 400
	o := newOperator(t)
	var want []children.Child
	for i := range n {
		want = append(want, held(o.away, fmt.Sprint("n", i)))
	}
	o.run(wantingAlways(want...))
	owner := o.create("a")
	o.awaitIdle(owner)

	before := len(o.Requests())
	require.NoError(t, admin.Delete(t.Context(), owner))
	o.awaitPass(owner, func(collect *assert.CollectT, report children.Report, _ error) {
		assert.Equal(collect, n, len(report.Pending))
	})
	for i := range n {
		controlplane.Patch(t, admin, configMap(o.away, fmt.Sprint("n", i)), noFinalizers)
	}
	controlplane.AwaitGone(t, admin, owner)

	requests := o.Requests()[before:]
	for _, resource := range []string{"configmaps", "secrets", "services", "deployments", "statefulsets", "widgets"} {
		lists := slices.DeleteFunc(about(requests, "GET "), func(request string) bool { return !strings.HasSuffix(request, "/"+resource) })
		t.Log(len(lists), "lists of", resource)
		assert.NotEmpty(t, lists, resource)
		assert.LessOrEqual(t, len(lists), 10, resource)
	}
	t.Log(len(requests), "requests")
	assert.Less(t, len(requests), 3*n)
}

func TestAnOwnerThatWaitsForAChildIsNotReconciledForItsOwnStatus(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	var passes atomic.Int64
	o.runReconciler(o.watch, func(ctx context.Context, owner shop) error {
		err := o.sync(ctx, owner, []children.Child{held(o.away, "a")})
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"passes":%d}}`, passes.Add(1)))
		return errors.Join(err, client.IgnoreNotFound(admin.Status().Patch(ctx, owner, patch)))
	})
	owner := o.create("a")
	o.awaitIdle(owner)

	before := passes.Load()
	require.NoError(t, admin.Delete(t.Context(), owner))
	child := controlplane.Await(t, admin, configMap(o.away, "a"), isTerminating)
	assert.Never(t, func() bool { return passes.Load()-before > 8 }, 2*time.Second, 50*time.Millisecond)
	t.Log(passes.Load()-before, "passes")
	controlplane.Patch(t, admin, child, noFinalizers)
	controlplane.AwaitGone(t, admin, owner)
}
