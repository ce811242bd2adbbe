package children

import (
	"context"
	"fmt"
	"slices"
)

// cleanUp is the pass for an owner that is being deleted.
func (p *pass) cleanUp(ctx context.Context, want []Child) {
	known := p.guard.deletion
	if !p.guard.hasFinalizer() || known.released {
		return // nothing is left to delete, or the children were orphaned
	}
	p.judge.lastWishes = p.set.lastWishes(want)
	switch {
	case known.orphan && len(p.judge.lastWishes) == 0:
		p.out.failOwner(p.guard.removeFinalizer(ctx))
	case known.orphan, known.seen: // otherwise the event handler asks for another reconcile
		p.release(ctx)
	}
}

// release prunes what live lists show, and removes the finalizer once no child is
// left that needs it. A cache may lack a child that was just created.
func (p *pass) release(ctx context.Context) {
	keep := func(err error) { p.out.failOwner(fmt.Errorf("keeping the finalizer %s: %w", p.set.finalizer, err)) }
	var found []object
	for _, k := range p.set.kinds {
		objs, err := p.reader.listLive(ctx, p.judge, k, slices.Concat(p.out.Deleted, p.out.Updated))
		if err := p.set.unlessAbsent(k, err); err != nil {
			keep(err)
			return
		}
		found = append(found, objs...)
	}
	p.guard.doubt() // the lists may show a child that only a newer owner wants
	p.guard.hasPolicy = len(p.judge.lastWishes) > 0 || slices.ContainsFunc(found, func(obj object) bool { return p.judge.lifeOf(obj.Object) == unretained })

	// A foreground delete also takes the ref from a child that has a second owner.
	known := p.guard.deletion
	orphaning := known.orphan || known.seen && !known.foreground && slices.ContainsFunc(found, p.judge.lostItsRef)
	// Keep's child may be one that the cache lacked.
	if slices.ContainsFunc(found, func(obj object) bool { return p.wanted.Has(obj.id()) && p.judge.needsFinalizer(obj) }) {
		return
	}
	found = slices.DeleteFunc(found, func(obj object) bool {
		// An orphan that has no record gets none, since it may be the only sign for a later pass.
		return p.wanted.Has(obj.id()) || orphaning && (p.judge.judgeUnwanted(obj) != retain || p.judge.lifeOf(obj.Object) == ordinary)
	})
	for range 3 { // those that go first, the others, and the check that all are gone
		p.out.Pending = nil
		left := p.prune(ctx, found)
		if left.failed {
			return
		}
		if len(left.deleted) == 0 {
			if !left.holdsOwner {
				p.out.failOwner(p.guard.removeFinalizer(ctx))
			}
			return
		}
		terminating, err := p.set.reread(ctx, p.judge, left.deleted)
		if err != nil {
			keep(err)
			return
		}
		found = append(left.rest, terminating...)
		p.guard.doubt()
	}
}
