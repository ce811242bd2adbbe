package children

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// unservedFor is how long a kind is taken to stay unserved while no child of it is
// wanted. Asking again costs a discovery request.
const unservedFor = time.Minute

// object is an object that was read. It may be the cache's own, so copy it before changing it.
type object struct {
	client.Object
	kind *kind
}

func (o object) id() names.ID { return o.kind.idOf(o.Object) }

// listCached returns what may be the owner's children, and why each kind that
// could not be listed was not.
func (p *pass) listCached(ctx context.Context, want []wanted) (found []object, unlisted map[*kind]error) {
	unlisted = map[*kind]error{}
	for _, k := range p.kinds {
		isWanted := slices.ContainsFunc(want, func(w wanted) bool { return w.kind == k })
		if !isWanted && k.wasUnserved() {
			continue
		}
		objs, err := p.listCachedKind(ctx, k)
		k.setUnserved(isUnserved(err))
		switch {
		case err == nil:
			found = append(found, objs...)
		case isUnserved(err):
			unlisted[k] = fmt.Errorf("the server doesn't serve its kind; install the kind, or don't want this child: %w", err)
		case isWanted:
			unlisted[k] = err
		default:
			p.failOwner(err)
		}
	}
	return found, unlisted
}

func (k *kind) wasUnserved() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return !k.unserved.IsZero() && time.Since(k.unserved) < unservedFor
}

func (k *kind) setUnserved(unserved bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.unserved = (time.Time{}); unserved {
		k.unserved = time.Now()
	}
}

func (p *pass) listCachedKind(ctx context.Context, k *kind) ([]object, error) {
	w := p.watcher.Load()
	if w == nil {
		return p.listByLabel(ctx, p.client, k)
	}
	if err := w.watchLate(ctx, k); err != nil {
		return nil, fmt.Errorf("can't watch %s: %w", k.GroupKind(), err)
	}
	return p.gather(ctx, k, p.marker, func(ctx context.Context, selector labels.Selector) ([]client.Object, error) {
		by := client.ListOption(client.MatchingLabelsSelector{Selector: selector}) // a legacy label
		if value, ok := selector.RequiresExactMatch(p.marker.Key()); ok {
			by = client.MatchingFields{w.index: value}
		}
		return list(ctx, w.cache, k, by, p.searchScope(), client.UnsafeDisableDeepCopy)
	})
}

func (p *pass) listByLabel(ctx context.Context, from client.Reader, k *kind) ([]object, error) {
	byLabel := func(ctx context.Context, selector labels.Selector) ([]client.Object, error) {
		return list(ctx, from, k, client.MatchingLabelsSelector{Selector: selector}, p.searchScope())
	}
	found, err := p.gather(ctx, k, p.marker, byLabel)
	if err != nil || !p.hasFinalizer() {
		return found, err
	}
	shared, err := p.gather(ctx, k, p.share, byLabel)
	return append(found, shared...), err
}

// searchScope confines the lists of a Set without a finalizer to the owner's
// namespace, where all its children are. A Role is then enough to run it.
func (p *pass) searchScope() client.InNamespace {
	if p.hasFinalizer() {
		return ""
	}
	return client.InNamespace(p.id.Namespace)
}

func (p *pass) gather(ctx context.Context, k *kind, marker *hashkey.Marker,
	list func(context.Context, labels.Selector) ([]client.Object, error),
) ([]object, error) {
	objs, err := hashkey.Gather(ctx, marker, p.id, nil, list, nil)
	if err != nil {
		return nil, fmt.Errorf("can't tell which %s objects are its children: %w", k.GroupKind(), err)
	}
	found := make([]object, len(objs))
	for i, obj := range objs {
		found[i] = object{obj, k}
	}
	return found, nil
}

func list(ctx context.Context, from client.Reader, k *kind, opts ...client.ListOption) (objs []client.Object, err error) {
	list := clone(k.list)
	if err := from.List(ctx, list, opts...); err != nil {
		return nil, err
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		objs = append(objs, k.withKind(item.(client.Object)))
		return nil
	})
	return objs, err
}

// withKind fills in the TypeMeta that some readers leave empty in a typed object.
func (k *kind) withKind(obj client.Object) client.Object {
	if obj.GetObjectKind().GroupVersionKind().Empty() {
		obj.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
	}
	return obj
}

// readWanted returns the object at each wanted name, or nil, or why it can't tell.
func (p *pass) readWanted(ctx context.Context, want []wanted, found []object, unlisted map[*kind]error) ([]client.Object, []error) {
	byID := make(map[names.ID]client.Object, len(found))
	for _, obj := range found {
		byID[obj.id()] = obj.Object
	}
	cache := client.Reader(p.client)
	if w := p.watcher.Load(); w != nil {
		cache = w.cache
	}
	have, errs := make([]client.Object, len(want)), make([]error, len(want))
	for i := range want {
		w := &want[i]
		if have[i], errs[i] = byID[w.id], unlisted[w.kind]; have[i] == nil && errs[i] == nil {
			have[i], errs[i] = get(ctx, cache, w.kind, w.id)
		}
	}
	return have, errs
}

// listLive returns what may be the owner's children on the server right now.
func (p *pass) listLive(ctx context.Context, k *kind) ([]object, error) {
	p.confirmed = false // the list may show a child that only a newer owner wants
	found, err := p.listByLabel(ctx, p.live, k)
	if isUnserved(err) {
		return nil, nil
	}
	if err != nil || !k.isIndexed() {
		return found, err
	}
	// The index also knows a child whose label was stripped.
	cached, err := p.listCachedKind(ctx, k)
	if err != nil {
		return nil, err
	}
	listed := sets.New(p.report.Deleted...)
	for _, obj := range found {
		listed.Insert(obj.id())
	}
	for _, old := range cached {
		if listed.Has(old.id()) {
			continue
		}
		obj, err := get(ctx, p.live, k, old.id())
		if err != nil {
			return nil, err
		}
		if obj != nil {
			found = append(found, object{obj, k})
		}
	}
	return found, nil
}

// get returns nil if there is no such object.
func get(ctx context.Context, from client.Reader, k *kind, id names.ID) (client.Object, error) {
	obj := k.newObject()
	err := from.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, obj)
	if err == nil {
		return k.withKind(obj), nil
	}
	if client.IgnoreNotFound(err) == nil {
		return nil, nil
	}
	return nil, fmt.Errorf("can't read %s: %w", id, err)
}
