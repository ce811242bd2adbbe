package children

import (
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

// prune deletes each of unwanted that is the owner's.
func (p *pass) prune(ctx context.Context, unwanted []object) (left leftovers) {
	othersWait := slices.ContainsFunc(unwanted, p.judge.goesFirst)
	for _, obj := range unwanted {
		next, life := p.judge.judgeUnwanted(obj), p.judge.lifeOfUnwanted(obj)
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
			if err = p.retain(ctx, obj); err == nil {
				continue
			}
		case next == postpone, p.waiting, othersWait && life != deletedFirst, p.heldBack.Has(place{obj.kind, obj.GetNamespace()}):
			p.out.Pending = append(p.out.Pending, obj.id())
		default:
			if next, err = p.confirmAndDrop(ctx, obj, next); err == nil {
				if next == remove && life != unretained {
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
		left.holdsOwner = left.holdsOwner || p.judge.holdOfStored(obj.Object, life) == byFinalizer
	}
	return left
}

// retain makes sure that an unwanted child has the record of Retain(true), and no ref.
func (p *pass) retain(ctx context.Context, obj object) error {
	if w := (&wanted{Child: Keep(nil, Retain(true)), hold: byNothing}); !p.judge.isMarked(obj.Object, w) {
		if err := p.guard.confirm(ctx); err != nil {
			return err
		}
		if _, err := p.writer.remark(ctx, obj.Object, w); err != nil {
			return fmt.Errorf("can't record that it is retained: %w", err)
		}
		p.out.Updated = append(p.out.Updated, obj.id())
	}
	p.out.Retained = append(p.out.Retained, obj.id())
	return nil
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
