package children

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/claims"
	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/children/internal/judge"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/children/internal/outcome"
	"github.com/kinship/kinship/children/internal/reader"
	"github.com/kinship/kinship/names"
)

// checkNotLost returns outcome.ErrLost if the name of a child with CreateFirst is free, and data that depends on it exists.
// It sets w.have if a live read finds the child, which the cache may lack.
func (p *pass) checkNotLost(ctx context.Context, w *wanted) error {
	later := p.want[slices.IndexFunc(p.want, func(other wanted) bool { return other.id == w.id })+1:]
	for i := range later {
		data, err := p.findData(ctx, &later[i])
		if err != nil {
			return fmt.Errorf("can't tell whether data depends on it: %w", err)
		}
		if data == (names.ID{}) {
			continue
		}
		// The data is read first, since it is written last.
		if w.have, err = w.kind.Get(ctx, p.scope.Live, w.id); w.have == nil && err == nil {
			err = explain.Advise(fmt.Errorf("%w, or delete the data, such as %s", outcome.ErrLost, data), "to make a new one, leave out CreateFirst")
		}
		p.guard.ChildrenWereRead()
		return err
	}
	return nil
}

// findData reads live whether a wanted child is data that exists, or has claims that do. It returns the zero ID if not.
func (p *pass) findData(ctx context.Context, w *wanted) (names.ID, error) {
	isData := w.life == marks.Retained || kinds.IsData(w.id.GroupKind()) && !kinds.IsContainer(w.id.GroupKind()) || w.have != nil && p.scope.HasRetainedRecord(w.have)
	if !isData && !w.claims {
		return names.ID{}, nil
	}
	stored, err := w.kind.Get(ctx, p.scope.Live, w.id)
	if err != nil && !reader.IsUnserved(err) {
		return names.ID{}, err
	}
	put, conflict := p.judge.Wanted(p.judge.Lenient(w.wish(), stored), stored)
	switch {
	case errors.Is(conflict, explain.ErrIllegible), isData && conflict == nil && stored != nil && put.Step != judge.Wait:
		return w.id, nil
	case !w.claims:
		return names.ID{}, nil
	}
	k := p.scope.Kinds.Find(kinds.Claim)
	objs, err := k.List(ctx, p.scope.Live, client.InNamespace(w.id.Namespace))
	var sets []claims.Set
	if conflict == nil { // somebody else's set has claims of its own
		sets = []claims.Set{claims.Of(stored), claims.Of(p.preview(w))}
	}
	for _, obj := range objs {
		if claim := k.With(obj); p.judge.HoldsDataOf(w.wish(), sets, claim) {
			return claim.ID(), nil
		}
	}
	return names.ID{}, err
}
