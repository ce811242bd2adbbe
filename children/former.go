package children

import (
	"context"
	"slices"

	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/children/internal/outcome"
	"github.com/kinship/kinship/names"
)

// checkFormers returns an outcome.Wait if a former owner of the Set's kind is being deleted. After an orphaning
// delete, this child's missing ref may be what keeps that owner's last pass from deleting its other children.
func (p *pass) checkFormers(ctx context.Context, former *marks.Former) error {
	if former == nil {
		return nil
	}
	for _, id := range former.Owners {
		if id.GroupKind() != p.judge.ID.GroupKind() || id == p.judge.ID {
			continue
		}
		switch owner, err := p.set.ownerKind.Get(ctx, p.set.owners.Live, id); {
		case err != nil:
			return err
		case owner != nil && kinds.IsTerminating(owner):
			p.awaited = append(p.awaited, id)
			return outcome.Wait("it waits until its former owner " + id.String() + " has gone")
		}
	}
	return nil
}

// warnOfEarlierKey tells the user if the owner was deleted before a child had moved from its earlier Marker key.
// The witness of that key is not known, so the delete may have been an orphaning one, and the child stays.
func (p *pass) warnOfEarlierKey(ctx context.Context, w *wanted) {
	if !slices.Contains(w.formers, p.judge.ID) {
		return
	}
	obj, _ := w.kind.Get(ctx, p.scope.Live, w.id)
	if obj != nil && p.judge.FormerOn(obj, []names.ID{p.judge.ID}) != nil && p.judge.ControlOf(obj) != marks.ThisOwner {
		p.warn(ctx, p.out.Of(w.kind, w.id), "Orphaned", "it still has the owner's earlier label, so it is left; if it is to go, delete it by hand")
	}
}

// isTakenOver reports whether a child must stay as it is unless its takeover succeeds as a whole.
// One write then changes its marks and, with Claims, its retention policy.
func (p *pass) isTakenOver(w *wanted) bool {
	return w.Former != nil || w.takeFields != nil && w.have != nil && !w.heldBack && !p.judge.IsStamped(w.have)
}
