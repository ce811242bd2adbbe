//go:build cluster

package main

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/testing/controlplane"
	"github.com/kinship/kinship/names"
)

func awaitControlled(t *testing.T, cache *Cache, objs ...client.Object) {
	t.Helper()
	for _, obj := range objs {
		controlplane.Await(t, admin, obj, func(c *assert.CollectT, now client.Object) {
			assert.True(c, metav1.IsControlledBy(now, cache), "%T", now)
		})
	}
}

func sharesViewer(cache *Cache, role *rbacv1.ClusterRole) bool {
	return slices.ContainsFunc(hashkey.Stamps(role), func(stamp hashkey.StampInfo) bool {
		return stamp.Owner == names.IDOf(cacheKind.GroupKind(), cache)
	})
}

func TestChildrenFollowTheCascadePolicy(t *testing.T) {
	for _, policy := range controlplane.Policies {
		for _, down := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, operator down: %t", policy, down), func(t *testing.T) {
				o := startOperator(t)
				createFamily(t) // another Cache that wants the role
				f := createFamily(t)
				if down {
					o.Stop()
				}
				require.NoError(t, admin.Delete(t.Context(), f.cache, client.PropagationPolicy(policy)))
				if down {
					// The garbage collector finishes, so its finalizer no longer tells the policy.
					controlplane.Await(t, admin, f.cache, func(c *assert.CollectT, cache *Cache) { assert.Len(c, cache.Finalizers, 1) })
					o = startOperator(t)
				}
				controlplane.AwaitGone(t, admin, f.cache)
				orphaned := policy == metav1.DeletePropagationOrphan
				assert.Equal(t, orphaned, sharesViewer(f.cache, controlplane.Await(t, admin, viewer())))
				if !orphaned {
					controlplane.AwaitGone(t, admin, f.all()...)
					return
				}

				controlplane.AssertKept(t, admin, f.all()...)
				strays, err := o.children.Strays(t.Context())
				require.NoError(t, err)
				for _, obj := range f.all() {
					assert.True(t, slices.ContainsFunc(strays, func(stray client.Object) bool { return stray.GetUID() == obj.GetUID() }), "%T", obj)
				}
				again := controlplane.Create(t, admin, &Cache{ObjectMeta: metav1.ObjectMeta{Namespace: f.cache.Namespace, Name: f.cache.Name}, Spec: f.cache.Spec})
				awaitControlled(t, again, f.local()...)
				controlplane.AssertKept(t, admin, f.all()...)
			})
		}
	}
}

func TestARestoreKeepsTheChildren(t *testing.T) {
	o := startOperator(t)
	backup := createFamily(t)
	require.NoError(t, admin.Delete(t.Context(), backup.cache))
	controlplane.AwaitGone(t, admin, append(backup.all(), backup.cache)...)

	// The children come first, while the operator runs.
	var restored []client.Object
	for _, obj := range backup.all() {
		restored = append(restored, controlplane.Restore(t, admin, obj, obj.GetNamespace()))
	}
	cache := controlplane.Restore(t, admin, backup.cache, backup.cache.Namespace)
	f := awaitFamily(t, cache)
	awaitControlled(t, cache, f.local()...)
	controlplane.AssertKept(t, admin, restored...)
	assert.EqualValues(t, 1, f.pods.Generation)
	assert.NotEmpty(t, o.Writes(cache.Namespace))

	require.NoError(t, admin.Delete(t.Context(), cache))
	controlplane.AwaitGone(t, admin, restored...)
}

func TestARestoreIntoAnotherNamespaceIsAConflictThatAdoptSettles(t *testing.T) {
	startOperator(t)
	backup, namespace := createFamily(t), sampleCache(t).Namespace
	var restored []client.Object
	for _, obj := range backup.local() {
		restored = append(restored, controlplane.Restore(t, admin, obj, namespace))
	}
	cache := controlplane.Restore(t, admin, backup.cache, namespace)
	awaitReason(t, cache, "Conflict", "copy of a child")
	var all appsv1.StatefulSetList
	require.NoError(t, admin.List(t.Context(), &all, client.InNamespace(namespace)))
	assert.Len(t, all.Items, 1, "no second, empty database")

	editSpec(t, cache, `{"adopt":true}`)
	awaitFamily(t, cache)
	awaitControlled(t, cache, restored...)
	controlplane.AssertKept(t, admin, append(restored, backup.all()...)...)
}

func TestAnEarlierOperatorsChildrenMoveOverWithNoPodRestarted(t *testing.T) {
	cache := controlplane.Create(t, admin, sampleCache(t))
	name, err := namesFor(cache)
	require.NoError(t, err)

	// The same content, written the usual way: with an ownerRef, and no stamp or record.
	pods, config := &appsv1.StatefulSet{ObjectMeta: name.pods}, &corev1.ConfigMap{ObjectMeta: name.config, Data: cache.Spec.Config}
	require.NoError(t, (&reconciler{client: admin}).mutateStatefulSet(t.Context(), pods, cache, name))
	pods.Annotations = nil
	service := &corev1.Service{ObjectMeta: name.service, Spec: corev1.ServiceSpec{
		ClusterIP: corev1.ClusterIPNone, Selector: name.selector, Ports: []corev1.ServicePort{{Name: "cache", Port: port}},
	}}
	earlier := []client.Object{pods, config, service}
	for _, obj := range earlier {
		require.NoError(t, controllerutil.SetControllerReference(cache, obj, admin.Scheme()))
		controlplane.Create(t, admin, obj)
	}
	pod := controlplane.Await(t, admin, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: cache.Namespace, Name: "sessions-0"}})

	startOperator(t)
	f := awaitFamily(t, cache)
	controlplane.AssertKept(t, admin, append(earlier, pod)...)
	assert.EqualValues(t, 1, f.pods.Generation)
	assert.Equal(t, pod.Labels[appsv1.ControllerRevisionHashLabelKey], f.pods.Status.UpdateRevision)
	for _, obj := range f.local() {
		assert.Len(t, hashkey.Stamps(obj), 1, "%T", obj)
	}

	// The labels that were there before are tracked from now on.
	editSpec(t, cache, `{"podLabels":null}`)
	controlplane.Await(t, admin, pods, func(c *assert.CollectT, now *appsv1.StatefulSet) {
		assert.Equal(c, name.selector, now.Spec.Template.Labels)
	})
}
