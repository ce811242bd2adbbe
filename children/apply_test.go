package children_test

import (
	"context"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/kinship/kinship/children"
)

func TestApplyRemovesAFieldThatIsNoLongerGivenAndLeavesOthers(t *testing.T) {
	w := newWorld(t)
	w.sync(byApply("home", "a", strs{"keep": "1", "drop": "1"}))
	w.edit("home", "a", func(obj *corev1.ConfigMap) { obj.Data["theirs"] = "1" })
	w.sync(byApply("home", "a", strs{"keep": "1"}))
	assert.Equal(t, strs{"keep": "1", "theirs": "1"}, w.read("home", "a").Data)
}

func podConfig() *corev1ac.PodApplyConfiguration {
	return corev1ac.Pod("p", "home").WithFinalizers("example.com/a").WithSpec(corev1ac.PodSpec().
		WithHostNetwork(false).
		WithNodeSelector(strs{"disk": "ssd"}).
		WithVolumes(corev1ac.Volume().WithName("tmp").WithEmptyDir(corev1ac.EmptyDirVolumeSource())).
		WithContainers(corev1ac.Container().WithName("main").WithImage("app:1").WithArgs("a", "b").
			WithPorts(corev1ac.ContainerPort().WithContainerPort(80).WithProtocol(corev1.ProtocolTCP))))
}

// strippingManagedFields makes the Set's cache drop managedFields.
func strippingManagedFields(c *children.Config) {
	c.Client = interceptor.NewClient(c.Client.(client.WithWatch), interceptor.Funcs{
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			if err := c.List(ctx, list, opts...); err != nil {
				return err
			}
			return meta.EachListItem(list, func(obj runtime.Object) error { obj.(client.Object).SetManagedFields(nil); return nil })
		},
	})
}

func TestApplySendsARequestOnlyForDriftInItsOwnFields(t *testing.T) {
	for name, c := range map[string]struct {
		edit            func(*corev1.Pod)
		drift, stripped bool // whether an apply is sent with and without managedFields
	}{
		"nothing":             {func(*corev1.Pod) {}, false, false},
		"another's label":     {func(p *corev1.Pod) { p.Labels["theirs"] = "1" }, false, false},
		"another's field":     {func(p *corev1.Pod) { p.Spec.Containers[0].WorkingDir = "/" }, false, false},
		"another's finalizer": {func(p *corev1.Pod) { p.Finalizers = append(p.Finalizers, "other.example/a") }, false, true},
		"a sidecar": {func(p *corev1.Pod) {
			p.Spec.Containers = append([]corev1.Container{{Name: "proxy"}}, p.Spec.Containers...)
		}, false, true},
		"a changed value":      {func(p *corev1.Pod) { p.Spec.Containers[0].Image = "app:2" }, true, true},
		"a changed zero":       {func(p *corev1.Pod) { p.Spec.HostNetwork = true }, true, true},
		"a removed item":       {func(p *corev1.Pod) { p.Spec.Containers[0].Ports = nil }, true, true},
		"a replaced item":      {func(p *corev1.Pod) { p.Spec.Containers[0].Name = "other" }, true, true},
		"a removed finalizer":  {func(p *corev1.Pod) { p.Finalizers = nil }, true, true},
		"a longer atomic list": {func(p *corev1.Pod) { p.Spec.Containers[0].Args = []string{"a", "b", "c"} }, true, true},
		"a larger atomic map":  {func(p *corev1.Pod) { p.Spec.NodeSelector["zone"] = "a" }, true, false},
		"a removed empty map":  {func(p *corev1.Pod) { p.Spec.Volumes[0].EmptyDir = nil }, true, false},
	} {
		for _, strip := range []bool{false, true} {
			t.Run(name+map[bool]string{true: ", without managedFields"}[strip], func(t *testing.T) {
				w := newWorld(t, func(config *children.Config) {
					if config.Kinds = []client.Object{&corev1.Pod{}}; strip {
						strippingManagedFields(config)
					}
				})
				config := podConfig()
				w.sync(children.Apply(config))
				assert.Empty(t, cmp.Diff(podConfig(), config))
				pod := &corev1.Pod{}
				require.NoError(t, w.Get(t.Context(), client.ObjectKey{Namespace: "home", Name: "p"}, pod))
				c.edit(pod)
				require.NoError(t, w.Update(t.Context(), pod, client.FieldOwner("user")))

				report := w.sync(children.Apply(config))
				sent := c.drift
				if strip {
					sent = c.stripped
				}
				assert.Equal(t, sent, len(w.requests) > 0)
				assert.Equal(t, sent && c.drift, len(report.Updated) > 0)
				if !strip {
					w.sync(children.Apply(config))
					assert.Empty(t, w.requests, "after the repair")
				}
			})
		}
	}
}

func TestApplyTakesNullsAndEmptyListsAsPeopleWriteThem(t *testing.T) {
	w := newWorld(t)
	obj := untyped("v1", "ConfigMap", "home", "a")
	obj.Object["binaryData"] = nil
	obj.Object["metadata"].(map[string]any)["finalizers"] = []any{}
	obj.Object["metadata"].(map[string]any)["creationTimestamp"] = nil
	for _, requests := range []int{1, 0} {
		w.sync(children.Apply(client.ApplyConfigurationFromUnstructured(obj)))
		assert.Len(t, w.requests, requests)
	}
}

func TestApplyKeepsASecretsStringDataWithoutHashingIt(t *testing.T) {
	w := newWorld(t)
	apply := func(values strs) *corev1.Secret {
		w.sync(children.Apply(corev1ac.Secret("s", "home").WithStringData(values)))
		secret := &corev1.Secret{}
		require.NoError(t, w.Get(t.Context(), client.ObjectKey{Namespace: "home", Name: "s"}, secret))
		return secret
	}
	first, second := apply(strs{"password": "a", "drop": "1"}), apply(strs{"password": "b", "drop": "1"})
	assert.Equal(t, "b", string(second.Data["password"]))
	assert.Equal(t, first.Annotations, second.Annotations)
	assert.Equal(t, map[string][]byte{"password": []byte("b")}, apply(strs{"password": "b"}).Data)
	assert.Empty(t, apply(strs{"password": ""}).Data["password"])
	apply(strs{"password": ""})
	assert.Empty(t, w.requests)
}
