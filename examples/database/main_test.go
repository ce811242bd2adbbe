//go:build cluster

package main

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

// operatorUser has only the permissions of config/rbac.yaml.
const operatorUser = "system:serviceaccount:cache-operator:operator"

var (
	adminConfig *rest.Config
	admin       client.Client
)

func TestMain(m *testing.M) {
	controlplane.Run(m, func(config *rest.Config) error {
		adminConfig = config
		if _, err := envtest.InstallCRDs(config, envtest.CRDInstallOptions{Paths: []string{"config/crd.yaml"}, ErrorIfPathMissing: true}); err != nil {
			return err
		}
		scheme, err := newScheme()
		if err != nil {
			return err
		}
		if admin, err = client.New(config, client.Options{Scheme: scheme}); err != nil {
			return err
		}
		return controlplane.CreateAll(admin, "config/rbac.yaml")
	})
}

type runningOperator struct {
	*controlplane.Operator
	*reconciler
}

func startOperator(t *testing.T) runningOperator { return startOperatorWith(t, false) }

func startOperatorWith(t *testing.T, leaderElect bool) runningOperator {
	options, err := managerOptions(leaderElect)
	require.NoError(t, err)
	o := runningOperator{Operator: &controlplane.Operator{User: operatorUser}}
	o.Start(t, adminConfig, options, func(mgr ctrl.Manager) (err error) {
		o.reconciler, err = addController(t.Context(), mgr)
		return err
	})
	return o
}

// newNamespace returns a namespace whose Caches go when the test ends, so that they are no work for later tests.
func newNamespace(t *testing.T) string {
	namespace := controlplane.Namespace(t, admin)
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		assert.NoError(t, admin.DeleteAllOf(ctx, &Cache{}, client.InNamespace(namespace)))
		var caches CacheList
		require.NoError(t, admin.List(ctx, &caches, client.InNamespace(namespace)))
		for _, cache := range caches.Items {
			err := admin.Patch(ctx, &cache, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))
			assert.NoError(t, client.IgnoreNotFound(err))
		}
	})
	return namespace
}

// sampleCache returns a Cache that wants every kind of child, in a new namespace that has its Secret.
func sampleCache(t *testing.T) *Cache {
	namespace := newNamespace(t)
	controlplane.Create(t, admin, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "auth"}, StringData: map[string]string{"PASSWORD": "first"},
	})
	return &Cache{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "sessions"}, Spec: CacheSpec{
		Image: "registry.example/cache:1", Replicas: 1, MaxUnavailable: 1,
		Config: map[string]string{"cache.conf": "small"}, PodLabels: map[string]string{"team": "blue"},
		SecretName: "auth", CopySecretTo: []string{controlplane.Namespace(t, admin)},
	}}
}

// awaitReason waits until the operator has reported on the Cache's latest spec.
func awaitReason(t *testing.T, cache *Cache, reason, message string) *Cache {
	t.Helper()
	return controlplane.Await(t, admin, cache, func(c *assert.CollectT, now *Cache) {
		synced := meta.FindStatusCondition(now.Status.Conditions, "Synced")
		require.NotNil(c, synced)
		assert.Equal(c, now.Generation, synced.ObservedGeneration)
		assert.Equal(c, reason, synced.Reason, synced.Message)
		assert.Contains(c, synced.Message, message)
	})
}

// family is a synced Cache and its children.
type family struct {
	cache   *Cache
	pods    *appsv1.StatefulSet
	service *corev1.Service
	config  *corev1.ConfigMap
	budget  *policyv1.PodDisruptionBudget
	secret  *corev1.Secret
}

func awaitFamily(t *testing.T, cache *Cache) (f family) {
	t.Helper()
	f.cache = awaitReason(t, cache, "Synced", "")
	local := metav1.ObjectMeta{Namespace: cache.Namespace, Name: cache.Name}
	f.pods = controlplane.Await(t, admin, &appsv1.StatefulSet{ObjectMeta: local}, func(c *assert.CollectT, pods *appsv1.StatefulSet) {
		assert.Equal(c, pods.Generation, pods.Status.ObservedGeneration)
	})
	f.service = controlplane.Await(t, admin, &corev1.Service{ObjectMeta: local})
	f.config = controlplane.Await(t, admin, &corev1.ConfigMap{ObjectMeta: local})
	f.budget = controlplane.Await(t, admin, &policyv1.PodDisruptionBudget{ObjectMeta: local})
	f.secret = controlplane.Await(t, admin, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: cache.Spec.CopySecretTo[0], Name: f.cache.Status.SecretCopyName},
	})
	return f
}

func createFamily(t *testing.T) family {
	return awaitFamily(t, controlplane.Create(t, admin, sampleCache(t)))
}

func (f family) local() []client.Object {
	return []client.Object{f.pods, f.service, f.config, f.budget}
}

func (f family) all() []client.Object { return append(f.local(), f.secret) }

func viewer() *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "cache-viewer"}}
}

func editSpec(t *testing.T, cache *Cache, spec string) {
	controlplane.Patch(t, admin, cache, fmt.Sprintf(`{"spec":%s}`, spec))
}
