package children

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file takes back what a pass wrote for an owner that was deleted meanwhile.

// noteRef remembers a child to which a write has given a ref. before is nil for a new child.
func (p *pass) noteRef(before client.Object, now object) {
	switch {
	case p.judge.controlOf(now.Object) != thisOwner:
	case before == nil:
		p.born = append(p.born, now)
	case p.judge.controlOf(before) != thisOwner:
		p.adopted = append(p.adopted, now)
	}
}

func (p *pass) undoIfOwnerLeft(ctx context.Context) {
	made, born, adopted := p.made, p.born, p.adopted
	p.made, p.born, p.adopted = nil, nil, nil
	now := p.judge.owner
	if len(made)+len(adopted) > 0 {
		var err error
		if now, err = p.guard.recheck(ctx); err != nil {
			p.out.failOwner(err)
			return
		}
	}
	switch {
	case p.guard.isOrphaned():
		// The collector has finished with the refs that it knew of, and would delete these children.
		p.undoEach(ctx, slices.Concat(born, adopted), p.disown)
		return
	case now == nil:
		// Nothing shows how the owner went, so an older child becomes what it was before.
		p.undoEach(ctx, adopted, p.disown)
	}
	holds := now != nil && p.set.finalizer.In(now)
	if len(made) == 0 || holds && now.GetDeletionTimestamp() == nil {
		return
	}
	// Another replica may have found no child, and removed the finalizer.
	p.out.failOwner(p.guard.markStale())
	// The owner's last pass knows the order in which to delete, and can ask the witness.
	if holds && (p.judge.hasWitness() || slices.ContainsFunc(made, p.judge.goesFirst)) {
		return
	}
	p.undoEach(ctx, made, func(ctx context.Context, obj object) error {
		if next := p.judge.judgeUnwanted(obj); next == remove || next == leave || next == retain && p.judge.lifeOf(obj.Object) == ordinary {
			return p.drop(ctx, obj, next)
		}
		return nil
	})
}

// undoEach calls undo for each child that still exists, as it is right now.
func (p *pass) undoEach(ctx context.Context, children []object, undo func(context.Context, object) error) {
	for _, child := range children {
		now, err := get(ctx, p.set.children.live, child.kind, child.id())
		if now != nil && now.GetUID() == child.GetUID() {
			err = undo(ctx, object{now, child.kind})
		}
		if err != nil {
			p.out.fail(child.kind, child.id(), err)
		}
	}
}

// disown takes the owner's ref off a child that the garbage collector must not delete.
func (p *pass) disown(ctx context.Context, obj object) error {
	if p.judge.controlOf(obj.Object) != thisOwner {
		return nil
	}
	if _, err := p.writer.patch(ctx, obj.Object, func(obj client.Object) error { p.judge.dropRefs(obj); return nil }); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("can't remove its ownerRef after an orphaning delete: %w", err)
	}
	p.out.Updated = append(p.out.Updated, obj.id())
	return nil
}
