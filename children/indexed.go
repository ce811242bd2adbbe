package children

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/names"
)

// This file makes a watcher a reader.

func (w *watcher) cache() client.Reader { return w.informers }

// indexValues files an object under the label value of each owner that its label
// or its stamps name.
func (w *watcher) indexValues(obj client.Object) (values []string) {
	if value, ok := obj.GetLabels()[w.scheme.marker.Key()]; ok {
		values = append(values, value)
	}
	for _, owner := range w.scheme.ownersOf(obj) {
		values = append(values, w.scheme.labelOf(owner))
	}
	return values
}

func (w *watcher) listCached(ctx context.Context, c *claimant, k *kind) ([]object, error) {
	namespaces := w.searched(k, c.id.Namespace)
	if len(namespaces) == 0 {
		return nil, nil
	}
	if err := w.watchLate(ctx, k); err != nil {
		return nil, fmt.Errorf("can't watch %s: %w", k.GroupKind(), w.checkUnserved(ctx, k, namespaces[0], err))
	}
	return gather(ctx, c, k, func(ctx context.Context, selector labels.Selector) ([]client.Object, error) {
		by := client.ListOption(client.MatchingLabelsSelector{Selector: selector}) // a legacy label
		if value, ok := selector.RequiresExactMatch(c.marker.Key()); ok {
			by = client.MatchingFields{w.index: value}
		}
		return w.listIn(ctx, w.informers, k, namespaces, by, client.UnsafeDisableDeepCopy)
	})
}

func (w *watcher) listLive(ctx context.Context, c *claimant, k *kind, deleted []names.ID) ([]object, error) {
	found, err := gather(ctx, c, k, func(ctx context.Context, selector labels.Selector) ([]client.Object, error) {
		if value, ok := selector.RequiresExactMatch(c.marker.Key()); ok && value == c.labelOf(c.id) {
			return w.listTogether(ctx, c, k)
		}
		return w.listIn(ctx, w.children.live, k, w.searched(k, ""), client.MatchingLabelsSelector{Selector: selector})
	})
	if err != nil {
		return nil, err
	}
	// The index also knows a child whose label was stripped.
	cached, err := w.listCached(ctx, c, k)
	if err != nil && !isUnserved(err) {
		return nil, err
	}
	known := sets.New(deleted...)
	for _, obj := range found {
		known.Insert(obj.id())
	}
	for _, old := range cached {
		if known.Has(old.id()) {
			continue
		}
		obj, err := get(ctx, w.children.live, k, old.id())
		if err != nil {
			return nil, err
		}
		if obj != nil {
			found = append(found, object{obj, k})
		}
	}
	return found, nil
}

// maxSelected is how many owners a selector names. Proxies refuse a long URL.
const maxSelected = 100

// listTogether lists one kind live, for the owner and for each terminating owner that awaits such a list.
func (w *watcher) listTogether(ctx context.Context, c *claimant, k *kind) ([]client.Object, error) {
	if c.owner.GetDeletionTimestamp() == nil {
		w.listings.renew(c.id) // it may be an earlier namesake's
	}
	// The list that another pass has begun may serve this owner too.
	defer w.turns.take(ctx, names.ID{Group: k.Group, Kind: k.Kind})()
	got, unfilled := w.listings.lookUp(c.id, k)
	if unfilled == nil {
		return got.objs, got.err
	}
	selector := c.selectorOfAll()
	if len(unfilled) <= maxSelected {
		var values []string
		for owner := range unfilled {
			values = append(values, c.labelOf(owner))
		}
		selector = c.selectorOf(values...)
	}
	objs, err := w.listIn(ctx, w.children.live, k, w.searched(k, ""), client.MatchingLabelsSelector{Selector: selector})
	if err != nil && !isUnserved(err) {
		return nil, err
	}
	byLabel := map[string][]client.Object{}
	for _, obj := range objs {
		for _, value := range w.indexValues(obj) {
			byLabel[value] = append(byLabel[value], obj)
		}
	}
	for owner, listing := range unfilled {
		w.listings.fill(listing, k, listed{byLabel[c.labelOf(owner)], err})
	}
	return byLabel[c.labelOf(c.id)], err
}
