package controller

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children/childrentest"
	webv1 "github.com/kinship/kinship/examples/tutorial/api/v1"
)

func TestAppReconciler(t *testing.T) {
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(clientgoscheme.AddToScheme(scheme), webv1.AddToScheme(scheme)))
	web := metav1.ObjectMeta{Namespace: "shop", Name: "web"}
	require.NoError(t, childrentest.TestReconciler(t.Context(), childrentest.Scenario{
		Scheme:  scheme,
		Objects: []client.Object{&corev1.Secret{ObjectMeta: web}},
		Owner:   &webv1.App{ObjectMeta: web, Spec: webv1.AppSpec{Image: "web:1", Clients: []string{"billing"}}},
		Shrink:  func(owner client.Object) { owner.(*webv1.App).Spec.Clients = nil },
		New: func(cached client.Client, live client.Reader) reconcile.Reconciler {
			r := &AppReconciler{Client: cached}
			assert.NoError(t, r.setupChildren(live))
			return r
		},
	}))
}

func TestAMissingSecretKeepsTheChildrenAndLetsDeletionFinish(t *testing.T) {
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(clientgoscheme.AddToScheme(scheme), webv1.AddToScheme(scheme)))
	ctx, web := t.Context(), metav1.ObjectMeta{Namespace: "shop", Name: "web"}
	app := &webv1.App{ObjectMeta: web, Spec: webv1.AppSpec{Image: "web:1", Clients: []string{"billing"}}}
	secret := &corev1.Secret{ObjectMeta: web}
	r := &AppReconciler{Client: childrentest.New(scheme, app, secret)}
	require.NoError(t, r.setupChildren(r.Client))
	pass := func() (certs []corev1.ConfigMap, err error) {
		_, err = r.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(app)})
		var list corev1.ConfigMapList
		require.NoError(t, r.List(ctx, &list))
		return list.Items, err
	}
	published, err := pass()
	require.NoError(t, err)
	require.Len(t, published, 1)

	require.NoError(t, r.Delete(ctx, secret))
	certs, err := pass()
	assert.EqualError(t, err, `secrets "web" not found`)
	assert.Equal(t, published, certs)

	require.NoError(t, r.Delete(ctx, app))
	certs, err = pass()
	require.NoError(t, err)
	assert.Empty(t, certs)
	assert.True(t, apierrors.IsNotFound(r.Get(ctx, client.ObjectKeyFromObject(app), app)), "the App is still terminating")
}
