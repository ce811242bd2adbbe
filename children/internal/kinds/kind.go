// Package kinds makes and reads objects in the Go type that a Config uses for their kind.
// Reading any other type would start a second informer.
package kinds

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/kinship/kinship/names"
)

// Kind is one version of a kind, in one Go type.
type Kind struct {
	schema.GroupVersionKind
	// Example is an empty object of that type. Don't change it.
	Example client.Object

	list    client.ObjectList
	client  client.Client
	mapping atomic.Pointer[meta.RESTMapping]
}

// New returns the Kind of example, in the cluster that c reaches. It sends no request.
func New(example client.Object, c client.Client) (*Kind, error) {
	gvk, err := Of(example, c.Scheme())
	if err != nil {
		return nil, err
	}
	k := &Kind{GroupVersionKind: gvk, Example: emptyLike(example), client: c}
	listKind := gvk.GroupVersion().WithKind(gvk.Kind + "List")
	switch example.(type) {
	case *unstructured.Unstructured:
		k.list = &unstructured.UnstructuredList{}
	case *metav1.PartialObjectMetadata:
		k.list = &metav1.PartialObjectMetadataList{}
	default:
		list, _ := c.Scheme().New(listKind)
		if k.list, _ = list.(client.ObjectList); k.list == nil {
			return nil, fmt.Errorf("the client's scheme has no list type %s", listKind.Kind)
		}
	}
	k.Example.GetObjectKind().SetGroupVersionKind(gvk)
	k.list.GetObjectKind().SetGroupVersionKind(listKind)
	return k, nil
}

// Of returns the group, version and kind of obj.
func Of(obj client.Object, scheme *runtime.Scheme) (schema.GroupVersionKind, error) {
	if IsNil(obj) {
		return schema.GroupVersionKind{}, errors.New("the object is nil")
	}
	return apiutil.GVKForObject(obj, scheme)
}

// NewObject returns an empty object.
func (k *Kind) NewObject() client.Object { return Clone(k.Example) }

// IDOf returns the ID of an object of the kind.
func (k *Kind) IDOf(obj metav1.Object) names.ID { return names.IDOf(k.GroupKind(), obj) }

// WithKind returns obj with the TypeMeta that some readers leave empty in a typed object.
func (k *Kind) WithKind(obj client.Object) client.Object {
	if !obj.GetObjectKind().GroupVersionKind().Empty() {
		return obj
	}
	// obj may be an informer's.
	shallow := emptyLike(obj)
	reflect.ValueOf(shallow).Elem().Set(reflect.ValueOf(obj).Elem())
	shallow.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
	return shallow
}

// Mapping returns the kind's resource and scope. It fails while the client doesn't know the kind.
func (k *Kind) Mapping() (*meta.RESTMapping, error) {
	if mapping := k.mapping.Load(); mapping != nil {
		return mapping, nil
	}
	mapping, err := k.client.RESTMapper().RESTMapping(k.GroupKind(), k.Version)
	k.mapping.Store(mapping)
	return mapping, err
}

// Scope returns the kind's scope, or "" while the client doesn't know the kind.
func (k *Kind) Scope() meta.RESTScopeName {
	if mapping, err := k.Mapping(); err == nil {
		return mapping.Scope.Name()
	}
	return ""
}

// Get returns nil if there is no such object.
func (k *Kind) Get(ctx context.Context, from client.Reader, id names.ID) (client.Object, error) {
	obj := k.NewObject()
	err := from.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, obj)
	if err == nil {
		return k.WithKind(obj), nil
	}
	if client.IgnoreNotFound(err) == nil {
		return nil, nil
	}
	return nil, fmt.Errorf("can't read %s: %w", id, err)
}

// List returns the items of a list.
func (k *Kind) List(ctx context.Context, from client.Reader, opts ...client.ListOption) (objs []client.Object, err error) {
	list := Clone(k.list)
	if err := from.List(ctx, list, opts...); err != nil {
		return nil, err
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		objs = append(objs, k.WithKind(item.(client.Object)))
		return nil
	})
	return objs, err
}
