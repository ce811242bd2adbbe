package children

import (
	"cmp"
	"context"
	"slices"

	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/children/internal/guard"
	"github.com/kinship/kinship/children/internal/judge"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/children/internal/outcome"
	"github.com/kinship/kinship/names"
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
	slices.SortStableFunc(unwanted, func(a, b judge.Prune) int { return cmp.Compare(a.Turn(), b.Turn()) })
	var first names.ID
	if i := slices.IndexFunc(unwanted, func(d judge.Prune) bool { return d.GoesFirst }); i >= 0 {
		first = unwanted[i].ID()
	}
	for _, d := range unwanted {
		if d.Fate == judge.Ignore || d.Fate == judge.Collect {
			continue
		}
		if p.isCancelled(ctx) {
			return leftovers{failed: true}
		}
		out, waitsFor := p.out.About(d.Object), p.obstacleToPruning(d)
		out.Is(outcome.Fine, "")
		switch {
		case first != names.ID{} && d.Life != marks.DeletedFirst:
			waitsFor = first.String() + " has gone"
		case left.failed && d.Fate == judge.Retain:
			waitsFor = "the other children have been pruned" // those that show the takeover must be there for the retry
		}
		var done bool
		var err error
		switch {
		case d.Fate == judge.Suspect:
			if out.IsSuspect, out.Why = true, "it is not wanted, and is left alone: "+d.Why; d.Holds {
				out.Reason = outcome.Suspect
			}
		case d.Fate == judge.Going:
			out.Is(outcome.Terminating, explain.Going(d.Object))
		case d.Fate == judge.Retain:
			done, err = p.pruneData(ctx, &d, waitsFor)
		case waitsFor != "":
			out.Is(outcome.HeldBack, "it is not pruned until "+waitsFor)
			p.hintAtBlocked(d)
		default:
			if done, err = p.pruneOrdinary(ctx, &d); done && d.Fate == judge.Delete {
				left.deleted = append(left.deleted, d.Object)
			}
		}
		p.fail(d.Kind, d.ID(), err, d.Object.Object)
		if left.failed = left.failed || err != nil; !done {
			left.rest = append(left.rest, d)
		}
	}
	return left
}

// pruneOrdinary deletes or leaves a child that is not data. It updates d, and reports whether the owner is done with the child.
func (p *pass) pruneOrdinary(ctx context.Context, d *judge.Prune) (done bool, _ error) {
	if d.Fate == judge.Delete {
		if occupied, err := p.isOccupied(ctx, d.ID()); err != nil {
			return false, err
		} else if occupied {
			d.Fate, p.out.About(d.Object).IsRetained = judge.Retain, true
			return true, nil
		}
	}
	if err := p.guard.AllowPruning(ctx, guard.Lasting, d.GetUID()); err != nil {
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
	err := p.drop(ctx, *d)
	return err == nil, err
}

// pruneData retains or deletes a child that is data. It updates d, and reports whether the owner is done with the child.
func (p *pass) pruneData(ctx context.Context, d *judge.Prune, waitsFor string) (done bool, _ error) {
	switch givenUp := d.MayBeAsked && p.isGivenUp(p.judge.Object, *d); {
	case givenUp && waitsFor != "":
		p.out.About(d.Object).Is(outcome.HeldBack, "it is not deleted until "+waitsFor)
		return false, p.secureData(ctx, d)
	case givenUp:
		if p.judge.ScaledDown.Has(d.ID()) {
			if pod, err := p.scope.PodOfScaledDown(ctx, p.judge.Owner, d.Object); err != nil || pod != "" {
				p.out.About(d.Object).Is(outcome.HeldBack, "it is not deleted until the Pod "+pod+" has gone")
				return false, err
			}
		}
		if deleted, err := p.deleteData(ctx, *d); deleted || err != nil {
			return deleted, err
		}
	}
	err := p.retain(ctx, d)
	return err == nil && !p.judge.OwnerLives(), err
}
