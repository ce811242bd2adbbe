package workloads_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/kinship/kinship/children/internal/fakeserver"
	"github.com/kinship/kinship/children/internal/workloads"
)

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "shop", Name: name} }

type cluster struct {
	*fakeserver.Server
	t *testing.T
}

// start returns a cluster in which the workloads have run.
func start(t *testing.T, objs ...client.Object) cluster {
	c := cluster{fakeserver.New(nil, objs...), t}
	c.run()
	return c
}

// run also checks that one call does all that there is to do.
func (c cluster) run() {
	c.t.Helper()
	require.NoError(c.t, workloads.Run(c.t.Context(), c))
	require.NoError(c.t, workloads.Run(c.t.Context(), failingAt(c, 1)), "a second call must not write")
}

func (c cluster) collect() { require.NoError(c.t, c.Collect(c.t.Context())) }

func (c cluster) patch(obj client.Object, merge string) {
	c.t.Helper()
	require.NoError(c.t, c.Patch(c.t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(merge))))
}

func (c cluster) remove(obj client.Object, opts ...client.DeleteOption) {
	c.t.Helper()
	require.NoError(c.t, c.Delete(c.t.Context(), obj, opts...))
}

func get[T client.Object](c cluster, obj T) T {
	c.t.Helper()
	require.NoError(c.t, c.Get(c.t.Context(), client.ObjectKeyFromObject(obj), obj))
	return obj
}

var errRefused = errors.New("refused")

// failingAt refuses the nth write.
func failingAt(c client.WithWatch, n int) client.Client {
	try := func(write func() error) error {
		if n--; n == 0 {
			return errRefused
		}
		return write()
	}
	return interceptor.NewClient(c, interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, obj client.Object, _ ...client.CreateOption) error {
			return try(func() error { return c.Create(ctx, obj) })
		},
		Update: func(ctx context.Context, c client.WithWatch, obj client.Object, _ ...client.UpdateOption) error {
			return try(func() error { return c.Update(ctx, obj) })
		},
		Delete: func(ctx context.Context, c client.WithWatch, obj client.Object, _ ...client.DeleteOption) error {
			return try(func() error { return c.Delete(ctx, obj) })
		},
		SubResourceUpdate: func(ctx context.Context, c client.Client, _ string, obj client.Object, _ ...client.SubResourceUpdateOption) error {
			return try(func() error { return c.Status().Update(ctx, obj) })
		},
	})
}

func TestWorkloadsBecomeReady(t *testing.T) {
	deployment := &appsv1.Deployment{ObjectMeta: named("web")}
	replicas := &appsv1.ReplicaSet{ObjectMeta: named("web"), Spec: appsv1.ReplicaSetSpec{Replicas: ptr.To[int32](2)}}
	daemons := &appsv1.DaemonSet{ObjectMeta: named("web")}
	c := start(t, deployment, replicas, daemons)
	assert.EqualValues(t, 1, get(c, deployment).Status.ReadyReplicas)
	assert.Equal(t, appsv1.ReplicaSetStatus{
		ObservedGeneration: 1, Replicas: 2, FullyLabeledReplicas: 2, ReadyReplicas: 2, AvailableReplicas: 2,
	}, get(c, replicas).Status)
	assert.Equal(t, appsv1.DaemonSetStatus{
		ObservedGeneration: 1, DesiredNumberScheduled: 1, CurrentNumberScheduled: 1, UpdatedNumberScheduled: 1, NumberReady: 1, NumberAvailable: 1,
	}, get(c, daemons).Status)

	c.patch(deployment, `{"spec":{"replicas":3}}`)
	c.run()
	status := get(c, deployment).Status
	assert.Equal(t, appsv1.DeploymentAvailable, status.Conditions[0].Type)
	status.Conditions = nil
	assert.Equal(t, appsv1.DeploymentStatus{ObservedGeneration: 2, Replicas: 3, UpdatedReplicas: 3, ReadyReplicas: 3, AvailableReplicas: 3}, status)
}

func TestAJobSucceeds(t *testing.T) {
	job := &batchv1.Job{ObjectMeta: named("migrate"), Spec: batchv1.JobSpec{Completions: ptr.To[int32](3)}}
	status := get(start(t, job), job).Status
	assert.EqualValues(t, 3, status.Succeeded)
	assert.NotNil(t, status.CompletionTime)
	assert.Equal(t, batchv1.JobComplete, status.Conditions[1].Type)
}

func TestWhatWouldNotRunIsLeftAlone(t *testing.T) {
	going := named("going")
	going.DeletionTimestamp, going.Finalizers = ptr.To(metav1.Now()), []string{"example.com/hold"}
	refused := newSet(1)
	refused.Spec.Template.Labels = nil
	c := fakeserver.New(nil, refused,
		&appsv1.Deployment{ObjectMeta: going}, &appsv1.ReplicaSet{ObjectMeta: going}, &appsv1.DaemonSet{ObjectMeta: going}, &batchv1.Job{ObjectMeta: going},
		&appsv1.Deployment{ObjectMeta: named("paused"), Spec: appsv1.DeploymentSpec{Paused: true}},
		&batchv1.Job{ObjectMeta: named("suspended"), Spec: batchv1.JobSpec{Suspend: ptr.To(true)}},
		&batchv1.Job{ObjectMeta: named("failed"), Status: batchv1.JobStatus{
			Conditions: []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue}},
		}})
	assert.NoError(t, workloads.Run(t.Context(), failingAt(c, 1)))
}

func TestAFailedReadIsAnError(t *testing.T) {
	c := interceptor.NewClient(fakeserver.New(nil), interceptor.Funcs{
		List: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error {
			return errRefused
		},
	})
	assert.ErrorIs(t, workloads.Run(t.Context(), c), errRefused)
}

// busy has a set that must adopt, replace, create, delete and update pods.
func busy(t *testing.T) cluster {
	c := start(t, newSet(3))
	c.remove(newSet(3), client.PropagationPolicy(metav1.DeletePropagationOrphan))
	c.collect()
	c.setPodStatus("db-1", corev1.PodStatus{Phase: corev1.PodFailed})
	require.NoError(t, c.Create(t.Context(), &corev1.PersistentVolumeClaim{ObjectMeta: named("unused")}))
	c.hold(claim("unused"), "kubernetes.io/pvc-protection")
	set := newSet(3)
	set.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: 1}
	set.Spec.Template.Spec.Containers[0].Image = "db:2"
	set.Spec.PersistentVolumeClaimRetentionPolicy = retention("Delete", "Delete")
	require.NoError(t, c.Create(t.Context(), set))
	return c
}

func TestAFailedWriteIsReportedAndTheNextCallGoesOn(t *testing.T) {
	for n := 1; ; n++ {
		c := busy(t)
		err := workloads.Run(t.Context(), failingAt(c, n))
		if err == nil {
			require.Greater(t, n, 15)
			return
		}
		require.ErrorIs(t, err, errRefused)
		require.Regexp(t, "StatefulSet shop/db|PersistentVolumeClaim shop/unused", err.Error())
		c.run()
		c.collect()
		require.Equal(t, "data-db-1>db data-db-2>db data-db-3>db db-1>db db-2>db db-3>db", c.parts(), fmt.Sprint("write ", n))
	}
}

func TestTheSameCallsMakeTheSameWrites(t *testing.T) {
	versions := func() (all []string) {
		c := busy(t)
		c.run()
		for _, u := range c.Sorted() {
			all = append(all, fmt.Sprint(u.GetName(), u.GetUID(), u.GetResourceVersion(), u.GetLabels()))
		}
		return all
	}
	first := versions()
	for range 5 {
		assert.Equal(t, first, versions())
	}
}
