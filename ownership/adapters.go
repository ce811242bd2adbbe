package ownership

import (
	"context"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kinship/kinship/internal/objmeta"
)

// FromReader returns a Getter that reads owners of any kind, as
// PartialObjectMetadata, through a controller-runtime client or cache:
//
//	ownership.FromReader(mgr.GetAPIReader(), mgr.GetRESTMapper())
//
// The mapper supplies each kind's scope and a version that is served. If mapper
// is nil, the ref's own version and namespace are used.
//
// A cache starts a metadata-only informer for each kind that it is asked for,
// even if it already has a typed informer for that kind. To reuse the typed one,
// write a [GetterFunc] that gets the typed object. Without permission to list
// and watch a kind, a cache blocks until ctx ends. Limit the kinds that it is
// asked for with [ByKind] or [StopBefore].
func FromReader[O metav1.Object, Opt any](r interface {
	Get(context.Context, types.NamespacedName, O, ...Opt) error
}, mapper meta.RESTMapper,
) Getter {
	if objmeta.IsNil(r) {
		return GetterFunc(nil)
	}
	return GetterFunc(func(ctx context.Context, ref Ref) (metav1.Object, error) {
		if !objmeta.IsNil(mapper) {
			if err := locate(&ref, mapper); err != nil {
				return nil, classify(err)
			}
		}
		partial := &metav1.PartialObjectMetadata{}
		partial.SetGroupVersionKind(ref.Kind)
		into, ok := any(partial).(O)
		if !ok {
			return nil, invalid("a %T can't read PartialObjectMetadata", r)
		}
		if err := r.Get(ctx, types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}, into); err != nil {
			return nil, classify(err)
		}
		return partial, nil
	})
}

// locate gives ref the kind's declared spelling and preferred version, so that a
// cache keeps one informer for the kind, and the namespace that its scope needs.
func locate(ref *Ref, mapper meta.RESTMapper) error {
	mapping, err := mapper.RESTMapping(ref.Kind.GroupKind())
	if meta.IsNoMatchError(err) {
		mapping, err = mapper.RESTMapping(ref.Kind.GroupKind(), ref.Kind.Version)
	}
	if err != nil {
		return err
	}
	ref.Kind = mapping.GroupVersionKind
	if startsLower(ref.Kind.Kind) {
		// If this fails, the mapping still works under the ref's own spelling.
		if declared, err := mapper.KindFor(mapping.Resource); err == nil && isLowerCaseOf(ref.Kind.Kind, declared.Kind) {
			ref.Kind.Kind = declared.Kind
		}
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		ref.Namespace = ""
	} else if ref.Namespace == "" {
		return ErrScope
	}
	return nil
}

// FromLister returns a Getter that reads one kind from a client-go lister, typed
// or generic. For an owner of another kind it returns [ErrUnknownKind]. To read
// several kinds, combine their getters with [ByKind].
//
//	ownership.FromLister(replicaSetLister.ReplicaSets)
//	ownership.FromLister(genericLister.ByNamespace)
//
// [FromStore] is faster, and also reads a cluster-scoped kind. To read such a kind
// from a lister, pass a function that ignores the namespace:
//
//	ownership.FromLister(func(string) cache.GenericLister { return genericLister })
func FromLister[T any, L interface{ Get(string) (T, error) }](inNamespace func(string) L) Getter {
	if inNamespace == nil {
		return GetterFunc(nil)
	}
	byName := func(_ context.Context, ref Ref) (metav1.Object, error) {
		lister := inNamespace(ref.Namespace)
		if objmeta.IsNil(lister) {
			return nil, invalid("the lister is nil")
		}
		item, err := lister.Get(ref.Name)
		if err != nil {
			return nil, classify(err)
		}
		return asObject(item)
	}
	return oneKind{byName, namesKind}
}

// FromStore returns a Getter that reads one kind, namespaced or cluster-scoped,
// from a client-go informer's store. For an owner of another kind it returns
// [ErrUnknownKind]. To read several kinds, combine their getters with [ByKind].
//
//	ownership.FromStore(informer.GetStore())
//
// The Getter learns its kind from the store's objects, if they have a TypeMeta or
// a type of k8s.io/api. Until it knows its kind, it returns ErrUnknownKind for an
// owner that is gone, too. Inside ByKind it always knows.
//
// A store does not know its kind's scope. So if a cluster-scoped object has an
// invalid ref to a namespaced owner, the error is [ErrMissing], not [ErrScope].
// The same holds for [FromLister].
func FromStore(s interface {
	GetByKey(key string) (item any, exists bool, err error)
},
) Getter {
	if objmeta.IsNil(s) {
		return GetterFunc(nil)
	}
	byName := func(_ context.Context, ref Ref) (metav1.Object, error) {
		item, exists, err := s.GetByKey(ref.Namespace + "/" + ref.Name)
		if err == nil && !exists {
			item, exists, err = s.GetByKey(ref.Name)
		}
		switch {
		case err != nil:
			return nil, err
		case !exists:
			return nil, ErrMissing
		}
		return asObject(item)
	}
	lister, _ := s.(interface{ List() []any })
	var sample atomic.Pointer[metav1.Object] // kept, since a list copies the whole store
	return oneKind{byName, func(kind schema.GroupVersionKind, _ error) (same bool) {
		if sample.Load() == nil && lister != nil {
			if items := lister.List(); len(items) > 0 {
				if obj, err := asObject(items[0]); err == nil {
					sample.Store(&obj)
				}
			}
		}
		if obj := sample.Load(); obj != nil {
			same, _ = isOfKind(*obj, kind)
		}
		return same
	}}
}

func asObject(item any) (metav1.Object, error) {
	obj, ok := item.(metav1.Object)
	if !ok || objmeta.IsNil(item) {
		return nil, invalid("the cache holds a %T, which is nil or has no object metadata", item)
	}
	return obj, nil
}
