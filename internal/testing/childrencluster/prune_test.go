package childrencluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

func TestAChildWithACollectorsFinalizerIsPrunedByThePolicyThatItAsksFor(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents} {
		t.Run(policy, func(t *testing.T) {
			c := start(t, manager.Options{})
			c.settle(wanting(byUpdate(c.home, "a", nil)))
			child, dependent := configMap(c.home, "a"), configMap(c.home, "dependent")
			c.patch(child, `{"metadata":{"finalizers":["`+policy+`"]}}`)
			dependent.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(child, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
			dependent.Finalizers = []string{"example.com/hold"}
			controlplane.Create(t, admin, dependent)

			_, _, err := c.try()
			require.NoError(t, err)
			if policy == metav1.FinalizerDeleteDependents {
				controlplane.Await(t, admin, dependent, isTerminating)
				controlplane.Await(t, admin, child, isTerminating)
				controlplane.Patch(t, admin, dependent, `{"metadata":{"finalizers":null}}`)
			}
			controlplane.AwaitGone(t, admin, child)
			if policy == metav1.FinalizerOrphanDependents {
				controlplane.AssertKept(t, admin, dependent)
				assert.Empty(t, controlplane.Await(t, admin, dependent).OwnerReferences)
			}
		})
	}
}

func isTerminating[T metav1.Object](collect *assert.CollectT, obj T) {
	assert.NotNil(collect, obj.GetDeletionTimestamp())
}

func TestTheErrorForARenamedChildNamesTheOldOneThatHoldsItsNodePort(t *testing.T) {
	t.Parallel()
	c := start(t, manager.Options{})
	service := func(name string, port *corev1ac.ServicePortApplyConfiguration) children.Child {
		spec := corev1ac.ServiceSpec().WithType(corev1.ServiceTypeNodePort).WithPorts(port.WithPort(80))
		return children.Apply(corev1ac.Service(name, c.home).WithSpec(spec))
	}
	c.settle(wanting(service("old", corev1ac.ServicePort())))
	old := controlplane.Await(t, admin, &corev1.Service{ObjectMeta: c.named("old")})
	renamed := service("new", corev1ac.ServicePort().WithNodePort(old.Spec.Ports[0].NodePort))

	_, _, err := c.try(renamed)
	assert.ErrorContains(t, err, "already allocated")
	assert.ErrorContains(t, err, c.home+"/new")
	assert.ErrorContains(t, err, c.home+"/old")
	controlplane.AssertUntouched(t, admin, old)

	require.NoError(t, admin.Delete(t.Context(), old))
	c.settle(wanting(renamed))
}
