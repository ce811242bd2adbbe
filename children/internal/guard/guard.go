// Package guard sends all of a pass's requests about its owner: it reads the owner live, and
// keeps the owner's finalizer and witness.
package guard

import (
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/children/internal/reader"
	"github.com/kinship/kinship/finalizers"
)

// Guard is what one pass knows about its owner.
type Guard struct {
	// Deletion is what the pass goes by.
	Deletion reader.Deletion
	// Latest is what the last live read returned.
	Latest client.Object

	cluster   reader.Cluster
	kind      *kinds.Kind
	owner     *marks.Owner
	finalizer finalizers.Finalizer
	history   *reader.History

	confirmed time.Time // when the owner was found as it was given, if that was after the children were read
	stale     error     // why the pass may take no more risks
}

// New returns the Guard for one pass.
func New(cluster reader.Cluster, kind *kinds.Kind, owner *marks.Owner, finalizer finalizers.Finalizer, history *reader.History) *Guard {
	return &Guard{Deletion: history.With(owner.Object), cluster: cluster, kind: kind, owner: owner, finalizer: finalizer, history: history}
}

// Risk says what a write to a child would cost if the pass had been given an old version of the owner.
//
// This is the whole rule for reading the owner live. The caller worked out what is wanted from an
// owner that may have come from a cache. A later pass mends most writes that a newer owner would not
// have wanted, so those need no read. The others are sent only if a live read, made after the
// children were read, finds the owner as it was given.
type Risk int

const (
	// Mendable is the creation of a child with a ref, which the garbage collector cleans up.
	// It needs no read. Like the others, it is refused once an event has shown that the owner is being deleted.
	Mendable Risk = iota
	// Lasting is a deletion, or the creation of a child that nothing else would clean up, or that is
	// awaited and so may run twice. One read serves for a second, so that an edit stops a long pass.
	Lasting
	// Grave is the deletion of data, or a change in who deletes a child. It needs a read of its own:
	// if the owner was orphaned a moment ago, a new ref to it gets the child collected.
	Grave
)

// Allow returns an error unless the owner is fit for a write with that risk.
func (g *Guard) Allow(ctx context.Context, risk Risk) error {
	switch {
	case !kinds.IsTerminating(g.owner.Object) && g.history.Get().Seen:
		return g.MarkStale()
	case risk == Mendable:
		return nil
	case g.stale != nil, risk == Lasting && time.Since(g.confirmed) < time.Second:
		return g.stale
	}
	switch now, err := g.read(ctx); {
	case err != nil:
		g.stale = err
	case now == nil, !g.isAsGiven(now):
		return g.MarkStale()
	}
	g.confirmed = time.Now()
	return g.stale
}

// ChildrenWereRead makes earlier reads of the owner void, since there may now be a child that only a newer owner wants.
func (g *Guard) ChildrenWereRead() { g.confirmed = time.Time{} }

// read returns nil if the owner has gone, whether or not it has a namesake.
func (g *Guard) read(ctx context.Context) (_ client.Object, err error) {
	if g.Latest, err = g.kind.Get(ctx, g.cluster.Live, g.owner.ID); g.Latest != nil && g.Latest.GetUID() != g.owner.Object.GetUID() {
		g.Latest = nil
	}
	return g.Latest, err
}

func (g *Guard) isAsGiven(now client.Object) bool {
	if !kinds.IsTerminating(g.owner.Object) {
		return now.GetResourceVersion() == g.owner.Object.GetResourceVersion()
	}
	// A terminating owner has every edit from before its delete, and writes to its status must not starve its cleanup.
	return g.finalizer.In(now) == g.HasFinalizer() && g.history.With(now).Orphan == g.Deletion.Orphan
}

// Stale returns the error with which the owner has failed a check, or nil.
func (g *Guard) Stale() error { return g.stale }

// MarkStale notes that the owner has changed, and returns the error that says so.
func (g *Guard) MarkStale() error {
	id := g.owner.ID
	g.stale = apierrors.NewConflict(schema.GroupResource{Group: id.Group, Resource: id.Kind}, id.Name,
		errors.New("the owner has changed or gone since it was read; reconcile it again"))
	return g.stale
}

// Recheck reads the owner after writes that its deletion may have overtaken. It returns nil if the owner has gone.
func (g *Guard) Recheck(ctx context.Context) (client.Object, error) {
	now, err := g.read(ctx)
	if now != nil && kinds.IsTerminating(now) {
		// The event handler is about to see how the owner was deleted.
		_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Second, true, func(context.Context) (bool, error) {
			return g.history.With(now).Seen, nil
		})
	}
	return now, err
}

// IsOrphaned reports whether any version of the owner that has been seen shows an orphaning delete.
func (g *Guard) IsOrphaned() bool {
	return g.history.Get().Orphan || g.Latest != nil && g.history.With(g.Latest).Orphan
}

func logWrite(ctx context.Context, field string) {
	logr.FromContextOrDiscard(ctx).Info("Updated owner", "fields", []string{field})
}
