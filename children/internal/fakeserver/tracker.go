package fakeserver

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A tracker lets the fake client serve the scale, eviction and token subresources from a server's objects.
type tracker struct {
	testing.ObjectTracker // nil: those subresources need no other method
	server                *Server
}

func (t tracker) object(gvr schema.GroupVersionResource, namespace, name string) client.Object {
	k := t.server.Kinds.byResource[gvr]
	obj := k.newObject()
	obj.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

func (t tracker) Get(gvr schema.GroupVersionResource, namespace, name string, _ ...metav1.GetOptions) (runtime.Object, error) {
	obj := t.object(gvr, namespace, name)
	return obj, t.server.clientGet(context.Background(), nil, client.ObjectKeyFromObject(obj), obj)
}

func (t tracker) Update(gvr schema.GroupVersionResource, updated runtime.Object, namespace string, _ ...metav1.UpdateOptions) error {
	obj := updated.(client.Object)
	stored, err := t.Get(gvr, namespace, obj.GetName())
	if err != nil {
		return err
	}
	// The fake client has checked the resourceVersion, and then put in one of its own.
	obj.SetResourceVersion(stored.(client.Object).GetResourceVersion())
	if obj.GetDeletionTimestamp() != nil && stored.(client.Object).GetDeletionTimestamp() == nil {
		return t.Delete(gvr, namespace, obj.GetName()) // an eviction of a pod with a finalizer
	}
	return t.server.clientUpdate(context.Background(), "", obj, obj, &client.UpdateOptions{})
}

func (t tracker) Patch(gvr schema.GroupVersionResource, patched runtime.Object, namespace string, _ ...metav1.PatchOptions) error {
	return t.Update(gvr, patched, namespace)
}

func (t tracker) Delete(gvr schema.GroupVersionResource, namespace, name string, _ ...metav1.DeleteOptions) error {
	return t.server.clientDelete(context.Background(), nil, t.object(gvr, namespace, name))
}

var errSubresource = errors.New("childrentest: this request to a subresource is not modelled")

func (tracker) Apply(schema.GroupVersionResource, runtime.Object, string, ...metav1.PatchOptions) error {
	return errSubresource
}

func (tracker) Create(schema.GroupVersionResource, runtime.Object, string, ...metav1.CreateOptions) error {
	return errSubresource
}
