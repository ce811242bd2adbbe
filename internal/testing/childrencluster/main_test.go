package childrencluster

import (
	"cmp"
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

const markerKey = "example.com/owner"

type strs = map[string]string

var (
	adminConfig *rest.Config
	admin       client.Client

	marker    = hashkey.MustNewMarker(markerKey)
	finalizer = finalizers.MustNew("example.com/cleanup")
)

func TestMain(m *testing.M) {
	controlplane.Run(m, func(config *rest.Config) (err error) {
		adminConfig = config
		if _, err := envtest.InstallCRDs(config, envtest.CRDInstallOptions{Paths: []string{"testdata/crds.yaml"}, ErrorIfPathMissing: true}); err != nil {
			return err
		}
		if admin, err = client.New(config, client.Options{}); err != nil {
			return err
		}
		return controlplane.CreateAll(admin, "testdata/rbac.yaml")
	})
}

// controller is a watched Set whose passes the test runs itself, with a new owner.
type controller struct {
	*controlplane.Operator
	t     *testing.T
	mgr   manager.Manager
	set   *children.Set
	owner *corev1.ServiceAccount
	home  string
}

func start(t *testing.T, options manager.Options, edits ...func(*children.Config)) *controller {
	c := &controller{Operator: &controlplane.Operator{User: "controller"}, t: t, home: controlplane.Namespace(t, admin)}
	c.owner = controlplane.Create(t, admin, &corev1.ServiceAccount{ObjectMeta: c.named("owner")})
	c.startSet(options, edits...)
	return c
}

func (c *controller) startSet(options manager.Options, edits ...func(*children.Config)) {
	reconciling := make(chan struct{}, 1)
	c.Start(c.t, adminConfig, options, func(mgr manager.Manager) (err error) {
		config := configFor(mgr)
		for _, edit := range edits {
			edit(&config)
		}
		b := builder.ControllerManagedBy(mgr).For(config.Owner)
		if c.set, err = children.New(config); err == nil {
			c.mgr, err = mgr, c.set.Watch(c.t.Context(), mgr, b)
		}
		if err != nil {
			return err
		}
		return b.Complete(reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
			select {
			case reconciling <- struct{}{}:
			default:
			}
			return reconcile.Result{}, nil
		}))
	})
	<-reconciling
}

// configFor returns a Config with six Kinds.
func configFor(mgr manager.Manager) children.Config {
	return children.Config{
		Owner: &corev1.ServiceAccount{}, Marker: marker, Finalizer: finalizer, Client: mgr.GetClient(), Live: mgr.GetAPIReader(),
		Kinds: []client.Object{&corev1.ConfigMap{}, &corev1.Secret{}, &corev1.Service{}, &appsv1.Deployment{}, &appsv1.StatefulSet{}, custom("Widget", "", "")},
	}
}

func (c *controller) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: c.home, Name: name}
}

// try runs one pass, and returns the requests that it sent.
func (c *controller) try(want ...children.Child) (children.Report, []string, error) {
	before := len(c.Requests())
	report, err := c.set.Sync(c.t.Context(), c.owner, want...)
	return report, c.Requests()[before:], err
}

// settle runs passes until one has nothing to do, and the cache has caught up with the server.
func (c *controller) settle(want func() []children.Child) (report children.Report) {
	c.t.Helper()
	controlplane.Eventually(c.t, func(collect *assert.CollectT) {
		var requests []string
		var err error
		report, requests, err = c.try(want()...)
		require.NoError(collect, err)
		assert.Empty(collect, requests)
	})
	return report
}

// awaitCached waits until the Set's cache has obj as the test last read it.
func (c *controller) awaitCached(obj client.Object) {
	c.t.Helper()
	controlplane.Eventually(c.t, func(collect *assert.CollectT) {
		cached := obj.DeepCopyObject().(client.Object)
		require.NoError(collect, c.mgr.GetCache().Get(c.t.Context(), client.ObjectKeyFromObject(obj), cached))
		assert.False(collect, isOlder(cached.GetResourceVersion(), obj.GetResourceVersion()))
	})
}

func isOlder(a, b string) bool { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) < 0 }

// patch changes an object as a user, and waits until the Set's cache shows that.
func (c *controller) patch(obj client.Object, merge string) {
	c.t.Helper()
	controlplane.Patch(c.t, admin, obj, merge)
	c.awaitCached(obj)
}

func custom(kind, namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetAPIVersion("example.com/v1")
	obj.SetKind(kind)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

func configMap(namespace, name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func byUpdate(namespace, name string, data strs, opts ...children.Option) children.Child {
	obj := configMap(namespace, name)
	return children.Update(obj, func() error { obj.Data = data; return nil }, opts...)
}

func byApply(namespace, name string, data strs, opts ...children.Option) children.Child {
	return children.Apply(corev1ac.ConfigMap(name, namespace).WithData(data), opts...)
}

var styles = map[string]func(namespace, name string, data strs, opts ...children.Option) children.Child{"Update": byUpdate, "Apply": byApply}

func wanting(want ...children.Child) func() []children.Child {
	return func() []children.Child { return want }
}

// stored returns the objects as the server has them, once they exist.
func stored(t testing.TB, c client.Client, objs ...client.Object) (now []client.Object) {
	t.Helper()
	for _, obj := range objs {
		now = append(now, controlplane.Await(t, c, obj))
	}
	return now
}

// deleteBy deletes an owner, and waits until the garbage collector has removed its own finalizer.
func deleteBy(t testing.TB, owner client.Object, policy metav1.DeletionPropagation) {
	t.Helper()
	require.NoError(t, admin.Delete(t.Context(), owner.DeepCopyObject().(client.Object), client.PropagationPolicy(policy)))
	controlplane.Eventually(t, func(collect *assert.CollectT) {
		now := owner.DeepCopyObject().(client.Object)
		now.SetFinalizers(nil)
		require.NoError(collect, client.IgnoreNotFound(admin.Get(t.Context(), client.ObjectKeyFromObject(owner), now)))
		assert.NotContains(collect, now.GetFinalizers(), metav1.FinalizerOrphanDependents)
		assert.NotContains(collect, now.GetFinalizers(), metav1.FinalizerDeleteDependents)
	})
}

// awaitCollector waits until the garbage collector has seen the writes so far to each object, and knows its refs.
// It watches each kind in order, so it is enough that it has collected a later object of the kind.
func awaitCollector(t testing.TB, objs ...client.Object) {
	t.Helper()
	var baits []client.Object
	for _, obj := range objs {
		bait := obj.DeepCopyObject().(client.Object)
		bait.SetName(obj.GetName() + "-bait")
		bait.SetLabels(nil)
		bait.SetAnnotations(nil)
		bait.SetFinalizers(nil)
		bait.SetResourceVersion("")
		bait.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "nobody", UID: "nobody"}})
		baits = append(baits, controlplane.Create(t, admin, bait))
	}
	controlplane.AwaitGone(t, admin, baits...)
}
