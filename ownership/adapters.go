package ownership

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
// or generic. Wrap it in [ByKind], or it reports owners of other kinds as missing.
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
	return GetterFunc(func(_ context.Context, ref Ref) (metav1.Object, error) {
		lister := inNamespace(ref.Namespace)
		if objmeta.IsNil(lister) {
			return nil, invalid("the lister is nil")
		}
		item, err := lister.Get(ref.Name)
		if err != nil {
			return nil, classify(err)
		}
		return asObject(item)
	})
}

// FromStore returns a Getter that reads one kind, namespaced or cluster-scoped,
// from a client-go informer's store. Wrap it in [ByKind], or it reports owners of
// other kinds as missing.
//
//	ownership.FromStore(informer.GetStore())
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
	return GetterFunc(func(_ context.Context, ref Ref) (metav1.Object, error) {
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
	})
}

func asObject(item any) (metav1.Object, error) {
	obj, ok := item.(metav1.Object)
	if !ok || objmeta.IsNil(item) {
		return nil, invalid("the cache holds a %T, which is nil or has no object metadata", item)
	}
	return obj, nil
}
