//go:build cluster

package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

func TestMirrorsOfTheFirstReleaseAreKeptWithNoWriteAndCleanedUp(t *testing.T) {
	require.NoError(t, controlplane.CreateAll(admin, "testdata/released.yaml"))
	read := func(namespace string) *corev1.ConfigMap {
		return await(t, namespace, "settings", func(*assert.CollectT, *corev1.ConfigMap) {})
	}
	source, a, b := read("released-home"), read("released-a"), read("released-b")

	o := newOperator()
	m := startMirrorIn(t, o, marker, ctrl.Options{})
	await(t, "released-home", "settings", func(c *assert.CollectT, source *corev1.ConfigMap) {
		assert.Contains(c, source.Annotations, marker.Key()+".witness")
	})
	controlplane.Eventually(t, func(c *assert.CollectT) { // the cache may lack that annotation at first
		_, err := m.Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(source)})
		assert.NoError(c, err)
	})
	assert.Empty(t, o.Requests("released-a", "released-b"))
	assertUntouched(t, a, b)

	patch(t, source, `{"metadata":{"annotations":{"`+annotation+`":"released-a"}}}`)
	awaitGone(t, b)
	assertUntouched(t, a)
	remove(t, source)
	awaitGone(t, source, a)
}

func TestMirrorsFollowTheCascadePolicy(t *testing.T) {
	startMirror(t)
	home, a, _ := threeNamespaces(t)
	for _, policy := range controlplane.Policies {
		t.Run(string(policy), func(t *testing.T) {
			// The orphan finalizer is there for only a moment, so one try would prove little.
			for i := range 10 {
				source := createSource(t, home, fmt.Sprintf("%x-%d", policy, i), a)
				child := awaitMirror(t, source, a)
				require.NoError(t, admin.Delete(t.Context(), source, client.PropagationPolicy(policy)))
				awaitGone(t, source)
				if policy == metav1.DeletePropagationOrphan {
					assertUntouched(t, child)
				} else {
					awaitGone(t, child)
				}
			}
		})
	}
}

func TestMirrorsFollowTheCascadePolicyOfADeleteWhileTheOperatorIsDown(t *testing.T) {
	home, a, _ := threeNamespaces(t)
	for _, policy := range controlplane.Policies {
		t.Run(string(policy), func(t *testing.T) {
			o := startMirror(t)
			source := createSource(t, home, fmt.Sprintf("%x", policy), a)
			child := awaitMirror(t, source, a)
			o.Stop()
			require.NoError(t, admin.Delete(t.Context(), source, client.PropagationPolicy(policy)))
			// The garbage collector finishes, so its finalizer no longer tells the policy.
			await(t, home, source.Name, func(c *assert.CollectT, source *corev1.ConfigMap) { assert.Len(c, source.Finalizers, 1) })
			startMirror(t)
			awaitGone(t, source)
			if policy == metav1.DeletePropagationOrphan {
				assertUntouched(t, child)
			} else {
				awaitGone(t, child)
			}
			awaitNoWitness(t, home)
		})
	}
}

func awaitNoWitness(t *testing.T, namespace string) {
	t.Helper()
	controlplane.Eventually(t, func(c *assert.CollectT) {
		var left appsv1.ControllerRevisionList
		require.NoError(c, admin.List(t.Context(), &left, client.InNamespace(namespace)))
		assert.Empty(c, left.Items)
	})
}

func TestTwoReplicasLeakNoMirrorOfShortLivedSources(t *testing.T) {
	first, second := startMirror(t), startMirror(t)
	home, a, b := threeNamespaces(t)
	for i := range 200 {
		source := createSource(t, home, fmt.Sprint("source-", i), a, b)
		time.Sleep(time.Duration(i%20) * time.Millisecond) // so that the delete meets each step of a pass
		remove(t, source)
	}
	controlplane.Eventually(t, func(c *assert.CollectT) {
		for _, namespace := range []string{home, a, b} {
			var left corev1.ConfigMapList
			require.NoError(c, admin.List(t.Context(), &left, client.InNamespace(namespace)))
			assert.Zero(c, len(left.Items), namespace)
		}
	})
	awaitNoWitness(t, home)
	assert.NotEmpty(t, first.Writes(a), "the first replica took no part")
	assert.NotEmpty(t, second.Writes(a), "the second replica took no part")
}

func TestReplacingASourceWithoutItsAnnotationRemovesItsMirrors(t *testing.T) {
	startMirror(t)
	home, a, _ := threeNamespaces(t)
	child := awaitMirror(t, createSource(t, home, "config", a, a), a)
	require.NoError(t, admin.Update(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "config"}}))
	awaitGone(t, child)
}

func TestAMirrorThatCannotFollowItsSourceIsReported(t *testing.T) {
	startMirror(t)
	home, a, b := threeNamespaces(t)
	source := createSource(t, home, "config", a, b)
	patch(t, awaitMirror(t, source, a), `{"immutable":true}`)
	patch(t, awaitMirror(t, source, b), `{"metadata":{"annotations":{"mirror.example.com/tracked":"mine"}}}`)
	expectEvent(t, source, "BadRecord", b)
	patch(t, source, `{"data":{"new":"1"}}`)
	awaitMirror(t, source, b)
	expectEvent(t, source, "Failed", "immutable")
}

func TestAbsentNamespacesCostNoRequestAndGetTheirMirrorOnceCreated(t *testing.T) {
	o := startMirror(t)
	home, a, _ := threeNamespaces(t)
	var absent []string
	for i := range 400 {
		absent = append(absent, fmt.Sprint(home, "-absent-", i))
	}
	source := createSource(t, home, "config", append(absent, a)...)
	awaitMirror(t, source, a)
	expectEvent(t, source, "NoNamespace", absent[0])
	for _, request := range o.Requests() {
		assert.NotContains(t, request, "-absent-")
	}

	controlplane.Create(t, admin, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: absent[7]}})
	created := time.Now()
	awaitMirror(t, source, absent[7])
	assert.Less(t, time.Since(created), 5*time.Second)
}
