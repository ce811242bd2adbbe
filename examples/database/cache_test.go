//go:build cluster

package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	f := createFamily(t)
	first.Stop()

	second := startOperator(t)
	for range 10 {
		_, err := second.Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(f.cache)})
		require.NoError(t, err)
	}
	assert.Empty(t, second.Requests(f.cache.Namespace, f.secret.Namespace))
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

func TestChildrenAreRepairedUnderGenerationChangedPredicate(t *testing.T) {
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
