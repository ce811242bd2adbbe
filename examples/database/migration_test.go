//go:build cluster

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

func createMigrating(t *testing.T) *Cache {
	cache := statefulCache(newNamespace(t), "Retain")
	cache.Spec.MigrationCommand = []string{"migrate"}
	return awaitReason(t, controlplane.Create(t, admin, cache), "Migrating", cache.Spec.Image)
}

func TestThePodsKeepTheirImageUntilTheMigrationSucceeds(t *testing.T) {
	startOperator(t)
	cache := createMigrating(t)
	pods := &appsv1.StatefulSet{ObjectMeta: cache.ObjectMeta}
	assert.True(t, apierrors.IsNotFound(admin.Get(t.Context(), client.ObjectKeyFromObject(pods), pods)), "pods before the first migration")
	finishMigration(t, cache)
	pod := awaitReady(t, cache)
	pods = controlplane.Await(t, admin, pods)

	editSpec(t, cache, `{"image":"registry.example/cache:2"}`)
	assert.False(t, isReady(awaitReason(t, cache, "Migrating", "cache:2")))
	controlplane.AssertKept(t, admin, pods, pod)
	assert.Equal(t, pods.Spec, controlplane.Await(t, admin, pods).Spec)

	finishMigration(t, cache)
	assert.Equal(t, "registry.example/cache:2", awaitReady(t, cache).Spec.Containers[0].Image)
	controlplane.AssertKept(t, admin, pods)
}

func TestANewImageReplacesTheJobAndIsNotTakenForMigrated(t *testing.T) {
	o := startOperator(t)
	cache := createMigrating(t)
	old, oldPod := awaitJob(t, cache)

	// The operator next sees a new image, beside a Job that succeeded for the old one.
	o.Stop()
	require.NoError(t, setPodStatus(t.Context(), oldPod, podSucceeded))
	controlplane.Await(t, admin, old, func(c *assert.CollectT, job *batchv1.Job) { assert.True(c, succeeded(job)) })
	editSpec(t, cache, `{"image":"registry.example/cache:2"}`)
	o = startOperator(t)

	job, _ := awaitJob(t, cache)
	assert.NotEqual(t, old.UID, job.UID)
	assert.True(t, apierrors.IsNotFound(admin.Get(t.Context(), client.ObjectKeyFromObject(oldPod), oldPod)), "two migrations at once")
	assert.Empty(t, awaitReason(t, cache, "Migrating", "cache:2").Status.MigratedImage)
	assert.NotContains(t, strings.Join(o.Writes(cache.Namespace), "\n"), "statefulsets")
	finishMigration(t, cache)
	awaitImage(t, cache, "registry.example/cache:2")
}

func TestAStaleCacheDoesNotRunItsMigrationAgain(t *testing.T) {
	o := startOperator(t)
	stale := createMigrating(t)
	finishMigration(t, stale)
	job := &batchv1.Job{ObjectMeta: stale.ObjectMeta}
	controlplane.AwaitGone(t, o.client, job)

	name, err := namesFor(stale)
	require.NoError(t, err)
	want := o.want(t.Context(), stale, name, &appsv1.StatefulSet{ObjectMeta: name.pods}, &batchv1.Job{})
	report, err := o.children.Sync(t.Context(), stale, want...)
	assert.True(t, apierrors.IsConflict(err), err)
	assert.Empty(t, report.Created)
	assert.True(t, apierrors.IsNotFound(admin.Get(t.Context(), client.ObjectKeyFromObject(job), job)))
}
