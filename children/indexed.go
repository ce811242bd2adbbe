package children

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	key := w.scheme.marker.Key()
	if value, ok := obj.GetLabels()[key]; ok {
		values = append(values, value)
	}
	for _, owner := range w.scheme.ownersOf(obj) {
		if value, ok := w.scheme.marker.Selector(owner).RequiresExactMatch(key); ok {
			values = append(values, value)
		}
	}
	return values
}

func (w *watcher) listCached(ctx context.Context, c *claimant, k *kind) ([]object, error) {
	if err := w.watchLate(ctx, k); err != nil {
		return nil, fmt.Errorf("can't watch %s: %w", k.GroupKind(), err)
	}
	return gather(ctx, k, c.marker, c.id, func(ctx context.Context, selector labels.Selector) ([]client.Object, error) {
		by := client.ListOption(client.MatchingLabelsSelector{Selector: selector}) // a legacy label
		if value, ok := selector.RequiresExactMatch(c.marker.Key()); ok {
			by = client.MatchingFields{w.index: value}
		}
		return list(ctx, w.informers, k, by, w.searchScope(c), client.UnsafeDisableDeepCopy)
	})
}

func (w *watcher) listLive(ctx context.Context, c *claimant, k *kind, deleted []names.ID) ([]object, error) {
	found, err := w.listByLabel(ctx, w.children.live, c, k)
	if err != nil || !k.isIndexed() {
		return found, err
	}
	// The index also knows a child whose label was stripped.
	cached, err := w.listCached(ctx, c, k)
	if err != nil {
		return nil, err
	}
	listed := sets.New(deleted...)
	for _, obj := range found {
		listed.Insert(obj.id())
	}
	for _, old := range cached {
		if listed.Has(old.id()) {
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

func (w *watcher) observed(owner metav1.Object) deletion {
	events := w.deletionOf(owner)
	known := events.with(owner)
	// The cache may be ahead of the event handler, which may yet see the orphan finalizer.
	known.seen = events.seen
	return known
}
