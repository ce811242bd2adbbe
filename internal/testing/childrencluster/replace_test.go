package childrencluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	batchv1ac "k8s.io/client-go/applyconfigurations/batch/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// replaced runs passes until the child has another UID and Sync is idle, and returns the new child.
func replaced[T client.Object](a *applier, old T, want children.Child) T {
	a.t.Helper()
	controlplane.Eventually(a.t, func(collect *assert.CollectT) {
		report, _, _ := a.try(want)
		assert.Len(collect, report.Created, 1)
	})
	now := refresh(a, old.DeepCopyObject().(T))
	require.NotEqual(a.t, old.GetUID(), now.GetUID())
	assert.Empty(a.t, a.pass(want))
	return now
}

// refused runs passes until one fails for another reason than a stale read, and returns that error.
func (a *applier) refused(want ...children.Child) (err error) {
	a.t.Helper()
	controlplane.Eventually(a.t, func(collect *assert.CollectT) {
		_, _, err = a.try(want...)
		assert.False(collect, apierrors.IsConflict(err))
	})
	require.True(a.t, apierrors.IsInvalid(err), "%v", err)
	return err
}

func TestAJobWithANewImageIsReplacedAfterItsPods(t *testing.T) {
	t.Parallel()
	a := startApplier(t, cache.Options{}, &batchv1.Job{})
	job := func(tag string, opts ...children.Option) children.Child {
		pod := corev1ac.PodSpec().WithRestartPolicy(corev1.RestartPolicyNever).WithContainers(container("main", tag))
		return children.Apply(batchv1ac.Job("a", a.home).WithSpec(batchv1ac.JobSpec().WithTemplate(podsOf(pod))), opts...)
	}
	replace := children.Replace(metav1.DeletePropagationForeground)
	a.settle(wanting(job("1", replace)))
	old := refresh(a, &batchv1.Job{ObjectMeta: a.named("a")})
	var pods corev1.PodList
	controlplane.Eventually(t, func(collect *assert.CollectT) {
		require.NoError(collect, admin.List(t.Context(), &pods, client.InNamespace(a.home)))
		assert.Len(collect, pods.Items, 1)
	})

	assert.ErrorContains(t, a.refused(job("2")), "children.Replace")
	now := replaced(a, old, job("2", replace))
	assert.Equal(t, "registry.example/app:2", now.Spec.Template.Spec.Containers[0].Image)
	assert.True(t, apierrors.IsNotFound(admin.Get(t.Context(), client.ObjectKeyFromObject(&pods.Items[0]), &corev1.Pod{})))
	a.restart()
	assert.Empty(t, a.pass(job("2", replace)))
}

func TestAStatefulSetWithALargerTemplateIsReplacedAndKeepsItsPodsAndClaims(t *testing.T) {
	t.Parallel()
	a := startApplier(t, cache.Options{}, &appsv1.StatefulSet{})
	set := func(size string, policy metav1.DeletionPropagation) children.Child {
		return applying(a.manifest(`{apiVersion: apps/v1, kind: StatefulSet, spec: {
			serviceName: a, selector: {matchLabels: {app: a}}, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete},
			template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: "a:1"}]}},
			volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: `+size+`}}}}]}}`),
			children.Replace(policy))
	}
	a.settle(wanting(set("1Gi", metav1.DeletePropagationOrphan)))
	old := refresh(a, &appsv1.StatefulSet{ObjectMeta: a.named("a")})
	pod := controlplane.Await(t, admin, &corev1.Pod{ObjectMeta: a.named("a-0")})
	claim := controlplane.Await(t, admin, &corev1.PersistentVolumeClaim{ObjectMeta: a.named("data-a-0")},
		func(collect *assert.CollectT, claim *corev1.PersistentVolumeClaim) {
			assert.NotEmpty(collect, claim.OwnerReferences)
		})

	assert.ErrorContains(t, a.refused(set("2Gi", metav1.DeletePropagationBackground)), "Orphan")
	now := replaced(a, old, set("2Gi", metav1.DeletePropagationOrphan))
	assert.Equal(t, "2Gi", now.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests.Storage().String())
	controlplane.Await(t, admin, pod.DeepCopy(), func(collect *assert.CollectT, adopted *corev1.Pod) {
		assert.True(collect, metav1.IsControlledBy(adopted, now))
	})
	for _, before := range []client.Object{pod, claim} {
		after := controlplane.Await(t, admin, before.DeepCopyObject().(client.Object))
		assert.Equal(t, before.GetUID(), after.GetUID())
		assert.Nil(t, after.GetDeletionTimestamp())
	}
}

func (a *applier) service(clusterIP string, port int32) children.Child {
	spec := corev1ac.ServiceSpec().WithClusterIP(clusterIP).WithPorts(corev1ac.ServicePort().WithPort(port))
	return children.Apply(corev1ac.Service("a", a.home).WithSpec(spec), children.Replace(metav1.DeletePropagationBackground))
}

func TestAServiceMadeHeadlessIsReplacedInSevenRequests(t *testing.T) {
	t.Parallel()
	a := startApplier(t, cache.Options{}, &corev1.Service{})
	a.settle(wanting(a.service("", 80)))
	old := refresh(a, &corev1.Service{ObjectMeta: a.named("a")})
	in := " /api/v1/namespaces/" + a.home

	report, requests, err := a.try(a.service("None", 80))
	require.NoError(t, err)
	assert.Len(t, report.Pending, 1)
	assert.Equal(t, []string{
		"PATCH" + in + "/services/a", "GET" + in + "/services/a",
		"PATCH" + in + "/services/a", "POST" + in + "/services", // the dry runs
		"GET" + in + "/serviceaccounts/owner", "DELETE" + in + "/services/a",
	}, requests)
	controlplane.Eventually(t, func(collect *assert.CollectT) {
		assert.True(collect, apierrors.IsNotFound(a.mgr.GetCache().Get(t.Context(), client.ObjectKeyFromObject(old), old.DeepCopy())))
	})
	assert.Equal(t, []string{"PATCH" + in + "/services/a"}, a.pass(a.service("None", 80)))
	assert.Equal(t, "None", refresh(a, old).Spec.ClusterIP)
}

func TestAServiceWithAPortOutOfRangeStays(t *testing.T) {
	t.Parallel()
	a := startApplier(t, cache.Options{}, &corev1.Service{})
	a.settle(wanting(a.service("", 80)))
	old := refresh(a, &corev1.Service{ObjectMeta: a.named("a")})
	for _, clusterIP := range []string{"", "None"} {
		assert.ErrorContains(t, a.refused(a.service(clusterIP, 99999)), "spec.ports[0].port: Invalid value: 99999")
	}
	controlplane.AssertUntouched(t, admin, old)
}

func TestAPodThatSomebodyChangedForGoodIsNotReplaced(t *testing.T) {
	t.Parallel()
	a := startApplier(t, cache.Options{}, &corev1.Pod{})
	want := applying(a.manifest(`{apiVersion: v1, kind: Pod, spec: {activeDeadlineSeconds: 900, containers: [{name: a, image: "a:1"}]}}`),
		children.Replace(metav1.DeletePropagationBackground, "spec"))
	a.settle(wanting(want))
	pod := &corev1.Pod{ObjectMeta: a.named("a")}
	a.patch(pod, `{"spec":{"activeDeadlineSeconds":800}}`)
	assert.ErrorContains(t, a.refused(want), "written from this config")
	controlplane.AssertUntouched(t, admin, pod)
}
