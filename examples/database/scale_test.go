//go:build cluster

package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

func TestAScaleDownKeepsTheClaimsUntilThePolicySaysDelete(t *testing.T) {
	s := newStory(t).create(1, Retain, Delete)
	s.scale(3)
	data := s.data(3)
	for _, replicas := range []int{1, 0, 2} {
		s.scale(replicas)
		s.assertData(data)
	}
	s.edit(`{"storage":{"whenScaled":"Delete"}}`)
	s.claims(2)
	controlplane.AssertKept(t, admin, data[0], data[1], data[3])
}

func TestAScaleDownDeletesTheSpareClaimsAndNeverThePassword(t *testing.T) {
	s := newStory(t).create(3, Delete, Delete)
	data := s.data(3)
	s.scale(1)
	s.assertData([]client.Object{data[0], data[3]})
	s.scale(0)
	s.assertData(data[3:])
	s.scale(2)
	s.claims(2)
	controlplane.AssertKept(t, admin, data[3])
}

func TestAClaimWaitsForASlowPod(t *testing.T) {
	s := newStory(t).create(3, Delete, Retain)
	data, first, last := s.data(3), s.pod(0), s.pod(2)

	// An unready pod keeps the StatefulSet controller from scaling down.
	require.NoError(t, setPodStatus(t.Context(), first, podUnready))
	controlplane.Patch(t, admin, last, `{"metadata":{"finalizers":["`+hold+`"]}}`)
	s.await("NotReady", "")
	s.edit(`{"replicas":1}`)
	s.await("NotReady", "")
	s.assertData(data)

	require.NoError(t, setPodStatus(t.Context(), first, podReady))
	controlplane.Await(t, admin, last, func(c *assert.CollectT, pod *corev1.Pod) { assert.NotNil(c, pod.DeletionTimestamp) })
	s.edit(`{"adopt":true}`) // any edit, to see the end of a later pass
	s.await("NotReady", "")
	s.assertData(data)

	controlplane.Patch(t, admin, last, `{"metadata":{"finalizers":null}}`)
	s.await("Synced", "")
	s.assertData([]client.Object{data[0], data[3]})
}

func TestAPolicyThatIsSetDuringAScaleDownCounts(t *testing.T) {
	s := newStory(t).create(2, Delete, Retain)
	data, last := s.data(2), s.pod(1)
	controlplane.Patch(t, admin, last, `{"metadata":{"finalizers":["`+hold+`"]}}`)
	s.edit(`{"replicas":1}`)
	s.await("NotReady", "")
	s.edit(`{"storage":{"whenScaled":"Retain"}}`)
	controlplane.Patch(t, admin, last, `{"metadata":{"finalizers":null}}`)
	s.await("Synced", "")
	s.assertData(data)
}

func TestAnAutoscalersReplicasSurviveTheStatefulSet(t *testing.T) {
	s := newStory(t).create(1, Delete, Retain)
	scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: 2}}
	require.NoError(t, admin.SubResource("scale").Update(t.Context(), s.db, client.WithSubResourceBody(scale)))
	s.await("Synced", "")
	require.NoError(t, admin.SubResource("scale").Get(t.Context(), s.db, scale))
	assert.Equal(t, autoscalingv1.ScaleStatus{Replicas: 2, Selector: "db.example.com/name=orders"}, scale.Status)

	data, set := s.data(2), s.set()
	require.NoError(t, admin.Delete(t.Context(), set))
	controlplane.Eventually(t, func(c *assert.CollectT) {
		now := s.set()
		assert.True(c, now.UID != set.UID && rolledOut(now))
	})
	s.await("Synced", "")
	s.assertData(data)
}

// createBound creates a Database of two pods with a class of its own, and gives each claim a volume.
func (s *story) createBound(canGrow bool) []client.Object {
	class := controlplane.Create(s.t, admin, &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: s.namespace}, Provisioner: "kubernetes.io/no-provisioner", AllowVolumeExpansion: &canGrow,
	})
	s.db = newDatabase(s.namespace, 2, Delete, Retain)
	s.db.Spec.Storage.ClassName = class.Name
	controlplane.Create(s.t, admin, s.db)
	s.await("Synced", "")
	for _, obj := range s.claims(2) {
		claim := obj.(*corev1.PersistentVolumeClaim)
		controlplane.Create(s.t, admin, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{GenerateName: "volume-"}, Spec: corev1.PersistentVolumeSpec{
			StorageClassName: class.Name, AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests,
			ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}},
		}})
		controlplane.Await(s.t, admin, claim, func(c *assert.CollectT, now *corev1.PersistentVolumeClaim) {
			assert.Equal(c, corev1.ClaimBound, now.Status.Phase)
		})
	}
	return s.data(2)
}

func (s *story) assertSizes(want ...string) {
	s.t.Helper()
	for i, claim := range s.claims(len(want)) {
		assert.Equal(s.t, resource.MustParse(want[i]), *claim.(*corev1.PersistentVolumeClaim).Spec.Resources.Requests.Storage(), claim.GetName())
	}
}

func TestClaimsGrowUnderRunningPodsAndNeverShrink(t *testing.T) {
	s := newStory(t)
	data, pods := s.createBound(true), []client.Object{s.pod(0), s.pod(1)}
	s.edit(`{"storage":{"size":"3Gi"}}`)
	s.await("Synced", "")
	s.assertSizes("3Gi", "3Gi")
	s.assertData(data)

	s.edit(`{"replicas":3,"storage":{"size":"2Gi"}}`)
	s.await("Synced", "")
	s.assertSizes("3Gi", "3Gi", "2Gi")
	controlplane.AssertKept(t, admin, append(pods, data...)...)
}

func TestAClassThatCannotGrowIsReportedAndHoldsBackNothing(t *testing.T) {
	s := newStory(t)
	data := s.createBound(false)
	s.edit(`{"storage":{"size":"2Gi"}}`)
	s.await("Failed", "grow")
	s.assertSizes("1Gi", "1Gi")
	s.assertData(data)

	s.edit(`{"replicas":1}`)
	s.claims(1)
	s.edit(`{"storage":{"size":"1Gi"}}`)
	s.await("Synced", "")
	s.assertData([]client.Object{data[0], data[2]})
}
