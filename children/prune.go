package children

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kinship/kinship/children/internal/guard"
	"github.com/kinship/kinship/children/internal/judge"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
)

// leftovers is what a round of pruning leaves to do.
type leftovers struct {
	rest    []judge.Prune  // are still there, and the owner is not done with them
	deleted []kinds.Object // may still be terminating
	failed  bool           // a child could not be deleted
}

func (l leftovers) holdOwner() bool {
	return slices.ContainsFunc(l.rest, func(d judge.Prune) bool { return d.Holds })
}

// prune deletes each of unwanted that is the owner's, and is not data that stays.
func (p *pass) prune(ctx context.Context, unwanted []judge.Prune) (left leftovers) {
	othersWait := slices.ContainsFunc(unwanted, func(d judge.Prune) bool { return d.GoesFirst })
	slices.SortStableFunc(unwanted, func(a, b judge.Prune) int { return cmp.Compare(a.Turn(), b.Turn()) })
	for _, d := range unwanted {
		waits := othersWait && d.Life != marks.DeletedFirst || p.isHeldBack(d)
		var done bool
		var err error
		switch {
		case d.Fate == judge.Ignore, d.Fate == judge.Collect:
			continue
		case d.Fate == judge.Suspect:
			p.out.of(d.ID()).state = suspect
			p.warn(d.Kind, d.ID(), "Suspect", "it is not wanted, and is left alone: "+d.Why)
		case d.Fate == judge.Retain:
			// After a failure, the children that show the takeover must still be there for the retry.
			done, err = p.pruneData(ctx, &d, waits || left.failed)
		case d.Fate == judge.Going, waits:
			p.out.of(d.ID()).state = pending
			if blocker := p.blockers[place{d.Kind, d.GetNamespace()}]; blocker != nil && blocker.err != nil && d.Fate == judge.Delete && !blocker.hinted {
				blocker.hinted, blocker.err = true, fmt.Errorf("%w; until it is written, %s is not pruned: if that holds a quota or a port that it needs, delete that by hand", blocker.err, d.ID())
			}
		default:
			if done, err = p.pruneOrdinary(ctx, &d); done && d.Fate == judge.Delete {
				left.deleted = append(left.deleted, d.Object)
			}
		}
		p.fail(d.Kind, d.ID(), err)
		if left.failed = left.failed || err != nil; !done {
			left.rest = append(left.rest, d)
		}
	}
	return left
}

// isHeldBack reports whether an unwanted child must wait for a wanted one.
func (p *pass) isHeldBack(d judge.Prune) bool {
	if p.triedWitness && !p.judge.HasWitness() && p.judge.ControlOf(d.Object.Object) == marks.ThisOwner {
		return true // its ref is the only sign that an orphaning delete would leave
	}
	namespace := d.GetNamespace()
	return p.blocksAll || p.blockers[place{d.Kind, namespace}] != nil || p.blockers[place{nil, namespace}] != nil || d.Fate == judge.Retain && len(p.blockers) > 0
}

// pruneOrdinary deletes or leaves a child that is not data. It updates d, and reports whether the owner is done with the child.
func (p *pass) pruneOrdinary(ctx context.Context, d *judge.Prune) (done bool, _ error) {
	if d.Fate == judge.Delete {
		if occupied, err := p.isOccupied(ctx, d.ID()); err != nil {
			return false, err
		} else if occupied {
			d.Fate, p.out.of(d.ID()).state = judge.Retain, retained
			return true, nil
		}
	}
	if err := p.guard.Allow(ctx, guard.Lasting); err != nil {
		return false, err
	}
	if p.judge.Shares(d.Object.Object) {
		// Other owners may be leaving too. If more than that has changed, the server refuses the old version.
		defer p.scope.Take(ctx, d.ID())()
		if now, _ := d.Kind.Get(ctx, p.scope.Live, d.ID()); now != nil && now.GetUID() == d.GetUID() && p.judge.Shares(now) {
			if again := p.judge.Unwanted(d.Kind.With(now)); again.Fate == judge.Delete || again.Fate == judge.Leave {
				*d = again
			}
		}
	}
	p.out.of(d.ID()).state = settled
	err := p.drop(ctx, *d)
	return err == nil, err
}

// pruneData retains or deletes a child that is data. It updates d, and reports whether the owner is done with the child.
func (p *pass) pruneData(ctx context.Context, d *judge.Prune, waits bool) (done bool, _ error) {
	switch givenUp := d.MayBeAsked && p.isGivenUp(p.judge.Object, *d); {
	case givenUp && waits:
		p.out.of(d.ID()).state = pending
		return false, p.secureData(ctx, d)
	case givenUp:
		p.out.of(d.ID()).state = settled
		if deleted, err := p.deleteData(ctx, *d); deleted || err != nil {
			return deleted, err
		}
	}
	err := p.retain(ctx, d)
	return err == nil && !p.judge.OwnerLives(), err
}
