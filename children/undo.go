package children

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// undoIfOwnerLeft takes back the children that this pass made, if the owner can no
// longer hold them: another replica may have found none and removed the finalizer.
func (p *pass) undoIfOwnerLeft(ctx context.Context) {
	if len(p.made) == 0 {
		return
	}
	now, err := get(ctx, p.live, p.ownerKind, p.id)
	if err != nil || p.keepsChildren(ctx, now) {
		p.failOwner(err)
		return
	}
	p.failOwner(p.markStale())
	for _, made := range p.made {
		obj, err := get(ctx, p.live, made.kind, made.id())
		if obj != nil && obj.GetUID() == made.GetUID() {
			if next := p.judgeUnwanted(obj); next == remove || next == leave {
				err = p.drop(ctx, object{obj, made.kind}, next)
			}
		}
		if err != nil {
			p.fail(made.kind, made.id(), err)
		}
	}
}

// keepsChildren reports whether the owner, as it now is, holds or orphans its children.
func (p *pass) keepsChildren(ctx context.Context, now client.Object) bool {
	if now == nil || now.GetUID() != p.owner.GetUID() {
		return false
	}
	if now.GetDeletionTimestamp() == nil {
		return p.finalizer.In(now)
	}
	if w := p.watcher.Load(); w != nil {
		// The event handler is about to see how the owner was deleted. If it is late, the new children go.
		_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Second, true, func(context.Context) (bool, error) {
			return w.deletionOf(now).seen, nil
		})
	}
	return p.isOrphaning(now)
}
