package childrencluster

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

var secretInUse = finalizers.MustNew("example.com/in-use")

// secretGuard keeps a finalizer on each Secret that a Shop's spec names.
type secretGuard struct {
	client.Client
	cache, live client.Reader
}

func addSecretGuard(mgr ctrl.Manager) error {
	// For an update, this is called with the old Shop and with the new one.
	secretOf := func(_ context.Context, owner client.Object) []ctrl.Request {
		name := specOf(owner.(shop), "secretName")
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: owner.GetNamespace(), Name: name}}}
	}
	return ctrl.NewControllerManagedBy(mgr).For(&corev1.Secret{}).
		Watches(custom("Shop", "", ""), handler.EnqueueRequestsFromMapFunc(secretOf)).
		Complete(&secretGuard{mgr.GetClient(), mgr.GetCache(), mgr.GetAPIReader()})
}

func (g *secretGuard) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	secret := &corev1.Secret{}
	if err := g.Get(ctx, req.NamespacedName, secret); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	used, err := anyOwnerUses(ctx, g.cache, secret)
	if err == nil && !used && secretInUse.In(secret) {
		used, err = anyOwnerUses(ctx, g.live, secret) // the cache may lack a new owner
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	makePatch := secretInUse.RemovePatch
	if used {
		makePatch = secretInUse.AddPatch
	}
	patch, err := makePatch(secret)
	if patch != nil {
		err = g.Patch(ctx, secret, client.RawPatch(patch.Type, patch.Data))
	}
	if errors.Is(err, finalizers.ErrTerminating) {
		err = nil // it is too late to hold this Secret
	}
	return ctrl.Result{}, err
}

func anyOwnerUses(ctx context.Context, reader client.Reader, secret *corev1.Secret) (bool, error) {
	owners := &unstructured.UnstructuredList{}
	owners.SetGroupVersionKind(custom("ShopList", "", "").GroupVersionKind())
	err := reader.List(ctx, owners, client.InNamespace(secret.Namespace))
	return slices.ContainsFunc(owners.Items, func(owner unstructured.Unstructured) bool {
		return specOf(&owner, "secretName") == secret.Name
	}), err
}

func TestRecipeAUsersSecretStaysWhileAnOwnerUsesIt(t *testing.T) {
	t.Parallel()
	r := newRecipe(t)
	start := func() { r.Start(t, adminConfig, r.options, addSecretGuard) }
	create := func(name string) *corev1.Secret {
		return controlplane.Create(t, admin, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.home, Name: name}})
	}
	awaitHeld := func(secret *corev1.Secret, held bool) {
		t.Helper()
		controlplane.Await(t, admin, secret, func(c *assert.CollectT, now *corev1.Secret) { assert.Equal(c, held, secretInUse.In(now)) })
	}
	start()
	old, next, unused := create("old"), create("next"), create("unused")
	web, cart := r.createOwner("web", strs{"secretName": "old"}), r.createOwner("cart", strs{"secretName": "old"})
	awaitHeld(old, true)

	t.Log("A deleted Secret stays until the last owner stops using it.")
	require.NoError(t, admin.Delete(t.Context(), old))
	controlplane.Patch(t, admin, web, `{"spec":{"secretName":"next"}}`)
	awaitHeld(next, true)
	awaitHeld(old, true)
	require.NoError(t, admin.Delete(t.Context(), cart))
	controlplane.AwaitGone(t, admin, old)

	t.Log("An owner that goes while the controller is down leaves no finalizer behind.")
	r.Stop()
	require.NoError(t, admin.Delete(t.Context(), web))
	start()
	awaitHeld(next, false)
	controlplane.AssertUntouched(t, admin, unused)
}
