//go:build cluster

package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/testing/controlplane"
	"github.com/kinship/kinship/names"
)

const markerKey = "mirror.example.com/source"

type strs = map[string]string

func startMirrorIn(t *testing.T, o *controlplane.Operator, marker *hashkey.Marker, options ctrl.Options) (m *mirror) {
	o.Start(t, adminConfig, options, func(mgr ctrl.Manager) (err error) {
		m, err = addMirror(t.Context(), mgr, marker)
		return err
	})
	return m
}

func startMirror(t *testing.T) *controlplane.Operator {
	o := newOperator()
	startMirrorIn(t, o, marker, ctrl.Options{})
	return o
}

func threeNamespaces(t *testing.T) (a, b, c string) {
	return controlplane.Namespace(t, admin), controlplane.Namespace(t, admin), controlplane.Namespace(t, admin)
}

// createSource makes a ConfigMap whose data says which namespace it is from.
func createSource(t *testing.T, namespace, name string, to ...string) *corev1.ConfigMap {
	return controlplane.Create(t, admin, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name,
			Labels: strs{"team": "blue", "helm.sh/chart": "x"}, Annotations: strs{annotation: strings.Join(to, ", "), "note": "hello"},
		},
		Data: strs{"from": namespace},
	})
}

func patch(t *testing.T, obj client.Object, merge string) { controlplane.Patch(t, admin, obj, merge) }

func await(t *testing.T, namespace, name string, check func(*assert.CollectT, *corev1.ConfigMap)) *corev1.ConfigMap {
	t.Helper()
	return controlplane.Await(t, admin, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}, check)
}

func awaitMirror(t *testing.T, source *corev1.ConfigMap, namespace string) *corev1.ConfigMap {
	t.Helper()
	return await(t, namespace, source.Name, func(c *assert.CollectT, child *corev1.ConfigMap) { assert.Equal(c, source.Data, child.Data) })
}

func awaitGone(t *testing.T, objs ...client.Object) {
	t.Helper()
	controlplane.AwaitGone(t, admin, objs...)
}

func assertUntouched(t *testing.T, objs ...client.Object) {
	t.Helper()
	controlplane.AssertUntouched(t, admin, objs...)
}

func remove(t *testing.T, obj client.Object) { require.NoError(t, admin.Delete(t.Context(), obj)) }

func TestARestartAndIdlePassesWriteNothing(t *testing.T) {
	home, a, b := threeNamespaces(t)
	first, source := startMirror(t), createSource(t, home, "config", a, b)
	child := awaitMirror(t, source, a)
	awaitMirror(t, source, b)
	first.Stop()
	assert.Subset(t, first.Writes(home, a), []string{"PATCH /api/v1/namespaces/" + home + "/configmaps/config", "POST /api/v1/namespaces/" + a + "/configmaps"})

	// A second controller.
	patch(t, source, `{"metadata":{"finalizers":["other.example/a","mirror.example.com/cleanup","other.example/z"],"labels":{"argocd.argoproj.io/instance":"x"}}}`)
	patch(t, child, `{"metadata":{"finalizers":["other.example/a"],"labels":{"theirs":"1"},"annotations":{"theirs":"1"}}}`)

	second := newOperator()
	m := startMirrorIn(t, second, marker, ctrl.Options{})
	for range 100 {
		_, err := m.Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(source)})
		require.NoError(t, err)
	}
	assert.Empty(t, second.Writes(home, a, b))
	assertUntouched(t, source)
	assertUntouched(t, child)

	// Clean-up waits for the other controller, and leaves its finalizers.
	remove(t, source)
	await(t, a, "config", func(c *assert.CollectT, child *corev1.ConfigMap) { assert.NotNil(c, child.DeletionTimestamp) })
	_, err := m.Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(source)})
	require.NoError(t, err)
	assert.Empty(t, second.Writes(home))
	patch(t, child, `{"metadata":{"finalizers":null}}`)
	await(t, home, "config", func(c *assert.CollectT, source *corev1.ConfigMap) {
		assert.Equal(c, []string{"other.example/a", "other.example/z"}, source.Finalizers)
	})
}

func TestAUsersObjectAndAUsersCloneSurvive(t *testing.T) {
	o := startMirror(t)
	home, a, b := threeNamespaces(t)
	blocker := controlplane.Create(t, admin, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: b, Name: "config"}})
	source := createSource(t, home, "config", a, b)
	clone := awaitMirror(t, source, a)
	clone.Name, clone.ResourceVersion = "my-copy", ""
	controlplane.Create(t, admin, clone)
	expectEvent(t, source, "Conflict", b+"/config: the name is taken")
	assertUntouched(t, blocker)
	assert.Empty(t, o.Writes(b))

	remove(t, blocker)
	child := awaitMirror(t, source, b)
	expectEvent(t, source, "Suspect", a+"/my-copy")
	remove(t, source)
	awaitGone(t, source, child)
	assertUntouched(t, clone)
}

func TestABlockerThatTheCacheCannotSeeIsReported(t *testing.T) {
	startMirrorIn(t, newOperator(), marker, ctrl.Options{Cache: cache.Options{
		ByObject: map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {Label: labels.Set{"team": "blue"}.AsSelector()}},
	}})
	home, a, _ := threeNamespaces(t)
	blocker := controlplane.Create(t, admin, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: a, Name: "config"}})
	expectEvent(t, createSource(t, home, "config", a), "Conflict", "not made for this owner")
	assertUntouched(t, blocker)
}

func TestAMirrorFollowsItsSourceAndKeepsOthersKeys(t *testing.T) {
	startMirror(t)
	home, a, b := threeNamespaces(t)
	source := createSource(t, home, strings.Repeat("a", 253), a, b)
	child, other := awaitMirror(t, source, a), awaitMirror(t, source, b)
	key := child.Labels[markerKey]
	assert.Equal(t, strs{"team": "blue", markerKey: key}, child.Labels)
	assert.Equal(t, "hello", child.Annotations["note"])
	assert.NotContains(t, child.Annotations, annotation)
	assert.Empty(t, child.Finalizers)
	assert.Empty(t, child.OwnerReferences)

	patch(t, child, `{"metadata":{"labels":{"tier":"mine","`+markerKey+`":null}}}`)
	await(t, a, source.Name, func(c *assert.CollectT, child *corev1.ConfigMap) { assert.Equal(c, key, child.Labels[markerKey]) })

	patch(t, source, `{"metadata":{"labels":{"team":null,"tier":"db"},"annotations":{"note":null,"`+annotation+`":"`+a+`"}},"data":{"from":null,"new":"1"}}`)
	child = awaitMirror(t, source, a)
	assert.Equal(t, strs{"tier": "mine", markerKey: key}, child.Labels)
	assert.NotContains(t, child.Annotations, "note")
	expectEvent(t, source, "Contested", "tier")
	awaitGone(t, other)

	patch(t, source, `{"metadata":{"annotations":{"`+annotation+`":"Typo"}}}`)
	expectEvent(t, source, "BadAnnotation", "upper-case")
	assertUntouched(t, child)

	patch(t, source, `{"metadata":{"annotations":{"`+annotation+`":null}}}`)
	awaitGone(t, child)
	await(t, home, source.Name, func(c *assert.CollectT, source *corev1.ConfigMap) { assert.Empty(c, source.Finalizers) })
}

func TestSourcesWithCollidingKeysLeaveEachOtherAlone(t *testing.T) {
	startMirrorIn(t, newOperator(), hashkey.MustNewMarker(markerKey, hashkey.WithHash(func(names.ID) string { return "same" })), ctrl.Options{})
	home, a, _ := threeNamespaces(t)
	one, two := createSource(t, home, "one", a), createSource(t, home, "two", a)
	first, second := awaitMirror(t, one, a), awaitMirror(t, two, a)
	require.Equal(t, first.Labels, second.Labels)
	remove(t, one)
	awaitGone(t, one, first)
	assertUntouched(t, second)
}

func TestOfTwoSourcesThatWantOneNameTheFirstKeepsIt(t *testing.T) {
	startMirror(t)
	a, b, shared := threeNamespaces(t)
	name := strings.Repeat("a", 253)
	winner := createSource(t, a, name, shared)
	child := awaitMirror(t, winner, shared)
	loser := createSource(t, b, name, shared)
	expectEvent(t, loser, "Conflict", "a child of ConfigMap/"+a+"/")
	assertUntouched(t, child)
	remove(t, winner)
	awaitMirror(t, loser, shared)
}

func TestARecreatedSourceGetsItsMirrors(t *testing.T) {
	o := startMirror(t)
	home, a, b := threeNamespaces(t)
	source := createSource(t, home, "config", a)
	child := awaitMirror(t, source, a)
	remove(t, source)
	awaitGone(t, source, child)
	source = createSource(t, home, "config", a, b)
	kept, dropped := awaitMirror(t, source, a), awaitMirror(t, source, b)

	// Again, behind the operator's back and with a new UID, as in a restore.
	o.Stop()
	patch(t, source, `{"metadata":{"finalizers":null}}`)
	remove(t, source)
	createSource(t, home, "config", a)
	o = startMirror(t)
	awaitGone(t, dropped)
	assertUntouched(t, kept)
	assert.Empty(t, o.Writes(a))
}

func TestCleanUpResumesAfterARestart(t *testing.T) {
	home, a, b := threeNamespaces(t)
	o := newOperator()
	o.Refuse = func(r *http.Request) bool { return r.Method == http.MethodDelete && strings.Contains(r.URL.Path, b) }
	startMirrorIn(t, o, marker, ctrl.Options{})
	source := createSource(t, home, "config", a, b)
	first, second := awaitMirror(t, source, a), awaitMirror(t, source, b)
	remove(t, source)
	awaitGone(t, first)
	o.Stop()
	assertUntouched(t, second)
	await(t, home, "config", func(c *assert.CollectT, source *corev1.ConfigMap) { assert.True(c, finalizer.In(source)) })

	o = startMirror(t)
	awaitGone(t, second, source)
	assert.Equal(t, []string{"DELETE /api/v1/namespaces/" + b + "/configmaps/config"}, o.Writes(a, b))
}
