package children_test

import (
	"encoding/json"
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
)

func TestACreateOnlyFieldKeepsItsValueOrAbsenceWhateverTheConfigSays(t *testing.T) {
	once := children.CreateOnly("data", "v")
	for name, c := range map[string]struct {
		first strs
		edit  func(*corev1.ConfigMap)
		want  strs
	}{
		"as created":      {v1, func(*corev1.ConfigMap) {}, v1},
		"never set":       {nil, func(*corev1.ConfigMap) {}, nil},
		"changed by hand": {v1, func(m *corev1.ConfigMap) { m.Data = strs{"v": "3"} }, strs{"v": "3"}},
		"added by hand":   {nil, func(m *corev1.ConfigMap) { m.Data = strs{"v": "3"} }, strs{"v": "3"}},
		"removed by hand": {v1, func(m *corev1.ConfigMap) { m.Data = nil }, nil},
		"an empty string": {strs{"v": ""}, func(*corev1.ConfigMap) {}, strs{"v": ""}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sync(byApply("home", "a", c.first, once))
			w.edit("home", "a", c.edit)
			for _, data := range []strs{v2, nil} {
				w.sync(byApply("home", "a", data, once))
				assert.Empty(t, w.requests)
			}
			for version, data := range map[string]strs{"1": v2, "2": nil} {
				w.sync(children.Apply(corev1ac.ConfigMap("a", "home").WithLabels(strs{"version": version}).WithData(data), once))
				assert.Equal(t, []string{"get ConfigMap/home/a", "apply ConfigMap/home/a"}, w.requests)
				assert.Equal(t, c.want, w.read("home", "a").Data)
			}
		})
	}
}

func TestCreateOnlyCanBeAddedAndRemoved(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		w.sync(child("home", "a", v1))
		w.sync(byApply("home", "a", nil, children.CreateOnly("data", "v")))
		assert.Equal(t, v1, w.read("home", "a").Data)
		w.sync(byApply("home", "a", v2))
		assert.Equal(t, v2, w.read("home", "a").Data)
	})
}

func TestCreateOnlyNamesAPasswordByDataOrStringData(t *testing.T) {
	for _, path := range [][]string{{"data", "password"}, {"stringData", "password"}} {
		w := newWorld(t)
		once := children.CreateOnly(path...)
		w.sync(children.Apply(corev1ac.Secret("a", "home").WithStringData(strs{"password": "first", "user": "a"}), once))
		w.sync(children.Apply(corev1ac.Secret("a", "home").WithData(map[string][]byte{"password": []byte("second"), "user": []byte("a")}), once))
		assert.Empty(t, w.requests)
		w.sync(children.Apply(corev1ac.Secret("a", "home").WithStringData(strs{"password": "third", "user": "b"}), once))
		assert.Equal(t, map[string][]byte{"password": []byte("first"), "user": []byte("b")}, storedA(w, &corev1.Secret{}).Data)
	}
}

func TestCreateOnlyMayBeRepeatedAndNameALabel(t *testing.T) {
	w := newWorld(t)
	for _, value := range []string{"1", "2"} {
		config := corev1ac.ConfigMap("a", "home").WithLabels(strs{"example.com/a": value, "b": value}).WithData(strs{"v": value})
		w.sync(children.Apply(config, children.CreateOnly("metadata", "labels", "example.com/a"), children.CreateOnly("data")))
	}
	child := w.read("home", "a")
	assert.Subset(t, child.Labels, strs{"example.com/a": "1", "b": "2"})
	assert.Equal(t, v1, child.Data)
}

func TestCreateOnlyKeepsOneKeyOfAnAtomicMap(t *testing.T) {
	w := newWorld(t, ofKinds(&corev1.Service{}))
	sync := func(selector strs) strs {
		w.sync(children.Apply(corev1ac.Service("a", "home").WithSpec(corev1ac.ServiceSpec().WithSelector(selector)),
			children.CreateOnly("spec", "selector", "role")))
		return storedA(w, &corev1.Service{}).Spec.Selector
	}
	edit := func(selector strs) {
		service := storedA(w, &corev1.Service{})
		service.Spec.Selector = selector
		require.NoError(t, w.Update(t.Context(), service, client.FieldOwner("user")))
	}
	sync(strs{"app": "1", "role": "blue"})
	edit(strs{"app": "1", "role": "green"})
	assert.Equal(t, strs{"app": "2", "role": "green"}, sync(strs{"app": "2", "role": "blue"}))
	edit(strs{"app": "3", "role": "red"})
	assert.Equal(t, strs{"app": "3", "role": "red"}, sync(nil), "the config no longer gives the map")
}

func TestCreateOnlyLeavesAnotherAppliersPartsToIt(t *testing.T) {
	w := newWorld(t)
	sync := func(version string) {
		w.sync(children.Apply(corev1ac.ConfigMap("a", "home").WithLabels(strs{"version": version}).WithData(v1).WithFinalizers("example.com/a"),
			children.CreateOnly("data"), children.CreateOnly("metadata", "finalizers")))
	}
	sync("1")
	theirs := corev1ac.ConfigMap("a", "home").WithData(strs{"theirs": "1"}).WithFinalizers("example.com/b")
	require.NoError(t, w.Apply(t.Context(), theirs, client.FieldOwner("other")))
	sync("2")
	assert.Equal(t, strs{"v": "1", "theirs": "1"}, w.read("home", "a").Data)
	require.NoError(t, w.Apply(t.Context(), corev1ac.ConfigMap("a", "home"), client.FieldOwner("other")))
	assert.Equal(t, v1, w.read("home", "a").Data)
	assert.Equal(t, []string{"example.com/a"}, w.read("home", "a").Finalizers)
}

func TestCreateOnlyWritesNothingUnlessItHasReadTheCurrentValue(t *testing.T) {
	w := newWorld(t)
	once := children.CreateOnly("data", "v")
	w.sync(byApply("home", "a", v1, once))
	next := byApply("home", "a", strs{"v": "2", "new": "1"}, once)

	down := errors.New("down")
	w.refuse("get ConfigMap", down)
	_, err := w.try(next)
	assert.ErrorIs(t, err, down)
	assert.Empty(t, w.writes())

	w.once("apply", func() { w.edit("home", "a", func(m *corev1.ConfigMap) { m.Data["v"] = "3" }) })
	w.freezeCache()
	for range 2 {
		_, err = w.try(next)
		assert.True(t, apierrors.IsConflict(err), "%v", err)
	}
	assert.Equal(t, strs{"v": "3"}, w.read("home", "a").Data)
}

func TestABadCreateOnlyPathIsRefusedBeforeAnyWrite(t *testing.T) {
	for cause, paths := range map[string][][]string{
		"as an argument": {{}, {"spec", ""}, {"spec.hostname"}, {"/spec/hostname"}},
		"a single value": {{"spec", "hostNetwork", "a"}, {"spec", "containers", "name", "a"}, {"spec", "tolerations", "key", "a"}},
		"no such field":  {{"spec", "hostnam"}, {"Spec"}, {"spec", "containers", "0", "image"}, {"spec", "tolerations", "kee"}},
		"name and marks": {
			{"kind"}, {"apiVersion"}, {"metadata"}, {"metadata", "name"}, {"metadata", "namespace"}, {"metadata", "ownerReferences"},
			{"metadata", "labels"}, {"metadata", "annotations"}, {"metadata", "labels", markerKey}, {"metadata", "annotations", markerKey + ".applied"},
			{"metadata", "labels", markerKey + ".retained"},
		},
	} {
		for _, path := range paths {
			w := newWorld(t, ofKinds(&corev1.Pod{}, &corev1.ConfigMap{}))
			_, err := w.try(byApply("home", "a", v1), children.Apply(podConfig(), children.CreateOnly(path...)))
			assert.ErrorIs(t, err, hashkey.ErrInvalid, path)
			assert.ErrorContains(t, err, cause, path)
			assert.Empty(t, w.requests)
		}
	}
}

func TestAPathThroughAValueThatOnlyTheStoredChildHasIsRefused(t *testing.T) {
	w := newWorld(t, ofKinds(untyped("v1", "Service", "", "")))
	w.sync(applying(manifest(t, `{apiVersion: v1, kind: Service, spec: {ports: [{port: 80}]}}`)))
	_, err := w.try(applying(manifest(t, `{apiVersion: v1, kind: Service}`), children.CreateOnly("spec", "ports", "port", "a")))
	assert.ErrorIs(t, err, hashkey.ErrInvalid)
	assert.Empty(t, w.writes())
}

func TestCreateOnlyAndReplaceAreOnlyForApply(t *testing.T) {
	for name, option := range map[string]children.Option{"CreateOnly": children.CreateOnly("data"), "Replace": replace} {
		for _, child := range []children.Child{byUpdate("home", "a", v1, option), children.Keep(&corev1.ConfigMap{ObjectMeta: named("home", "a")}, option)} {
			w := newWorld(t)
			_, err := w.try(child)
			assert.ErrorIs(t, err, hashkey.ErrInvalid)
			assert.ErrorContains(t, err, name+" is for Apply")
			assert.Empty(t, w.requests)
		}
	}
}

func TestACreateOnlyFieldIsNotCreatedLaterAlongWithItsParent(t *testing.T) {
	w := newWorld(t, ofKinds(&corev1.Pod{}))
	once := children.CreateOnly("spec", "securityContext", "runAsUser")
	w.sync(applying(manifest(t, `{apiVersion: v1, kind: Pod, spec: {hostname: a}}`), once))
	w.sync(applying(manifest(t, `{apiVersion: v1, kind: Pod, spec: {hostname: b, securityContext: {runAsUser: 1}}}`), once))
	assert.Equal(t, corev1.PodSpec{Hostname: "b"}, storedA(w, &corev1.Pod{}).Spec)
}

func TestTheHashOfAConfigWithCreateOnlyMatchesTheGoldenVectors(t *testing.T) {
	for _, file := range []string{"testdata/golden_createonly.json", "testdata/golden_lists.json"} {
		checkCreateOnlyVectors(t, file)
	}
}

func checkCreateOnlyVectors(t *testing.T, file string) {
	var vectors []struct {
		Config  *unstructured.Unstructured
		Path    []string
		Hashed  map[string]any
		Applied string
	}
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &vectors))
	require.NotEmpty(t, vectors)
	for _, v := range vectors {
		hash, err := hashkey.Content(v.Hashed, hashkey.KeepNulls())
		require.NoError(t, err)
		assert.Equal(t, v.Applied, "kinship"+hash)
		w := newWorld(t, ofKinds(v.Config))
		w.sync(applying(v.Config, children.CreateOnly(v.Path...)))
		assert.Equal(t, v.Applied, storedA(w, v.Config).GetAnnotations()[markerKey+".applied"])
	}
}

func TestACreateOnlyPathAppliesToEachItemOfAList(t *testing.T) {
	w := newWorld(t, ofKinds(&appsv1.StatefulSet{}))
	once := children.CreateOnly("spec", "template", "spec", "containers", "image")
	w.sync(applying(workload(t, `containers: [{name: a, image: "1"}, {name: b, image: "1"}, {name: c}]`), once))
	w.writeAs("user", workload(t, `containers: [{name: b, image: theirs}]`))
	w.requireIdle(applying(workload(t, `containers: [{name: a, image: "2"}, {name: b}, {name: c, image: "2"}]`), once))
	w.sync(applying(workload(t, `containers: [{name: new, image: "2"}, {name: c, image: "2"}, {name: b, image: "2"}, {name: a}]`), once))
	assert.Equal(t, []corev1.Container{{Name: "new", Image: "2"}, {Name: "c"}, {Name: "b", Image: "theirs"}, {Name: "a", Image: "1"}}, w.podSpec().Containers)
}

func TestACreateOnlyPathPassesThroughAnAtomicList(t *testing.T) {
	w := newWorld(t, ofKinds(&appsv1.StatefulSet{}))
	once := children.CreateOnly("spec", "template", "spec", "tolerations", "value")
	w.sync(applying(workload(t, `tolerations: [{key: a, value: "1"}]`), once))
	w.writeAs("user", workload(t, `tolerations: [{key: a, value: theirs}]`))
	want := applying(workload(t, `tolerations: [{key: a, value: "2"}]`), once)
	w.sync(want) // takes the list back
	w.requireIdle(want)
	w.sync(applying(workload(t, `tolerations: [{key: a, value: "2"}, {key: b, value: "2"}]`), once))
	assert.Equal(t, []corev1.Toleration{{Key: "a", Value: "theirs"}, {Key: "b", Value: "2"}}, w.podSpec().Tolerations)
}
