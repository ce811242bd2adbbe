package children

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/claims"
	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/children/internal/guard"
	"github.com/kinship/kinship/children/internal/judge"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/children/internal/outcome"
	"github.com/kinship/kinship/names"
)

// This file makes the claims of a StatefulSet with Claims its owner's children.

// disarm keeps Kubernetes from deleting the claims of a stored child with Claims, and returns the child as it then is.
func (p *pass) disarm(ctx context.Context, w *wanted, have client.Object) (client.Object, error) {
	if !w.claims || !claims.Of(have).DeletesClaims {
		return have, nil
	}
	return p.writer.Patch(ctx, w.kind.With(have), claims.Disarm)
}

// disarm does the same in memory.
func (w *wanted) disarm(obj client.Object) error {
	if !w.claims {
		return nil
	}
	return claims.Disarm(obj)
}

// retainWantedClaims gives Retain to each of a set's claims that the caller makes itself, as from a snapshot.
func retainWantedClaims(want []wanted) {
	var stems []names.ID
	for i := range want {
		if w := &want[i]; w.claims {
			stems = append(stems, claims.Of(cmp.Or(w.have, w.content())).StemIDs()...)
		}
	}
	for i := range want {
		if stem, ok := claims.StemOf(want[i].id); ok && !want[i].shared && slices.Contains(stems, stem) {
			want[i].life = marks.Retained
		}
	}
}

// keepClaims takes and grows the claims of a live owner's set. now is the result of its put.
func (p *pass) keepClaims(ctx context.Context, w *wanted, now client.Object) {
	stored := cmp.Or(now, w.have)
	if stored == nil || kinds.IsTerminating(stored) || !p.judge.IsChild(stored) {
		return
	}
	set := claims.Of(stored)
	p.awaited = append(p.awaited, set.StemIDs()...)
	found, err := p.listClaims(ctx, set, w.adopt)
	if err != nil {
		p.block(w)
		p.fail(w.kind, w.id, err)
		return
	}
	// An inherited claim is not this owner's choice until the set is as the owner wants it. Otherwise a new owner
	// with fewer replicas would first find the old set, note all its claims as wanted, and then delete some.
	isChosen := func(claim kinds.Object) bool {
		name := claim.GetName()
		switch {
		case now == nil, w.heldBack:
			// The note on a sibling shows that the set was once as this owner wanted it.
			return set.Uses(name) && p.judge.IsNew(claim) && slices.ContainsFunc(found, func(other kinds.Object) bool { return p.judge.IsNoted(other.Object) })
		case set.Uses(name):
			return !w.keep || p.judge.IsNew(claim)
		}
		// The set may have made the claim since the last pass, and this pass has scaled it down.
		return w.Step == judge.Update && p.judge.IsNew(claim) && claims.Of(w.have).Uses(name)
	}
	isCurrent := sync.OnceValue(func() error { return p.scope.CheckSet(ctx, p.judge.Owner, w.kind.With(stored)) })
	for _, claim := range found {
		if moved, ok := p.claims[claim.ID()]; ok {
			claim = moved
		}
		if ctx.Err() != nil || p.wanted.Has(claim.ID()) || !p.takeClaim(ctx, set, &claim, w.wish(), isChosen(claim), isCurrent) {
			continue
		}
		switch {
		case !set.Uses(claim.GetName()) && p.judge.SetOf(claim.Object) == set.Name && !p.judge.IsUnused(claim.Object):
			p.judge.ScaledDown.Insert(claim.ID())
		case !set.Uses(claim.GetName()):
		case kinds.IsTerminating(claim):
			p.wanted.Insert(claim.ID())
			p.out.About(claim).Is(outcome.Terminating, explain.Going(claim))
		default:
			p.wanted.Insert(claim.ID())
			p.grow(ctx, set, claim)
		}
	}
}

// moveClaims takes the claims of a set that is about to move from a former owner. If the
// set moved first, the former owner's deletion could take the claims from under it.
func (p *pass) moveClaims(ctx context.Context, w *wanted, stored client.Object) error {
	set := claims.Of(stored)
	found, err := p.listClaimsLive(ctx, set, true)
	for _, claim := range found {
		if p.judge.FormerOn(claim.Object, w.formers) != nil && !p.wanted.Has(claim.ID()) {
			p.takeClaim(ctx, set, &claim, w.wish(), false, func() error { return nil })
		}
	}
	if p.missedClaim {
		return outcome.Wait("it waits until its claims have moved")
	}
	return err
}

// setClaimsAside is for a set that is about to be created, and whose replicas may be an autoscaler's. An earlier set
// of its name may have had more, and that is no scale-down. So its claims are marked as unused until the new set uses them.
func (p *pass) setClaimsAside(ctx context.Context, w *wanted) error {
	found, err := p.reader.ListCached(ctx, p.judge.Owner, p.scope.Kinds.Find(kinds.Claim))
	for _, claim := range found {
		if err == nil && claim.GetNamespace() == w.id.Namespace && p.judge.SetOf(claim.Object) == w.id.Name && p.judge.IsNoted(claim.Object) && !p.judge.IsUnused(claim.Object) {
			claim.Object, err = p.writer.Patch(ctx, claim, func(obj client.Object) error { p.judge.MarkUnused(obj); return nil })
			if err == nil {
				p.claims[claim.ID()] = claim
			}
		}
	}
	return err
}

// listClaims goes by the cache, unless that lacks a claim of one of the set's pods. It may be behind, or its filter may hide them.
func (p *pass) listClaims(ctx context.Context, set claims.Set, unlabelledToo bool) ([]kinds.Object, error) {
	cached, err := p.reader.ListClaims(ctx, set)
	if err != nil || set.HasAllIn(cached) {
		return cached, err
	}
	live, err := p.listClaimsLive(ctx, set, unlabelledToo)
	all := slices.Concat(live, cached)
	slices.SortStableFunc(all, func(a, b kinds.Object) int { return strings.Compare(a.GetName(), b.GetName()) })
	return slices.CompactFunc(all, func(a, b kinds.Object) bool { return a.GetName() == b.GetName() }), err
}

func (p *pass) listClaimsLive(ctx context.Context, set claims.Set, unlabelledToo bool) ([]kinds.Object, error) {
	defer p.guard.ChildrenWereRead()
	if unlabelledToo {
		return p.scope.ListClaimsIn(ctx, p.scope.Live, set)
	}
	return p.scope.ListClaimsIn(ctx, p.scope.Live, set, client.MatchingLabels(set.Labels))
}

// takeClaim gives a claim the marks of a retained child, with one write. It updates claim, and reports whether that is the owner's now.
func (p *pass) takeClaim(ctx context.Context, set claims.Set, claim *kinds.Object, wish judge.Wish, note bool, isCurrent func() error) bool {
	put, ok := p.judge.Claim(set, *claim, wish)
	if !ok || put.Step == judge.Wait {
		return ok && p.judge.IsStamped(claim.Object)
	}
	put.Noted = put.Noted && (note || p.judge.LifeOf(claim.Object) == marks.Unretained)
	if unreffed := set.Unref(claim.Object); unreffed != claim.Object || put.Former != nil || !p.judge.IsMarked(claim.Object, put.Marking) {
		var now client.Object
		err := cmp.Or(isCurrent(), p.checkFormers(ctx, put.Former))
		if err == nil {
			err = p.guard.Allow(ctx, guard.Lasting)
		}
		if err == nil {
			now, err = p.writer.Patch(ctx, *claim, func(obj client.Object) error {
				obj.SetOwnerReferences(unreffed.GetOwnerReferences())
				return p.judge.Remark(obj, put)
			})
		}
		if err != nil {
			p.wanted.Insert(claim.ID()) // so that it is not pruned as it is
			p.missedClaim = true
			p.fail(claim.Kind, claim.ID(), err)
			return false
		}
		p.wrote(claim.Object, claim.Kind.With(now))
		claim.Object = now
	}
	p.claims[claim.ID()] = *claim
	return true
}

func (p *pass) grow(ctx context.Context, set claims.Set, claim kinds.Object) {
	size, grows := set.Growth(claim.Object)
	if !grows {
		return
	}
	now, err := p.writer.Patch(ctx, claim, func(obj client.Object) error {
		return kinds.SetField(obj, size.String(), "spec", "resources", "requests", "storage")
	})
	if err == nil {
		p.wrote(claim.Object, claim.Kind.With(now))
		return
	}
	p.fail(claim.Kind, claim.ID(), fmt.Errorf("can't grow it to %s: %w", &size, err))
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
		p.out.About(claim).Err = nil // it is not bound yet, or its class can't grow; no retry mends that
	}
}

// withClaims returns found with the unwanted claims as the pass has left them.
func (p *pass) withClaims(found []kinds.Object) []kinds.Object {
	if len(p.claims) == 0 {
		return found
	}
	unwanted := slices.DeleteFunc(slices.Collect(maps.Values(p.claims)), func(claim kinds.Object) bool { return p.wanted.Has(claim.ID()) })
	slices.SortFunc(unwanted, func(a, b kinds.Object) int { return a.ID().Compare(b.ID()) })
	found = slices.DeleteFunc(slices.Clone(found), func(obj kinds.Object) bool { return p.claims[obj.ID()].Object != nil })
	return append(found, unwanted...)
}
