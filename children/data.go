package children

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/guard"
	"github.com/kinship/kinship/children/internal/judge"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/names"
)

// This file decides whether an unwanted child that is data stays or goes.

// isGivenUp asks DeleteData about a child, for one version of the owner.
func (p *pass) isGivenUp(owner client.Object, d judge.Prune) bool {
	if p.set.deleteData == nil || !d.IsSole || p.occupied.Has(d.ID()) || p.leavesData && p.judge.GoLast.Has(d.ID()) {
		return false
	}
	owner, err := kinds.Convert(p.set.ownerKind.WithKind(owner), p.set.ownerKind.Example)
	return err == nil && p.set.deleteData(owner, d.Object.Object)
}

// deleteData deletes a child that DeleteData has given up, if it also does so for the owner as it is right now.
func (p *pass) deleteData(ctx context.Context, d judge.Prune) (deleted bool, _ error) {
	if occupied, err := p.isOccupied(ctx, d.ID()); occupied || err != nil {
		return false, err
	}
	if err := p.guard.AllowPruning(ctx, guard.Grave, d.GetUID()); err != nil || !p.isGivenUp(p.guard.Latest, d) {
		p.leavesData = p.leavesData || err == nil // even if the policy changes back before it is the password's turn
		return false, err
	}
	err := p.drop(ctx, d)
	return err == nil, err
}

// isOccupied reports whether a child is a container that holds data that stays, of any of the Set's owners.
func (p *pass) isOccupied(ctx context.Context, id names.ID) (bool, error) {
	if !kinds.IsContainer(id.GroupKind()) || p.occupied.Has(id) {
		return p.occupied.Has(id), nil
	}
	return p.scope.HoldsRetained(ctx, id)
}

// secureData gives a child that stays the marks that its life requires, and updates d.
func (p *pass) secureData(ctx context.Context, d *judge.Prune) error {
	have, m := d.Object.Object, p.judge.MarkingOfData(*d)
	if p.judge.IsMarked(have, m) {
		return nil
	}
	// A ref with the owner's UID proves as much as a live read, and the collector may be on its way.
	if p.judge.ControlOf(have) != marks.ThisOwner || m.Life != marks.Retained {
		if err := p.guard.Allow(ctx, guard.Lasting); err != nil {
			return err
		}
	}
	now, err := p.remark(ctx, d.Object, m)
	if err != nil {
		return fmt.Errorf("can't record that it is retained: %w", err)
	}
	d.Object.Object = now
	p.wrote(have, d.Object)
	return nil
}

// retain leaves a child that is data in place, and reports it.
func (p *pass) retain(ctx context.Context, d *judge.Prune) error {
	if err := p.secureData(ctx, d); err != nil {
		return err
	}
	p.occupied.Insert(p.scope.Kinds.ContainersOf(d.Kind, d.GetNamespace())...)
	p.out.About(d.Object).IsRetained = true
	return nil
}
