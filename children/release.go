package children

import (
	"context"
	"fmt"
	"slices"

	"github.com/kinship/kinship/children/internal/judge"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
)

// release prunes what live lists show, and removes the finalizer once no child is left that needs it.
func (p *pass) release(ctx context.Context) {
	found, err := p.readLive(ctx)
	if err != nil {
		p.holdOwner(err)
		return
	}
	if !p.judge.OwnerLives() {
		p.guard.NoteListed()
	}
	// A foreground delete also takes the ref from a child that has a second owner.
	known := p.guard.Deletion
	orphaning := known.Orphan || known.Seen && !known.Foreground && slices.ContainsFunc(found, p.judge.LostItsRef)
	// The live list can show a child that Keep did not find in the cache. If that child has no ownerRef, it still needs the finalizer.
	isKept := func(obj kinds.Object) bool { return p.wanted.Has(obj.ID()) && p.judge.NeedsFinalizer(obj) }
	if !p.judge.OwnerLives() && !p.takeLastClaims(ctx, found, orphaning) {
		return
	}
	found = p.withClaims(found)
	p.reportCollected(found)
	var done bool
	if orphaning {
		if i := slices.IndexFunc(found, p.judge.LostItsRef); !known.Orphan && i >= 0 {
			p.warn(ctx, p.out.About(found[i]), "Orphaned", "it has no ownerRef, as after an orphaning delete, so all of the owner's children are left; if they are to go, delete them by hand")
		}
		done = p.rescue(ctx, found, true)
	} else if !slices.ContainsFunc(found, isKept) {
		done = p.pruneAll(ctx, found)
	}
	if done {
		p.failOwner(p.guard.Release(ctx))
	}
}

// onlyWaits reports whether the cache shows that a terminating owner must wait for a child, and that there is nothing
// else to do. If so, it records the outcomes. Live lists on each event would cost as many as there are children.
func (p *pass) onlyWaits(ctx context.Context) bool {
	if !p.guard.ListedLately() || p.guard.Deletion.Orphan {
		return false
	}
	found, complete := p.read(ctx, nil)
	all := p.judge.AllBut(p.wanted, found)
	othersWait := slices.ContainsFunc(all, func(d judge.Prune) bool { return d.GoesFirst })
	isDue := func(d judge.Prune) bool {
		if d.Fate == judge.Retain {
			return !p.judge.IsMarked(d.Object.Object, p.judge.MarkingOfData(d)) || !othersWait && d.MayBeAsked && p.isGivenUp(p.judge.Object, d)
		}
		return (d.Fate == judge.Delete || d.Fate == judge.Leave) && (!othersWait || d.Life == marks.DeletedFirst) || p.judge.LostItsRef(d.Object)
	}
	if !complete || !slices.ContainsFunc(all, judge.Prune.Lingers) || slices.ContainsFunc(all, isDue) || !p.guard.Deletion.Foreground && judge.InTheWay(all, all) != nil {
		return false
	}
	p.prune(ctx, all)
	return true
}

// pruneAll reports whether nothing is left that needs the finalizer.
func (p *pass) pruneAll(ctx context.Context, found []kinds.Object) bool {
	all := p.judge.AllBut(p.wanted, found)
	unwanted := all
	for range 3 { // those that go first, the others, and the check that all are gone
		left := p.prune(ctx, unwanted)
		if left.failed || len(left.deleted) == 0 {
			if !left.failed && !p.guard.Deletion.Foreground {
				p.prune(ctx, judge.InTheWay(left.rest, all))
			}
			return !left.failed && !left.holdOwner()
		}
		terminating, err := p.scope.Reread(ctx, p.judge.Owner, left.deleted)
		if err != nil {
			p.holdOwner(err)
			break
		}
		p.guard.ChildrenWereRead()
		unwanted = append(left.rest, p.judge.AllBut(p.wanted, terminating)...)
	}
	return false
}

func (p *pass) holdOwner(why error) {
	p.failOwner(fmt.Errorf("keeping the finalizer %s: %w", p.scope.Finalizer, why))
}
