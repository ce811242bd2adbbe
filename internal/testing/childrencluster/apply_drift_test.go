package childrencluster

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/applyconfigurations"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/yaml"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// applier is a controller that may write any kind, and can be restarted.
type applier struct {
	*controller
	kinds   []client.Object
	options manager.Options

	deleteData func(owner, child client.Object) bool // from the next restart
}

func startApplier(t *testing.T, options cache.Options, kinds ...client.Object) *applier {
	c := &controller{Operator: &controlplane.Operator{}, t: t, home: controlplane.Namespace(t, admin)}
	c.owner = controlplane.Create(t, admin, &corev1.ServiceAccount{ObjectMeta: c.named("owner")})
	options.DefaultNamespaces = map[string]cache.Config{c.home: {}}
	a := &applier{controller: c, kinds: kinds, options: manager.Options{Cache: options}}
	a.restart()
	return a
}

func (a *applier) restart() {
	if a.Stop != nil {
		a.Stop()
	}
	a.startSet(a.options, func(config *children.Config) { config.Kinds, config.DeleteData = a.kinds, a.deleteData })
}

// pass runs one pass that must succeed, and returns its requests.
func (a *applier) pass(want ...children.Child) []string {
	a.t.Helper()
	_, requests, err := a.try(want...)
	require.NoError(a.t, err)
	return requests
}

// refresh reads obj from the server, and waits until the Set's cache has that version.
func refresh[T client.Object](a *applier, obj T) T {
	a.t.Helper()
	now := controlplane.Await(a.t, admin, obj)
	a.awaitCached(now)
	return now
}

// manifest parses a config, and names it "a".
func (a *applier) manifest(text string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	require.NoError(a.t, yaml.Unmarshal([]byte(text), obj))
	obj.SetNamespace(a.home)
	obj.SetName("a")
	return obj
}

func applying(obj *unstructured.Unstructured, opts ...children.Option) children.Child {
	return children.Apply(client.ApplyConfigurationFromUnstructured(obj), opts...)
}

func recode[T any](t *testing.T, from *unstructured.Unstructured, to T) T {
	data, err := json.Marshal(from)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, to))
	return to
}

func typedLike(t *testing.T, obj *unstructured.Unstructured) client.Object {
	typed, err := admin.Scheme().New(obj.GroupVersionKind())
	require.NoError(t, err)
	return recode(t, obj, typed.(client.Object))
}

func podsOf(spec *corev1ac.PodSpecApplyConfiguration) *corev1ac.PodTemplateSpecApplyConfiguration {
	return corev1ac.PodTemplateSpec().WithLabels(strs{"app": "a"}).WithSpec(spec)
}

func container(name, tag string) *corev1ac.ContainerApplyConfiguration {
	return corev1ac.Container().WithName(name).WithImage("registry.example/app:" + tag)
}

func (a *applier) deployment(spec *corev1ac.PodSpecApplyConfiguration) *appsv1ac.DeploymentApplyConfiguration {
	return appsv1ac.Deployment("a", a.home).WithSpec(appsv1ac.DeploymentSpec().
		WithSelector(metav1ac.LabelSelector().WithMatchLabels(strs{"app": "a"})).WithTemplate(podsOf(spec)))
}

func TestAFullConfigOfEachCommonKindIsAppliedOnce(t *testing.T) {
	t.Parallel()
	for name, form := range map[string]struct {
		typedKinds bool
		child      func(*testing.T, *unstructured.Unstructured) children.Child
	}{
		"a manifest":                 {false, func(_ *testing.T, obj *unstructured.Unstructured) children.Child { return applying(obj) }},
		"a manifest of a typed kind": {true, func(_ *testing.T, obj *unstructured.Unstructured) children.Child { return applying(obj) }},
		"an apply configuration": {true, func(t *testing.T, obj *unstructured.Unstructured) children.Child {
			return children.Apply(recode(t, obj, applyconfigurations.ForKind(obj.GroupVersionKind()).(runtime.ApplyConfiguration)))
		}},
		"a converted typed object": {true, func(t *testing.T, obj *unstructured.Unstructured) children.Child {
			content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typedLike(t, obj))
			require.NoError(t, err)
			return applying(&unstructured.Unstructured{Object: content})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var configs []*unstructured.Unstructured
			text, err := os.ReadFile("testdata/applied.yaml")
			require.NoError(t, err)
			require.NoError(t, yaml.Unmarshal(text, &configs))
			var kinds []client.Object
			for _, config := range configs {
				if kinds = append(kinds, config.DeepCopy()); form.typedKinds {
					kinds[len(kinds)-1] = typedLike(t, config)
				}
			}
			a := startApplier(t, cache.Options{}, kinds...)
			var want []children.Child
			for i, config := range configs {
				for _, obj := range []client.Object{config, kinds[i]} {
					obj.SetNamespace(a.home)
					obj.SetName("a")
				}
				want = append(want, form.child(t, config))
			}
			assert.Len(t, a.pass(want...), len(want))
			for _, child := range kinds {
				a.patch(child, `{"metadata":{"labels":{"theirs":"1"}}}`)
			}
			assert.Empty(t, a.pass(want...))
			a.restart()
			assert.Empty(t, a.pass(want...), "after a restart")

			// The server also takes each config for a child that exists, so Replace would delete none of them.
			for i, config := range configs {
				config.SetAnnotations(strs{"edited": "1"})
				want[i] = form.child(t, config)
			}
			a.settle(wanting(want...))
		})
	}
}

func TestAPortWithAnEmptyProtocolIsOnePort(t *testing.T) {
	t.Parallel()
	a := startApplier(t, cache.Options{}, &appsv1.Deployment{})
	config := func(tag string) *appsv1ac.DeploymentApplyConfiguration {
		return a.deployment(corev1ac.PodSpec().WithContainers(container("main", tag).
			WithPorts(corev1ac.ContainerPort().WithContainerPort(80).WithProtocol(""))))
	}
	child := &appsv1.Deployment{ObjectMeta: a.named("a")}
	ports := func() []corev1.ContainerPort { return refresh(a, child).Spec.Template.Spec.Containers[0].Ports }
	for _, tag := range []string{"1", "2"} {
		a.settle(wanting(children.Apply(config(tag))))
		assert.Len(t, ports(), 1)
	}

	// A list that has grown from such applies is mended too.
	for range 2 {
		require.NoError(t, admin.Apply(t.Context(), config("2"), client.FieldOwner(markerKey), client.ForceOwnership))
	}
	require.Greater(t, len(ports()), 1)
	a.settle(wanting(children.Apply(config("2"), children.Adopt())))
	assert.Len(t, ports(), 1)
}

func TestAReorderedListIsPutBack(t *testing.T) {
	t.Parallel()
	a := startApplier(t, cache.Options{}, &appsv1.Deployment{})
	env := func(name string) *corev1ac.EnvVarApplyConfiguration {
		return corev1ac.EnvVar().WithName(name).WithValue("1")
	}
	want := wanting(children.Apply(a.deployment(corev1ac.PodSpec().
		WithInitContainers(container("first", "1"), container("second", "1")).
		WithContainers(container("main", "1").WithEnv(env("A"), env("B"))))))
	a.settle(want)
	child := &appsv1.Deployment{ObjectMeta: a.named("a")}
	for _, reorder := range []func(*corev1.PodSpec){
		func(pod *corev1.PodSpec) { slices.Reverse(pod.InitContainers) },
		func(pod *corev1.PodSpec) { slices.Reverse(pod.Containers[0].Env) },
	} {
		before := refresh(a, child)
		edited := before.DeepCopy()
		reorder(&edited.Spec.Template.Spec)
		require.NoError(t, admin.Patch(t.Context(), edited, client.MergeFrom(before)))
		a.awaitCached(edited)
		a.settle(want)
		assert.Equal(t, before.Spec, refresh(a, child).Spec)
	}
}

// gatedField returns a field of a pod's spec that this server knows, and drops because its feature gate is off.
func gatedField(t *testing.T, home string) (string, any) {
	for name, value := range map[string]any{"hostnameOverride": "a", "hostUsers": true} {
		probe := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{"namespace": home, "name": "probe"},
			"spec": map[string]any{name: value, "containers": []any{map[string]any{"name": "a", "image": "a"}}},
		}}
		err := admin.Create(t.Context(), probe, client.DryRunAll, client.FieldValidation("Strict"))
		if err == nil && probe.Object["spec"].(map[string]any)[name] == nil {
			return name, value
		}
	}
	t.Skip("this server has the gate of each known field on")
	return "", nil
}

func TestAFieldThatTheServerDropsCostsOneRequestAfterAStart(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]cache.Options{
		"with managedFields":    {},
		"without managedFields": {DefaultTransform: cache.TransformStripManagedFields()},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := startApplier(t, options, &corev1.Pod{})
			config := a.manifest(`{apiVersion: v1, kind: Pod, spec: {tolerations: [{operator: Exists, key: a}], containers: [{name: a, image: "a:1"}]}}`)
			field, value := gatedField(t, a.home)
			config.Object["spec"].(map[string]any)[field] = value
			child := &corev1.Pod{ObjectMeta: a.named("a")}
			for _, message := range []string{"after the create", "after a restart"} {
				assert.Len(t, a.pass(applying(config)), 1, message)
				status := client.RawPatch("application/merge-patch+json", []byte(`{"status":{"message":"`+message+`"}}`))
				require.NoError(t, admin.Status().Patch(t.Context(), child, status))
				a.patch(child, `{"metadata":{"annotations":{"theirs":"`+message+`"}}}`)
				assert.Empty(t, a.pass(applying(config)), message)
				a.restart()
			}
			a.settle(wanting(applying(config)))
			a.patch(child, `{"spec":{"containers":[{"name":"a","image":"a:2"}]}}`)
			assert.Len(t, a.pass(applying(config)), 1)
			assert.Equal(t, "a:1", refresh(a, child).Spec.Containers[0].Image)
		})
	}
}

func TestAStatusIsRepairedOnAKindWithNoStatusSubresource(t *testing.T) {
	t.Parallel()
	a := startApplier(t, cache.Options{}, custom("Widget", "", ""))
	config := a.manifest(`{apiVersion: example.com/v1, kind: Widget, status: {phase: Ready}}`)
	child := custom("Widget", a.home, "a")
	a.settle(wanting(applying(config)))
	for _, status := range []string{`{"phase":"Failed"}`, `{"phase":null}`, `null`} {
		a.patch(child, `{"status":`+status+`}`)
		a.restart()
		assert.Len(t, a.pass(applying(config)), 1, status)
		assert.Equal(t, config.Object["status"], refresh(a, child).Object["status"], status)
	}
	a.patch(child, `{"status":{"theirs":"1"}}`)
	assert.Empty(t, a.pass(applying(config)))
}
