package children

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/names"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Watch makes the controller that b builds reconcile an owner when one of its
// children changes, when an object that blocked a child goes away, and when the
// owner is deleted or loses the finalizer. It replaces b.Owns, and b's event
// filters don't apply to it. Call it once, before b.Complete.
//
// Watch also indexes the manager's cache by owner, so that a pass takes no longer
// as owners are added. The labels of a legacy scheme are not indexed.
//
// The cache may be filtered to objects that have the Marker's key as a label. It
// then hides a user's object at a child's name, so the child appears with the
// first retry after that object goes, and not at once. Don't filter it while
// children have only an ownerRef or a legacy label.
//
// Sync works without Watch, as in a unit test. It then lists by label, so it misses
// an unwanted child whose label was removed, and it can miss an orphaning delete.
func (s *Set) Watch(ctx context.Context, mgr manager.Manager, b *builder.Builder) error {
	if err := s.check(); err != nil {
		return err
	}
	if isNil(mgr) || b == nil {
		return invalid("Watch needs a manager and a builder")
	}
	w := &watcher{Set: s, memory: newMemory(), informers: mgr.GetCache()}
	w.index = "kinship:" + s.ownerKind.GroupKind().String() + ":" + s.scheme.marker.Key()
	if !s.watcher.CompareAndSwap(nil, w) {
		return invalid("Watch was already called; make a Set for each controller")
	}
	for _, k := range s.kinds {
		err := w.informers.IndexField(ctx, k.newObject(), w.index, w.indexValues)
		k.setUnserved(isUnserved(err))
		if isUnserved(err) {
			continue
		}
		if err != nil {
			return fmt.Errorf("children: can't index %s: %w", k.GroupKind(), err)
		}
		k.indexed = true
		b.WatchesRawSource(source.Kind(w.informers, k.newObject(), w.childHandler(k)))
	}
	b.WatchesRawSource(source.Kind(w.informers, s.ownerKind.newObject(), w.ownerHandler()))
	b.WatchesRawSource(source.Func(w.start))
	return nil
}

// watcher ties a Set to one running controller.
type watcher struct {
	*Set
	*memory
	informers cache.Cache
	index     string

	running atomic.Pointer[controller] // nil until the controller starts
}

const heldOwnerRetry = 15 * time.Second

// remember keeps what a pass has learnt, and has the owner reconciled when one of
// the awaited objects changes or goes.
func (w *watcher) remember(ctx context.Context, owner client.Object, awaited []names.ID, children checked) {
	id, run := w.ownerKind.idOf(owner), w.running.Load()
	if run != nil && len(awaited) > 0 && w.finalizer.Phase(owner) == finalizers.Cleanup {
		// A filtered cache has no events for some objects that can hold up a deletion.
		run.queue.AddAfter(requestFor(id), heldOwnerRetry)
	}
	awaitsMore, added := w.setAwaited(id, awaited), w.setChecked(owner.GetUID(), children)
	if !awaitsMore && !added {
		return
	}
	// The event for the owner's deletion, or for an awaited object's, may have come during the pass.
	now, err := get(ctx, w.informers, w.ownerKind, id)
	if gone := now == nil || now.GetUID() != owner.GetUID(); gone && err == nil {
		w.forget(id, owner.GetUID())
	}
	if run != nil && now != nil && awaitsMore {
		run.queue.Add(requestFor(id))
	}
}

// controller is what a running controller gives its sources.
type controller struct {
	ctx   context.Context
	queue queue
}

func (w *watcher) start(ctx context.Context, q queue) error {
	w.running.Store(&controller{ctx, q})
	return nil
}

// watchLate starts to watch a kind that the server did not serve when Watch was called.
func (w *watcher) watchLate(ctx context.Context, k *kind) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.indexed {
		return nil
	}
	run := w.running.Load()
	if run == nil {
		return errors.New("the controller has not started")
	}
	informer, err := w.informers.GetInformer(ctx, k.newObject(), cache.BlockUntilSynced(false))
	if err == nil && !informer.HasSynced() {
		err = errors.New("its cache has not synced yet; if that lasts, let the controller list and watch the kind")
	}
	if err == nil {
		err = (&source.Informer{Informer: informer, Handler: w.childHandler(k)}).Start(run.ctx, run.queue)
	}
	if err == nil {
		err = w.informers.IndexField(ctx, k.newObject(), w.index, w.indexValues)
	}
	k.indexed = err == nil
	return err
}

func (k *kind) isIndexed() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.indexed
}
