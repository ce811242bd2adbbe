package children

import (
	"context"

	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/children/internal/judge"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/children/internal/outcome"
)

// This file is what Sync does for a terminating owner without deleting anything.

// attend is the pass for a terminating owner that Sync doesn't hold. It goes by the cache.
func (p *pass) attend(ctx context.Context) {
	known := p.guard.Deletion
	if !known.Orphan && !known.Foreground && len(p.judge.LastWanted) == 0 {
		return
	}
	found, _ := p.read(ctx, nil)
	p.reportCollected(found)
	p.rescue(ctx, found, known.Orphan)
}

// reportCollected names the children that the garbage collector waits for in a foreground delete.
func (p *pass) reportCollected(found []kinds.Object) {
	for _, obj := range found {
		if p.guard.Deletion.Foreground && kinds.IsTerminating(obj) && p.judge.ControlOf(obj.Object) == marks.ThisOwner {
			p.out.About(obj).Is(outcome.Terminating, explain.Going(obj))
		}
	}
}

// rescue saves children from the garbage collector: it records the retained ones, and after an
// orphaning delete takes the refs off the others. It deletes nothing, and reports whether all went well.
func (p *pass) rescue(ctx context.Context, found []kinds.Object, orphaning bool) (ok bool) {
	ok = true
	for _, d := range p.judge.AllBut(p.wanted, found) {
		if p.isCancelled(ctx) {
			return false
		}
		var err error
		// After an orphaning delete, a child's missing ownerRef may be the only sign of it. A record would explain
		// the missing ref, so after a restart Sync would delete the other children. Leave such a child unrecorded.
		if d.Fate == judge.Retain && (!orphaning || p.judge.LifeOf(d.Object.Object) != marks.Ordinary) {
			err = p.retain(ctx, &d)
		} else if orphaning {
			err = p.disown(ctx, d.Object)
		}
		p.fail(d.Kind, d.ID(), err, d.Object.Object)
		ok = ok && err == nil
	}
	return ok
}
