package children_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/children/childrentest"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

const markerKey = "example.com/owner"

var (
	marker    = hashkey.MustNewMarker(markerKey)
	finalizer = finalizers.MustNew("example.com/cleanup")
	ownerID   = names.MustParseID("Deployment.apps/home/app")
)

type strs = map[string]string

// world is a Set on a fake cluster, with one owner. Tests act as users through the embedded Cluster.
type world struct {
	*childrentest.Cluster
	t      *testing.T
	config children.Config
	set    *children.Set
	owner  *appsv1.Deployment
	events *events.FakeRecorder

	mu sync.Mutex
	// cache, if set, is what the Set's Client reads in place of the cluster.
	cache client.Reader
	// requests are the Set's writes and live reads, such as "create ConfigMap/home/a".
	requests []string
	// before runs before each request, and can fail it.
	before func(request string) error
}

func newWorld(t *testing.T, edits ...func(*children.Config)) *world {
	return newWorldOn(t, childrentest.New(nil), edits...)
}

func newWorldOn(t *testing.T, cluster *childrentest.Cluster, edits ...func(*children.Config)) *world {
	w := &world{Cluster: cluster, t: t, events: events.NewFakeRecorder(1000)}
	w.config = children.Config{
		Owner: &appsv1.Deployment{}, Kinds: []client.Object{&corev1.ConfigMap{}, &corev1.Secret{}, &rbacv1.ClusterRole{}},
		Marker: marker, Finalizer: finalizer, Client: w.cachedClient(), Live: w.liveReader(), Events: w.events,
	}
	for _, edit := range edits {
		edit(&w.config)
	}
	w.restart()
	w.owner = w.newOwner("home", "app")
	return w
}

func (w *world) restart() {
	var err error
	w.set, err = children.New(w.config)
	require.NoError(w.t, err)
}

func (w *world) newOwner(namespace, name string) *appsv1.Deployment {
	return create(w, &appsv1.Deployment{ObjectMeta: named(namespace, name)})
}

func (w *world) send(request string, do func() error) error {
	w.mu.Lock()
	w.requests = append(w.requests, request)
	before := w.before
	w.mu.Unlock()
	if before != nil {
		if err := before(request); err != nil {
			return err
		}
	}
	return do()
}

// once runs act just before the first request that starts with prefix.
func (w *world) once(prefix string, act func()) {
	act = sync.OnceFunc(act)
	w.before = func(request string) error {
		if strings.HasPrefix(request, prefix) {
			act()
		}
		return nil
	}
}

// refuse fails each request that starts with prefix.
func (w *world) refuse(prefix string, err error) {
	w.before = func(request string) error {
		if strings.HasPrefix(request, prefix) {
			return err
		}
		return nil
	}
}

func (w *world) describe(verb string, obj runtime.Object, key client.ObjectKey) string {
	kind, _ := w.GroupVersionKindFor(obj)
	return fmt.Sprintf("%s %s/%s", verb, kind.Kind, key)
}

func (w *world) cachedClient() client.WithWatch {
	cache := func() client.Reader {
		if w.cache != nil {
			return w.cache
		}
		return w.Cluster
	}
	write := func(verb string, obj client.Object, do func() error) error {
		return w.send(w.describe(verb, obj, client.ObjectKeyFromObject(obj)), do)
	}
	return interceptor.NewClient(w.Cluster, interceptor.Funcs{
		Get: func(ctx context.Context, _ client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
			return cache().Get(ctx, key, obj, opts...)
		},
		List: func(ctx context.Context, _ client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			return cache().List(ctx, list, opts...)
		},
		Create: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
			return write("create", obj, func() error { return c.Create(ctx, obj, opts...) })
		},
		Update: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.UpdateOption) error {
			return write("update", obj, func() error { return c.Update(ctx, obj, opts...) })
		},
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			return write("patch", obj, func() error { return c.Patch(ctx, obj, patch, opts...) })
		},
		Delete: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.DeleteOption) error {
			return write("delete", obj, func() error { return c.Delete(ctx, obj, opts...) })
		},
		Apply: func(ctx context.Context, c client.WithWatch, config runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
			return write("apply", config.(client.Object), func() error { return c.Apply(ctx, config, opts...) })
		},
	})
}

func (w *world) liveReader() client.Reader {
	return interceptor.NewClient(w.Cluster, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
			return w.send(w.describe("get", obj, key), func() error { return c.Get(ctx, key, obj, opts...) })
		},
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			return w.send(w.describe("list", list, client.ObjectKey{}), func() error { return c.List(ctx, list, opts...) })
		},
	})
}

// freezeCache makes the Set's cache stay as the ConfigMaps are now.
func (w *world) freezeCache() {
	var list corev1.ConfigMapList
	require.NoError(w.t, w.List(w.t.Context(), &list))
	var objs []client.Object
	for i := range list.Items {
		objs = append(objs, &list.Items[i])
	}
	w.cache = frozen{childrentest.New(nil, objs...), objs}
}

// frozen gives back the resourceVersions that a new Cluster replaces.
type frozen struct {
	client.Reader
	objs []client.Object
}

func (f frozen) restore(obj client.Object) {
	if i := slices.IndexFunc(f.objs, func(old client.Object) bool { return old.GetUID() == obj.GetUID() }); i >= 0 {
		obj.SetResourceVersion(f.objs[i].GetResourceVersion())
	}
}

func (f frozen) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	defer f.restore(obj)
	return f.Reader.Get(ctx, key, obj, opts...)
}

func (f frozen) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	err := f.Reader.List(ctx, list, opts...)
	if configMaps, ok := list.(*corev1.ConfigMapList); ok {
		for i := range configMaps.Items {
			f.restore(&configMaps.Items[i])
		}
	}
	return err
}

// try runs one pass for the owner as the test last read it.
func (w *world) try(want ...children.Child) (children.Report, error) {
	w.requests = nil
	return w.set.Sync(w.t.Context(), w.owner, want...)
}

func (w *world) sync(want ...children.Child) children.Report {
	w.t.Helper()
	report, err := w.try(want...)
	require.NoError(w.t, err)
	return report
}

func (w *world) syncFor(owner *appsv1.Deployment, want ...children.Child) children.Report {
	w.t.Helper()
	report, err := w.set.Sync(w.t.Context(), owner, want...)
	require.NoError(w.t, err)
	return report
}

func (w *world) writes() []string {
	return slices.DeleteFunc(slices.Clone(w.requests), func(r string) bool { return strings.HasPrefix(r, "get ") || strings.HasPrefix(r, "list ") })
}

func (w *world) takeEvents() (notes []string) {
	for len(w.events.Events) > 0 {
		notes = append(notes, <-w.events.Events)
	}
	return notes
}

func create[T client.Object](w *world, obj T) T {
	w.t.Helper()
	require.NoError(w.t, w.Create(w.t.Context(), obj))
	return obj
}

// read returns a ConfigMap, or nil.
func (w *world) read(namespace, name string) *corev1.ConfigMap {
	obj := &corev1.ConfigMap{}
	if err := w.Get(w.t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, obj); err != nil {
		require.NoError(w.t, client.IgnoreNotFound(err))
		return nil
	}
	return obj
}

// objectNamed returns an empty object for the text of an ID. Its kind must have the version v1.
func objectNamed(text string) *unstructured.Unstructured {
	id := names.MustParseID(text)
	return untyped(id.GroupKind().WithVersion("v1").GroupVersion().String(), id.Kind, id.Namespace, id.Name)
}

// bare returns a wanted child with no content.
func bare(id string, opts ...children.Option) children.Child {
	return applying(objectNamed(id), opts...)
}

// stored returns the object with an ID, or nil.
func (w *world) stored(id string) *unstructured.Unstructured {
	obj := objectNamed(id)
	if err := w.Get(w.t.Context(), client.ObjectKeyFromObject(obj), obj); err != nil {
		require.NoError(w.t, client.IgnoreNotFound(err))
		return nil
	}
	return obj
}

// surviving returns those of the objects that exist, and are not being deleted.
func (w *world) surviving(ids ...string) (found []string) {
	for _, id := range ids {
		if obj := w.stored(id); obj != nil && obj.GetDeletionTimestamp() == nil {
			found = append(found, id)
		}
	}
	return found
}

func texts(ids []names.ID) (all []string) {
	for _, id := range ids {
		all = append(all, id.String())
	}
	return all
}

// hold puts another controller's finalizer on an object.
func (w *world) hold(id string) {
	w.patchAsUser(objectNamed(id), `{"metadata":{"finalizers":["other.example/hold"]}}`)
}

func (w *world) exists(obj client.Object) bool {
	err := w.Get(w.t.Context(), client.ObjectKeyFromObject(obj), obj.DeepCopyObject().(client.Object))
	require.NoError(w.t, client.IgnoreNotFound(err))
	return err == nil
}

func (w *world) edit(namespace, name string, edit func(*corev1.ConfigMap)) {
	w.t.Helper()
	obj := w.read(namespace, name)
	edit(obj)
	require.NoError(w.t, w.Update(w.t.Context(), obj, client.FieldOwner("user")))
}

func (w *world) patchOwner(merge string) {
	require.NoError(w.t, w.Patch(w.t.Context(), w.owner.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(merge))))
}

func (w *world) rereadOwner() {
	w.t.Helper()
	now := &appsv1.Deployment{}
	require.NoError(w.t, w.Get(w.t.Context(), client.ObjectKeyFromObject(w.owner), now))
	w.owner = now
}

func (w *world) deleteOwner(policy metav1.DeletionPropagation) {
	require.NoError(w.t, w.Delete(w.t.Context(), w.owner.DeepCopy(), client.PropagationPolicy(policy)))
}

// dropOwner removes the owner at once, as another replica's clean-up would.
func (w *world) dropOwner() {
	w.patchOwner(`{"metadata":{"finalizers":null}}`)
	w.deleteOwner(metav1.DeletePropagationBackground)
}

func (w *world) collect() { require.NoError(w.t, w.Collect(w.t.Context())) }

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func ids(paths ...string) (all []names.ID) {
	for _, path := range paths {
		all = append(all, names.MustParseID("ConfigMap/"+path))
	}
	return all
}

func refTo(kind, name string, uid types.UID, controls bool) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "apps/v1", Kind: kind, Name: name, UID: uid, Controller: ptr.To(controls)}
}

// style makes a wanted ConfigMap with the given data.
type style func(namespace, name string, data strs, opts ...children.Option) children.Child

func byUpdate(namespace, name string, data strs, opts ...children.Option) children.Child {
	obj := &corev1.ConfigMap{ObjectMeta: named(namespace, name)}
	return children.Update(obj, func() error { obj.Data = data; return nil }, opts...)
}

func byApply(namespace, name string, data strs, opts ...children.Option) children.Child {
	return children.Apply(corev1ac.ConfigMap(name, namespace).WithData(data), opts...)
}

// inBothStyles runs a test with Update and with Apply.
func inBothStyles(t *testing.T, test func(t *testing.T, w *world, child style)) {
	t.Run("Update", func(t *testing.T) { test(t, newWorld(t), byUpdate) })
	t.Run("Apply", func(t *testing.T) { test(t, newWorld(t), byApply) })
}

var v1, v2 = strs{"v": "1"}, strs{"v": "2"}

var butProblems = cmpopts.IgnoreFields(children.Report{}, "Problems")
