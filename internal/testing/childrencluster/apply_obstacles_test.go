package childrencluster

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// withEachCache runs a test with a plain cache, and with one that strips managedFields.
func withEachCache(t *testing.T, kind client.Object, test func(*testing.T, *applier)) {
	t.Parallel()
	for name, options := range map[string]cache.Options{"Plain": {}, "Stripped": {DefaultTransform: cache.TransformStripManagedFields()}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, startApplier(t, options, kind.DeepCopyObject().(client.Object)))
		})
	}
}

func (a *applier) storedDeployment() *appsv1.Deployment {
	return refresh(a, &appsv1.Deployment{ObjectMeta: a.named("a")})
}

func TestARenumberedPortOfAServiceIsPutBack(t *testing.T) {
	withEachCache(t, &corev1.Service{}, func(t *testing.T, a *applier) {
		want := wanting(applying(a.manifest(`{apiVersion: v1, kind: Service, spec: {ports: [{name: http, port: 80}]}}`)))
		a.settle(want)
		service := &corev1.Service{ObjectMeta: a.named("a")}
		a.patch(service, `{"spec":{"ports":[{"name":"http","port":81},{"name":"theirs","port":82}]}}`)
		a.settle(want)
		ports := map[string]int32{}
		for _, port := range refresh(a, service).Spec.Ports {
			ports[port.Name] = port.Port
		}
		assert.Equal(t, map[string]int32{"http": 80, "theirs": 82}, ports)
	})
}

func TestARenumberedPortOfAContainerIsPutBack(t *testing.T) {
	withEachCache(t, &appsv1.Deployment{}, func(t *testing.T, a *applier) {
		port := corev1ac.ContainerPort().WithName("http").WithContainerPort(80)
		want := wanting(children.Apply(a.deployment(corev1ac.PodSpec().WithContainers(container("main", "1").WithPorts(port)))))
		a.settle(want)
		controlplane.Kubectl(t, "patch", "deployment", "a", "--namespace", a.home, "--type=json",
			"--patch", `[{"op":"replace","path":"/spec/template/spec/containers/0/ports/0/containerPort","value":81}]`)
		a.storedDeployment()
		a.settle(want)
		assert.Equal(t, []corev1.ContainerPort{{Name: "http", ContainerPort: 80, Protocol: "TCP"}}, a.storedDeployment().Spec.Template.Spec.Containers[0].Ports)
	})
}

func TestADeploymentsStrategyBecomesRecreateInPlace(t *testing.T) {
	withEachCache(t, &appsv1.Deployment{}, func(t *testing.T, a *applier) {
		config := a.deployment(corev1ac.PodSpec().WithContainers(container("main", "1")))
		a.settle(wanting(children.Apply(config)))
		before := a.storedDeployment()
		for _, strategy := range []appsv1.DeploymentStrategyType{"Recreate", "RollingUpdate", "Recreate"} {
			config.Spec.WithStrategy(appsv1ac.DeploymentStrategy().WithType(strategy))
			a.settle(wanting(children.Apply(config)))
			assert.Equal(t, strategy, a.storedDeployment().Spec.Strategy.Type)
		}
		controlplane.AssertKept(t, admin, before)
	})
}

func TestADroppedServiceAccountNameGoesWithItsAlias(t *testing.T) {
	withEachCache(t, &appsv1.Deployment{}, func(t *testing.T, a *applier) {
		for _, name := range []string{"first", "second", ""} {
			pod := corev1ac.PodSpec().WithContainers(container("main", "1"))
			if name != "" {
				pod.WithServiceAccountName(name)
			}
			a.settle(wanting(children.Apply(a.deployment(pod))))
			now := a.storedDeployment().Spec.Template.Spec
			assert.Equal(t, name, now.ServiceAccountName)
			assert.Equal(t, name, now.DeprecatedServiceAccount)
		}
	})
}

func TestAServiceThatIsNoLongerHeadlessIsAnErrorOrIsReplaced(t *testing.T) {
	withEachCache(t, &corev1.Service{}, func(t *testing.T, a *applier) {
		a.settle(wanting(applying(a.manifest(`{apiVersion: v1, kind: Service, spec: {clusterIP: None, ports: [{port: 80}]}}`))))
		headless := refresh(a, &corev1.Service{ObjectMeta: a.named("a")})
		config := a.manifest(`{apiVersion: v1, kind: Service, spec: {ports: [{port: 80}]}}`)
		for range 2 {
			require.ErrorContains(t, a.refused(applying(config)), "clusterIP")
		}
		controlplane.AssertUntouched(t, admin, headless)
		assert.NotEqual(t, corev1.ClusterIPNone, replaced(a, headless, applying(config, children.Replace(metav1.DeletePropagationBackground))).Spec.ClusterIP)
	})
}

func TestANullInAConfigIsAsIfItWereAbsent(t *testing.T) {
	withEachCache(t, &corev1.ConfigMap{}, func(t *testing.T, a *applier) {
		for _, step := range []struct {
			data string
			want strs
		}{{"null", nil}, {"{a: b}", strs{"a": "b"}}, {"null", nil}} {
			want := applying(a.manifest(`{apiVersion: v1, kind: ConfigMap, metadata: {labels: null}, data: ` + step.data + `}`))
			a.settle(wanting(want))
			assert.Equal(t, step.want, refresh(a, configMap(a.home, "a")).Data)
			a.restart()
			assert.Empty(t, a.pass(want))
		}
	})
}

func TestARepeatedVariableIsNamedInTheError(t *testing.T) {
	t.Parallel()
	a := startApplier(t, cache.Options{}, &appsv1.Deployment{})
	withValues := func(values ...string) children.Child {
		main := container("main", "1")
		for _, value := range values {
			main.WithEnv(corev1ac.EnvVar().WithName("MODE").WithValue(value))
		}
		return children.Apply(a.deployment(corev1ac.PodSpec().WithContainers(main)))
	}
	for _, when := range []string{"at creation", "later"} {
		controlplane.Eventually(t, func(collect *assert.CollectT) {
			_, _, err := a.try(withValues("hidden-1", "hidden-2"))
			require.ErrorContains(collect, err, "MODE twice", when)
			assert.ErrorContains(collect, err, "only once", when)
			assert.NotContains(collect, err.Error(), "hidden", when)
		})
		a.settle(wanting(withValues("hidden-1")))
	}
}

func TestCreateOnlyLeavesAFieldInEachItemOfAList(t *testing.T) {
	t.Parallel()
	a := startApplier(t, cache.Options{}, &admissionv1.ValidatingWebhookConfiguration{})
	hooks := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: a.home}}
	t.Cleanup(func() { assert.NoError(t, admin.Delete(context.Background(), hooks)) })
	// The webhooks have no rules, so nothing calls them.
	sync := func(names ...string) (selectors strs) {
		var items string
		for _, name := range names {
			items += fmt.Sprintf(`{name: %s.example.com, sideEffects: None, admissionReviewVersions: [v1], namespaceSelector: {matchLabels: {by: config}},
  clientConfig: {service: {namespace: %s, name: hook}}},`, name, a.home)
		}
		config := a.manifest(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, webhooks: [` + items + `]}`)
		config.SetNamespace("")
		config.SetName(a.home)
		a.settle(wanting(applying(config, children.CreateOnly("webhooks", "namespaceSelector"))))
		selectors = strs{}
		for _, hook := range refresh(a, hooks).Webhooks {
			selectors[hook.Name[:1]] = hook.NamespaceSelector.MatchLabels["by"]
		}
		return selectors
	}
	assert.Equal(t, strs{"a": "config", "b": "config"}, sync("a", "b"))
	theirs := refresh(a, hooks)
	theirs.Webhooks[1].NamespaceSelector.MatchLabels["by"] = "other"
	require.NoError(t, admin.Update(t.Context(), theirs, client.FieldOwner("other")))
	a.awaitCached(theirs)
	assert.Equal(t, strs{"a": "config", "b": "other"}, sync("a", "b"))
	assert.Equal(t, strs{"b": "other", "c": "config"}, sync("c", "b"))
	assert.Equal(t, strs{"c": "config"}, sync("c"))
}
