package reader

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/names"
)

// Queue is a controller's queue.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Watcher ties a Set to one running controller.
type Watcher struct {
	*Scope
	*memory
	owners     *kinds.Kind
	ownerCache cache.Cache
	informers  cache.Cache // of the children
	index      string
	listings   listings
	watches    map[*kinds.Kind]*watch

	running atomic.Pointer[controller] // nil until the controller starts
}

// watch is how far the watching of one kind has got.
type watch struct {
	mu      sync.Mutex
	indexed bool // the kind is indexed, and its events are handled
	awaited bool // a pass has waited for its informer
}

// controller is what a running controller gives its sources.
type controller struct {
	ctx   context.Context
	queue Queue
}

// NewWatcher returns a Watcher that reads owners from one cache, and children from another or the same.
func NewWatcher(s *Scope, owners *kinds.Kind, ownerCache, childCache cache.Cache) *Watcher {
	w := &Watcher{
		Scope: s, memory: newMemory(), owners: owners, ownerCache: ownerCache, informers: childCache,
		index:    "kinship:" + owners.GroupKind().String() + ":" + s.Marker.Key(),
		listings: listings{byOwner: map[names.ID]listing{}}, watches: map[*kinds.Kind]*watch{},
	}
	for _, k := range s.Kinds {
		w.watches[k] = &watch{}
	}
	return w
}

// ErrTwoSets is the cause of an error from Sources if another Set is in the way.
var ErrTwoSets = errors.New("give each Set its own")

// Sources indexes the caches, and returns the sources of the controller's events.
func (w *Watcher) Sources(ctx context.Context) (sources []source.Source, _ error) {
	for _, k := range w.Kinds {
		namespaces := w.Searched(k, "")
		if w.Remote || len(namespaces) == 0 {
			continue // a controller doesn't start until its sources have synced, so remote kinds are watched late
		}
		switch err := w.informers.IndexField(ctx, k.NewObject(), w.index, w.indexValues); {
		case IsUnserved(err):
			w.SetUnserved(k, IsUnserved(w.checkUnserved(ctx, k, namespaces[0], err)))
			continue
		case isIndexedTwice(err):
			return nil, fmt.Errorf("can't index %s: another Set on this manager has the same kind of owner and the Marker key %s; %w", k.GroupKind(), w.Marker.Key(), ErrTwoSets)
		case err != nil:
			return nil, fmt.Errorf("can't index %s: %w", k.GroupKind(), err)
		}
		w.watches[k].indexed = true
		sources = append(sources, source.Kind(w.informers, k.NewObject(), w.ChildHandler(k)))
	}
	// An empty index is the one thing that two Sets on a manager can both see.
	if w.HasFinalizer() && isIndexedTwice(w.ownerCache.IndexField(ctx, w.owners.NewObject(), "kinship:"+w.Finalizer.String(),
		func(client.Object) []string { return nil })) {
		return nil, fmt.Errorf("another Set on this manager keeps the finalizer %s on the same kind of owner; %w", w.Finalizer, ErrTwoSets)
	}
	return append(sources, source.Kind(w.ownerCache, w.owners.NewObject(), w.OwnerHandler()), source.Func(w.Start)), nil
}

// isIndexedTwice reports whether an informer has refused an index because its name is taken. That error has no type.
func isIndexedTwice(err error) bool {
	return err != nil && strings.Contains(err.Error(), "indexer conflict")
}

// Start tells the Watcher that its controller has started.
func (w *Watcher) Start(ctx context.Context, q Queue) error {
	w.running.Store(&controller{ctx, q})
	return nil
}

// watchLate starts to watch a kind that is remote, or that the server did not serve when Watch was called.
func (w *Watcher) watchLate(ctx context.Context, k *kinds.Kind) error {
	state := w.watches[k]
	state.mu.Lock()
	defer state.mu.Unlock()
	if state.indexed {
		return nil
	}
	run := w.running.Load()
	if run == nil {
		return errors.New("the controller has not started")
	}
	informer, err := w.informers.GetInformer(ctx, k.NewObject(), cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	// Only the first pass waits, so that a kind which never syncs slows no other work.
	if !state.awaited {
		state.awaited = true
		_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, patience, true, func(context.Context) (bool, error) { return informer.HasSynced(), nil })
	}
	if !informer.HasSynced() {
		return errors.New("its cache has not synced yet; if that lasts, check that the cache is started, and may list and watch the kind")
	}
	if err = w.informers.IndexField(ctx, k.NewObject(), w.index, w.indexValues); err == nil {
		err = (&source.Informer{Informer: informer, Handler: w.ChildHandler(k)}).Start(run.ctx, run.queue)
	}
	state.indexed = err == nil
	return err
}

const heldOwnerRetry = 15 * time.Second

// Remember implements Reader.
func (w *Watcher) Remember(ctx context.Context, owner client.Object, awaited []names.ID, children Checks) {
	id, run := w.owners.IDOf(owner), w.running.Load()
	w.listings.renew(id)
	w.dropEmptyHistory(owner.GetUID())
	if run != nil && len(awaited) > 0 && w.Finalizer.Phase(owner) == finalizers.Cleanup {
		// A filtered cache has no events for some objects that can hold up a deletion.
		run.queue.AddAfter(requestFor(id), heldOwnerRetry)
	}
	awaitsMore, added := w.setAwaited(id, awaited), w.setChecked(owner.GetUID(), children)
	if !awaitsMore && !added {
		return
	}
	// The event for the owner's deletion, or for an awaited object's, may have come during the pass.
	now, err := w.owners.Get(ctx, w.ownerCache, id)
	if gone := now == nil || now.GetUID() != owner.GetUID(); gone && err == nil {
		w.forget(id, owner.GetUID())
	}
	if run != nil && now != nil && awaitsMore {
		run.queue.Add(requestFor(id))
	}
}
