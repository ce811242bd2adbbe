package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/childrentest"
)

// A fixture is one Database in a childrentest.Cluster.
type fixture struct {
	t       *testing.T
	cluster *childrentest.Cluster
	db      *Database
}

// newFixture returns a Database of three pods, which is ready.
func newFixture(t *testing.T, whenScaled, whenDeleted Policy) *fixture {
	scheme, err := newScheme()
	require.NoError(t, err)
	f := &fixture{t, childrentest.New(scheme), newDatabase("shop", 3, whenScaled, whenDeleted)}
	require.NoError(t, f.cluster.Create(t.Context(), f.db))
	require.Equal(t, "NotReady", f.reconcile())
	require.Equal(t, "Synced", f.rollOut())
	return f
}

// reconcile makes one pass, and returns the reason of Ready, or "" if the Database has gone.
func (f *fixture) reconcile() string {
	r, err := newReconciler(f.cluster, f.cluster, nil)
	require.NoError(f.t, err)
	if _, err := r.Reconcile(f.t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(f.db)}); err != nil {
		f.t.Log(err)
	}
	if !f.has(f.db) {
		return ""
	}
	ready := meta.FindStatusCondition(f.db.Status.Conditions, "Ready")
	require.NotNil(f.t, ready)
	assert.Equal(f.t, f.db.Generation, ready.ObservedGeneration)
	return ready.Reason
}

func (f *fixture) rollOut() string {
	require.NoError(f.t, childrentest.RunWorkloads(f.t.Context(), f.cluster))
	return f.reconcile()
}

func (f *fixture) edit(edit func(*DatabaseSpec)) string {
	edit(&f.db.Spec)
	require.NoError(f.t, f.cluster.Update(f.t.Context(), f.db))
	return f.reconcile()
}

// has reads obj, if it exists.
func (f *fixture) has(obj client.Object) bool {
	err := f.cluster.Get(f.t.Context(), client.ObjectKeyFromObject(obj), obj)
	require.NoError(f.t, client.IgnoreNotFound(err))
	return !apierrors.IsNotFound(err)
}

func (f *fixture) claims() []corev1.PersistentVolumeClaim {
	var claims corev1.PersistentVolumeClaimList
	require.NoError(f.t, f.cluster.List(f.t.Context(), &claims))
	return claims.Items
}

func (f *fixture) password() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.db.Namespace, Name: f.db.Status.PasswordSecretName}}
}

func TestEachPolicyDecidesOnlyItsOwnCase(t *testing.T) {
	for _, tc := range []struct {
		whenScaled, whenDeleted     Policy
		afterScaleDown, afterDelete int
	}{{"", "", 3, 3}, {Retain, Delete, 3, 0}, {Delete, Retain, 1, 1}, {Delete, Delete, 1, 0}} {
		f := newFixture(t, tc.whenScaled, tc.whenDeleted)
		f.edit(func(spec *DatabaseSpec) { spec.Replicas = 1 })
		assert.Equal(t, "Synced", f.rollOut(), tc)
		assert.Len(t, f.claims(), tc.afterScaleDown, tc)
		assert.EqualValues(t, 1, f.db.Status.Replicas, tc)

		require.NoError(t, f.cluster.Delete(t.Context(), f.db))
		assert.Empty(t, f.reconcile(), tc)
		assert.Len(t, f.claims(), tc.afterDelete, tc)
		assert.Equal(t, tc.afterDelete > 0, f.has(f.password()), tc)
	}
}

func TestALiveDatabaseNeverGivesUpItsPassword(t *testing.T) {
	assert.False(t, deleteData(newDatabase("shop", 0, Delete, Delete), &corev1.Secret{}))
}

func TestThePasswordIsMadeOnce(t *testing.T) {
	f := newFixture(t, Retain, Retain)
	first, now := f.password(), f.password()
	require.True(t, f.has(first))
	assert.Len(t, first.Data[passwordKey], 26)
	f.reconcile()
	require.True(t, f.has(now))
	assert.Equal(t, first, now)

	require.NoError(t, f.cluster.Delete(t.Context(), now))
	assert.Equal(t, "Lost", f.reconcile())
	assert.False(t, f.has(now))
}

func TestAMigrationWaitsForThePodsAndRunsAgainForANewImage(t *testing.T) {
	f := newFixture(t, Retain, Retain)
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders"}}
	assert.Equal(t, "NotReady", f.edit(func(spec *DatabaseSpec) { spec.Image, spec.Migration = "database:2", []string{"migrate"} }))
	assert.False(t, f.has(job))
	assert.Equal(t, "NotReady", f.rollOut())
	require.True(t, f.has(job))
	job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue}}
	require.NoError(t, f.cluster.Status().Update(t.Context(), job))
	assert.Equal(t, "Stalled", f.reconcile())

	f.edit(func(spec *DatabaseSpec) { spec.Image = "database:3" })
	assert.Equal(t, "Terminating", f.rollOut())
	require.NoError(t, f.cluster.Collect(t.Context()))
	assert.Equal(t, "NotReady", f.reconcile())
	assert.Equal(t, "Synced", f.rollOut())
	require.True(t, f.has(job))
	assert.Equal(t, "database:3", job.Spec.Template.Spec.Containers[0].Image)
}

func TestTheConditionSaysWhatHoldsUpADelete(t *testing.T) {
	f := newFixture(t, Retain, Delete)
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders"}}
	f.edit(func(spec *DatabaseSpec) { spec.Migration = []string{"migrate"} })
	require.True(t, f.has(job))
	job.Finalizers = []string{"example.com/hold"}
	require.NoError(t, f.cluster.Update(t.Context(), job))

	require.NoError(t, f.cluster.Delete(t.Context(), f.db, client.PropagationPolicy(metav1.DeletePropagationForeground)))
	require.NoError(t, f.cluster.Collect(t.Context()))
	assert.Equal(t, "Terminating", f.reconcile())
	assert.Contains(t, f.db.Status.Conditions[0].Message, "example.com/hold")
}
