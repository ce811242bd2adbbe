package children

import (
	"context"
	"reflect"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/names"
)

// This file says which owners an event concerns.

func (w *watcher) childHandler(k *kind) handler.EventHandler {
	enqueue := func(q queue, obj client.Object, owners []names.ID) {
		for _, owner := range append(owners, w.waitersFor(k.idOf(obj))...) {
			w.listings.renew(owner)
			q.Add(requestFor(owner))
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) {
			enqueue(q, e.Object, w.scheme.ownersOf(e.Object))
		},
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) {
			enqueue(q, e.Object, w.scheme.ownersOf(e.Object))
		},
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) {
			enqueue(q, e.ObjectNew, w.scheme.ownersConcerned(e.ObjectOld, e.ObjectNew))
		},
	}
}

// ownersConcerned returns the owners that must look at an updated child. When an
// owner joins or leaves a shared child, the other owners need not.
func (m *markScheme) ownersConcerned(old, now client.Object) []names.ID {
	owners := append(m.ownersOf(old), m.ownersOf(now)...)
	isResync := old.GetResourceVersion() == now.GetResourceVersion()
	if isResync || now.GetLabels()[m.marker.Key()] != m.sharedValue {
		return owners
	}
	var keys []string
	for _, owner := range owners {
		keys = append(keys, m.shareKey(owner))
	}
	if !reflect.DeepEqual(contentOf(old, keys), contentOf(now, keys)) {
		return owners
	}
	oldLabels, labels, oldStamps, stamps := old.GetLabels(), now.GetLabels(), old.GetAnnotations(), now.GetAnnotations()
	return slices.DeleteFunc(owners, func(owner names.ID) bool {
		key := m.shareKey(owner)
		return oldLabels[key] == labels[key] && oldStamps[key] == stamps[key]
	})
}

// contentOf returns obj without the labels and annotations of the given keys, and
// without what the server changes along with them.
func contentOf(obj client.Object, keys []string) client.Object {
	obj = clone(obj)
	dropKeys(obj, keys...)
	obj.SetResourceVersion("")
	obj.SetGeneration(0)
	obj.SetManagedFields(nil)
	return obj
}

func (w *watcher) ownerHandler() handler.EventHandler {
	forget := func(owner client.Object) {
		w.forget(w.ownerKind.idOf(owner), owner.GetUID())
		w.listings.close(w.ownerKind.idOf(owner))
	}
	observe := func(owner client.Object, q queue) {
		if w.seeOwner(owner); owner.GetDeletionTimestamp() != nil {
			q.Add(requestFor(w.ownerKind.idOf(owner)))
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { observe(e.Object, q) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) {
			old, now := e.ObjectOld, e.ObjectNew
			// After a gap in its watch, an informer reports a re-created owner as an update.
			replaced := old.GetUID() != now.GetUID()
			if replaced {
				forget(old)
			}
			lostFinalizer := w.finalizer.In(old) && !w.finalizer.In(now)
			witness := old.GetAnnotations()[w.scheme.witnessKey]
			if replaced || lostFinalizer || witness != "" && witness != now.GetAnnotations()[w.scheme.witnessKey] {
				q.Add(requestFor(w.ownerKind.idOf(now)))
			}
			observe(now, q)
		},
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, _ queue) { forget(e.Object) },
	}
}

func (w *watcher) seeOwner(owner client.Object) {
	if owner.GetDeletionTimestamp() != nil && w.see(owner) {
		w.listings.open(w.ownerKind.idOf(owner))
	}
}

func requestFor(owner names.ID) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: owner.Namespace, Name: owner.Name}}
}
