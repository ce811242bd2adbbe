//go:build cluster

package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

func TestTheSharedRoleGoesWithTheLastCache(t *testing.T) {
	require.NoError(t, client.IgnoreNotFound(admin.Delete(t.Context(), viewer()))) // it has the stamps of earlier tests
	startOperator(t)
	var caches []*Cache
	for range 6 {
		caches = append(caches, controlplane.Create(t, admin, sampleCache(t)))
	}
	hasOwners := func(n int) func(*assert.CollectT, *rbacv1.ClusterRole) {
		return func(c *assert.CollectT, role *rbacv1.ClusterRole) { assert.Len(c, hashkey.Stamps(role), n) }
	}
	role := controlplane.Await(t, admin, viewer(), hasOwners(6))
	assert.Empty(t, role.OwnerReferences)
	for i, cache := range caches {
		controlplane.Await(t, admin, role, hasOwners(6-i))
		controlplane.AssertKept(t, admin, role)
		require.NoError(t, admin.Delete(t.Context(), cache))
		controlplane.AwaitGone(t, admin, cache)
	}
	controlplane.AwaitGone(t, admin, role)
}

func TestTheSampleRunsUnderLeaderElection(t *testing.T) {
	startOperatorWith(t, true)
	text, err := os.ReadFile("sample.yaml")
	require.NoError(t, err)
	cache := &Cache{}
	require.NoError(t, yaml.UnmarshalStrict(text, cache))
	cache.Namespace = newNamespace(t)
	awaitReason(t, controlplane.Create(t, admin, cache), "Synced", "")
	controlplane.Await(t, admin, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: cache.Namespace, Name: "sessions-0"}})
}

func TestALongNameThatStartsWithADigitStillMakesPods(t *testing.T) {
	startOperator(t)
	cache := sampleCache(t)
	cache.Name = "7." + strings.Repeat("a", 251)
	awaitReason(t, controlplane.Create(t, admin, cache), "Synced", "")
	controlplane.Eventually(t, func(c *assert.CollectT) {
		var pods corev1.PodList
		require.NoError(c, admin.List(t.Context(), &pods, client.InNamespace(cache.Namespace)))
		assert.Len(c, pods.Items, 1)
	})
}

func TestAnIdlePassSendsNoRequestAlsoAfterARestart(t *testing.T) {
	first := startOperator(t)
	plain := createFamily(t).cache
	stateful := createStateful(t, "Retain").cache
	editSpec(t, stateful, `{"migrationCommand":["migrate"],"autoscaled":true}`)
	finishMigration(t, stateful)
	awaitReady(t, stateful)

	// This one has pods, which wait for a Job that never ends.
	migrating := createStateful(t, "Delete").cache
	editSpec(t, migrating, `{"migrationCommand":["migrate"],"image":"registry.example/cache:2"}`)
	awaitReason(t, migrating, "Migrating", "")

	caches, namespaces := []*Cache{plain, stateful, migrating}, plain.Spec.CopySecretTo
	for _, cache := range caches {
		namespaces = append(namespaces, cache.Namespace)
	}
	reconcileAll := func(t require.TestingT, o runningOperator) {
		for _, cache := range slices.Repeat(caches, 10) {
			_, err := o.Reconcile(context.Background(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(cache)})
			require.NoError(t, err)
		}
	}
	controlplane.Eventually(t, func(c *assert.CollectT) { // its cache may lack its last write
		before := first.Requests(namespaces...)
		reconcileAll(c, first)
		assert.Equal(c, before, first.Requests(namespaces...))
	})
	first.Stop()

	second := startOperator(t)
	reconcileAll(t, second)
	assert.Empty(t, second.Requests(namespaces...))
	assert.NotContains(t, strings.Join(second.Requests(), "\n"), "cache-viewer")
}

func TestOnlyAnEditOfTheConfigOrTheTemplateRollsThePods(t *testing.T) {
	startOperator(t)
	f := createFamily(t)
	revision := func() string {
		awaitReason(t, f.cache, "Synced", "")
		return controlplane.Await(t, admin, f.pods, func(c *assert.CollectT, pods *appsv1.StatefulSet) {
			assert.Equal(c, pods.Generation, pods.Status.ObservedGeneration)
		}).Status.UpdateRevision
	}
	before := revision()
	editSpec(t, f.cache, `{"replicas":2,"maxUnavailable":null,"copySecretTo":null,"adopt":true}`)
	controlplane.AwaitGone(t, admin, f.budget, f.secret)
	assert.Equal(t, before, revision())

	// The pods wait for a config that can't be written yet.
	controlplane.Patch(t, admin, f.config, `{"immutable":true}`)
	editSpec(t, f.cache, `{"config":{"cache.conf":"large"}}`)
	awaitReason(t, f.cache, "Failed", "immutable")
	assert.Equal(t, f.pods.Spec.Template, controlplane.Await(t, admin, f.pods).Spec.Template)

	require.NoError(t, admin.Delete(t.Context(), f.config))
	controlplane.Await(t, admin, f.pods, func(c *assert.CollectT, pods *appsv1.StatefulSet) {
		assert.NotEqual(c, before, pods.Status.UpdateRevision)
	})
	assert.Equal(t, "large", controlplane.Await(t, admin, f.config).Data["cache.conf"])
}

func TestPodLabelsComeAndGoAndTheSelectorIsProtected(t *testing.T) {
	startOperator(t)
	f := createFamily(t)
	controlplane.Patch(t, admin, f.pods, `{"spec":{"template":{"metadata":{"labels":{"theirs":"1"}}}}}`)
	editSpec(t, f.cache, `{"podLabels":{"team":null,"tier":"db","cache.example.com/name":"other"}}`)
	controlplane.Await(t, admin, f.pods, func(c *assert.CollectT, pods *appsv1.StatefulSet) {
		assert.Equal(c, map[string]string{"cache.example.com/name": "sessions", "tier": "db", "theirs": "1"}, pods.Spec.Template.Labels)
	})
}

func TestChildrenAndTheFinalizerAreRepaired(t *testing.T) {
	startOperator(t)
	f := createFamily(t)
	controlplane.Patch(t, admin, f.service, `{"spec":{"selector":{"extra":"1"}}}`)
	controlplane.Await(t, admin, f.service, func(c *assert.CollectT, service *corev1.Service) {
		assert.Equal(c, f.pods.Spec.Selector.MatchLabels, service.Spec.Selector)
	})
	require.NoError(t, admin.Delete(t.Context(), f.secret))
	controlplane.Await(t, admin, f.secret)
	controlplane.Patch(t, admin, f.cache, `{"metadata":{"finalizers":null}}`)
	controlplane.Await(t, admin, f.cache, func(c *assert.CollectT, cache *Cache) { assert.Len(c, cache.Finalizers, 1) })
}

func TestACopyFollowsTheSecretAndOutlivesIt(t *testing.T) {
	startOperator(t)
	f := createFamily(t)
	source := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.cache.Namespace, Name: "auth"}}
	controlplane.Patch(t, admin, source, `{"stringData":{"PASSWORD":"second"}}`)
	copied := controlplane.Await(t, admin, f.secret, func(c *assert.CollectT, secret *corev1.Secret) {
		assert.Equal(c, "second", string(secret.Data["PASSWORD"]))
	})
	require.NoError(t, admin.Delete(t.Context(), source))
	awaitReason(t, f.cache, "Failed", "spec.secretName")
	controlplane.AssertUntouched(t, admin, copied)

	// The other children proceed, and so does a deletion.
	editSpec(t, f.cache, `{"image":"registry.example/cache:2","maxUnavailable":null}`)
	awaitImage(t, f.cache, "registry.example/cache:2")
	controlplane.AwaitGone(t, admin, f.budget)
	controlplane.AssertUntouched(t, admin, copied)
	require.NoError(t, admin.Delete(t.Context(), f.cache))
	controlplane.AwaitGone(t, admin, f.cache, copied)
}

func TestAnAutoscalerKeepsItsReplicas(t *testing.T) {
	startOperator(t)
	f := createFamily(t)
	replicas := func() int32 { return *controlplane.Await(t, admin, f.pods).Spec.Replicas }
	editSpec(t, f.cache, `{"replicas":5}`)
	awaitReason(t, f.cache, "Synced", "")
	editSpec(t, f.cache, `{"autoscaled":true,"replicas":null}`)
	awaitReason(t, f.cache, "Synced", "")
	assert.EqualValues(t, 5, replicas())

	scale := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":7}}`))
	require.NoError(t, admin.SubResource("scale").Patch(t.Context(), f.pods, scale, client.WithSubResourceBody(&autoscalingv1.Scale{})))
	editSpec(t, f.cache, `{"image":"registry.example/cache:2"}`)
	awaitImage(t, f.cache, "registry.example/cache:2")
	assert.EqualValues(t, 7, replicas())

	editSpec(t, f.cache, `{"autoscaled":false}`)
	awaitReason(t, f.cache, "Synced", "")
	assert.EqualValues(t, 1, replicas())
}

func TestReadyIsNeverTrueBeforeThePodsAre(t *testing.T) {
	startOperator(t)
	f := createFamily(t)
	watcher, err := client.NewWithWatch(adminConfig, client.Options{Scheme: admin.Scheme()})
	require.NoError(t, err)
	for i := range 20 {
		old := awaitReady(t, f.cache)
		editSpec(t, f.cache, fmt.Sprintf([]string{`{"image":"registry.example/cache:1.%d"}`, `{"config":{"cache.conf":"%d"}}`}[i%2], i))
		versions, err := watcher.Watch(t.Context(), &CacheList{}, client.InNamespace(f.cache.Namespace),
			&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: f.cache.ResourceVersion}})
		require.NoError(t, err)
		controlplane.Await(t, admin, old, func(c *assert.CollectT, pod *corev1.Pod) { assert.NotEqual(c, old.UID, pod.UID) })
		awaitReason(t, f.cache, "Synced", "")

		// The new pod is not ready, so no version of the Cache up to this one may say so.
		controlplane.Patch(t, admin, f.cache, fmt.Sprintf(`{"metadata":{"labels":{"upgrade":"%d"}}}`, i))
		for now := (&Cache{}); now.ResourceVersion != f.cache.ResourceVersion; {
			event := <-versions.ResultChan()
			require.IsType(t, now, event.Object)
			now = event.Object.(*Cache)
			assert.False(t, isReady(now), "upgrade %d", i)
		}
		versions.Stop()
	}
}

func TestAUsersObjectIsAConflictUntilItGoes(t *testing.T) {
	startOperator(t)
	cache := sampleCache(t)
	blocker := controlplane.Create(t, admin, &corev1.ConfigMap{ObjectMeta: cache.ObjectMeta})
	awaitReason(t, controlplane.Create(t, admin, cache), "Conflict", "ConfigMap/"+cache.Namespace+"/sessions")
	controlplane.AwaitEvent(t, admin, cache, "Conflict", "somebody's own object")
	controlplane.AssertUntouched(t, admin, blocker)
	controlplane.Await(t, admin, &appsv1.StatefulSet{ObjectMeta: cache.ObjectMeta})
	require.NoError(t, admin.Delete(t.Context(), blocker))
	awaitFamily(t, cache)
}
