package children

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// reader is where a pass reads children, and what it knows from earlier passes and events.
// It has two forms: a labelReader, and after Watch a watcher.
type reader interface {
	// cache has the objects at the wanted names.
	cache() client.Reader
	// listCached returns the objects of one kind that may be the owner's children.
	listCached(ctx context.Context, c *claimant, k *kind) ([]object, error)
	// listLive does the same for the server as it is right now. It need not look for those that were deleted.
	listLive(ctx context.Context, c *claimant, k *kind, deleted []names.ID) ([]object, error)

	historyOf(owner types.UID) *history
	lastChecked(owner types.UID, child names.ID) check
	remember(ctx context.Context, owner client.Object, awaited []names.ID, children checked)
}

// labelReader lists by label, and remembers nothing.
type labelReader struct{ *Set }

func (r labelReader) cache() client.Reader { return r.children.client }

func (r labelReader) listCached(ctx context.Context, c *claimant, k *kind) ([]object, error) {
	return r.listByLabel(ctx, r.children.client, c, k)
}

func (r labelReader) listLive(ctx context.Context, c *claimant, k *kind, _ []names.ID) ([]object, error) {
	return r.listByLabel(ctx, r.children.live, c, k)
}

func (labelReader) historyOf(types.UID) *history                                 { return &history{} }
func (labelReader) lastChecked(types.UID, names.ID) check                        { return check{} }
func (labelReader) remember(context.Context, client.Object, []names.ID, checked) {}

// listByLabel sends one list for the owner's own and shared children, and one for each legacy scheme.
func (s *Set) listByLabel(ctx context.Context, from client.Reader, c *claimant, k *kind) ([]object, error) {
	return gather(ctx, c, k, func(ctx context.Context, selector labels.Selector) ([]client.Object, error) {
		if value, ok := selector.RequiresExactMatch(c.marker.Key()); ok && s.hasFinalizer() {
			selector = c.selectorOf(value)
		}
		return s.listIn(ctx, from, k, s.searched(k, c.id.Namespace), client.MatchingLabelsSelector{Selector: selector})
	})
}

// gather calls list with the selector for the owner's label, and with each legacy selector.
func gather(ctx context.Context, c *claimant, k *kind, list func(context.Context, labels.Selector) ([]client.Object, error)) ([]object, error) {
	objs, err := hashkey.Gather(ctx, c.marker, c.id, nil, list, nil)
	if err != nil {
		return nil, fmt.Errorf("can't tell which %s objects are its children: %w", k.GroupKind(), err)
	}
	found := make([]object, len(objs))
	for i, obj := range objs {
		found[i] = object{obj, k}
	}
	return found, nil
}

// maxGets is how many children of a kind are read by name. For more, a list is cheaper.
const maxGets = 10

// reread returns those of the owner's children that are still on the server.
func (s *Set) reread(ctx context.Context, c *claimant, children []object) (found []object, _ error) {
	for _, k := range s.kinds {
		ids := sets.New[names.ID]()
		for _, child := range children {
			if child.kind == k {
				ids.Insert(child.id())
			}
		}
		if ids.Len() > maxGets {
			objs, err := s.listByLabel(ctx, s.children.live, c, k)
			if err != nil {
				return nil, err
			}
			found = append(found, slices.DeleteFunc(objs, func(obj object) bool { return !ids.Has(obj.id()) })...)
			continue
		}
		for _, id := range slices.SortedFunc(maps.Keys(ids), names.ID.Compare) {
			obj, err := get(ctx, s.children.live, k, id)
			if err != nil {
				return nil, err
			}
			if obj != nil {
				found = append(found, object{obj, k})
			}
		}
	}
	return found, nil
}
