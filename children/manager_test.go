package children_test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children"
)

func init() { log.SetLogger(logr.Discard()) }

// operator is a real manager and controller whose informers read a world's Cluster.
type operator struct {
	*world
	mgr manager.Manager
	// unserved, while it is set, is a kind that the manager's mapper doesn't know.
	unserved atomic.Pointer[string]
	// unlistable is a kind that the informers may not list.
	unlistable string
	// ownerEvents is locked to keep the owners' informer from receiving events.
	ownerEvents sync.Mutex
}

func newOperator(t *testing.T, edits ...func(*children.Config)) *operator {
	o := &operator{world: newWorld(t, edits...)}
	var err error
	o.mgr, err = manager.New(&rest.Config{Host: "127.0.0.1", Transport: offline{}}, manager.Options{
		Scheme: o.Scheme(),
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) {
			return mapper{o.RESTMapper(), &o.unserved}, nil
		},
		Metrics:    server.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: ptr.To(true)},
		Cache: cache.Options{
			NewInformer: func(_ toolscache.ListerWatcher, obj runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
				return toolscache.NewSharedIndexInformer(&feed{operator: o, example: obj}, obj, resync, indexers)
			},
		},
	})
	require.NoError(t, err)
	return o
}

// run starts a controller that syncs what want returns. It has no watch of its own
// but for new owners, and doesn't retry, so that only Watch can bring another pass.
// With a nil want the controller does nothing, and the test calls Sync.
func (o *operator) run(want func() []children.Child) {
	b := builder.ControllerManagedBy(o.mgr).For(&appsv1.Deployment{}).WithEventFilter(predicate.Funcs{
		UpdateFunc: func(event.UpdateEvent) bool { return false },
	})
	require.NoError(o.t, o.set.Watch(o.t.Context(), o.mgr, b))
	started := make(chan struct{})
	start := sync.OnceFunc(func() { close(started) })
	require.NoError(o.t, b.Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		start()
		owner := &appsv1.Deployment{}
		if want == nil || o.mgr.GetCache().Get(ctx, request.NamespacedName, owner) != nil {
			return reconcile.Result{}, nil
		}
		_, err := o.set.Sync(ctx, owner, want()...)
		if apierrors.IsConflict(err) {
			return reconcile.Result{}, err // a stale cache
		}
		return reconcile.Result{}, nil
	})))
	done := make(chan error, 1)
	go func() { done <- o.mgr.Start(o.t.Context()) }()
	o.t.Cleanup(func() { assert.NoError(o.t, <-done) })
	<-started
}

func (o *operator) eventually(what string, holds func() bool) {
	o.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		require.True(o.t, time.Now().Before(deadline), "timed out waiting until %s", what)
	}
}

// awaitCache waits until the manager's cache has obj as the Cluster has it.
func (o *operator) awaitCache(obj client.Object) {
	o.t.Helper()
	o.eventually("the cache is current", func() bool {
		cached := obj.DeepCopyObject().(client.Object)
		return o.mgr.GetCache().Get(o.t.Context(), client.ObjectKeyFromObject(obj), cached) == nil &&
			cached.GetResourceVersion() == obj.GetResourceVersion()
	})
}

type offline struct{}

func (offline) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("the test has no server")
}

type mapper struct {
	meta.RESTMapper
	unserved *atomic.Pointer[string]
}

func (m mapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	if unserved := m.unserved.Load(); unserved != nil && *unserved == kind.Kind {
		return nil, &meta.NoKindMatchError{GroupKind: kind}
	}
	return m.RESTMapper.RESTMapping(kind, versions...)
}

// feed lists and watches one kind for an informer.
type feed struct {
	*operator
	example runtime.Object
	events  watch.Interface
}

func (*feed) IsWatchListSemanticsUnSupported() bool { return true }

func (f *feed) List(metav1.ListOptions) (runtime.Object, error) {
	kind, err := f.GroupVersionKindFor(f.example)
	if err != nil {
		return nil, err
	}
	if kind.Kind == f.unlistable {
		return nil, forbidden("no role")
	}
	list, err := f.Scheme().New(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err != nil {
		return nil, err
	}
	// The Cluster's watch has no past, so it starts first.
	if f.events, err = f.Cluster.Watch(f.t.Context(), list.(client.ObjectList)); err != nil {
		return nil, err
	}
	return list, f.Cluster.List(f.t.Context(), list.(client.ObjectList))
}

func (f *feed) Watch(metav1.ListOptions) (watch.Interface, error) {
	return watch.Filter(f.events, func(e watch.Event) (watch.Event, bool) {
		if _, ok := e.Object.(*appsv1.Deployment); ok {
			f.ownerEvents.Lock()
			defer f.ownerEvents.Unlock()
		}
		return e, true
	}), nil
}

// watchWithoutEvents calls Watch with a manager that has no informers, so that a test is deterministic. The manager's
// cache reads from cached, and gives its indexes to indexer, if there is one. Call children.SeeOwner for each event.
func watchWithoutEvents(ctx context.Context, set *children.Set, cached client.Reader, indexer client.FieldIndexer) error {
	mgr := stubManager{cache: stubCache{reader: cached, indexer: indexer}}
	if err := set.Watch(ctx, mgr, builder.ControllerManagedBy(mgr)); err != nil {
		return err
	}
	children.Index(ctx, set)
	return nil
}

type stubManager struct {
	manager.Manager
	cache cache.Cache
}

func (m stubManager) GetCache() cache.Cache { return m.cache }

type stubCache struct {
	cache.Cache
	reader  client.Reader
	indexer client.FieldIndexer
}

func (c stubCache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.reader.Get(ctx, key, obj, opts...)
}

func (c stubCache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.reader.List(ctx, list, opts...)
}

func (c stubCache) IndexField(ctx context.Context, obj client.Object, field string, values client.IndexerFunc) error {
	if c.indexer == nil {
		return nil
	}
	return c.indexer.IndexField(ctx, obj, field, values)
}

func onBothReaders(t *testing.T, name string, test func(t *testing.T, indexed bool)) {
	for reader, indexed := range map[string]bool{"by label": false, "indexed": true} {
		t.Run(name+"/"+reader, func(t *testing.T) {
			t.Parallel()
			test(t, indexed)
		})
	}
}
