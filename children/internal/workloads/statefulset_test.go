package workloads_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func newSet(replicas int32) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: named("db"), Spec: appsv1.StatefulSetSpec{
		Replicas: &replicas, ServiceName: "peers", Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "db", "tier": "back"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "db", Image: "db:1"}}, Volumes: []corev1.Volume{{Name: "data"}, {Name: "tmp"}}},
		},
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data", Labels: map[string]string{"use": "data"}}}},
	}}
}

func retention(whenScaled, whenDeleted appsv1.PersistentVolumeClaimRetentionPolicyType) *appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy {
	return &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: whenScaled, WhenDeleted: whenDeleted}
}

func pod(name string) *corev1.Pod { return &corev1.Pod{ObjectMeta: named(name)} }

func claim(name string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: named(name)}
}

// parts lists the claims and pods, each as name>owner.
func (c cluster) parts() string {
	var parts []string
	for _, u := range c.Sorted() {
		if u.GetAPIVersion() == "v1" {
			text := u.GetName()
			for _, ref := range u.GetOwnerReferences() {
				text += ">" + ref.Name
			}
			parts = append(parts, text)
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

func (c cluster) setPodStatus(name string, status corev1.PodStatus) {
	p := get(c, pod(name))
	p.Status = status
	require.NoError(c.t, c.Status().Update(c.t.Context(), p))
}

// hold leaves obj terminating.
func (c cluster) hold(obj client.Object, finalizer string) {
	c.patch(obj, `{"metadata":{"finalizers":["`+finalizer+`"]}}`)
	c.remove(obj)
}

func (c cluster) release(obj client.Object) { c.patch(obj, `{"metadata":{"finalizers":null}}`) }

func TestASetGetsItsPodsAndClaims(t *testing.T) {
	set := newSet(2)
	set.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: 4}
	c := start(t, set)
	assert.Equal(t, "data-db-4 data-db-5 db-4>db db-5>db", c.parts())
	assert.Equal(t, map[string]string{"app": "db", "use": "data"}, get(c, claim("data-db-4")).Labels)

	p := get(c, pod("db-4"))
	revision := p.Labels["controller-revision-hash"]
	assert.Equal(t, map[string]string{
		"app": "db", "tier": "back", "apps.kubernetes.io/pod-index": "4", "statefulset.kubernetes.io/pod-name": "db-4", "controller-revision-hash": revision,
	}, p.Labels)
	require.Len(t, p.Spec.Volumes, 2)
	assert.Equal(t, "data-db-4", p.Spec.Volumes[0].PersistentVolumeClaim.ClaimName)
	assert.Equal(t, appsv1.StatefulSetStatus{
		ObservedGeneration: 1, Replicas: 2, ReadyReplicas: 2, AvailableReplicas: 2, CurrentReplicas: 2, UpdatedReplicas: 2,
		CurrentRevision: revision, UpdateRevision: revision,
	}, get(c, set).Status)
}

func TestRetentionPolicies(t *testing.T) {
	for _, tc := range []struct {
		whenScaled, whenDeleted appsv1.PersistentVolumeClaimRetentionPolicyType
		scaled, deleted         string
	}{
		{"Retain", "Retain", "data-db-0 data-db-1 db-0>db", "data-db-0 data-db-1"},
		{"Retain", "Delete", "data-db-0>db data-db-1>db db-0>db", ""},
		{"Delete", "Retain", "data-db-0 data-db-1>db-1 db-0>db", "data-db-0"},
		{"Delete", "Delete", "data-db-0>db data-db-1>db-1 db-0>db", ""},
	} {
		t.Run(string(tc.whenScaled+tc.whenDeleted), func(t *testing.T) {
			set := newSet(2)
			set.Spec.PersistentVolumeClaimRetentionPolicy = retention(tc.whenScaled, tc.whenDeleted)
			c := start(t, set)
			c.patch(set, `{"spec":{"replicas":1}}`)
			c.run()
			assert.Equal(t, tc.scaled, c.parts())
			c.remove(set)
			c.collect()
			assert.Equal(t, tc.deleted, c.parts())
		})
	}
}

func TestAScaledDownClaimKeepsItsRefWhenThePolicyChanges(t *testing.T) {
	set := newSet(2)
	set.Spec.PersistentVolumeClaimRetentionPolicy = retention("Retain", "Delete")
	c := start(t, set)
	for _, patch := range []string{`{"spec":{"replicas":1}}`, `{"spec":{"persistentVolumeClaimRetentionPolicy":null}}`} {
		c.patch(set, patch)
		c.run()
	}
	assert.Equal(t, "data-db-0 data-db-1>db db-0>db", c.parts())
}

func TestAScaleUpWaitsForTheCollectorToDeleteTheOldClaim(t *testing.T) {
	set := newSet(1)
	set.Spec.PersistentVolumeClaimRetentionPolicy = retention("Delete", "Retain")
	c := start(t, set)
	for _, patch := range []string{`{"spec":{"replicas":0}}`, `{"spec":{"replicas":1}}`} {
		c.patch(set, patch)
		c.run()
	}
	assert.Equal(t, "data-db-0>db-0", c.parts())
	c.collect()
	c.run()
	assert.Equal(t, "data-db-0 db-0>db", c.parts())
}

func TestAClaimThatExistsIsUsedAsItIs(t *testing.T) {
	set, free, taken, stale := newSet(3), claim("data-db-0"), claim("data-db-1"), claim("data-db-2")
	set.Spec.PersistentVolumeClaimRetentionPolicy = retention("Retain", "Delete")
	taken.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "other", UID: "other", Controller: ptr.To(true)}}
	stale.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "db", UID: "earlier"}}
	c := start(t, set, free, taken, stale)
	assert.Equal(t, "data-db-0>db data-db-1>other data-db-2>db db-0>db db-1>db db-2>db", c.parts())
	assert.Empty(t, get(c, free).Labels)
	assert.EqualValues(t, "earlier", get(c, stale).OwnerReferences[0].UID)
}

func TestATerminatingClaimHoldsBackItsPod(t *testing.T) {
	for policy, want := range map[appsv1.PodManagementPolicyType]string{
		appsv1.OrderedReadyPodManagement: "data-db-0 data-db-1 db-0>db",
		appsv1.ParallelPodManagement:     "data-db-0 data-db-1 data-db-2 db-0>db db-2>db",
	} {
		c := start(t, claim("data-db-1"))
		c.hold(claim("data-db-1"), "example.com/hold")
		set := newSet(4)
		set.Spec.PodManagementPolicy = policy
		require.NoError(t, c.Create(t.Context(), set))
		c.run()
		assert.Equal(t, want, c.parts())
		c.release(claim("data-db-1"))
		c.run()
		assert.EqualValues(t, 4, get(c, set).Status.ReadyReplicas)
	}
}

func TestAProtectedClaimGoesAfterItsPod(t *testing.T) {
	c := start(t, newSet(1))
	c.hold(claim("data-db-0"), "kubernetes.io/pvc-protection")
	c.run()
	old := get(c, claim("data-db-0"))
	c.remove(pod("db-0"))
	c.run()
	assert.NotEqual(t, old.UID, get(c, claim("data-db-0")).UID)
}

func TestOrphanedPodsAreAdopted(t *testing.T) {
	c := start(t, newSet(2), pod("db-other-0"))
	uid := get(c, pod("db-0")).UID
	c.remove(newSet(2), client.PropagationPolicy(metav1.DeletePropagationOrphan))
	c.run()
	c.collect()
	assert.Equal(t, "data-db-0 data-db-1 db-0 db-1 db-other-0", c.parts())
	require.NoError(t, c.Create(t.Context(), newSet(1)))
	c.run()
	assert.Equal(t, "data-db-0 data-db-1 db-0>db db-other-0", c.parts())
	assert.Equal(t, uid, get(c, pod("db-0")).UID)
}

func TestAnAdoptedPodThatLacksAClaimStopsTheSet(t *testing.T) {
	c := start(t, newSet(1))
	c.remove(newSet(1), client.PropagationPolicy(metav1.DeletePropagationOrphan))
	c.collect()
	set := newSet(2)
	set.Spec.VolumeClaimTemplates = append(set.Spec.VolumeClaimTemplates, corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "log"}})
	require.NoError(t, c.Create(t.Context(), set))
	c.run()
	assert.Equal(t, "data-db-0 db-0>db log-db-0", c.parts())
	c.remove(pod("db-0"))
	c.run()
	assert.EqualValues(t, 2, get(c, set).Status.ReadyReplicas)
}

func TestAPodThatLosesItsLabelsIsLetGoAndKeepsTheName(t *testing.T) {
	c := start(t, newSet(1))
	c.patch(pod("db-0"), `{"metadata":{"labels":null}}`)
	c.run()
	assert.Equal(t, "data-db-0 db-0", c.parts())
	assert.Zero(t, get(c, newSet(1)).Status.Replicas)
}

func TestATerminatingSetMakesNoPod(t *testing.T) {
	c := start(t, newSet(2))
	c.hold(newSet(2), "example.com/hold")
	c.remove(pod("db-1"))
	c.run()
	assert.EqualValues(t, 1, get(c, newSet(2)).Status.Replicas)
}

func TestAnOrderedScaleDownWaits(t *testing.T) {
	unready := func(names ...string) func(cluster) {
		return func(c cluster) {
			for _, name := range names {
				c.setPodStatus(name, corev1.PodStatus{Phase: corev1.PodRunning})
			}
		}
	}
	for name, tc := range map[string]struct {
		disturb     func(cluster)
		pods, ready int32
	}{
		"for an unready pod that stays": {unready("db-0"), 3, 2},
		"for two unready pods that go":  {unready("db-1", "db-2"), 3, 1},
		"not for one that goes":         {unready("db-2"), 1, 1},
		"for a terminating pod":         {func(c cluster) { c.hold(pod("db-2"), "example.com/hold") }, 3, 3},
	} {
		t.Run(name, func(t *testing.T) {
			set := newSet(3)
			c := start(t, set)
			tc.disturb(c)
			c.patch(set, `{"spec":{"replicas":1}}`)
			c.run()
			assert.Equal(t, tc.pods, get(c, set).Status.Replicas)
			assert.Equal(t, tc.ready, set.Status.ReadyReplicas)
		})
	}
}

func TestANewTemplateRollsOut(t *testing.T) {
	for strategy, updated := range map[string]int32{`{}`: 3, `{"rollingUpdate":{"partition":2}}`: 1, `{"type":"OnDelete"}`: 0} {
		set := newSet(3)
		c := start(t, set)
		c.patch(set, `{"spec":{"updateStrategy":`+strategy+`,"template":{"metadata":{"annotations":{"new":"yes"}}}}}`)
		c.run()
		status := get(c, set).Status
		assert.Equal(t, updated, status.UpdatedReplicas, strategy)
		assert.Equal(t, updated == 3, status.CurrentRevision == status.UpdateRevision, strategy)
		assert.Equal(t, updated > 0, get(c, pod("db-2")).Annotations["new"] == "yes", strategy)
	}
}

func TestARolloutWaitsForEachPod(t *testing.T) {
	set := newSet(3)
	c := start(t, set)
	c.patch(pod("db-1"), `{"metadata":{"finalizers":["example.com/hold"]}}`)
	c.patch(set, `{"spec":{"template":{"metadata":{"annotations":{"new":"yes"}}}}}`)
	c.run()
	assert.EqualValues(t, 1, get(c, set).Status.UpdatedReplicas)
	assert.Nil(t, get(c, pod("db-0")).DeletionTimestamp)
}
