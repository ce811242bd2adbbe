package children

import (
	"cmp"
	"context"

	"github.com/kinship/kinship/children/internal/claims"
	"github.com/kinship/kinship/children/internal/guard"
	"github.com/kinship/kinship/children/internal/judge"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/names"
)

// takeLastClaims takes the claims that a terminating owner's sets have made since the last pass. It reports whether all went well.
func (p *pass) takeLastClaims(ctx context.Context, found []kinds.Object, orphaning bool) (ok bool) {
	ok = true
	for i := range p.want {
		if w := &p.want[i]; w.claims && w.kind != nil && w.id.GroupKind() == kinds.StatefulSet && p.scope.Kinds.Find(kinds.Claim) != nil && p.scope.CheckName(w.kind, w.id) == nil {
			err := p.takeLastClaimsOf(ctx, w, found, orphaning)
			p.fail(w.kind, w.id, err)
			ok = ok && err == nil
		}
	}
	return ok && !p.missedClaim
}

func (p *pass) takeLastClaimsOf(ctx context.Context, w *wanted, found []kinds.Object, orphaning bool) error {
	stored, err := p.scope.GetLive(ctx, w.kind, w.id)
	switch {
	case err != nil:
		return err
	case stored != nil && !p.judge.IsChild(stored) && (!p.judge.Controls(stored) || len(p.judge.OtherStamps(stored)) > 0):
		if w.adopt && len(claims.Of(stored).Sizes) > 0 {
			p.leavesData = true
			p.warn(ctx, p.out.Of(w.kind, w.id), "Orphaned", "it was not taken over, so its claims are left, and so are the children that they may depend on")
		}
		// Its pods use the claims whoever has them, as after a move that was given up halfway.
		for _, obj := range found {
			if obj.GetNamespace() == w.id.Namespace && p.judge.SetOf(obj.Object) == w.id.Name {
				p.occupied.Insert(obj.ID())
				p.leavesData = true
				p.warn(ctx, p.out.About(obj), "Orphaned", "somebody else's StatefulSet may use it, so it is left")
			}
		}
		return nil
	case stored == nil: // as after a foreground delete
		for _, set := range p.judge.RemainsOf(w.id, found) {
			err = cmp.Or(err, p.takeLive(ctx, set, judge.Wish{}))
		}
		return cmp.Or(err, p.warnOfUnseenClaims(ctx, w))
	}
	if stored, err = p.disarm(ctx, w, stored); err != nil {
		return err
	}
	set := claims.Of(stored)
	for _, obj := range found { // a claim that was once wanted by itself may lack the set's labels
		if obj.Kind.GroupKind() == kinds.Claim && obj.GetNamespace() == set.Namespace && set.Uses(obj.GetName()) && !set.Labelled(obj) {
			p.takeClaim(ctx, set, &obj, judge.Wish{}, true, func() error { return nil })
		}
	}
	if err := p.takeLive(ctx, set, judge.Wish{Adopt: w.adopt}); err != nil || orphaning {
		return err
	}
	d := p.judge.Unwanted(w.kind.With(stored))
	if !p.judge.GoesBeforeItsClaims(d, p.withClaims(found), func(d judge.Prune) bool { return p.isGivenUp(p.judge.Object, d) }) {
		return nil
	}
	if err := p.guard.Allow(ctx, guard.Lasting); err != nil {
		return err
	}
	if err := p.drop(ctx, d); err != nil {
		return err
	}
	return p.takeLive(ctx, set, judge.Wish{Adopt: w.adopt})
}

// warnOfUnseenClaims tells of claims that have the names and labels of a set that has gone, and no marks under
// this Marker key. Nothing proves that the owner's set made them, so they stay, and so do the children that they may depend on.
func (p *pass) warnOfUnseenClaims(ctx context.Context, w *wanted) error {
	set := claims.Of(p.preview(w))
	if len(set.Sizes) == 0 {
		return nil
	}
	found, err := p.listClaimsLive(ctx, set, false)
	for _, claim := range found {
		if put, ok := p.judge.Claim(set, claim, judge.Wish{Formers: []names.ID{p.judge.ID}}); ok && put.Step == judge.Take && !p.judge.IsStamped(claim.Object) {
			p.leavesData = true
			p.warn(ctx, p.out.About(claim), "Orphaned", "its StatefulSet went before the claim was seen, so the claim is left; if it is to go, delete it by hand")
		}
	}
	return err
}

func (p *pass) takeLive(ctx context.Context, set claims.Set, wish judge.Wish) error {
	found, err := p.listClaimsLive(ctx, set, wish.Adopt)
	for _, claim := range found {
		p.takeClaim(ctx, set, &claim, wish, set.Uses(claim.GetName()), func() error { return nil })
	}
	return err
}
