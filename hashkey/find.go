package hashkey

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/names"
)

// Find returns owner's children, each once, sorted by namespace and name. It
// calls list with a selector for the Marker's label and for each [Legacy] label,
// and keeps the objects that are [Ours]. The list function must return objects
// of one kind, from one cluster. A nil entry is skipped, and a malformed object
// is an error.
//
// A child whose label was removed is found only if list ignores the selector.
// To decide what to create, stamp or delete, use [Gather] and [NewPlan].
func Find[T metav1.Object](ctx context.Context, m *Marker, owner names.ID,
	list func(context.Context, labels.Selector) ([]T, error),
) ([]T, error) {
	candidates, err := listCandidates(ctx, m, owner, list)
	if err != nil {
		return nil, err
	}
	var children []T
	for _, name := range sortedNames(nil, candidates) {
		switch f := m.examine(candidates[name], owner); f.verdict {
		case Unknown:
			return nil, f.err
		case Ours:
			children = append(children, candidates[name])
		}
	}
	return children, nil
}

// Gather reads the objects that [NewPlan] needs, sorted by namespace and name.
// It calls list as [Find] does, but keeps every object, child or not. It then
// calls get for each wanted name that the lists did not return.
//
// The get function must return a NotFound error for a name that is free. It must
// see objects without the Marker's label, so it can't read from a cache that is
// filtered by that label.
//
// For a cluster-scoped child, leave Namespace empty in want.
func Gather[T metav1.Object](ctx context.Context, m *Marker, owner names.ID, want []types.NamespacedName,
	list func(context.Context, labels.Selector) ([]T, error),
	get func(context.Context, types.NamespacedName) (T, error),
) ([]T, error) {
	if get == nil && len(want) > 0 {
		return nil, invalid("the get function is nil")
	}
	candidates, err := listCandidates(ctx, m, owner, list)
	if err != nil {
		return nil, err
	}
	var have []T
	for _, name := range sortedNames(want, candidates) {
		if obj, ok := candidates[name]; ok {
			have = append(have, obj)
			continue
		}
		if err := checkWanted(name, owner); err != nil {
			return nil, err
		}
		obj, err := get(ctx, name)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err == nil {
			err = checkGot(obj, name)
		}
		if err != nil {
			return nil, fmt.Errorf("hashkey: get %s for %s: %w", objmeta.DescribeName(name.Namespace, name.Name), owner, err)
		}
		have = append(have, obj)
	}
	return have, nil
}

// checkGot catches a cluster-scoped child that is wanted with a namespace. A client
// ignores that namespace, and the plan would then delete the child as unwanted.
func checkGot(obj metav1.Object, name types.NamespacedName) error {
	if objmeta.IsNil(obj) || nameOf(obj) != name {
		return fmt.Errorf("%w: the get function returned %s", ErrInvalid, objmeta.Describe(obj))
	}
	return nil
}

// Pointers returns a pointer to each of items. It turns a typed list's Items
// into what a list function for [Find] or [Gather] returns.
func Pointers[T any](items []T) []*T {
	pointers := make([]*T, len(items))
	for i := range items {
		pointers[i] = &items[i]
	}
	return pointers
}

func listCandidates[T metav1.Object](ctx context.Context, m *Marker, owner names.ID,
	list func(context.Context, labels.Selector) ([]T, error),
) (map[types.NamespacedName]T, error) {
	if err := m.usable(owner); err != nil {
		return nil, err
	}
	if list == nil {
		return nil, invalid("the list function is nil")
	}
	selectors, err := m.selectors(owner)
	if err != nil {
		return nil, err
	}
	var all []T
	for _, selector := range selectors {
		objs, err := list(ctx, selector)
		if err != nil {
			return nil, fmt.Errorf("hashkey: list children of %s by %s: %w", owner, selector, err)
		}
		all = append(all, objs...)
	}
	return byName(all), nil
}

func checkWanted(name types.NamespacedName, owner names.ID) error {
	if name.Name == "" {
		return invalid("a wanted child of %s has no name", owner)
	}
	return nil
}
