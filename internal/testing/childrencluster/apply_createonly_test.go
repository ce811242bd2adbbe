package childrencluster

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
)

func TestSwitchingOnAnAutoscalerKeepsTheReplicas(t *testing.T) {
	t.Parallel()
	a := startApplier(t, cache.Options{}, &appsv1.Deployment{})
	child := &appsv1.Deployment{ObjectMeta: a.named("a")}
	scaled := func(tag string) children.Child {
		return children.Apply(a.deployment(corev1ac.PodSpec().WithContainers(container("main", tag))), children.CreateOnly("spec", "replicas"))
	}
	fixed := a.deployment(corev1ac.PodSpec().WithContainers(container("main", "1")))
	fixed.Spec.WithReplicas(5)
	a.settle(wanting(children.Apply(fixed)))

	for _, tag := range []string{"1", "2"} {
		a.settle(wanting(scaled(tag)))
		assert.EqualValues(t, 5, *refresh(a, child).Spec.Replicas)
	}

	scale := &autoscalingv1.Scale{ObjectMeta: a.named("a"), Spec: autoscalingv1.ScaleSpec{Replicas: 0}}
	require.NoError(t, admin.SubResource("scale").Update(t.Context(), child.DeepCopy(), client.WithSubResourceBody(scale)))
	a.restart()
	assert.Empty(t, a.pass(scaled("2")))
	a.settle(wanting(scaled("3")))
	now := refresh(a, child)
	assert.Zero(t, *now.Spec.Replicas)
	assert.Equal(t, "registry.example/app:3", now.Spec.Template.Spec.Containers[0].Image)
}

func TestAGeneratedPasswordStaysThoughTheCacheDropsASecretsData(t *testing.T) {
	t.Parallel()
	a := startApplier(t, cache.Options{DefaultTransform: func(obj any) (any, error) {
		if secret, ok := obj.(*corev1.Secret); ok {
			secret.Data = nil
		}
		return obj, nil
	}}, &corev1.Secret{})
	want := func(version string) func() []children.Child {
		return func() []children.Child {
			config := corev1ac.Secret("a", a.home).WithLabels(strs{"version": version}).WithStringData(strs{"password": rand.Text()})
			return []children.Child{children.Apply(config, children.CreateOnly("stringData", "password"))}
		}
	}
	a.settle(want("1"))
	first := refresh(a, &corev1.Secret{ObjectMeta: a.named("a")})
	require.NotEmpty(t, first.Data["password"])
	a.restart()
	assert.Empty(t, a.pass(want("1")()...))
	assert.Len(t, a.pass(want("2")()...), 2, "a read and an apply")
	now := refresh(a, first.DeepCopy())
	assert.Equal(t, "2", now.Labels["version"])
	assert.Equal(t, first.Data, now.Data)
}

func TestAnotherControllerStillManagesItsItemsOfACreateOnlyList(t *testing.T) {
	t.Parallel()
	a := startApplier(t, cache.Options{}, &corev1.Service{})
	service := func(ports ...int32) *corev1ac.ServiceApplyConfiguration {
		spec := corev1ac.ServiceSpec()
		for _, port := range ports {
			spec.WithPorts(corev1ac.ServicePort().WithName(string('a' + port)).WithPort(port))
		}
		return corev1ac.Service("a", a.home).WithSpec(spec)
	}
	sync := func(version string, ports ...int32) (stored []int32) {
		child := &corev1.Service{ObjectMeta: a.named("a")}
		a.settle(wanting(children.Apply(service(ports...).WithLabels(strs{"version": version}), children.CreateOnly("spec", "ports"))))
		for _, port := range refresh(a, child).Spec.Ports {
			stored = append(stored, port.Port)
		}
		return stored
	}
	assert.Equal(t, []int32{1}, sync("1", 1))
	require.NoError(t, admin.Apply(t.Context(), service(2), client.FieldOwner("other")))
	assert.ElementsMatch(t, []int32{1, 2}, sync("2", 9))
	require.NoError(t, admin.Apply(t.Context(), service(3), client.FieldOwner("other")))
	assert.ElementsMatch(t, []int32{1, 3}, sync("3"))
}

func TestACreateOnlyFieldOutlivesItsParentsRemovalFromTheConfig(t *testing.T) {
	t.Parallel()
	a := startApplier(t, cache.Options{}, custom("Widget", "", ""))
	sync := func(spec string) any {
		config := a.manifest(`{apiVersion: example.com/v1, kind: Widget, ` + spec + `}`)
		a.settle(wanting(applying(config, children.CreateOnly("spec", "ours", "size"), children.CreateOnly("spec", "theirs", "size"))))
		return refresh(a, config).Object["spec"]
	}
	sync(`spec: {ours: {size: small, color: red}, theirs: {size: small, color: red}}`)
	a.patch(custom("Widget", a.home, "a"), `{"spec":{"theirs":{"size":"large"}}}`)
	assert.Equal(t, map[string]any{"ours": map[string]any{"size": "small"}, "theirs": map[string]any{"size": "large"}}, sync(""))
}
