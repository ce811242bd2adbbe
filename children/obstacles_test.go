package children_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kinship/kinship/children"
)

const homeService = "Service/home/a"

func serviceOf(t *testing.T, spec string) *unstructured.Unstructured {
	return manifest(t, `{apiVersion: v1, kind: Service, spec: {`+spec+`}}`)
}

// withBothCaches runs a test with a cache that has managedFields, and with one that strips them.
func withBothCaches(t *testing.T, test func(t *testing.T, w *world)) {
	kinds := ofKinds(&corev1.Service{}, &appsv1.StatefulSet{})
	t.Run("whole", func(t *testing.T) { test(t, newWorld(t, kinds)) })
	t.Run("stripped", func(t *testing.T) {
		w := newWorld(t, kinds)
		w.stripCache()
		test(t, w)
	})
}

func TestARenumberedPortIsPutBack(t *testing.T) {
	withBothCaches(t, func(t *testing.T, w *world) {
		want := []children.Child{applying(serviceOf(t, `ports: [{name: web, port: 80}]`)), applying(workload(t, `containers: [{name: a, ports: [{name: web, containerPort: 80}]}]`))}
		w.watched().sync(want...)
		w.patchAsUser(objectNamed(homeService), `{"spec":{"ports":[{"name":"web","port":81},{"name":"theirs","port":90}]}}`)
		w.patchAsUser(objectNamed(homeSet), `{"spec":{"template":{"spec":{"containers":[{"name":"a","ports":[{"name":"web","containerPort":81}]}]}}}}`)
		w.sync(want...)
		assert.ElementsMatch(t, []corev1.ServicePort{{Name: "web", Port: 80, Protocol: "TCP"}, {Name: "theirs", Port: 90, Protocol: "TCP"}}, storedA(w, &corev1.Service{}).Spec.Ports)
		assert.Equal(t, []corev1.ContainerPort{{Name: "web", ContainerPort: 80, Protocol: "TCP"}}, w.podSpec().Containers[0].Ports)
		w.sync(want...)
		assert.Empty(t, w.requests)
	})
}

// The fake cluster sets no defaults, so a user's patch stands for the server's.
func TestTheSettingsOfAnEarlierStrategyAreRemoved(t *testing.T) {
	withBothCaches(t, func(t *testing.T, w *world) {
		strategy := func(name string) children.Child {
			return applying(manifest(t, `{apiVersion: apps/v1, kind: StatefulSet, spec: {updateStrategy: {type: `+name+`}}}`))
		}
		w.sync(strategy("RollingUpdate"))
		w.patchAsUser(objectNamed(homeSet), `{"spec":{"updateStrategy":{"rollingUpdate":{"partition":1}}}}`)
		w.requireIdle(strategy("RollingUpdate"))
		w.sync(strategy("OnDelete"))
		assert.Equal(t, appsv1.StatefulSetUpdateStrategy{Type: "OnDelete"}, storedA(w, &appsv1.StatefulSet{}).Spec.UpdateStrategy)
		w.requireIdle(strategy("OnDelete"))
	})
}

func TestADroppedServiceAccountNameTakesItsAliasWithIt(t *testing.T) {
	withBothCaches(t, func(t *testing.T, w *world) {
		w.sync(applying(workload(t, `hostname: a, serviceAccountName: admin`)))
		w.patchAsUser(objectNamed(homeSet), `{"spec":{"template":{"spec":{"serviceAccount":"admin"}}}}`)
		want := applying(workload(t, `hostname: a`))
		w.sync(want)
		assert.Equal(t, corev1.PodSpec{Hostname: "a"}, w.podSpec())

		w.patchAsUser(objectNamed(homeSet), `{"spec":{"template":{"spec":{"serviceAccount":"theirs","serviceAccountName":"theirs"}}}}`)
		w.requireIdle(want)
		w.sync(applying(workload(t, `hostname: b`)))
		assert.Equal(t, corev1.PodSpec{Hostname: "b", ServiceAccountName: "theirs", DeprecatedServiceAccount: "theirs"}, w.podSpec())
	})
}

func TestDroppingClusterIPNoneIsAnErrorOrAReplacement(t *testing.T) {
	withBothCaches(t, func(t *testing.T, w *world) {
		w.sync(applying(serviceOf(t, `clusterIP: None, ports: [{port: 80}]`)))
		config := serviceOf(t, `ports: [{port: 80}]`)
		err := w.requireRefused(homeService, applying(config))
		assert.True(t, apierrors.IsInvalid(err), "%v", err)
		assert.ErrorContains(t, err, "clusterIP")
		for range 2 {
			w.sync(applying(config, replace))
		}
		assert.Empty(t, storedA(w, &corev1.Service{}).Spec.ClusterIP)
	})
}

func TestAnotherWritersHeadlessServiceIsNeverReplaced(t *testing.T) {
	withBothCaches(t, func(t *testing.T, w *world) {
		w.createAs("helm", serviceOf(t, `clusterIP: None, ports: [{port: 80}]`))
		config := serviceOf(t, `ports: [{port: 80}]`)
		assert.ErrorContains(t, w.requireRefused(homeService, applying(config, children.Adopt(), fromHelm, replace)), "clusterIP")
		w.sync(applying(config, children.Adopt(), replace))
		w.requireIdle(applying(config, replace))
		assert.Equal(t, "None", storedA(w, &corev1.Service{}).Spec.ClusterIP)
	})
}

func TestNullDataIsAsIfAbsent(t *testing.T) {
	w := newWorld(t)
	want := []children.Child{applying(configMapOf(t, `data: null`)), applying(manifest(t, `{apiVersion: v1, kind: Secret, data: null, stringData: {a: b}}`))}
	w.sync(want...)
	assert.Equal(t, map[string][]byte{"a": []byte("b")}, storedA(w, &corev1.Secret{}).Data)
	w.edit("home", "a", func(m *corev1.ConfigMap) { m.Data = v1 })
	w.requireIdle(want...)
}

func TestAVariableThatIsGivenTwiceIsNamed(t *testing.T) {
	w := newWorld(t, ofKinds(&appsv1.StatefulSet{}))
	twice := workload(t, `containers: [{name: app, env: [{name: MODE, value: a}, {name: B}, {name: MODE, value: b}]}]`)
	_, err := w.try(applying(twice))
	assert.ErrorContains(t, err, "MODE twice")

	w.createAs("helm", twice.DeepCopy())
	assert.ErrorContains(t, w.requireRefused(homeSet, applying(twice, children.Adopt(), fromHelm)), "MODE twice")
	w.sync(applying(workload(t, `containers: [{name: app, env: [{name: MODE, value: b}]}]`), children.Adopt(), fromHelm))
	assert.Equal(t, []corev1.EnvVar{{Name: "MODE", Value: "b"}}, w.podSpec().Containers[0].Env)
}

func TestAReplacePathPassesThroughAList(t *testing.T) {
	imageOf := func(set *unstructured.Unstructured) any {
		containers, _, _ := unstructured.NestedSlice(set.Object, "spec", "template", "spec", "containers")
		return containers[0].(map[string]any)["image"]
	}
	w := newWorld(t, ofKinds(&appsv1.StatefulSet{}), admitting(func(stored, next *unstructured.Unstructured) bool { return imageOf(stored) == imageOf(next) }))
	at := func(key string) children.Option {
		return children.Replace(metav1.DeletePropagationBackground, "spec", "template", "spec", "containers", key)
	}
	w.sync(applying(workload(t, `containers: [{name: a, image: "1"}]`)))
	next := workload(t, `containers: [{name: a, image: "2"}]`)
	_ = w.requireRefused(homeSet, applying(next, at("args")))
	require.Len(t, w.sync(applying(next, at("image"))).Pending, 1)
	require.Len(t, w.sync(applying(next, at("image"))).Created, 1)
}
