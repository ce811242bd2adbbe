package children

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/reader"
)

// Watch makes the controller that b builds reconcile an owner when one of its
// children changes, when an object that blocked a child goes away, and when the
// owner is deleted or loses the finalizer. It replaces b.Owns, and b's event
// filters don't apply to it. Call it once, before b.Complete. It returns an error
// that wraps [hashkey.ErrInvalid] if another Set on the manager, for the same kind
// of owner, has the same Finalizer, or the same Marker key and a kind of child in
// the manager's cache.
//
// As with b.Owns, the manager ends with an error if the cache of one of Config.Kinds
// doesn't sync in time, as when the controller may not list the kind.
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
	if kinds.IsNil(mgr) || b == nil {
		return invalid("Watch needs a manager and a builder")
	}
	childCache := mgr.GetCache()
	if s.scope.Remote {
		if childCache = s.remoteCache; kinds.IsNil(childCache) {
			return invalid("Watch needs Config.Remote.Cache; pass its cluster's GetCache")
		}
	}
	w := reader.NewWatcher(s.scope, s.ownerKind, mgr.GetCache(), childCache)
	if !s.watcher.CompareAndSwap(nil, w) {
		return invalid("Watch was already called; make a Set for each controller")
	}
	sources, err := w.Sources(ctx)
	if err != nil {
		s.watcher.Store(nil)
	}
	if errors.Is(err, reader.ErrTwoSets) {
		return invalid("%w", err)
	} else if err != nil {
		return fmt.Errorf("children: %w", err)
	}
	for _, source := range sources {
		b.WatchesRawSource(source)
	}
	return nil
}
