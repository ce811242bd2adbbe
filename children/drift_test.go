package children_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/applyconfigurations"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/children/childrentest"
)

func ofKinds(kinds ...client.Object) func(*children.Config) {
	return func(c *children.Config) { c.Kinds = kinds }
}

// manifest parses an object, and names it home/a.
func manifest(t *testing.T, text string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(text), obj))
	obj.SetNamespace("home")
	obj.SetName("a")
	return obj
}

func applying(obj *unstructured.Unstructured, opts ...children.Option) children.Child {
	return children.Apply(client.ApplyConfigurationFromUnstructured(obj), opts...)
}

// storedA reads the object home/a into obj.
func storedA[T client.Object](w *world, obj T) T {
	w.t.Helper()
	require.NoError(w.t, w.Get(w.t.Context(), client.ObjectKey{Namespace: "home", Name: "a"}, obj))
	return obj
}

func (w *world) patchAsUser(obj client.Object, merge string) {
	w.t.Helper()
	require.NoError(w.t, w.Patch(w.t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(merge)), client.FieldOwner("user")))
}

func TestApplyPutsBackTheOrderOfKeyedItemsAndNotOfASet(t *testing.T) {
	w := newWorld(t, ofKinds(&corev1.Pod{}))
	want := applying(manifest(t, `{apiVersion: v1, kind: Pod, metadata: {finalizers: [example.com/a, example.com/b]},
		spec: {containers: [{name: main, env: [{name: A, value: "1"}, {name: B, value: "1"}]}]}}`))
	w.sync(want)
	pod := storedA(w, &corev1.Pod{})
	slices.Reverse(pod.Finalizers)
	require.NoError(t, w.Update(t.Context(), pod))
	w.sync(want)
	assert.Empty(t, w.requests)

	slices.Reverse(pod.Spec.Containers[0].Env)
	require.NoError(t, w.Update(t.Context(), pod))
	w.sync(want)
	assert.Equal(t, "A", storedA(w, &corev1.Pod{}).Spec.Containers[0].Env[0].Name)
}

func TestApplyTakesAnEmptyProtocolForNone(t *testing.T) {
	for _, protocol := range []string{`""`, "null"} {
		w := newWorld(t, ofKinds(&corev1.Pod{}))
		for _, requests := range []int{1, 0} {
			w.sync(applying(manifest(t, `{apiVersion: v1, kind: Pod, spec: {containers: [{name: a, ports: [{containerPort: 80, protocol: `+protocol+`}]}]}}`)))
			assert.Len(t, w.requests, requests, protocol)
		}
	}
}

func TestAProtocolIsTheOnlyKeyOfABuiltInListThatHasADefault(t *testing.T) {
	typed, err := applyconfigurations.NewTypeConverter(clientgoscheme.Scheme).ObjectToTyped(untyped("v1", "Pod", "home", "a"))
	require.NoError(t, err)
	var defaulted []string
	for _, named := range typed.Schema().Types {
		if named.Map == nil {
			continue
		}
		for _, field := range named.Fields {
			list := field.Type.Inlined.List
			if list == nil {
				continue
			}
			item, _ := typed.Schema().Resolve(list.ElementType)
			for _, name := range list.Keys {
				if key, _ := item.FindField(name); key.Default != nil && key.Default != "" && key.Default != 0 {
					defaulted = append(defaulted, name)
				}
			}
		}
	}
	assert.Equal(t, []string{"protocol"}, slices.Compact(defaulted))
}

func TestApplySendsNothingForAnAtomicValueThatTheServerRewrote(t *testing.T) {
	w := newWorld(t, ofKinds(&corev1.Pod{}))
	for _, requests := range []int{1, 0} {
		w.sync(applying(manifest(t, `{apiVersion: v1, kind: Pod, spec: {containers: [{name: a,
			env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1024Mi}}}]}]}}`)))
		assert.Len(t, w.requests, requests)
	}
}

func TestUnderWatchAValueThatTheServerDropsIsAppliedOnce(t *testing.T) {
	o := newOperator(t, ofKinds(&corev1.Secret{}))
	o.run(nil)
	// The stored form of this data differs from the config's, which has a line break.
	want := applying(manifest(t, `{apiVersion: v1, kind: Secret, metadata: {labels: {app: a}}, data: {key: "YQ==\n"}}`))
	o.sync(want)
	secret := storedA(o.world, &corev1.Secret{})
	for _, c := range []struct {
		edit     string
		requests int
	}{
		{`{}`, 0},
		{`{"metadata":{"labels":{"theirs":"1"}}}`, 0},
		{`{"metadata":{"labels":{"app":"b"}}}`, 1},
		{`{"data":{"key":"Yg=="}}`, 1},
		{`{"data":{"theirs":"Yg=="}}`, 0},
	} {
		o.patchAsUser(secret, c.edit)
		o.awaitCache(secret)
		o.sync(want)
		assert.Len(t, o.requests, c.requests, c.edit)
	}
	o.sync(children.Apply(corev1ac.Secret("a", "home").WithLabels(strs{"app": "a"}).WithStringData(strs{"key": "c"})))
	assert.Equal(t, "c", string(storedA(o.world, &corev1.Secret{}).Data["key"]))
}

func TestApplyRepairsAStatusOnlyWhereTheServerStoresIt(t *testing.T) {
	example := untyped("example.com/v1", "Widget", "home", "example")
	w := newWorld(t, ofKinds(&corev1.Pod{}, example))
	w.Cluster = childrentest.New(nil, example, w.owner)
	w.config.Client, w.config.Live = w.cachedClient(), w.liveReader()
	w.restart()
	w.rereadOwner()
	pod := applying(manifest(t, `{apiVersion: v1, kind: Pod, status: {phase: Running}}`))
	widget := manifest(t, `{apiVersion: example.com/v1, kind: Widget, status: {phase: Ready}}`)
	w.sync(pod, applying(widget))
	for _, status := range []string{`{"phase":"Failed"}`, `{"phase":null}`, `null`} {
		w.patchAsUser(widget.DeepCopy(), `{"status":`+status+`}`)
		w.sync(pod, applying(widget))
		assert.Equal(t, []string{"apply Widget/home/a"}, w.requests, status)
		assert.Equal(t, widget.Object["status"], storedA(w, widget.DeepCopy()).Object["status"])
	}
}

func TestUnderWatchARewrittenChildThatWasHeldBackIsNotAppliedAgain(t *testing.T) {
	o := newOperator(t, ofKinds(&corev1.Secret{}, &corev1.ConfigMap{}))
	o.run(nil)
	rewritten := applying(manifest(t, `{apiVersion: v1, kind: Secret, data: {key: "YQ==\n"}}`))
	sync := func(ready bool) {
		o.sync(byApply("home", "a", v1, children.Await(func(*corev1.ConfigMap) bool { return ready })), rewritten)
	}
	sync(true)
	o.awaitCache(o.read("home", "a"))
	o.awaitCache(storedA(o.world, &corev1.Secret{}))
	sync(false)
	sync(true)
	assert.Empty(t, o.requests)
}
