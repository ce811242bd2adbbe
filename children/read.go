package children

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/children/internal/outcome"
	"github.com/kinship/kinship/children/internal/reader"
	"github.com/kinship/kinship/names"
)

// read returns all that the cache has that may be the owner's children, and finds the object at each wanted name.
// It reports whether every kind that the server serves could be listed.
func (p *pass) read(ctx context.Context, want []wanted) (found []kinds.Object, complete bool) {
	unlisted, complete := map[*kinds.Kind]error{}, true
	for _, k := range p.scope.Kinds {
		isWanted := slices.ContainsFunc(want, func(w wanted) bool { return w.kind == k })
		if !isWanted && p.scope.WasUnserved(k) {
			continue
		}
		objs, err := p.reader.ListCached(ctx, p.judge.Owner, k)
		p.scope.SetUnserved(k, reader.IsUnserved(err))
		switch {
		case err == nil:
			found = append(found, objs...)
		case reader.IsUnserved(err):
			unlisted[k] = explain.Advise(fmt.Errorf("the server doesn't serve its kind; install the kind: %w", err), "or don't want this child")
		case isWanted:
			unlisted[k], complete = err, false
		default:
			p.failOwner(err)
			complete = false
		}
	}
	found = p.history.WithoutGone(found)
	byID := make(map[names.ID]client.Object, len(found))
	for _, obj := range found {
		byID[obj.ID()] = obj.Object
	}
	for i := range want {
		w := &want[i]
		if w.have, w.unread = byID[w.id], unlisted[w.kind]; w.have == nil && w.unread == nil {
			w.have, w.unread = w.kind.Get(ctx, p.reader.Cache(), w.id)
		}
	}
	return p.completeReading(ctx, found), complete
}

// readLive returns all that may be the owner's children right now. A cache may lack a child that was just created.
func (p *pass) readLive(ctx context.Context) (found []kinds.Object, _ error) {
	written := p.out.Did(outcome.Deleted | outcome.Updated)
	for _, k := range p.scope.Kinds {
		objs, err := p.reader.ListLive(ctx, p.judge.Owner, k, written)
		if err := p.scope.UnlessAbsent(k, err, time.Now()); err != nil {
			return nil, err
		}
		found = append(found, objs...)
	}
	p.guard.ChildrenWereRead()
	return p.completeReading(ctx, found), nil
}

// completeReading adds to found a terminating owner's children with Retain that have only a ref, which no
// list finds. It then tells the judge which containers hold a retained child.
func (p *pass) completeReading(ctx context.Context, found []kinds.Object) []kinds.Object {
	if len(p.judge.LastWanted) > 0 {
		missing := p.judge.LastWanted.Clone()
		for _, obj := range found {
			missing.Delete(obj.ID())
		}
		for _, id := range slices.SortedFunc(maps.Keys(missing), names.ID.Compare) {
			if k := p.scope.Kinds.Find(id.GroupKind()); k != nil && id.Name != "" && p.judge.CanRef(id.Namespace) {
				if obj, _ := k.Get(ctx, p.reader.Cache(), id); obj != nil && p.judge.ControlOf(obj) == marks.ThisOwner {
					found = append(found, k.With(obj))
				}
			}
		}
	}
	p.judge.NoteContainers(p.scope.Kinds, found)
	return found
}
