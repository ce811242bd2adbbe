// Package reader finds the children of an owner, in a cache or live, and has what a Set remembers between passes.
package reader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/claims"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// Reader is where a pass reads children, and what it knows from earlier passes and events.
type Reader interface {
	// Cache has the objects at the wanted names.
	Cache() client.Reader
	// ListCached returns the objects of one kind that may be the owner's children.
	ListCached(ctx context.Context, o *marks.Owner, k *kinds.Kind) ([]kinds.Object, error)
	// ListLive does the same for the server as it is right now. It need not look for those that were deleted.
	ListLive(ctx context.Context, o *marks.Owner, k *kinds.Kind, deleted []names.ID) ([]kinds.Object, error)
	// ListClaims returns the claims in the cache that have one of a StatefulSet's names, whoever has them.
	ListClaims(ctx context.Context, set claims.Set) ([]kinds.Object, error)

	History(owner types.UID) *History
	LastCheck(owner types.UID, child names.ID) Check
	// Remember keeps what a pass has learnt, and has the owner reconciled when one of the awaited objects changes or goes.
	Remember(ctx context.Context, owner client.Object, awaited []names.ID, children Checks)
}

// ByLabel returns a Reader that lists by label, and remembers nothing.
func (s *Scope) ByLabel() Reader { return labelReader{s} }

type labelReader struct{ *Scope }

func (r labelReader) Cache() client.Reader { return r.Client }

func (r labelReader) ListCached(ctx context.Context, o *marks.Owner, k *kinds.Kind) ([]kinds.Object, error) {
	return r.listByLabel(ctx, r.Client, o, k)
}

func (r labelReader) ListLive(ctx context.Context, o *marks.Owner, k *kinds.Kind, _ []names.ID) ([]kinds.Object, error) {
	return r.listByLabel(ctx, r.Live, o, k)
}

func (r labelReader) ListClaims(ctx context.Context, set claims.Set) ([]kinds.Object, error) {
	return r.ListClaimsIn(ctx, r.Client, set)
}

func (labelReader) History(types.UID) *History                                  { return &History{} }
func (labelReader) LastCheck(types.UID, names.ID) Check                         { return Check{} }
func (labelReader) Remember(context.Context, client.Object, []names.ID, Checks) {}

// listByLabel sends one list for the owner's own and shared children, and one for each legacy scheme.
func (s *Scope) listByLabel(ctx context.Context, from client.Reader, o *marks.Owner, k *kinds.Kind) ([]kinds.Object, error) {
	return gather(ctx, o, k, func(ctx context.Context, selector labels.Selector) ([]client.Object, error) {
		if value, ok := selector.RequiresExactMatch(o.Marker.Key()); ok && s.HasFinalizer() {
			selector = o.SelectorOf(value)
		}
		return s.ListIn(ctx, from, k, s.Searched(k, o.ID.Namespace), client.MatchingLabelsSelector{Selector: selector})
	})
}

// gather calls list with the selector for the owner's label, and with each legacy selector.
func gather(ctx context.Context, o *marks.Owner, k *kinds.Kind, list func(context.Context, labels.Selector) ([]client.Object, error)) ([]kinds.Object, error) {
	objs, err := hashkey.Gather(ctx, o.Marker, o.ID, nil, list, nil)
	if err != nil {
		err = cmp.Or(errors.Unwrap(err), err) // Gather adds only the selector
		return nil, fmt.Errorf("can't tell which %s objects are its children: %w", k.GroupKind(), err)
	}
	found := make([]kinds.Object, len(objs))
	for i, obj := range objs {
		found[i] = k.With(obj)
	}
	return found, nil
}

// maxGets is how many children of a kind are read by name. For more, a list is cheaper.
const maxGets = 10

// Reread returns those of the owner's children that are still on the server.
func (s *Scope) Reread(ctx context.Context, o *marks.Owner, children []kinds.Object) (found []kinds.Object, _ error) {
	for _, k := range s.Kinds {
		ids := sets.New[names.ID]()
		for _, child := range children {
			if child.Kind == k {
				ids.Insert(child.ID())
			}
		}
		if ids.Len() > maxGets {
			objs, err := s.listByLabel(ctx, s.Live, o, k)
			if err != nil {
				return nil, err
			}
			found = append(found, slices.DeleteFunc(objs, func(obj kinds.Object) bool { return !ids.Has(obj.ID()) })...)
			continue
		}
		for _, id := range slices.SortedFunc(maps.Keys(ids), names.ID.Compare) {
			obj, err := k.Get(ctx, s.Live, id)
			if err != nil {
				return nil, err
			}
			if obj != nil {
				found = append(found, k.With(obj))
			}
		}
	}
	return found, nil
}
