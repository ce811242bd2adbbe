package children

import (
	"context"
	"slices"

	"github.com/kinship/kinship/children/internal/judge"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
)

// undoIfOwnerLeft takes back what the pass has written for an owner that was deleted meanwhile.
func (p *pass) undoIfOwnerLeft(ctx context.Context) {
	made, born, adopted := p.made, p.born, p.adopted
	p.made, p.born, p.adopted = nil, nil, nil
	now := p.judge.Object
	if len(made)+len(adopted) > 0 {
		var err error
		if now, err = p.guard.Recheck(ctx); err != nil {
			p.failOwner(err)
			return
		}
	}
	switch {
	case p.guard.IsOrphaned():
		// The collector has finished with the refs that it knew of, and would delete these children.
		p.undoEach(ctx, slices.Concat(born, adopted), p.disown)
		return
	case now == nil:
		// Nothing shows how the owner went, so an older child becomes what it was before.
		p.undoEach(ctx, adopted, p.disown)
	}
	holds := now != nil && p.scope.Finalizer.In(now)
	if len(made) == 0 || holds && !kinds.IsTerminating(now) {
		return
	}
	// Another replica may have found no child, and removed the finalizer.
	p.failOwner(p.guard.MarkStale())
	goesFirst := func(obj kinds.Object) bool { return p.judge.Unwanted(obj).GoesFirst }
	if holds && (p.judge.HasWitness() || slices.ContainsFunc(made, goesFirst)) {
		return // the owner's last pass can ask the witness, and knows the order in which to delete
	}
	p.undoEach(ctx, made, func(ctx context.Context, obj kinds.Object) error {
		if d := p.judge.Unwanted(obj); d.Fate == judge.Delete || d.Fate == judge.Leave || d.Fate == judge.Retain && d.Life == marks.Ordinary {
			return p.drop(ctx, d)
		}
		return nil
	})
}

// undoEach calls undo for each child that still exists, as it is right now.
func (p *pass) undoEach(ctx context.Context, children []kinds.Object, undo func(context.Context, kinds.Object) error) {
	for _, child := range children {
		now, err := child.Kind.Get(ctx, p.scope.Live, child.ID())
		if now != nil && now.GetUID() == child.GetUID() {
			err = undo(ctx, child.Kind.With(now))
		}
		p.fail(child.Kind, child.ID(), err, child.Object)
	}
}
