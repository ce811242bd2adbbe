package children

import (
	"context"
	"slices"
)

// undoIfOwnerLeft takes back the children that this pass made, if the owner can no
// longer hold them: another replica may have found none and removed the finalizer.
func (p *pass) undoIfOwnerLeft(ctx context.Context) {
	if len(p.made) == 0 {
		return
	}
	left, err := p.guard.hasLeft(ctx)
	p.out.failOwner(err)
	hasRecord := func(obj object) bool { return p.judge.lifeOf(obj.Object) != ordinary }
	// The owner's last pass knows its last policy, and the order in which to delete.
	if !left || p.guard.willRelease() && slices.ContainsFunc(p.made, hasRecord) {
		return
	}
	for _, made := range p.made {
		now, err := get(ctx, p.set.children.live, made.kind, made.id())
		if obj := (object{now, made.kind}); now != nil && now.GetUID() == made.GetUID() {
			if next := p.judge.judgeUnwanted(obj); next == remove || next == leave {
				err = p.drop(ctx, obj, next)
			}
		}
		if err != nil {
			p.out.fail(made.kind, made.id(), err)
		}
	}
}
