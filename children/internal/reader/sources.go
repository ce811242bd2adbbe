package reader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/kinship/kinship/children/internal/kinds"
)

// ErrTwoSets is the cause of an error from Sources if another Set is in the way.
var ErrTwoSets = errors.New("give each Set its own")

// Sources returns the sources of the controller's events. It starts no informer of children: a manager
// would wait for such a one for ever, but a controller gives up after its CacheSyncTimeout.
func (w *Watcher) Sources(ctx context.Context) ([]source.Source, error) {
	for _, k := range w.local() {
		if err := w.reserve(ctx, w.Marker.Key()+":"+k.GroupKind().String(), fmt.Sprintf("has the Marker key %s for %s", w.Marker.Key(), k.GroupKind())); err != nil {
			return nil, err
		}
	}
	if w.HasFinalizer() {
		if err := w.reserve(ctx, w.Finalizer.String(), "keeps the finalizer "+w.Finalizer.String()); err != nil {
			return nil, err
		}
	}
	return []source.Source{source.Kind(w.ownerCache, w.owners.NewObject(), w.OwnerHandler()), w}, nil
}

// local returns the kinds that the controller waits for before it starts. A remote cluster must not hold it up.
func (w *Watcher) local() kinds.List {
	return slices.DeleteFunc(slices.Clone(w.Kinds), func(k *kinds.Kind) bool { return w.Remote || len(w.Searched(k, "")) == 0 })
}

// reserve takes a name for this Set. An empty index of the owners is the one thing that two Sets on a manager can both see.
func (w *Watcher) reserve(ctx context.Context, name, what string) error {
	if _, ok := w.reserved.Load(name); ok {
		return nil // by an earlier call that failed later
	}
	switch err := w.ownerCache.IndexField(ctx, w.owners.NewObject(), "kinship:"+name, func(client.Object) []string { return nil }); {
	case err == nil:
		w.reserved.Store(name, true)
		return nil
	case strings.Contains(err.Error(), "indexer conflict"): // client-go gives that error no type
		return fmt.Errorf("another Set on this manager, for the same kind of owner, %s; %w", what, ErrTwoSets)
	default:
		return fmt.Errorf("can't watch %s: %w", w.owners.GroupKind(), err)
	}
}

func (w *Watcher) String() string { return "the children of " + w.owners.GroupKind().String() }

// Start tells the Watcher that its controller is starting.
func (w *Watcher) Start(ctx context.Context, q Queue) error {
	w.running.Store(&controller{ctx, q})
	return nil
}

// WaitForSync watches each local kind that the server serves, and makes the controller wait for their caches.
func (w *Watcher) WaitForSync(ctx context.Context) error {
	// Every other source waits for the whole cache too, and would blame its own kind.
	if deadline, ok := ctx.Deadline(); ok {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)*9/10)
		defer cancel()
	}
	var errs []error
	left := w.local()
	_ = wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		errs = nil
		left = slices.DeleteFunc(left, func(k *kinds.Kind) bool {
			err := w.watch(ctx, k, false)
			if IsUnserved(err) {
				w.SetUnserved(k, IsUnserved(w.checkUnserved(ctx, k, w.Searched(k, "")[0], err)))
			} else if err != nil {
				errs = append(errs, fmt.Errorf("children: can't watch %s: %w", k.GroupKind(), err))
			}
			return err == nil || IsUnserved(err)
		})
		return len(left) == 0, nil
	})
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil // the manager is stopping
	}
	return errors.Join(errs...)
}

// watch indexes a kind and handles its events, unless that has been done.
func (w *Watcher) watch(ctx context.Context, k *kinds.Kind, mayWait bool) error {
	state, run := w.watches[k], w.running.Load()
	state.mu.Lock()
	defer state.mu.Unlock()
	switch {
	case state.handled:
		return nil
	case run == nil && w.Remote:
		return errors.New("the controller has not started")
	case run == nil:
		return w.indexOnce(ctx, k)
	}
	informer, err := w.informers.GetInformer(ctx, k.NewObject(), cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	// Only the first pass waits, so that a kind which never syncs slows no other work.
	if mayWait && !state.awaited {
		state.awaited = true
		_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, patience, true, func(context.Context) (bool, error) { return informer.HasSynced(), nil })
	}
	if !informer.HasSynced() {
		return errors.New("its cache has not synced yet; if that lasts, check that the cache is started, and may list and watch the kind")
	}
	if err = w.indexOnce(ctx, k); err == nil {
		err = (&source.Informer{Informer: informer, Handler: w.ChildHandler(k)}).Start(run.ctx, run.queue)
	}
	state.handled = err == nil
	return err
}

func (w *Watcher) indexOnce(ctx context.Context, k *kinds.Kind) (err error) {
	if state := w.watches[k]; !state.indexed {
		values := w.indexValues
		if k.GroupKind() == kinds.Claim {
			values = w.claimIndexValues
		}
		err = w.informers.IndexField(ctx, k.NewObject(), w.index, values)
		state.indexed = err == nil
	}
	return err
}
