package children_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

var replace = children.Replace(metav1.DeletePropagationBackground)

func immutable(data strs, opts ...children.Option) children.Child {
	return children.Apply(corev1ac.ConfigMap("a", "home").WithImmutable(true).WithData(data), opts...)
}

func TestReplaceDeletesAndCreatesAChildWhoseFieldCannotChange(t *testing.T) {
	w := newWorld(t)
	w.sync(immutable(v1, replace), byApply("home", "old", v1))

	report := w.sync(immutable(v2, replace))
	assert.Equal(t, children.Report{Pending: ids("home/a", "home/old")}, report)
	assert.Equal(t, []string{"apply ConfigMap/home/a", "create ConfigMap/home/a", "get Deployment/home/app", "delete ConfigMap/home/a"}, w.requests)

	report = w.sync(immutable(v2, replace))
	assert.Equal(t, children.Report{Created: ids("home/a"), Deleted: ids("home/old")}, report)
	assert.Equal(t, v2, w.read("home", "a").Data)
	w.sync(immutable(v2, replace))
	assert.Empty(t, w.requests)
}

func TestReplaceDeletesWithItsPolicyAndWaitsForTheName(t *testing.T) {
	for policy, finalizer := range map[metav1.DeletionPropagation]string{
		metav1.DeletePropagationForeground: metav1.FinalizerDeleteDependents, metav1.DeletePropagationOrphan: metav1.FinalizerOrphanDependents,
	} {
		w := newWorld(t)
		w.sync(immutable(v1))
		for range 2 {
			assert.Equal(t, ids("home/a"), w.sync(immutable(v2, children.Replace(policy))).Pending)
		}
		assert.Empty(t, w.requests)
		assert.Equal(t, []string{finalizer}, w.read("home", "a").Finalizers)
		w.collect()
		assert.Equal(t, ids("home/a"), w.sync(immutable(v2, children.Replace(policy))).Created)
	}
}

func TestReplaceUpdatesAChildThatCanBeUpdated(t *testing.T) {
	w := newWorld(t)
	w.sync(byApply("home", "a", v1, replace))
	w.sync(byApply("home", "a", v2, replace))
	assert.Equal(t, []string{"apply ConfigMap/home/a"}, w.requests)
}

func TestReplaceCountsASecretsData(t *testing.T) {
	w := newWorld(t)
	for _, password := range []string{"first", "second", "second"} {
		w.sync(children.Apply(corev1ac.Secret("a", "home").WithImmutable(true).WithStringData(strs{"password": password}), replace))
	}
	assert.Equal(t, "second", string(storedA(w, &corev1.Secret{}).Data["password"]))
}

func TestReplaceKeepsTheChildUnlessEveryConditionHolds(t *testing.T) {
	invalid := apierrors.NewInvalid(schema.GroupKind{Kind: "ConfigMap"}, "a", nil)
	editLabel := func(w *world) { w.edit("home", "a", func(m *corev1.ConfigMap) { m.Labels["app"] = "edited" }) }
	child := func(data strs, opts ...children.Option) children.Child {
		return children.Apply(corev1ac.ConfigMap("a", "home").WithLabels(strs{"app": "a"}).WithImmutable(true).WithData(data), opts...)
	}
	first, next := strs{"v": "1", "password": "a"}, strs{"v": "2", "password": "a"}
	once := children.CreateOnly("data", "password")
	for name, c := range map[string]struct {
		prepare func(*world)
		want    children.Child
		cause   string
	}{
		"no Replace":    {func(*world) {}, child(next), "children.Replace"},
		"another error": {func(w *world) { w.refuse("apply", errors.New("down")) }, child(next, replace), "down"},
		"the same config": {
			func(w *world) { editLabel(w); w.refuse("apply", invalid) }, child(first, replace), "written from this config",
		},
		"another CreateOnly value": {func(*world) {}, child(strs{"v": "2", "password": "b"}, replace, once), `CreateOnly["data" "password"]`},
		"no CreateOnly value":      {func(*world) {}, child(v2, replace, once), `CreateOnly["data" "password"]`},
		"a config that can't be created": {
			func(w *world) { w.refuse("create", errors.New("bad port")) }, child(next, replace), "bad port",
		},
		"a stale owner": {func(w *world) { w.patchOwner(`{"spec":{"paused":true}}`) }, child(next, replace), "the owner has changed"},
		"a child that changes meanwhile": {
			func(w *world) { w.once("delete", func() { editLabel(w) }) }, child(next, replace), "Operation cannot be fulfilled",
		},
		"a second owner": {func(w *world) {
			w.edit("home", "a", func(m *corev1.ConfigMap) {
				_, err := hashkey.MustNewMarker("other.example/owner").Stamp(m, names.MustParseID("Pod/home/other"), hashkey.Adopt())
				require.NoError(t, err)
			})
		}, child(next, replace), "another owner"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sync(child(first))
			c.prepare(w)
			report, err := w.try(c.want)
			assert.ErrorContains(t, err, c.cause)
			assert.Empty(t, report.Pending)
			assert.Equal(t, first, storedA(w, &corev1.ConfigMap{}).Data)
		})
	}
}

func TestReplaceGoesAheadWhenNoCreateOnlyValueWouldBeLost(t *testing.T) {
	w := newWorld(t)
	once := children.CreateOnly("data", "password")
	for _, v := range []string{"1", "2", "2"} {
		w.sync(immutable(strs{"v": v, "password": "a"}, replace, once))
	}
	assert.Equal(t, strs{"v": "2", "password": "a"}, w.read("home", "a").Data)
}

func TestReplaceOnlyWaitsForAChildThatWentMeanwhile(t *testing.T) {
	for _, request := range []string{"create", "delete"} {
		w := newWorld(t)
		w.sync(immutable(v1))
		w.once(request, func() { require.NoError(t, w.Delete(t.Context(), w.read("home", "a"))) })
		assert.Equal(t, ids("home/a"), w.sync(immutable(v2, replace)).Pending)
		assert.Nil(t, w.read("home", "a"))
	}
}

func TestReplaceTakesAStatefulSetThatOwnsItsClaimsOnlyByOrphaning(t *testing.T) {
	for policy, deleted := range map[metav1.DeletionPropagation]bool{
		metav1.DeletePropagationBackground: false, metav1.DeletePropagationForeground: false, metav1.DeletePropagationOrphan: true,
	} {
		w := newWorld(t, ofKinds(&appsv1.StatefulSet{}))
		w.sync(applying(manifest(t, `{apiVersion: apps/v1, kind: StatefulSet, spec: {serviceName: a, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}}`)))
		_, err := w.try(applying(manifest(t, `{apiVersion: apps/v1, kind: StatefulSet, spec: {serviceName: b}}`), children.Replace(policy)))
		assert.Equal(t, deleted, err == nil, "%s: %v", policy, err)
		assert.Equal(t, deleted, storedA(w, &appsv1.StatefulSet{}).DeletionTimestamp != nil, policy)
	}
}

func TestReplaceIsRefusedBeforeAnyWriteWhereItWouldLoseTooMuch(t *testing.T) {
	claim, volume := untyped("v1", "PersistentVolumeClaim", "home", "a"), untyped("v1", "PersistentVolume", "", "a")
	namespace, definition := untyped("v1", "Namespace", "", "a"), untyped("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "a")
	for cause, child := range map[string]children.Child{
		"Shared":                   immutable(v1, replace, children.Shared()),
		"Retain":                   immutable(v1, replace, children.Retain()),
		`policy ""`:                immutable(v1, children.Replace("")),
		`policy "background"`:      immutable(v1, children.Replace("background")),
		"PersistentVolumeClaim":    applying(claim, replace),
		"PersistentVolume":         applying(volume, replace),
		"Namespace":                applying(namespace, replace),
		"CustomResourceDefinition": applying(definition, replace),
	} {
		w := newWorld(t, ofKinds(&corev1.ConfigMap{}, claim, volume, namespace, definition))
		_, err := w.try(byApply("home", "b", v1), child)
		assert.ErrorIs(t, err, hashkey.ErrInvalid)
		assert.ErrorContains(t, err, "Replace")
		assert.ErrorContains(t, err, cause)
		assert.Empty(t, w.requests)
	}
}

func TestAnErrorPointsToReplaceOnlyWhereItIsAllowed(t *testing.T) {
	w := newWorld(t)
	w.sync(immutable(v1, children.Shared()))
	_, err := w.try(immutable(v2, children.Shared()))
	assert.True(t, apierrors.IsInvalid(err))
	assert.NotContains(t, err.Error(), "children.Replace")
}

func TestReplaceFollowsAChildsOwnOrphanFinalizer(t *testing.T) {
	w := newWorld(t)
	w.sync(immutable(v1, replace))
	w.edit("home", "a", func(obj *corev1.ConfigMap) { obj.Finalizers = []string{metav1.FinalizerOrphanDependents} })
	assert.Equal(t, ids("home/a"), w.sync(immutable(v2, replace)).Pending)
	w.collect()
	assert.Equal(t, ids("home/a"), w.sync(immutable(v2, replace)).Created)
}
