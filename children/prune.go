package children

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// leftovers is what a round of pruning leaves to do.
type leftovers struct {
	rest       []object // are as they were
	deleted    []object // may still be terminating
	holdsOwner bool     // one of the rest is held by the finalizer alone
	failed     bool     // a child could not be deleted
}

// prune deletes each of unwanted that is the owner's, and is not data that stays.
func (p *pass) prune(ctx context.Context, unwanted []object) (left leftovers) {
	othersWait := slices.ContainsFunc(unwanted, p.judge.goesFirst)
	slices.SortStableFunc(unwanted, func(a, b object) int { return cmp.Compare(p.judge.turnOf(a), p.judge.turnOf(b)) })
	for _, obj := range unwanted {
		next, life := p.judge.judgeUnwanted(obj), p.judge.lifeOfUnwanted(obj)
		waits := othersWait && life != deletedFirst || p.isHeldBack(obj, next)
		var err error
		switch {
		case next == ignore:
			continue
		case next == copied, next == taken:
			p.out.suspect(obj, suspicions[next])
			continue
		case next == unproven, next == illegible:
			p.out.suspect(obj, suspicions[next])
		case next == retain:
			var settled bool
			// After a failure, the children that show the takeover must still be there for the retry.
			if settled, err = p.pruneData(ctx, &obj, waits || left.failed); settled {
				continue
			}
		case next == postpone, waits:
			p.out.Pending = append(p.out.Pending, obj.id())
		default:
			var occupied bool
			if next == remove {
				occupied, err = p.isOccupied(ctx, obj)
			}
			if occupied {
				p.out.Retained = append(p.out.Retained, obj.id())
				continue
			}
			if err == nil {
				next, err = p.confirmAndDrop(ctx, obj, next)
			}
			if err == nil {
				if next == remove {
					left.deleted = append(left.deleted, obj)
				}
				continue
			}
		}
		if err != nil {
			left.failed = true
			p.out.fail(obj.kind, obj.id(), err)
		}
		left.rest = append(left.rest, obj)
		left.holdsOwner = left.holdsOwner || p.holdsOwner(obj)
	}
	return left
}

// turnOf orders the pruning. The children that show a takeover go after the other data,
// so that a pass which is cut off leaves that sign. A container goes after its contents.
func (c *claimant) turnOf(obj object) int {
	switch {
	case isContainer(obj.kind.GroupKind()):
		return 2
	case c.showsTakeover(obj):
		return 1
	}
	return 0
}

// isHeldBack reports whether an unwanted child must wait for a wanted one.
func (p *pass) isHeldBack(obj object, next action) bool {
	if p.triedWitness && !p.judge.hasWitness() && p.judge.controlOf(obj.Object) == thisOwner {
		return true // its ref is the only sign that an orphaning delete would leave
	}
	namespace := obj.GetNamespace()
	return p.waiting || p.heldBack.Has(place{obj.kind, namespace}) || p.heldBack.Has(place{nil, namespace}) || next == retain && p.heldBack.Len() > 0
}

// holdsOwner reports whether the owner needs the finalizer for an unwanted child that is still there.
func (p *pass) holdsOwner(obj object) bool {
	life := p.judge.lifeOfUnwanted(obj)
	if life.isRetained() {
		return p.set.deleteData != nil && obj.GetDeletionTimestamp() == nil && (p.tookOver || p.judge.wasWanted(obj))
	}
	return p.judge.holdOfStored(obj.Object, life) == byFinalizer
}

// pruneData keeps or deletes an unwanted child that is data. It reports whether the owner is done with the child.
func (p *pass) pruneData(ctx context.Context, obj *object, waits bool) (settled bool, _ error) {
	givenUp := p.isGivenUp(p.judge.owner, *obj)
	if givenUp && !waits {
		if deleted, err := p.deleteData(ctx, *obj); deleted || err != nil {
			return deleted, err
		}
	}
	if err := p.keepData(ctx, obj); err != nil {
		return false, err
	}
	if givenUp && waits {
		p.out.Pending = append(p.out.Pending, obj.id())
		return false, nil
	}
	p.occupied.Insert(p.set.containersOf(obj.kind, obj.GetNamespace())...)
	p.out.Retained = append(p.out.Retained, obj.id())
	return p.judge.owner.GetDeletionTimestamp() != nil, nil
}

// confirmAndDrop drops a child if the owner is as it was given, and returns what it did.
func (p *pass) confirmAndDrop(ctx context.Context, obj object, next action) (action, error) {
	if err := p.guard.confirm(ctx); err != nil {
		return next, err
	}
	if p.judge.shares(obj.Object) {
		// Other owners may be leaving too. If more than that has changed, the server refuses the old version.
		defer p.set.turns.take(ctx, obj.id())()
		now, _ := get(ctx, p.set.children.live, obj.kind, obj.id())
		if now != nil && now.GetUID() == obj.GetUID() && p.judge.shares(now) {
			if again := p.judge.judgeUnwanted(object{now, obj.kind}); again == remove || again == leave {
				obj.Object, next = now, again
			}
		}
	}
	return next, p.drop(ctx, obj, next)
}

func (p *pass) drop(ctx context.Context, obj object, next action) error {
	switch err := p.writer.drop(ctx, obj.Object, next); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return fmt.Errorf("can't prune it: %w", err)
	case next == leave:
		p.out.Updated = append(p.out.Updated, obj.id())
	default:
		p.out.Deleted = append(p.out.Deleted, obj.id())
	}
	return nil
}
