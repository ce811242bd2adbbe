package conformance

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
	"github.com/kinship/kinship/ownership"
)

func controlled(obj, owner *unstructured.Unstructured, opts ...ownership.RefOption) *unstructured.Unstructured {
	must(ownership.SetController(obj, owner, owner.GroupVersionKind(), opts...))
	return obj
}

// ownedAnyway writes the ref that SetController would refuse.
func ownedAnyway(obj, owner *unstructured.Unstructured) *unstructured.Unstructured {
	obj.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
	return obj
}

func TestTheCollectorTakesChildrenAndSparesTheRest(t *testing.T) {
	namespace := controlplane.Namespace(t, admin)
	named := func(name string) *unstructured.Unstructured { return object(configMap, namespace, name) }
	owner, other := create(t, named("owner")), create(t, named("other"))
	global := create(t, object(corev1.SchemeGroupVersion.WithKind("Namespace"), "", namespace+"-owner"))

	child, ofGlobal := create(t, controlled(named("child"), owner)), create(t, controlled(named("of-global"), global))
	shared := controlled(named("shared"), owner)
	must(ownership.AddOwner(shared, other, configMap))
	create(t, shared)
	released := create(t, controlled(named("released"), owner))
	must(ownership.RemoveOwner(released, owner))
	require.NoError(t, admin.Update(t.Context(), released))
	users, adopted := create(t, named("users")), create(t, named("adopted"))
	_, err := ownership.SetController(users, owner, configMap)
	require.ErrorIs(t, err, ownership.ErrNotOwned)
	require.NoError(t, admin.Update(t.Context(), controlled(adopted, owner, ownership.Adopt())))

	// A ref in an unserved version would shield its object for ever.
	refreshed := ownedAnyway(named("refreshed"), owner)
	refs := refreshed.GetOwnerReferences()
	refs[0].APIVersion = "v1beta1"
	refreshed.SetOwnerReferences(refs)
	require.NoError(t, admin.Update(t.Context(), controlled(create(t, refreshed), owner)))

	inLowerCase := named("in-lower-case")
	must(ownership.SetController(inLowerCase, owner, configMap.GroupVersion().WithKind("configmap")))
	create(t, inLowerCase)

	require.NoError(t, admin.Delete(t.Context(), owner))
	awaitGone(t, child, adopted, refreshed, inLowerCase)
	controlplane.Eventually(t, func(c *assert.CollectT) {
		fresh, err := read(t, shared)
		require.NoError(c, err)
		assert.Len(c, fresh.GetOwnerReferences(), 1, "the collector has seen it, and kept it")
	})
	for _, kept := range []*unstructured.Unstructured{released, users, ofGlobal} {
		mustRead(t, kept)
	}
	require.NoError(t, admin.Delete(t.Context(), global))
	awaitGone(t, ofGlobal)
}

func TestARefAcrossNamespacesWouldLoseTheChild(t *testing.T) {
	owner, child := create(t, object(configMap, controlplane.Namespace(t, admin), "owner")), object(configMap, controlplane.Namespace(t, admin), "child")
	_, err := ownership.SetController(child, owner, configMap)
	require.ErrorIs(t, err, ownership.ErrScope)
	awaitGone(t, create(t, ownedAnyway(child, owner)))
	mustRead(t, owner)
}

func TestForegroundDeletionWaitsOnlyForABlockingRef(t *testing.T) {
	namespace := controlplane.Namespace(t, admin)
	deleteOwnerOfHeldChild := func(name string, opts ...ownership.RefOption) (owner, child *unstructured.Unstructured) {
		owner = create(t, object(configMap, namespace, name))
		child = controlled(object(configMap, namespace, name+"-child"), owner, opts...)
		must(x.Add(child))
		create(t, child)
		require.NoError(t, admin.Delete(t.Context(), owner, client.PropagationPolicy(metav1.DeletePropagationForeground)))
		controlplane.Eventually(t, func(c *assert.CollectT) {
			fresh, err := read(t, child)
			require.NoError(c, err)
			assert.NotNil(c, fresh.GetDeletionTimestamp())
		})
		return owner, child
	}
	waiting, child := deleteOwnerOfHeldChild("waiting")
	free, _ := deleteOwnerOfHeldChild("free", ownership.BlockOwnerDeletion(false))
	awaitGone(t, free)

	_, err := ownership.SetController(object(configMap, namespace, "late"), mustRead(t, waiting), configMap)
	assert.ErrorIs(t, err, ownership.ErrTerminating)
	require.NoError(t, send(t, mustRead(t, child), x.RemovePatch))
	awaitGone(t, waiting)
}

func TestRefsNeedTheDocumentedRBAC(t *testing.T) {
	namespace := controlplane.Namespace(t, admin)
	owner, stored := create(t, object(configMap, namespace, "owner")), create(t, object(configMap, namespace, "stored"))
	as := func(rules ...string) client.Client {
		return client.NewDryRunClient(must(client.New(userWith(t, namespace, rules...), client.Options{})))
	}
	child := func(opts ...ownership.RefOption) client.Object {
		return controlled(object(configMap, namespace, "child"), owner, opts...)
	}
	free := ownership.BlockOwnerDeletion(false)
	adopted := controlled(stored, owner, ownership.Adopt(), free)

	writer := as("create,update configmaps")
	assert.NoError(t, writer.Create(t.Context(), child(free)))
	assert.True(t, apierrors.IsForbidden(writer.Create(t.Context(), child())))
	assert.True(t, apierrors.IsForbidden(writer.Update(t.Context(), adopted)))
	assert.NoError(t, as("create configmaps", "update configmaps/finalizers").Create(t.Context(), child()))
	assert.NoError(t, as("update,delete configmaps").Update(t.Context(), adopted))
}
