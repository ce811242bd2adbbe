package main

import (
	"context"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/kinship/kinship/children/childrentest"
)

// A fixture is one Cache in a childrentest.Cluster.
type fixture struct {
	t       *testing.T
	cluster *childrentest.Cluster
	cached  client.Client // what the reconciler takes for its cache
	cache   *Cache
	name    childNames
}

// newFixture returns a Cache with a volume and a password, which is ready.
func newFixture(t *testing.T) *fixture {
	scheme, err := newScheme()
	require.NoError(t, err)
	f := &fixture{t: t, cluster: childrentest.New(scheme), cache: &Cache{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "sessions"},
		Spec:       CacheSpec{Image: "cache:1", Replicas: 2, Volume: &Volume{Size: resource.MustParse("1Gi")}, GeneratePassword: true},
	}}
	f.cached = f.cluster
	f.name, err = namesFor(f.cache)
	require.NoError(t, err)
	require.NoError(t, f.cluster.Create(t.Context(), f.cache))
	require.Equal(t, "RollingOut", f.reconcile())
	require.NoError(t, rollOut(t.Context(), f.cluster))
	require.Equal(t, "Ready", f.reconcile())
	return f
}

// reconcile makes one pass, and returns the reason of Ready, or "" if that is about an earlier spec.
func (f *fixture) reconcile() string {
	r, err := newReconciler(f.cached, f.cluster, nil)
	require.NoError(f.t, err)
	if _, err := r.Reconcile(f.t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(f.cache)}); err != nil {
		f.t.Log(err)
	}
	f.cache = read(f, &Cache{ObjectMeta: metav1.ObjectMeta{Namespace: f.cache.Namespace, Name: f.cache.Name}})
	ready := meta.FindStatusCondition(f.cache.Status.Conditions, "Ready")
	if ready == nil || ready.ObservedGeneration != f.cache.Generation {
		return ""
	}
	assert.Equal(f.t, ready.Reason == "Ready", ready.Status == metav1.ConditionTrue)
	return ready.Reason
}

// edit changes the spec, and reconciles.
func (f *fixture) edit(edit func(*CacheSpec)) string {
	edit(&f.cache.Spec)
	require.NoError(f.t, f.cluster.Update(f.t.Context(), f.cache))
	return f.reconcile()
}

// freeze makes the reconciler's cache show obj as it is, and no other object of its kind. An empty obj hides them all.
func (f *fixture) freeze(obj client.Object) {
	kind := reflect.TypeOf(obj).String()
	f.cached = interceptor.NewClient(f.cluster, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, into client.Object, opts ...client.GetOption) error {
			switch {
			case reflect.TypeOf(into).String() != kind:
				return c.Get(ctx, key, into, opts...)
			case key != client.ObjectKeyFromObject(obj):
				return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
			}
			reflect.ValueOf(into).Elem().Set(reflect.ValueOf(obj.DeepCopyObject()).Elem())
			return nil
		},
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			if reflect.TypeOf(list).String() == kind+"List" {
				return nil // Sync then reads each wanted name
			}
			return c.List(ctx, list, opts...)
		},
	})
}

func read[T client.Object](f *fixture, obj T) T {
	require.NoError(f.t, f.cluster.Get(f.t.Context(), client.ObjectKeyFromObject(obj), obj))
	return obj
}

func (f *fixture) has(obj client.Object) bool {
	err := f.cluster.Get(f.t.Context(), client.ObjectKeyFromObject(obj), obj)
	require.NoError(f.t, client.IgnoreNotFound(err))
	return !apierrors.IsNotFound(err)
}

func (f *fixture) pods() *appsv1.StatefulSet {
	return read(f, &appsv1.StatefulSet{ObjectMeta: f.name.pods})
}

func (f *fixture) password() *corev1.Secret {
	return read(f, &corev1.Secret{ObjectMeta: f.name.password})
}

func TestTheVolumeAndThePasswordComeAndGoInThePods(t *testing.T) {
	f := newFixture(t)
	with, password := f.pods().Spec.Template.Spec, f.password()
	assert.Equal(t, "sessions", with.Volumes[1].PersistentVolumeClaim.ClaimName)
	assert.Equal(t, corev1.VolumeMount{Name: with.Volumes[1].Name, MountPath: "/var/lib/cache"}, with.Containers[0].VolumeMounts[1])
	assert.Equal(t, password.Name, with.Containers[0].EnvFrom[0].SecretRef.Name)
	assert.Equal(t, password.Name, f.cache.Status.PasswordSecretName)
	assert.Len(t, password.Data["CACHE_PASSWORD"], 26)

	volume := f.cache.Spec.Volume
	f.edit(func(spec *CacheSpec) { spec.Volume, spec.GeneratePassword = nil, false })
	without := f.pods().Spec.Template.Spec
	assert.Equal(t, with.Volumes[:1], without.Volumes)
	assert.Equal(t, with.Containers[0].VolumeMounts[:1], without.Containers[0].VolumeMounts)
	assert.Empty(t, without.Containers[0].EnvFrom)
	assert.Empty(t, f.cache.Status.PasswordSecretName)

	f.edit(func(spec *CacheSpec) { spec.Volume, spec.GeneratePassword = volume, true })
	assert.Equal(t, with, f.pods().Spec.Template.Spec)
	assert.Equal(t, password, f.password())
}

func TestALostPasswordIsReplacedOnlyOnRequest(t *testing.T) {
	f := newFixture(t)
	old := f.password()
	require.NoError(t, f.cluster.Delete(t.Context(), old))
	assert.Equal(t, "PasswordLost", f.reconcile())
	f.freeze(&corev1.PersistentVolumeClaim{})
	assert.Equal(t, "PasswordLost", f.reconcile(), "when the cache lacks the claim")
	assert.False(t, f.has(old.DeepCopy()))

	// After a restore, the backup tool manages the claim's annotations too.
	restored := corev1ac.PersistentVolumeClaim(f.name.claim.Name, f.name.claim.Namespace).WithAnnotations(map[string]string{hasPassword: "true"})
	require.NoError(t, f.cluster.Apply(t.Context(), restored, client.FieldOwner("backup")))
	f.cached = f.cluster
	f.edit(func(spec *CacheSpec) { spec.GeneratePassword = false })
	assert.Equal(t, "RollingOut", f.edit(func(spec *CacheSpec) { spec.GeneratePassword = true }))
	assert.NotEqual(t, old.Data, f.password().Data)
}

func TestAPasswordThatIsTurnedOffStillFollowsTheVolumesPolicy(t *testing.T) {
	for before, last := range map[string]string{"Delete": "Retain", "Retain": "Delete"} {
		f := newFixture(t)
		f.edit(func(spec *CacheSpec) { spec.Volume.DeletionPolicy = before })
		f.edit(func(spec *CacheSpec) { spec.Volume.DeletionPolicy, spec.GeneratePassword = last, false })
		password := f.password()
		require.NoError(t, f.cluster.Delete(t.Context(), f.cache))
		r, err := newReconciler(f.cached, f.cluster, nil)
		require.NoError(t, err)
		_, err = r.Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(f.cache)})
		require.NoError(t, err)
		assert.False(t, f.has(f.cache))
		assert.Equal(t, last == "Retain", f.has(password), last)
	}
}

func TestAPasswordThatTheCacheLacksIsNotLost(t *testing.T) {
	f := newFixture(t)
	password := f.password()
	f.freeze(&corev1.Secret{})
	assert.Equal(t, "Ready", f.reconcile())
	assert.Equal(t, password, f.password())
}

func TestThePodsDoNotMountAUsersClaim(t *testing.T) {
	f := newFixture(t)
	volume := f.cache.Spec.Volume
	f.edit(func(spec *CacheSpec) { spec.Volume, spec.GeneratePassword = nil, false })
	require.NoError(t, f.cluster.Delete(t.Context(), &corev1.PersistentVolumeClaim{ObjectMeta: f.name.claim}))
	require.NoError(t, f.cluster.Create(t.Context(), &corev1.PersistentVolumeClaim{ObjectMeta: f.name.claim}))
	before := f.pods()
	assert.Equal(t, "Conflict", f.edit(func(spec *CacheSpec) { spec.Volume = volume }))
	assert.Equal(t, before, f.pods())
}

func TestAFailedMigrationHoldsThePodsUntilItsJobIsDeleted(t *testing.T) {
	f := newFixture(t)
	before, job := f.pods(), &batchv1.Job{ObjectMeta: f.name.migration}
	assert.Equal(t, "Migrating", f.edit(func(spec *CacheSpec) { spec.Image, spec.MigrationCommand = "cache:2", []string{"migrate"} }))
	pod := read(f, job).Spec.Template.Spec
	assert.Equal(t, before.Spec.Template.Spec.Volumes[1:], pod.Volumes)
	assert.Equal(t, before.Spec.Template.Spec.Containers[0].EnvFrom, pod.Containers[0].EnvFrom)

	require.NoError(t, endJobs(t.Context(), f.cluster, batchv1.JobFailed))
	assert.Equal(t, "MigrationFailed", f.reconcile())
	assert.Equal(t, before, f.pods())

	require.NoError(t, f.cluster.Delete(t.Context(), job, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	assert.Equal(t, "Migrating", f.reconcile())
	require.NoError(t, endJobs(t.Context(), f.cluster, batchv1.JobComplete))
	assert.Equal(t, "RollingOut", f.reconcile())
	assert.Equal(t, "cache:2", f.cache.Status.MigratedImage)
	assert.Equal(t, "cache:2", f.pods().Spec.Template.Spec.Containers[0].Image)
	f.reconcile()
	assert.False(t, f.has(job))
}

func TestReadyWaitsForThePodsToGetANewConfig(t *testing.T) {
	f := newFixture(t)
	assert.Equal(t, "RollingOut", f.edit(func(spec *CacheSpec) { spec.Config = map[string]string{"cache.conf": "large"} }))
	require.NoError(t, rollOut(t.Context(), f.cluster))
	require.Equal(t, "Ready", f.reconcile())

	// The pods get no hash while the cache has the old ConfigMap, so they look finished.
	f.freeze(read(f, &corev1.ConfigMap{ObjectMeta: f.name.config}))
	assert.Equal(t, "RollingOut", f.edit(func(spec *CacheSpec) { spec.Config = nil }))
}

func TestReadyIsNotTakenFromThePodsAsTheyWereBeforeAnEditThatWasUndone(t *testing.T) {
	f := newFixture(t)
	f.freeze(f.pods())
	assert.Equal(t, "RollingOut", f.edit(func(spec *CacheSpec) { spec.Image = "cache:2" }))
	assert.Empty(t, f.edit(func(spec *CacheSpec) { spec.Image = "cache:1" }))
}
