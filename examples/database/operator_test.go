//go:build cluster

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

// finishMigration lets the Job for the Database's image succeed, and returns it.
func (s *story) finishMigration() *batchv1.Job {
	s.t.Helper()
	s.await("NotReady", "Job")
	var pods corev1.PodList
	job := controlplane.Await(s.t, admin, &batchv1.Job{ObjectMeta: s.meta("orders")}, func(c *assert.CollectT, job *batchv1.Job) {
		require.Equal(c, s.db.Spec.Image, job.Spec.Template.Spec.Containers[0].Image)
		require.NoError(c, admin.List(s.t.Context(), &pods, client.InNamespace(s.namespace), client.HasLabels{batchv1.JobNameLabel}))
		require.Len(c, pods.Items, 1)
	})
	assert.Equal(s.t, s.db.Spec.Image, s.pod(0).Spec.Containers[0].Image)
	require.NoError(s.t, setPodStatus(s.t.Context(), &pods.Items[0], podSucceeded))
	s.await("Synced", "")
	return job
}

func TestTheSampleMigratesOnceForEachImageUnderLeaderElection(t *testing.T) {
	s := newStory(t)
	s.operator.Stop()
	s.start(true)
	text, err := os.ReadFile("sample.yaml")
	require.NoError(t, err)
	s.db = &Database{ObjectMeta: s.meta("")}
	require.NoError(t, yaml.UnmarshalStrict(text, s.db))
	controlplane.Create(t, admin, s.db)
	first := s.finishMigration()
	s.scale(1)
	controlplane.AssertKept(t, admin, first)

	s.edit(`{"image":"registry.example/database:2"}`)
	assert.NotEqual(t, first.UID, s.finishMigration().UID)
}

func TestAnIdlePassSendsNoRequestAlsoAfterARestart(t *testing.T) {
	s := newStory(t).create(2, Retain, Delete)
	s.edit(`{"replicas":1,"migration":["migrate"]}`)
	s.finishMigration()
	reconcile := func(c require.TestingT) {
		_, err := s.reconciler.Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(s.db)})
		require.NoError(c, err)
	}
	controlplane.Eventually(t, func(c *assert.CollectT) { // its cache may lack its last write
		before := s.operator.Requests()
		reconcile(c)
		assert.Equal(c, before, s.operator.Requests())
	})
	s.operator.Stop()

	s.start(false)
	reconcile(t)
	for _, request := range s.operator.Requests(s.namespace) {
		assert.Regexp(t, `^GET .*/namespaces/[^/]+/[a-z]+$`, request, "only the cache's lists")
	}
}

func TestALongNameThatStartsWithADigitStillMakesPods(t *testing.T) {
	s := newStory(t)
	s.db = newDatabase(s.namespace, 1, Retain, Retain)
	s.db.Name, s.db.Spec.Migration = "7."+strings.Repeat("a", 251), []string{"migrate"}
	controlplane.Create(t, admin, s.db)
	s.await("NotReady", "Job")
	assert.EqualValues(t, 1, s.db.Status.Replicas)
}

func TestTheSchemaRefusesStorageThatTheOperatorCouldNotServe(t *testing.T) {
	t.Parallel()
	db := controlplane.Create(t, admin, newDatabase(controlplane.Namespace(t, admin), 0, "", ""))
	patch := func(storage string) error {
		return admin.Patch(t.Context(), db, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"storage":%s}}`, storage)))
	}
	for _, storage := range []string{`{"size":"500M"}`, `{"size":"1.5Gi"}`} {
		assert.NoError(t, patch(storage))
	}
	for _, storage := range []string{`{"size":"10GB"}`, `{"size":"10"}`, `{"whenScaled":"delete"}`, `{"whenDeleted":"Keep"}`, `null`} {
		assert.True(t, apierrors.IsInvalid(patch(storage)), storage)
	}
}
