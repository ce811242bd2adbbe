//go:build cluster

package recipes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/testing/controlplane"
	"github.com/kinship/kinship/names"
)

// configFamily is an owner that the client-go recipe has given a child in its own namespace and one in another.
type configFamily struct {
	*configController
	owner     *appsv1.Deployment
	near, far *corev1.ConfigMap
	want      map[types.NamespacedName]map[string]string
}

func newConfigOwner(t *testing.T, namespace string) *appsv1.Deployment {
	owner := controlplane.Deployment(metav1.ObjectMeta{Namespace: namespace, Name: "web"}, "web")
	owner.Spec.Replicas = new(int32(0))
	return create(t, owner)
}

func newConfigFamily(t *testing.T) *configFamily {
	user := userWith(t, adminConfig, markersIn(t, "clientgo.go"))
	f := &configFamily{
		configController: &configController{kubernetes.NewForConfigOrDie(user), hashkey.MustNewMarker("example.com/config"), finalizers.MustNew("example.com/config")},
		owner:            newConfigOwner(t, controlplane.Namespace(t, admin)),
	}
	f.near = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.owner.Namespace, Name: "a"}}
	f.far = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: controlplane.Namespace(t, admin), Name: "a"}}
	f.want = map[types.NamespacedName]map[string]string{client.ObjectKeyFromObject(f.near): {"a": "1"}, client.ObjectKeyFromObject(f.far): {"a": "1"}}
	f.syncUntil(t, func(*assert.CollectT) {})
	f.near, f.far = controlplane.Await(t, admin, f.near), controlplane.Await(t, admin, f.far)
	return f
}

// syncUntil runs passes, each with the owner as it then is, until one succeeds and the check passes.
func (f *configFamily) syncUntil(t *testing.T, check func(*assert.CollectT)) {
	controlplane.Eventually(t, func(c *assert.CollectT) {
		owner := &appsv1.Deployment{}
		if admin.Get(t.Context(), client.ObjectKeyFromObject(f.owner), owner) == nil {
			f.owner = owner
			require.NoError(c, f.sync(t.Context(), owner, f.want))
		}
		check(c)
	})
}

func (f *configFamily) syncUntilGone(t *testing.T) {
	f.syncUntil(t, func(c *assert.CollectT) {
		assert.Error(c, admin.Get(t.Context(), client.ObjectKeyFromObject(f.owner), &appsv1.Deployment{}))
	})
}

func TestTheClientGoRecipeFollowsTheCascadePolicy(t *testing.T) {
	for _, policy := range controlplane.Policies {
		t.Run(string(policy), func(t *testing.T) {
			f := newConfigFamily(t)
			cached := f.owner.DeepCopy()
			require.NoError(t, admin.Delete(t.Context(), f.owner, client.PropagationPolicy(policy)))
			controlplane.Await(t, admin, f.owner, func(c *assert.CollectT, now *appsv1.Deployment) { assert.Len(c, now.Finalizers, 1) })
			assert.ErrorContains(t, f.sync(t.Context(), cached, f.want), "out of date")
			f.syncUntilGone(t)
			if policy != metav1.DeletePropagationOrphan {
				controlplane.AwaitGone(t, admin, f.near, f.far)
				return
			}
			f.owner = newConfigOwner(t, f.owner.Namespace)
			f.syncUntil(t, func(*assert.CollectT) {})
			controlplane.AssertKept(t, admin, f.near, f.far)
			assert.True(t, metav1.IsControlledBy(controlplane.Await(t, admin, f.near), f.owner))
		})
	}
}

func TestTheClientGoRecipeLeavesWhatIsSomebodyElses(t *testing.T) {
	f := newConfigFamily(t)
	users := create(t, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.far.Namespace, Name: "users"}})
	f.want = map[types.NamespacedName]map[string]string{client.ObjectKeyFromObject(users): {"a": "1"}}
	controlplane.Await(t, admin, f.owner, func(c *assert.CollectT, owner *appsv1.Deployment) {
		var conflict *hashkey.ConflictError
		assert.ErrorAs(c, f.sync(t.Context(), owner, f.want), &conflict)
	})
	controlplane.AssertUntouched(t, admin, users, f.near, f.far)

	other := create(t, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.near.Namespace, Name: "other"}})
	f.near.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(other, configMap)}
	must(hashkey.MustNewMarker("other.example/owner").Stamp(f.far, names.IDOf(configMap.GroupKind(), other), hashkey.Adopt()))
	require.NoError(t, admin.Update(t.Context(), f.near))
	require.NoError(t, admin.Update(t.Context(), f.far))
	require.NoError(t, admin.Delete(t.Context(), f.owner))
	f.syncUntilGone(t)
	controlplane.AssertKept(t, admin, users, f.near, f.far)
	for _, left := range []*corev1.ConfigMap{f.near, f.far} {
		assert.Equal(t, hashkey.Unmarked, f.marker.Check(controlplane.Await(t, admin, left), names.IDOf(deploymentKind.GroupKind(), f.owner)))
	}
}

func TestTheClientGoRecipeFollowsTheCascadePolicyWhenNoChildHasARef(t *testing.T) {
	for _, policy := range controlplane.Policies {
		t.Run(string(policy), func(t *testing.T) {
			f := newConfigFamily(t)
			delete(f.want, client.ObjectKeyFromObject(f.near))
			f.syncUntil(t, func(*assert.CollectT) {})
			controlplane.AwaitGone(t, admin, f.near)

			// No pass runs until the garbage collector has removed its finalizer.
			require.NoError(t, admin.Delete(t.Context(), f.owner, client.PropagationPolicy(policy)))
			controlplane.Await(t, admin, f.owner, func(c *assert.CollectT, now *appsv1.Deployment) { assert.Len(c, now.Finalizers, 1) })
			f.syncUntilGone(t)
			if policy == metav1.DeletePropagationOrphan {
				controlplane.AssertKept(t, admin, f.far)
			} else {
				controlplane.AwaitGone(t, admin, f.far)
			}
			controlplane.Eventually(t, func(c *assert.CollectT) {
				var witnesses appsv1.ControllerRevisionList
				require.NoError(c, admin.List(t.Context(), &witnesses, client.InNamespace(f.owner.Namespace)))
				assert.Empty(c, witnesses.Items)
			})
		})
	}
}

func TestTheClientGoRecipeSeesAnOrphaningWithoutAWitnessByAChildsRef(t *testing.T) {
	f := newConfigFamily(t)
	require.NoError(t, admin.Delete(t.Context(), &appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{Namespace: f.owner.Namespace, Name: witnessName(f.owner)}}))
	require.NoError(t, admin.Delete(t.Context(), f.owner, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	controlplane.Await(t, admin, f.owner, func(c *assert.CollectT, now *appsv1.Deployment) { assert.Len(c, now.Finalizers, 1) })
	f.syncUntilGone(t)
	controlplane.AssertKept(t, admin, f.near, f.far)
}
