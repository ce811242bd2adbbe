package fakeserver

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	operator "k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An indexKey names a field index. A cache has an informer for each form of a kind, with indexes of its own.
type indexKey struct {
	kind  schema.GroupVersionKind
	form  reflect.Type
	field string
}

// indexes holds only the functions, and runs them for each list, so that it serves any state.
type indexes map[indexKey]client.IndexerFunc

// IndexField is childrentest.Cluster.IndexField. The index is not part of a snapshot.
func (s *Server) IndexField(_ context.Context, obj client.Object, field string, extract client.IndexerFunc) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.indexes.add(s.Kinds, obj, field, extract)
}

// IndexField registers an index for List, whichever state it reads.
func (c *Cache) IndexField(_ context.Context, obj client.Object, field string, extract client.IndexerFunc) error {
	return c.indexes.add(c.kinds, obj, field, extract)
}

func (ix indexes) add(kinds *Catalog, obj client.Object, field string, extract client.IndexerFunc) error {
	k, err := kinds.kindOf(obj)
	if err != nil {
		return err
	}
	key := indexKey{k.GroupVersionKind, reflect.TypeOf(obj), field}
	switch {
	case extract == nil:
		return fmt.Errorf("the index %q of %s has a nil function", field, k.Kind)
	case ix[key] != nil:
		return fmt.Errorf("indexer conflict: %s already has the index %q", k.Kind, field)
	}
	ix[key] = extract
	return nil
}

// filter returns the test that selector makes of objects of item's form, or nil if it names none of their indexes.
func (ix indexes) filter(k servedKind, item runtime.Object, selector fields.Selector) (func(client.Object) bool, error) {
	if selector == nil {
		return nil, nil
	}
	terms, form := selector.Requirements(), reflect.TypeOf(item)
	index := func(term fields.Requirement) client.IndexerFunc {
		return ix[indexKey{k.GroupVersionKind, form, term.Field}]
	}
	if !slices.ContainsFunc(terms, func(term fields.Requirement) bool { return index(term) != nil }) {
		return nil, nil
	}
	for _, term := range terms {
		switch {
		case term.Operator == operator.NotEquals:
			return nil, errors.New("non-exact field matches are not supported by the cache")
		case index(term) == nil:
			return nil, fmt.Errorf("index with name field:%s does not exist", term.Field)
		}
	}
	return func(obj client.Object) bool {
		return !slices.ContainsFunc(terms, func(term fields.Requirement) bool { return !slices.Contains(index(term)(obj), term.Value) })
	}, nil
}
