package children

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/children/internal/judge"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/names"
)

// Sync makes want the children of owner. It creates and updates the wanted
// children in the order given, and then deletes the owner's other children. Call
// it on every reconcile, also when the owner is being deleted: it then cleans up,
// and writes no child's content. When nothing has changed, it only reads the cache.
//
// The owner must have been read from the server or a cache. Sync may add or
// remove its finalizer and its annotation, and then updates only those and the version
// in owner. One call does all that can be done, so the controller may use
// GenerationChangedPredicate.
//
// A child that fails holds up the writing of no other, unless it has [Await] or [CreateFirst]. But it may be
// the workload that still uses an unwanted child. So while a wanted child has failed or is
// Pending, Sync prunes nothing in its namespace, nothing cluster-scoped, and no data. A
// terminating child that Sync is not replacing holds back only data and its own kind.
//
// Sync logs each write to the logger in ctx, with the paths that changed and without their values.
// [Report.Problems] says what is not yet right, and [Report.Condition] turns that into a status.
//
// The error joins one error for each child that failed, and its text has the first few.
// Return it from Reconcile, so that the pass is retried.
// Test it with errors.As and errors.Is:
//
//   - [*hashkey.ConflictError]: a wanted name is held by a user's object, a copy
//     of a child, or another owner's child. See [Adopt].
//   - [*ownership.ControlledError]: another controller's object holds the name.
//   - [hashkey.ErrInvalid]: misuse. A child that has no name, is wanted twice, is
//     not of Config.Kinds or needs a missing Config.Finalizer is reported before
//     anything is written.
//   - an error for which apierrors.IsConflict is true: the owner or a child has changed
//     since it was read, and nothing else went wrong. Sync checks the owner with a live read before it deletes or adopts
//     anything, creates what the garbage collector won't clean up, or changes a StatefulSet that deletes its own claims.
//
// Sync prunes only what a stamp proves. An unwanted object that has just an
// ownerRef stays until its owner is deleted.
func (s *Set) Sync(ctx context.Context, owner client.Object, want ...Child) (Report, error) {
	p, err := s.newPass(owner)
	if err != nil {
		return Report{Problems: []Problem{{Reason: ReasonFailed, Message: explain.Message(err)}}}, err
	}
	defer func() { p.reader.Remember(ctx, owner, append(p.out.Awaited(), p.awaited...), p.checks) }() // also if a mutate function panics
	if kinds.IsTerminating(owner) {
		p.cleanUp(ctx, want)
	} else {
		p.reconcile(ctx, want)
	}
	if s.events != nil {
		p.out.Record(s.events, owner)
	}
	return reportOf(&p.out), p.out.Err()
}

// reconcile is the pass for an owner that is not being deleted.
func (p *pass) reconcile(ctx context.Context, children []Child) {
	want, ids, err := p.set.resolve(p.judge, children)
	if p.want, p.wanted = want, ids; err != nil {
		p.failOwner(err)
		return
	}
	// All reads come first, so that one check of the owner covers them.
	found, complete := p.read(ctx, want)
	p.prepare(ctx, want, found)

	var hasRef, lacksRef, needsFinalizer bool
	for i := range want {
		if p.isCancelled(ctx) {
			return
		}
		w := &want[i]
		now, err := p.put(ctx, w)
		p.settle(w, now, err)
		if w.claims {
			p.keepClaims(ctx, w, now)
		}
		needsFinalizer = needsFinalizer || w.Hold != marks.ByRef || w.claims
		if stored := cmp.Or(now, w.have); !hasRef && stored != nil && !kinds.IsTerminating(stored) && !errors.Is(err, errReplacing) && p.judge.IsStamped(stored) {
			// To keep only the data, a user may well orphan the owner and then delete its set, so that is no lasting sign.
			hasRef = p.judge.ControlOf(stored) == marks.ThisOwner && (!w.claims || !p.judge.Asks)
			lacksRef = lacksRef || p.judge.MayDelete(w.Hold) || w.claims && p.judge.Asks
		}
	}
	unwanted := p.judge.AllBut(p.wanted, p.withClaims(found))
	p.partial = !complete && p.judge.HasWitness()
	stays := func(d judge.Prune) bool {
		return d.Holds && (d.Fate == judge.Retain || d.Fate == judge.Delete && p.obstacleToPruning(d) != "")
	}
	if !hasRef && (lacksRef || slices.ContainsFunc(unwanted, stays)) {
		p.makeWitness(ctx)
	}
	p.undoIfOwnerLeft(ctx)
	left := p.prune(ctx, unwanted)
	p.undoIfOwnerLeft(ctx) // data that stays may have got its ref back

	switch {
	case !p.scope.HasFinalizer(), p.guard.Stale() != nil, ctx.Err() != nil:
	case left.holdOwner():
		p.failOwner(p.guard.AddFinalizer(ctx))
	case needsFinalizer, p.partial, p.unready != nil, p.blocker != nil:
		// A child that could not be written may still be shared, though it is not wanted so.
	case p.guard.HasFinalizer(), p.judge.HasWitness():
		p.release(ctx)
	}
}

// prepare settles what the children mean for each other.
func (p *pass) prepare(ctx context.Context, want []wanted, found []kinds.Object) {
	retainWantedClaims(want)
	goesFirst := false
	for i := range want {
		w := &want[i]
		life, isChild := p.judge.Foresee(w.wish(), w.have)
		if !isChild {
			continue
		}
		containers := p.scope.Kinds.ContainersOf(w.kind, w.id.Namespace)
		if p.occupied.Insert(containers...); life.IsRetained() {
			p.judge.Containers.Insert(containers...)
		}
		if w.claims {
			p.judge.Containers.Insert(p.scope.Kinds.ContainersOf(p.scope.Kinds.Find(kinds.Claim), w.id.Namespace)...)
		}
		goesFirst = goesFirst || life == marks.DeletedFirst
		p.expectsRef = p.expectsRef || w.Hold == marks.ByRef && life == marks.Ordinary
	}
	isUnwantedFirst := func(obj kinds.Object) bool {
		return !p.wanted.Has(obj.ID()) && p.judge.LifeOf(obj.Object) == marks.DeletedFirst && p.judge.Unwanted(obj).GoesFirst
	}
	if goesFirst || slices.ContainsFunc(found, isUnwantedFirst) {
		p.makeWitness(ctx)
		p.judge.InOrder = p.judge.HasWitness()
	}
}

// cleanUp is the pass for an owner that is being deleted. It ignores misuse, which must not hold up a deletion.
func (p *pass) cleanUp(ctx context.Context, children []Child) {
	p.want, p.judge.LastWanted, p.judge.GoLast = make([]wanted, len(children)), sets.New[names.ID](), sets.New[names.ID]()
	for i, child := range children {
		w := &p.want[i]
		w.Child = child
		_ = p.set.identify(w)
		if w.life == marks.Retained {
			p.judge.LastWanted.Insert(w.id)
		}
		if w.createFirst {
			p.judge.GoLast.Insert(w.id)
		}
	}
	if known := p.guard.Deletion; !p.guard.HasFinalizer() || known.Released {
		p.attend(ctx)
		return
	} else if !known.Orphan && !known.Seen {
		return // the event handler asks for another reconcile
	}
	wasKnown := p.guard.Deletion.Orphan
	err := p.guard.AskWitness(ctx)
	if p.guard.Deletion.Orphan && !wasKnown {
		p.warn(ctx, p.out.Add(p.set.ownerKind, p.judge.ID), "Orphaned", "its witness shows an orphaning delete, so all of its children are left")
	}
	switch {
	case err != nil:
		p.holdOwner(err)
	case p.guard.Deletion.Orphan && p.scope.Remote && len(p.judge.LastWanted) == 0:
		p.failOwner(p.guard.Release(ctx)) // nothing has to be written there, so the cluster need not be reachable
	case !p.onlyWaits(ctx):
		for i := range p.want {
			if w := &p.want[i]; w.kind != nil && p.scope.CheckName(w.kind, w.id) == nil && !p.guard.Deletion.Orphan {
				p.warnOfStrandedPods(ctx, w)
				p.warnOfEarlierKey(ctx, w)
			}
		}
		p.release(ctx)
	}
}
