package ownership

import (
	"context"
	"errors"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ByKind returns a Getter that passes each ref to the getter for its group and
// kind. For any other kind it returns [ErrUnknownKind]. Later changes to the map
// have no effect.
func ByKind(getters map[schema.GroupKind]Getter) Getter {
	b := byKind{}
	for kind, g := range getters {
		if one, ok := g.(oneKind); ok {
			g = one.byName
		}
		b[kind] = nonNil(g)
	}
	return b
}

type byKind map[schema.GroupKind]Getter

func (b byKind) Get(ctx context.Context, ref Ref) (metav1.Object, error) {
	g, ok := b[ref.Kind.GroupKind()]
	if !ok {
		return b.getInLowerCase(ctx, ref)
	}
	obj, err := g.Get(ctx, ref)
	switch {
	case err != nil:
		return nil, classify(err)
	case obj == nil:
		return nil, invalid("the getter returned neither an object nor an error")
	}
	return obj, nil
}

func (b byKind) getInLowerCase(ctx context.Context, ref Ref) (metav1.Object, error) {
	for kind := range b {
		if kind.Group == ref.Kind.Group && isLowerCaseOf(ref.Kind.Kind, kind.Kind) {
			ref.Kind.Kind = kind.Kind
			return b.Get(ctx, ref)
		}
	}
	return nil, ErrUnknownKind
}

// Fallback returns a Getter that asks cache first, and asks live only if the
// cache may be incomplete or behind. A webhook needs this, because a pod can
// reach admission before its ReplicaSet reaches the cache.
//
// It asks live if cache returns [ErrMissing], [ErrUnknownKind] or an object with
// another UID. It also does so if a controller-runtime cache has not started, or
// says that it does not hold the kind or the namespace. It returns any other
// error from cache.
func Fallback(cache, live Getter) Getter {
	cache, live = nonNil(cache), nonNil(live)
	return GetterFunc(func(ctx context.Context, ref Ref) (metav1.Object, error) {
		obj, err := get(ctx, cache, &ref)
		if err == nil && hasUID(obj, &ref) {
			return obj, nil
		}
		if err != nil && !isCacheMiss(err) {
			return nil, err
		}
		return get(ctx, live, &ref)
	})
}

func isCacheMiss(err error) bool {
	if errors.Is(err, ErrMissing) || errors.Is(err, ErrUnknownKind) {
		return true
	}
	// This module does not import controller-runtime, and one of these errors has no type anyway.
	text := err.Error()
	return strings.Contains(text, " is not cached") ||
		strings.Contains(text, "unknown namespace for the cache") ||
		strings.Contains(text, "the cache is not started")
}
