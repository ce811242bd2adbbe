package childrencluster

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

func withClaims(pods *appsv1ac.StatefulSetApplyConfiguration) (want []children.Child) {
	exists := func(*corev1.PersistentVolumeClaim) bool { return true }
	for _, template := range pods.Spec.VolumeClaimTemplates {
		for i := range *pods.Spec.Replicas {
			name := fmt.Sprintf("%s-%s-%d", *template.Name, *pods.Name, i)
			claim := corev1ac.PersistentVolumeClaim(name, *pods.Namespace).WithSpec(template.Spec)
			want = append(want, children.Apply(claim, children.Retain(), children.Adopt(), children.Await(exists)))
		}
	}
	return append(want, children.Apply(pods))
}

func statefulSetWithVolume(owner client.Object) *appsv1ac.StatefulSetApplyConfiguration {
	app := strs{"app": owner.GetName()}
	volume := corev1ac.PersistentVolumeClaimSpec().WithAccessModes(corev1.ReadWriteOnce).
		WithResources(corev1ac.VolumeResourceRequirements().WithRequests(corev1.ResourceList{"storage": resource.MustParse("1Gi")}))
	return appsv1ac.StatefulSet(owner.GetName(), owner.GetNamespace()).WithSpec(appsv1ac.StatefulSetSpec().
		WithReplicas(2).WithPodManagementPolicy(appsv1.ParallelPodManagement).
		WithSelector(metav1ac.LabelSelector().WithMatchLabels(app)).
		WithVolumeClaimTemplates((&corev1ac.PersistentVolumeClaimApplyConfiguration{}).WithName("data").WithSpec(volume)).
		WithTemplate(corev1ac.PodTemplateSpec().WithLabels(app).WithSpec(corev1ac.PodSpec().
			WithContainers(corev1ac.Container().WithName("main").WithImage("registry.example/db:1")))))
}

func TestRecipeAStatefulSetsClaimsFollowTheDeletionPolicy(t *testing.T) {
	t.Parallel()
	r := newRecipe(t)
	start := func() {
		r.start(func(ctx context.Context, owner shop) (ctrl.Result, error) {
			pods, policy := statefulSetWithVolume(owner), specOf(owner, "deletionPolicy")
			want := withClaims(pods)
			if policy == "" { // as before the operator had this recipe
				want = []children.Child{children.Apply(pods)}
			}
			_, err := r.children.Sync(ctx, owner, want...)
			return ctrl.Result{}, err
		}, func(_ ctrl.Manager, config *children.Config) {
			config.Kinds = []client.Object{&appsv1.StatefulSet{}, &corev1.PersistentVolumeClaim{}}
			config.DeleteData = byPolicy
		})
	}
	// awaitClaims returns the claims that the owner's pods mount, once they are stamped or not.
	awaitClaims := func(owner shop, stamped bool) (claims []client.Object) {
		for i := range 2 {
			pod := controlplane.Await(t, admin, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: r.home, Name: fmt.Sprint(owner.GetName(), "-", i)}})
			claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: r.home, Name: pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName}}
			claims = append(claims, controlplane.Await(t, admin, claim, func(c *assert.CollectT, now *corev1.PersistentVolumeClaim) {
				assert.Equal(c, stamped, metav1.HasLabel(now.ObjectMeta, markerKey))
			}))
		}
		return claims
	}
	start()
	fresh, running := r.createOwner("fresh", strs{"deletionPolicy": "Delete"}), r.create("running")
	freshClaims, runningClaims := awaitClaims(fresh, true), awaitClaims(running, false)

	t.Log("The claims that a running StatefulSet has made are adopted.")
	r.setSpec(running, `{"deletionPolicy":"Delete"}`)
	awaitClaims(running, true)

	t.Log("A policy that is set just before a foreground delete holds, with the controller down.")
	r.Stop()
	r.setSpec(running, `{"deletionPolicy":"Retain"}`)
	for _, owner := range []shop{fresh, running} {
		require.NoError(t, admin.Delete(t.Context(), owner, client.PropagationPolicy(metav1.DeletePropagationForeground)))
	}
	start()
	controlplane.AwaitGone(t, admin, append(freshClaims, fresh, running)...)
	controlplane.AssertKept(t, admin, runningClaims...)

	var retained corev1.PersistentVolumeClaimList
	require.NoError(t, admin.List(t.Context(), &retained, client.InNamespace(r.home), client.HasLabels{markerKey + ".retained"}))
	assert.Len(t, retained.Items, 2)

	t.Log("A new owner of the same name gets the claims back.")
	for i, claim := range awaitClaims(r.createOwner("running", strs{"deletionPolicy": "Retain"}), true) {
		assert.Equal(t, runningClaims[i].GetUID(), claim.GetUID())
	}
}
