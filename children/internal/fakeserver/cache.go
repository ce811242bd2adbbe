package fakeserver

import (
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Cache reads as a manager's cache does. It decodes each object once and hands out copies, with apiVersion and kind
// filled in: reconcilers build ownerRefs from those. It is not safe for concurrent use.
type Cache struct {
	kinds   *Catalog
	indexes indexes
	decoded map[decoding]runtime.Object
}

// A decoding is a stored object in one form.
type decoding struct {
	stored  *unstructured.Unstructured
	form    reflect.Type
	version string
}

// NewCache returns a Cache for the states that have these kinds.
func NewCache(kinds *Catalog) *Cache {
	return &Cache{kinds: kinds, indexes: indexes{}, decoded: map[decoding]runtime.Object{}}
}

// Get is a client's Get, of the state that view gives.
func (c *Cache) Get(view View, key client.ObjectKey, obj client.Object) error {
	return c.reader(view).get(key, obj)
}

// List is a client's List, of the state that view gives.
func (c *Cache) List(view View, list client.ObjectList, opts ...client.ListOption) error {
	return c.reader(view).list(list, opts)
}

// Clear frees the decoded objects.
func (c *Cache) Clear() { clear(c.decoded) }

func (c *Cache) reader(view View) reader {
	return reader{kinds: c.kinds, indexes: c.indexes, view: view, decode: c.decode, cached: true}
}

func (c *Cache) decode(k servedKind, stored *unstructured.Unstructured, into runtime.Object) error {
	d := decoding{stored, reflect.TypeOf(into), k.Version}
	if c.decoded[d] == nil {
		obj := reflect.New(d.form.Elem()).Interface().(runtime.Object)
		if err := k.decode(stored, obj); err != nil {
			return err
		}
		obj.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
		c.decoded[d] = obj
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(c.decoded[d].DeepCopyObject()).Elem())
	return nil
}
