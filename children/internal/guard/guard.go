// Package guard sends all of a pass's requests about its owner: it reads the owner live, and
// keeps the owner's finalizer and witness.
package guard

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/fields"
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
	behind    bool      // that read found the owner with another status
	stale     error     // why the pass may take no more risks
	conflict  error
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
	// Grave is a write that may delete data, or a change in who deletes a child. It needs a read of its own:
	// if the owner was orphaned a moment ago, a new ref to it gets the child collected.
	Grave
)

// Allow returns an error unless the owner is fit for a write with that risk.
func (g *Guard) Allow(ctx context.Context, risk Risk) error { return g.allow(ctx, risk, false) }

// AllowPruning is Allow for the deletion of an unwanted child, with one exception. An owner whose status
// is written all the time is never found as it was given. So another status is no obstacle, if an earlier
// pass saw the child before the owner had reached the given version: what is wanted is then newer than the child.
func (g *Guard) AllowPruning(ctx context.Context, risk Risk, child types.UID) error {
	err := g.allow(ctx, risk, g.history.Predates(child, g.owner.Object))
	if err == nil {
		g.history.Forget(child)
	} else if g.behind && g.Latest != nil {
		g.history.Note(child, g.Latest)
	}
	return err
}

func (g *Guard) allow(ctx context.Context, risk Risk, anyStatus bool) error {
	switch {
	case !kinds.IsTerminating(g.owner.Object) && g.history.Get().Seen:
		return g.MarkStale()
	case risk == Mendable:
		return nil
	case g.stale != nil && (!g.behind || !anyStatus):
		return g.stale
	case risk == Grave, time.Since(g.confirmed) > time.Second:
		now, err := g.read(ctx)
		if err != nil {
			g.stale, g.behind = err, false
			return err
		}
		if now == nil || !g.isAsGiven(now) && !g.differsOnlyInStatus(now) {
			return g.MarkStale()
		}
		g.confirmed, g.behind = time.Now(), !g.isAsGiven(now)
	}
	if g.behind && !anyStatus {
		g.stale = g.conflictError()
		return g.stale
	}
	return nil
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

func (g *Guard) differsOnlyInStatus(now client.Object) bool {
	given := g.owner.Object
	// The caller may have changed its copy of the spec, so go by the generation if that can tell.
	sameSpec := given.GetGeneration() != 0 && given.GetGeneration() == now.GetGeneration()
	return !kinds.IsTerminating(given) && !slices.ContainsFunc(fields.Changed(given, now), func(path string) bool {
		return !sameSpec || strings.HasPrefix(path, ".metadata.")
	})
}

// Stale returns the error with which the owner has failed a check, or nil.
func (g *Guard) Stale() error { return g.stale }

// MarkStale notes that the owner has changed, and returns the error that says so.
func (g *Guard) MarkStale() error {
	g.stale, g.behind = g.conflictError(), false
	return g.stale
}

// conflictError returns one error for the whole pass, so that it is reported once.
func (g *Guard) conflictError() error {
	if id := g.owner.ID; g.conflict == nil {
		g.conflict = apierrors.NewConflict(schema.GroupResource{Group: id.Group, Resource: id.Kind}, id.Name,
			errors.New("the owner has changed or gone since it was read; reconcile it again"))
	}
	return g.conflict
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

// ListedLately reports whether a pass has listed a terminating owner's children live in the last minute.
func (g *Guard) ListedLately() bool { return time.Since(g.Deletion.Listed) < time.Minute }

// NoteListed is for ListedLately.
func (g *Guard) NoteListed() { g.history.Update(func(d *reader.Deletion) { d.Listed = time.Now() }) }

// HasFinalizer reports whether the owner has the Set's finalizer.
func (g *Guard) HasFinalizer() bool { return g.finalizer.In(g.owner.Object) }
