package children

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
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

	// observed adds what one version of an owner shows of its deletion to what others have shown.
	observed(owner metav1.Object) deletion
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

func (labelReader) observed(owner metav1.Object) deletion                        { return deletion{}.with(owner) }
func (labelReader) lastChecked(types.UID, names.ID) check                        { return check{} }
func (labelReader) remember(context.Context, client.Object, []names.ID, checked) {}

func (s *Set) listByLabel(ctx context.Context, from client.Reader, c *claimant, k *kind) ([]object, error) {
	byLabel := func(ctx context.Context, selector labels.Selector) ([]client.Object, error) {
		return list(ctx, from, k, client.MatchingLabelsSelector{Selector: selector}, s.searchScope(c))
	}
	found, err := gather(ctx, k, c.marker, c.id, byLabel)
	if err != nil || !s.hasFinalizer() {
		return found, err
	}
	shared, err := gather(ctx, k, c.share, c.id, byLabel)
	return append(found, shared...), err
}

// searchScope confines the lists of a Set without a finalizer to the owner's
// namespace, where all its children are. A Role is then enough to run it.
func (s *Set) searchScope(c *claimant) client.InNamespace {
	if s.hasFinalizer() {
		return ""
	}
	return client.InNamespace(c.id.Namespace)
}

func gather(ctx context.Context, k *kind, marker *hashkey.Marker, owner names.ID,
	list func(context.Context, labels.Selector) ([]client.Object, error),
) ([]object, error) {
	objs, err := hashkey.Gather(ctx, marker, owner, nil, list, nil)
	if err != nil {
		return nil, fmt.Errorf("can't tell which %s objects are its children: %w", k.GroupKind(), err)
	}
	found := make([]object, len(objs))
	for i, obj := range objs {
		found[i] = object{obj, k}
	}
	return found, nil
}
