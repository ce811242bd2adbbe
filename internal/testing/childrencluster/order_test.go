package childrencluster

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
	"github.com/kinship/kinship/names"
)

func TestACustomResourceGoesBeforeTheDeploymentThatItsFinalizerNeeds(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	worker := func(owner shop) *appsv1.Deployment {
		return controlplane.Deployment(metav1.ObjectMeta{Namespace: o.away, Name: owner.GetName()}, owner.GetName())
	}
	o.run(func(owner shop) []children.Child {
		if specOf(owner, "children") == "none" {
			return nil
		}
		return []children.Child{
			children.Update(worker(owner), nil),
			children.Update(custom("Widget", o.home, owner.GetName()), nil, children.DeleteFirst()),
		}
	})
	for _, how := range []metav1.DeletionPropagation{"Unwanted", metav1.DeletePropagationBackground, metav1.DeletePropagationForeground} {
		owner := o.create(strings.ToLower(string(how)))
		o.awaitIdle(owner)
		widget, deployment := custom("Widget", o.home, owner.GetName()), controlplane.Await(t, admin, worker(owner))
		controlplane.Patch(t, admin, widget, `{"metadata":{"finalizers":["example.com/worker"]}}`)
		assert.Empty(t, widget.GetOwnerReferences())

		if how == "Unwanted" {
			o.setSpec(owner, `{"children":"none"}`)
		} else {
			require.NoError(t, admin.Delete(t.Context(), owner, client.PropagationPolicy(how)))
		}
		controlplane.Await(t, admin, widget, isTerminating)
		o.awaitPass(owner, func(collect *assert.CollectT, report children.Report, err error) {
			assert.NoError(collect, err)
			assert.Empty(collect, report.Deleted)
			assert.Contains(collect, report.Pending, names.ID{Group: "example.com", Kind: "Widget", Namespace: o.home, Name: owner.GetName()})
		})
		controlplane.AssertKept(t, admin, deployment)

		controlplane.Patch(t, admin, widget, `{"metadata":{"finalizers":null}}`)
		controlplane.AwaitGone(t, admin, widget, deployment)
		if how != "Unwanted" {
			controlplane.AwaitGone(t, admin, owner)
		}
	}
}

func TestAReplacedConfigMapStaysUntilTheDeploymentHasLeftIt(t *testing.T) {
	t.Parallel()
	c := start(t, manager.Options{})
	// No pod ever runs here, so the test says when the rollout is over.
	isRolledOut := func(web *appsv1.Deployment) bool { return web.Annotations["example.com/rolled-out"] == "true" }
	want := func(config string, port int32) []children.Child {
		container := corev1ac.Container().WithName("main").WithImage("registry.example/app:1").
			WithPorts(corev1ac.ContainerPort().WithContainerPort(port).WithProtocol(corev1.ProtocolTCP)).
			WithEnvFrom(corev1ac.EnvFromSource().WithConfigMapRef(corev1ac.ConfigMapEnvSource().WithName(config)))
		return []children.Child{
			byApply(c.home, config, nil),
			children.Apply(appsv1ac.Deployment("web", c.home).WithSpec(appsv1ac.DeploymentSpec().
				WithSelector(metav1ac.LabelSelector().WithMatchLabels(strs{"app": "web"})).
				WithTemplate(corev1ac.PodTemplateSpec().WithLabels(strs{"app": "web"}).WithSpec(corev1ac.PodSpec().WithContainers(container)))),
				children.Await(isRolledOut)),
		}
	}
	c.settle(wanting(want("config-1", 80)...))
	old, web := controlplane.Await(t, admin, configMap(c.home, "config-1")), &appsv1.Deployment{ObjectMeta: c.named("web")}
	c.patch(web, `{"metadata":{"annotations":{"example.com/rolled-out":"true"}}}`)

	controlplane.Eventually(t, func(collect *assert.CollectT) {
		_, _, err := c.try(want("config-2", 99999)...)
		assert.ErrorContains(collect, err, "99999")
	})
	controlplane.Await(t, admin, configMap(c.home, "config-2"))
	controlplane.AssertUntouched(t, admin, old)

	c.patch(web, `{"metadata":{"annotations":{"example.com/rolled-out":"false"}}}`)
	c.settle(wanting(want("config-2", 80)...))
	controlplane.AssertUntouched(t, admin, old)

	c.patch(web, `{"metadata":{"annotations":{"example.com/rolled-out":"true"}}}`)
	c.settle(wanting(want("config-2", 80)...))
	controlplane.AwaitGone(t, admin, old)
}

func TestAnOrdinarySiblingWaitsForAChildWithDeleteFirstInAForegroundDelete(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	want := wantingAlways(byApply(o.home, "credentials", nil), byUpdate(o.home, "settings", nil), byApply(o.home, "bucket", nil, children.DeleteFirst()))
	o.run(want)
	owner, bucket := o.create("a"), configMap(o.home, "bucket")
	o.awaitIdle(owner)
	siblings := stored(t, admin, configMap(o.home, "credentials"), configMap(o.home, "settings"))
	controlplane.Patch(t, admin, bucket, `{"metadata":{"finalizers":["example.com/empty-bucket"]}}`)

	o.Stop()
	deleteBy(t, owner, metav1.DeletePropagationForeground)
	o.run(want)
	controlplane.Await(t, admin, bucket, isTerminating)
	o.awaitPass(owner, func(collect *assert.CollectT, report children.Report, err error) {
		assert.NoError(collect, err)
		assert.Len(collect, report.Pending, 3)
	})
	controlplane.AssertKept(t, admin, siblings...)

	controlplane.Patch(t, admin, bucket, `{"metadata":{"finalizers":null}}`)
	controlplane.AwaitGone(t, admin, append(siblings, owner)...)
}

func TestAConfigMapStaysWhileTheDeploymentThatMountsItIsRefused(t *testing.T) {
	t.Parallel()
	a := startApplier(t, cache.Options{}, &corev1.ConfigMap{}, &appsv1.Deployment{})
	want := func(config string, port int32) []children.Child {
		main := container("main", "1").WithPorts(corev1ac.ContainerPort().WithContainerPort(port)).
			WithEnvFrom(corev1ac.EnvFromSource().WithConfigMapRef(corev1ac.ConfigMapEnvSource().WithName(config)))
		return []children.Child{byApply(a.home, config, nil), children.Apply(a.deployment(corev1ac.PodSpec().WithContainers(main)))}
	}
	a.settle(wanting(want("config-1", 80)...))
	old := refresh(a, configMap(a.home, "config-1"))

	assert.ErrorContains(t, a.refused(want("config-2", 99999)...), "99999")
	controlplane.AssertUntouched(t, admin, old)
	a.settle(wanting(want("config-2", 80)...))
	controlplane.AwaitGone(t, admin, old)
}
