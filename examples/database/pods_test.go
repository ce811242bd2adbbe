//go:build cluster

package main

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

// The control plane has no nodes, so this file plays the kubelet.

const (
	podReady     = `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`
	podSucceeded = `{"status":{"phase":"Succeeded"}}`
)

func setPodStatus(ctx context.Context, pod *corev1.Pod, status string) error {
	return admin.Status().Patch(ctx, pod, client.RawPatch(types.MergePatchType, []byte(status)))
}

func isReady(cache *Cache) bool {
	ready := meta.FindStatusCondition(cache.Status.Conditions, "Ready")
	return ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == cache.Generation
}

// awaitReady runs a Cache's one pod until the Cache is ready, and returns that pod.
func awaitReady(t *testing.T, cache *Cache) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: cache.Namespace, Name: cache.Name + "-0"}}
	controlplane.Await(t, admin, cache, func(c *assert.CollectT, now *Cache) {
		require.NoError(c, setPodStatus(t.Context(), pod, podReady))
		assert.True(c, isReady(now), now.Status)
	})
	return pod
}

// awaitImage waits until a Cache's StatefulSet has an image.
func awaitImage(t *testing.T, cache *Cache, image string) {
	t.Helper()
	controlplane.Await(t, admin, &appsv1.StatefulSet{ObjectMeta: cache.ObjectMeta}, func(c *assert.CollectT, pods *appsv1.StatefulSet) {
		assert.Equal(c, image, pods.Spec.Template.Spec.Containers[0].Image)
	})
}

// awaitJob waits for the migration to a Cache's image, and for its pod.
func awaitJob(t *testing.T, cache *Cache) (*batchv1.Job, *corev1.Pod) {
	t.Helper()
	var pods corev1.PodList
	job := controlplane.Await(t, admin, &batchv1.Job{ObjectMeta: cache.ObjectMeta}, func(c *assert.CollectT, job *batchv1.Job) {
		require.Equal(c, cache.Spec.Image, job.Spec.Template.Spec.Containers[0].Image)
		require.NoError(c, admin.List(t.Context(), &pods, client.InNamespace(job.Namespace), client.MatchingLabels(job.Spec.Selector.MatchLabels)))
		require.Len(c, pods.Items, 1)
	})
	return job, &pods.Items[0]
}

// finishMigration lets the migration to a Cache's image succeed, and waits until its Job is pruned.
func finishMigration(t *testing.T, cache *Cache) {
	t.Helper()
	job, pod := awaitJob(t, cache)
	require.NoError(t, setPodStatus(t.Context(), pod, podSucceeded))
	controlplane.AwaitGone(t, admin, job, pod)
}
