package reader

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children/internal/claims"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/names"
)

// Queue is a controller's queue.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Watcher ties a Set to one running controller.
type Watcher struct {
	*Scope
	*memory
	owners     *kinds.Kind
	ownerCache cache.Cache
	informers  cache.Cache // of the children
	index      string
	listings   listings
	watches    map[*kinds.Kind]*watch

	running atomic.Pointer[controller] // nil until the controller starts
}

// watch is how far the watching of one kind has got.
type watch struct {
	mu      sync.Mutex
	indexed bool
	handled bool // its events are handled
	awaited bool // a pass has waited for its informer
}

// controller is what a running controller gives its sources.
type controller struct {
	ctx   context.Context
	queue Queue
}

// NewWatcher returns a Watcher that reads owners from one cache, and children from another or the same.
func NewWatcher(s *Scope, owners *kinds.Kind, ownerCache, childCache cache.Cache) *Watcher {
	w := &Watcher{
		Scope: s, memory: newMemory(), owners: owners, ownerCache: ownerCache, informers: childCache,
		index:    "kinship:" + owners.GroupKind().String() + ":" + s.Marker.Key(),
		listings: listings{byOwner: map[names.ID]listing{}}, watches: map[*kinds.Kind]*watch{},
	}
	for _, k := range s.Kinds {
		w.watches[k] = &watch{}
	}
	return w
}

const heldOwnerRetry = 15 * time.Second

// Remember implements Reader.
func (w *Watcher) Remember(ctx context.Context, owner client.Object, awaited []names.ID, children Checks) {
	id, run := w.owners.IDOf(owner), w.running.Load()
	w.listings.renew(id)
	w.dropEmptyHistory(owner.GetUID())
	if run != nil && len(awaited) > 0 && w.Finalizer.Phase(owner) == finalizers.Cleanup {
		// A filtered cache has no events for some objects that can hold up a deletion.
		run.queue.AddAfter(requestFor(id), heldOwnerRetry)
	}
	awaitsMore, added := w.setAwaited(id, awaited), w.setChecked(owner.GetUID(), children)
	if !awaitsMore && !added {
		return
	}
	// The event for the owner's deletion, or for an awaited object's, may have come during the pass.
	now, err := w.owners.Get(ctx, w.ownerCache, id)
	if gone := now == nil || now.GetUID() != owner.GetUID(); gone && err == nil {
		w.forget(id, owner.GetUID())
	}
	if run != nil && now != nil && awaitsMore {
		run.queue.Add(requestFor(id))
	}
}

// indexValues files an object under the label value of each owner that its label
// or its stamps name.
func (w *Watcher) indexValues(obj client.Object) (values []string) {
	if value, ok := obj.GetLabels()[w.Marker.Key()]; ok {
		values = append(values, value)
	}
	for _, owner := range w.OwnersOf(obj) {
		values = append(values, w.LabelOf(owner))
	}
	return values
}

func requestFor(owner names.ID) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: owner.Namespace, Name: owner.Name}}
}

// stemPrefix sets a stem apart from the label values in the index.
const stemPrefix = "stem:"

// claimIndexValues also files a claim under the stem of its name, since a StatefulSet's new claim has no marks.
func (w *Watcher) claimIndexValues(claim client.Object) []string {
	if stem, _, ok := claims.Split(claim.GetName()); ok {
		return append(w.indexValues(claim), stemPrefix+stem)
	}
	return w.indexValues(claim)
}
