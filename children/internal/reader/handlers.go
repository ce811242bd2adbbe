package reader

import (
	"context"
	"reflect"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/kinship/kinship/children/internal/claims"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/names"
)

// This file says which owners an event concerns.

// ChildHandler handles the events of one kind of child.
func (w *Watcher) ChildHandler(k *kinds.Kind) handler.EventHandler {
	enqueue := func(q Queue, obj client.Object, owners []names.ID) {
		if stem, ok := claims.StemOf(k.IDOf(obj)); ok {
			owners = append(owners, w.waitersFor(stem)...)
		}
		for _, owner := range append(owners, w.waitersFor(k.IDOf(obj))...) {
			w.listings.renew(owner)
			q.Add(requestFor(owner))
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q Queue) {
			enqueue(q, e.Object, w.OwnersOf(e.Object))
		},
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q Queue) {
			enqueue(q, e.Object, w.OwnersOf(e.Object))
		},
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q Queue) {
			enqueue(q, e.ObjectNew, w.OwnersConcerned(e.ObjectOld, e.ObjectNew))
		},
	}
}

// OwnersConcerned returns the owners that must look at an updated child. When an
// owner joins or leaves a shared child, the other owners need not.
func (s *Scope) OwnersConcerned(old, now client.Object) []names.ID {
	owners := append(s.OwnersOf(old), s.OwnersOf(now)...)
	isResync := old.GetResourceVersion() == now.GetResourceVersion()
	if isResync || now.GetLabels()[s.Marker.Key()] != s.SharedValue {
		return owners
	}
	var keys []string
	for _, owner := range owners {
		keys = append(keys, s.ShareKey(owner))
	}
	if !reflect.DeepEqual(contentOf(old, keys), contentOf(now, keys)) {
		return owners
	}
	oldLabels, labels, oldStamps, stamps := old.GetLabels(), now.GetLabels(), old.GetAnnotations(), now.GetAnnotations()
	return slices.DeleteFunc(owners, func(owner names.ID) bool {
		key := s.ShareKey(owner)
		return oldLabels[key] == labels[key] && oldStamps[key] == stamps[key]
	})
}

// contentOf returns obj without the labels and annotations of the given keys, and
// without what the server changes along with them.
func contentOf(obj client.Object, keys []string) client.Object {
	obj = kinds.Clone(obj)
	marks.DropKeys(obj, keys...)
	obj.SetResourceVersion("")
	obj.SetGeneration(0)
	obj.SetManagedFields(nil)
	return obj
}

// OwnerHandler handles the events of owners.
func (w *Watcher) OwnerHandler() handler.EventHandler {
	forget := func(owner client.Object, q Queue) {
		for _, heir := range w.waitersFor(w.owners.IDOf(owner)) {
			q.Add(requestFor(heir))
		}
		w.forget(w.owners.IDOf(owner), owner.GetUID())
		w.listings.close(w.owners.IDOf(owner))
	}
	observe := func(owner client.Object, q Queue) {
		if w.SeeOwner(owner) { // and not for each write to its status
			q.Add(requestFor(w.owners.IDOf(owner)))
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q Queue) { observe(e.Object, q) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q Queue) {
			old, now := e.ObjectOld, e.ObjectNew
			// After a gap in its watch, an informer reports a re-created owner as an update.
			replaced := old.GetUID() != now.GetUID()
			if replaced {
				forget(old, q)
			}
			lostFinalizer := w.Finalizer.In(old) && !w.Finalizer.In(now)
			witness := old.GetAnnotations()[w.WitnessKey]
			if replaced || lostFinalizer || witness != "" && witness != now.GetAnnotations()[w.WitnessKey] {
				q.Add(requestFor(w.owners.IDOf(now)))
			}
			observe(now, q)
		},
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q Queue) { forget(e.Object, q) },
	}
}

// SeeOwner notes what a version of an owner shows of its deletion, and reports whether that is anything new.
func (w *Watcher) SeeOwner(owner client.Object) bool {
	isNew := kinds.IsTerminating(owner) && w.see(owner)
	if isNew {
		w.listings.open(w.owners.IDOf(owner))
	}
	return isNew
}
