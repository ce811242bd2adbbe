package children

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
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
// filters don't apply to it. Call it once, before b.Complete. It returns an error
// that wraps [hashkey.ErrInvalid] if another Set on the manager, for the same kind
// of owner, has the same Finalizer, or the same Marker key and a kind of child in
// the manager's cache.
//
// Watch also indexes the manager's cache by owner, so that a pass takes no longer
// as owners are added, and lets owners that are deleted together share their live
// lists. Neither applies to the labels of a legacy scheme.
//
// The cache may be filtered to objects that have the Marker's key as a label. It
// then hides a user's object at a child's name, so the child appears with the
// first retry after that object goes, and not at once. It also hides an unwanted
// child whose label was removed. Don't filter it while children have only an ownerRef
// or a legacy label.
//
// Sync works without Watch, as in a unit test. It then lists by label, so it misses
// an unwanted child whose label was removed.
func (s *Set) Watch(ctx context.Context, mgr manager.Manager, b *builder.Builder) error {
	if err := s.check(); err != nil {
		return err
	}
	if isNil(mgr) || b == nil {
		return invalid("Watch needs a manager and a builder")
	}
	w := &watcher{Set: s, memory: newMemory(), ownerCache: mgr.GetCache(), informers: mgr.GetCache(), listings: listings{byOwner: map[names.ID]listing{}}}
	if s.scheme.remote {
		if w.informers = s.remoteCache; isNil(w.informers) {
			return invalid("Watch needs Config.Remote.Cache; pass its cluster's GetCache")
		}
	}
	w.index = "kinship:" + s.ownerKind.GroupKind().String() + ":" + s.scheme.marker.Key()
	if !s.watcher.CompareAndSwap(nil, w) {
		return invalid("Watch was already called; make a Set for each controller")
	}
	for _, k := range s.kinds {
		if s.scheme.remote {
			break // a controller doesn't start until its sources have synced, so these are watched late
		}
		namespaces := s.searched(k, "")
		if len(namespaces) == 0 {
			continue
		}
		switch err := w.informers.IndexField(ctx, k.newObject(), w.index, w.indexValues); {
		case isUnserved(err):
			k.setUnserved(isUnserved(s.checkUnserved(ctx, k, namespaces[0], err)))
			continue
		case isIndexedTwice(err):
			return invalid("can't index %s: another Set on this manager has the same kind of owner and the Marker key %s; give each Set its own",
				k.GroupKind(), s.scheme.marker.Key())
		case err != nil:
			return fmt.Errorf("children: can't index %s: %w", k.GroupKind(), err)
		}
		k.indexed = true
		b.WatchesRawSource(source.Kind(w.informers, k.newObject(), w.childHandler(k)))
	}
	// An empty index is the one thing that two Sets on a manager can both see.
	if s.hasFinalizer() && isIndexedTwice(w.ownerCache.IndexField(ctx, s.ownerKind.newObject(), "kinship:"+s.finalizer.String(),
		func(client.Object) []string { return nil })) {
		return invalid("another Set on this manager keeps the finalizer %s on the same kind of owner; give each Set its own", s.finalizer)
	}
	b.WatchesRawSource(source.Kind(w.ownerCache, s.ownerKind.newObject(), w.ownerHandler()))
	b.WatchesRawSource(source.Func(w.start))
	return nil
}

// isIndexedTwice reports whether an informer has refused an index because its name is taken. That error has no type.
func isIndexedTwice(err error) bool {
	return err != nil && strings.Contains(err.Error(), "indexer conflict")
}

// watcher ties a Set to one running controller.
type watcher struct {
	*Set
	*memory
	ownerCache cache.Cache
	informers  cache.Cache // of the children
	index      string
	listings   listings

	running atomic.Pointer[controller] // nil until the controller starts
}

const heldOwnerRetry = 15 * time.Second

// remember keeps what a pass has learnt, and has the owner reconciled when one of
// the awaited objects changes or goes.
func (w *watcher) remember(ctx context.Context, owner client.Object, awaited []names.ID, children checked) {
	id, run := w.ownerKind.idOf(owner), w.running.Load()
	w.listings.renew(id)
	w.dropEmptyHistory(owner.GetUID())
	if run != nil && len(awaited) > 0 && w.finalizer.Phase(owner) == finalizers.Cleanup {
		// A filtered cache has no events for some objects that can hold up a deletion.
		run.queue.AddAfter(requestFor(id), heldOwnerRetry)
	}
	awaitsMore, added := w.setAwaited(id, awaited), w.setChecked(owner.GetUID(), children)
	if !awaitsMore && !added {
		return
	}
	// The event for the owner's deletion, or for an awaited object's, may have come during the pass.
	now, err := get(ctx, w.ownerCache, w.ownerKind, id)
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

// watchLate starts to watch a kind that is remote, or that the server did not serve when Watch was called.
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
	if err != nil {
		return err
	}
	// Only the first pass waits, so that a kind which never syncs slows no other work.
	if !k.awaited {
		k.awaited = true
		_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, patience, true, func(context.Context) (bool, error) { return informer.HasSynced(), nil })
	}
	if !informer.HasSynced() {
		return errors.New("its cache has not synced yet; if that lasts, check that the cache is started, and may list and watch the kind")
	}
	if err = w.informers.IndexField(ctx, k.newObject(), w.index, w.indexValues); err == nil {
		err = (&source.Informer{Informer: informer, Handler: w.childHandler(k)}).Start(run.ctx, run.queue)
	}
	k.indexed = err == nil
	return err
}
