package reader

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/claims"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/names"
)

// This file makes a Watcher a Reader.

// Cache implements Reader.
func (w *Watcher) Cache() client.Reader { return w.informers }

// ListCached implements Reader.
func (w *Watcher) ListCached(ctx context.Context, o *marks.Owner, k *kinds.Kind) ([]kinds.Object, error) {
	namespaces := w.Searched(k, o.ID.Namespace)
	if len(namespaces) == 0 {
		return nil, nil
	}
	if err := w.watch(ctx, k, true); err != nil {
		return nil, fmt.Errorf("can't watch %s: %w", k.GroupKind(), w.checkUnserved(ctx, k, namespaces[0], err))
	}
	return gather(ctx, o, k, func(ctx context.Context, selector labels.Selector) ([]client.Object, error) {
		by := client.ListOption(client.MatchingLabelsSelector{Selector: selector}) // a legacy label
		if value, ok := selector.RequiresExactMatch(o.Marker.Key()); ok {
			by = client.MatchingFields{w.index: value}
		}
		return w.ListIn(ctx, w.informers, k, namespaces, by, client.UnsafeDisableDeepCopy)
	})
}

// ListClaims implements Reader.
func (w *Watcher) ListClaims(ctx context.Context, set claims.Set) (all []kinds.Object, _ error) {
	if err := w.watch(ctx, w.Kinds.Find(kinds.Claim), true); err != nil {
		return nil, fmt.Errorf("can't watch its claims: %w", err)
	}
	for _, stem := range set.Stems() {
		found, err := w.ListClaimsIn(ctx, w.informers, set, client.MatchingFields{w.index: stemPrefix + stem}, client.UnsafeDisableDeepCopy)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// ListLive implements Reader.
func (w *Watcher) ListLive(ctx context.Context, o *marks.Owner, k *kinds.Kind, deleted []names.ID) ([]kinds.Object, error) {
	found, err := gather(ctx, o, k, func(ctx context.Context, selector labels.Selector) ([]client.Object, error) {
		if value, ok := selector.RequiresExactMatch(o.Marker.Key()); ok && value == o.LabelOf(o.ID) {
			return w.listTogether(ctx, o, k)
		}
		return w.ListIn(ctx, w.Live, k, w.Searched(k, ""), client.MatchingLabelsSelector{Selector: selector})
	})
	if err != nil {
		return nil, err
	}
	// The index also knows a child whose label was stripped.
	cached, err := w.ListCached(ctx, o, k)
	if err != nil && !IsUnserved(err) {
		return nil, err
	}
	known := sets.New(deleted...)
	for _, obj := range found {
		known.Insert(obj.ID())
	}
	for _, old := range cached {
		if known.Has(old.ID()) {
			continue
		}
		obj, err := k.Get(ctx, w.Live, old.ID())
		if err := w.unlessGone(ctx, old.GetNamespace(), err); err != nil {
			return nil, err
		}
		if obj != nil {
			found = append(found, k.With(obj))
		}
	}
	return found, nil
}

// maxSelected is how many owners a selector names. Proxies refuse a long URL.
const maxSelected = 100

// listTogether lists one kind live, for the owner and for each terminating owner that awaits such a list.
func (w *Watcher) listTogether(ctx context.Context, o *marks.Owner, k *kinds.Kind) ([]client.Object, error) {
	if o.Object.GetDeletionTimestamp() == nil {
		w.listings.renew(o.ID) // it may be an earlier namesake's
	}
	// The list that another pass has begun may serve this owner too.
	defer w.Take(ctx, names.ID{Group: k.Group, Kind: k.Kind})()
	got, unfilled := w.listings.lookUp(o.ID, k)
	if unfilled == nil {
		return got.objs, got.err
	}
	selector := o.SelectorOfAll()
	if len(unfilled) <= maxSelected {
		var values []string
		for owner := range unfilled {
			values = append(values, o.LabelOf(owner))
		}
		selector = o.SelectorOf(values...)
	}
	objs, err := w.ListIn(ctx, w.Live, k, w.Searched(k, ""), client.MatchingLabelsSelector{Selector: selector})
	if err != nil && !IsUnserved(err) {
		return nil, err
	}
	byLabel := map[string][]client.Object{}
	for _, obj := range objs {
		for _, value := range w.indexValues(obj) {
			byLabel[value] = append(byLabel[value], obj)
		}
	}
	for owner, listing := range unfilled {
		w.listings.fill(listing, k, listed{byLabel[o.LabelOf(owner)], err})
	}
	return byLabel[o.LabelOf(o.ID)], err
}
