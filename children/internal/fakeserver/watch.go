package fakeserver

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// watchBacklog is how many events a watch may leave unread. After that it is closed, as a server closes a slow one.
const watchBacklog = 1000

type watcher struct {
	server   *Server
	selected selection
	list     client.ObjectList // gives the form of the events' objects
	events   chan watch.Event
}

func (s *Server) clientWatch(ctx context.Context, _ client.WithWatch, list client.ObjectList, opts ...client.ListOption) (watch.Interface, error) {
	k, err := s.kindFor(ctx, list)
	if err != nil {
		return nil, err
	}
	selected, err := newSelection(k, new(client.ListOptions).ApplyOptions(opts))
	if err != nil {
		return nil, err
	}
	w := &watcher{s, selected, list, make(chan watch.Event, watchBacklog)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers = append(s.watchers, w)
	context.AfterFunc(ctx, w.Stop)
	return w, nil
}

func (w *watcher) ResultChan() <-chan watch.Event { return w.events }

func (w *watcher) Stop() {
	w.server.mu.Lock()
	defer w.server.mu.Unlock()
	w.close()
}

func (w *watcher) close() {
	if i := slices.Index(w.server.watchers, w); i >= 0 {
		w.server.watchers = slices.Delete(w.server.watchers, i, i+1)
		close(w.events)
	}
}

func (s *Server) notify(c Change) {
	for _, w := range slices.Clone(s.watchers) {
		switch was, is := w.selected.has(c.Key, c.Before), w.selected.has(c.Key, c.After); {
		case was && is:
			w.send(watch.Modified, c.After)
		case is:
			w.send(watch.Added, c.After)
		case was:
			w.send(watch.Deleted, c.Before)
		}
	}
}

func (w *watcher) send(t watch.EventType, u *unstructured.Unstructured) {
	obj := w.selected.kind.itemOf(w.list)
	if err := w.selected.kind.decode(u, obj); err != nil || len(w.events) == cap(w.events) {
		w.close()
		return
	}
	w.events <- watch.Event{Type: t, Object: obj}
}
