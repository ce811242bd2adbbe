package recipes

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/kinship/kinship/finalizers"
)

// +kubebuilder:rbac:groups="",resources=secrets,verbs=list;watch;patch
// +kubebuilder:rbac:groups=example.com,resources=shops,verbs=list;watch

var secretInUse = finalizers.MustNew("example.com/in-use")

// secretGuard keeps a finalizer on each Secret that a Shop's spec names.
type secretGuard struct {
	client.Client
	cache, live client.Reader
}

func addSecretGuard(mgr ctrl.Manager) error {
	// For an update, this is called with the old Shop and with the new one.
	secretOf := func(_ context.Context, owner client.Object) []ctrl.Request {
		name := secretNameOf(owner.(*unstructured.Unstructured))
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: owner.GetNamespace(), Name: name}}}
	}
	return ctrl.NewControllerManagedBy(mgr).For(&corev1.Secret{}).
		Watches(newShop(), handler.EnqueueRequestsFromMapFunc(secretOf)).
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
	owners.SetGroupVersionKind(shopKind.GroupVersion().WithKind("ShopList"))
	err := reader.List(ctx, owners, client.InNamespace(secret.Namespace))
	return slices.ContainsFunc(owners.Items, func(owner unstructured.Unstructured) bool {
		return secretNameOf(&owner) == secret.Name
	}), err
}

// A Shop stands for your custom resource.
var shopKind = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Shop"}

func newShop() *unstructured.Unstructured {
	owner := &unstructured.Unstructured{}
	owner.SetGroupVersionKind(shopKind)
	return owner
}

func secretNameOf(owner *unstructured.Unstructured) string {
	name, _, _ := unstructured.NestedString(owner.Object, "spec", "secretName")
	return name
}
