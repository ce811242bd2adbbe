package handwritten

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

var admin client.WithWatch

func TestMain(m *testing.M) {
	controlplane.Run(m, func(c *rest.Config) (err error) {
		admin, err = client.NewWithWatch(c, client.Options{})
		return err
	})
}

func newOwner(home, elsewhere string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "web"},
		Data:       map[string]string{"near": "", "extra": "", "far": elsewhere},
	}
}

// A site is one owner on the real control plane, which the reconciler has not seen yet.
type site struct {
	*testing.T
	owner *corev1.ConfigMap
}

func newSite(t *testing.T) site {
	return site{t, controlplane.Create(t, admin, newOwner(controlplane.Namespace(t, admin), controlplane.Namespace(t, admin)))}
}

// pass reconciles once with the client c, and returns the reconciler's error.
func (s site) pass(c client.Client) error {
	_, err := reconciler{c}.Reconcile(s.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(s.owner)})
	return err
}

func (s site) reconcile() {
	s.Helper()
	require.NoError(s, s.pass(admin))
}

// child reads the Secret for one of the owner's keys.
func (s site) child(key string) *corev1.Secret {
	s.Helper()
	secret := secretFor(s.owner, key)
	require.NoError(s, admin.Get(s.Context(), client.ObjectKeyFromObject(secret), secret))
	return secret
}

func (s site) usersSecret(key string) *corev1.Secret {
	secret := secretFor(s.owner, key)
	secret.StringData = map[string]string{"password": "the user's"}
	return controlplane.Create(s.T, admin, secret)
}

func (s site) edit(patch string) {
	s.Helper()
	require.NoError(s, admin.Patch(s.Context(), s.owner.DeepCopy(), client.RawPatch("application/merge-patch+json", []byte(patch))))
}

func (s site) delete(obj client.Object, policy metav1.DeletionPropagation) {
	s.Helper()
	require.NoError(s, admin.Delete(s.Context(), obj, client.PropagationPolicy(policy)))
}

func (s site) isGone(obj client.Object) bool {
	return apierrors.IsNotFound(admin.Get(s.Context(), client.ObjectKeyFromObject(obj), obj.DeepCopyObject().(client.Object)))
}

// requireLeaked waits until the owner and its child "near" are gone, and then finds the child "far".
func (s site) requireLeaked() {
	s.Helper()
	controlplane.Eventually(s.T, func(c *assert.CollectT) {
		assert.True(c, s.isGone(s.owner) && s.isGone(secretFor(s.owner, "near")))
	})
	s.reconcile()
	require.Nil(s, s.child("far").DeletionTimestamp)
}

// freeze returns a client that writes to the server, and goes on reading Secrets as they are now.
func (s site) freeze(ownerToo bool) client.Client {
	lists := []client.ObjectList{&corev1.SecretList{}, &corev1.ConfigMapList{}}
	for _, list := range lists {
		require.NoError(s, admin.List(s.Context(), list))
	}
	cache := fake.NewClientBuilder().WithLists(lists...).Build()
	return interceptor.NewClient(admin, interceptor.Funcs{
		Get: func(ctx context.Context, live client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
			if _, isOwner := obj.(*corev1.ConfigMap); isOwner && !ownerToo {
				return live.Get(ctx, key, obj, opts...)
			}
			return cache.Get(ctx, key, obj, opts...)
		},
		List: func(ctx context.Context, _ client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			return cache.List(ctx, list, opts...)
		},
	})
}
