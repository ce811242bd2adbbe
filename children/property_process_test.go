package children_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/children/internal/fakeserver"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// This file has the controller of a story. It starts no goroutine: the story says when a cache moves and an event arrives.

// simWish is a wanted child.
type simWish struct {
	Place                           fakeserver.Key
	By                              string // Update, Apply or Keep
	Value, Seed                     string // keys of its data
	Immutable, Fails                bool   // Fails is for its mutate function
	Shared, Adopt, Into, CreateOnly bool   // CreateOnly is for the seed
	Life                            string
	Await                           string // that it "exists", or has the label "ready"
	Replace                         metav1.DeletionPropagation
}

// Each life is also the suffix of its record's key.
const lifeRetained, lifeUnretained, lifeFirst, lifeUnreadable = "retained", "unretained", "delete-first", "unreadable"

func (w simWish) String() string {
	type fields simWish // without this method
	all := strings.Fields(strings.Trim(fmt.Sprintf("%+v", fields(w)), "{}"))[1:]
	return w.Place.String() + " " + strings.Join(slices.DeleteFunc(all, func(f string) bool {
		return strings.HasSuffix(f, ":") || strings.HasSuffix(f, ":false")
	}), " ")
}

// simPass is one call of Sync.
type simPass struct {
	owner   int
	id      names.ID
	given   simObject // the owner as Sync was given it
	want    []simWish
	process *simProcess
	plan    simInterruption
	failed  bool // the plan has failed a request

	requests, writes int
	checks           []simCheck
	ready            map[fakeserver.Key]bool // what each Await function returned
	made             sets.Set[types.UID]     // the children that it created or joined
	report           children.Report
	err              error
}

// simCheck is a version of the owner that a pass saw on the server. It is nil if the owner had gone.
type simCheck struct {
	owner       simObject
	at, request int
}

// simInterruption is a step that happens just before a pass's request, counted from 1.
// If the step does nothing, the request fails.
type simInterruption struct {
	before int
	step   simStep
}

// wasInterrupted reports whether the cluster may have changed since the pass read it live.
func (p *simPass) wasInterrupted() bool { return p.plan.before > 0 && p.requests >= p.plan.before }

func (s *sim) childFor(p *simPass, w simWish) (_ children.Child, received simObject) {
	var opts []children.Option
	add := func(on bool, opt children.Option) {
		if on {
			opts = append(opts, opt)
		}
	}
	obj, received := objectAt(w.Place), objectAt(w.Place)
	add(w.Shared, children.Shared())
	add(w.Adopt, children.Adopt())
	add(w.Into, children.Into(received))
	add(w.CreateOnly, children.CreateOnly("data", "seed"))
	add(w.Replace != "" && w.Place.Kind == simConfigMap, children.Replace(w.Replace))
	add(w.Replace != "" && w.Place.Kind == simRegion, children.Replace(w.Replace, "data"))
	add(w.Life == lifeRetained, children.Retain())
	add(w.Life == lifeFirst, children.DeleteFirst())
	add(w.Await != "", children.Await(func(child simObject) bool {
		s.checkShown(p, w, child)
		p.ready[w.Place] = w.Await == "exists" || child.GetLabels()["ready"] != ""
		return p.ready[w.Place]
	}))
	fill := func() error {
		if w.Fails {
			return errors.New("it can't be built")
		}
		if setField(obj, w.Value, "data", "value"); w.Seed != "" {
			setField(obj, w.Seed, "data", "seed")
		}
		if w.Immutable {
			obj.Object["immutable"] = true
		}
		return nil
	}
	switch w.By {
	case "Keep":
		return children.Keep(received, opts...), received
	case "Update":
		return children.Update(obj, fill, opts...), received
	}
	_ = fill()
	return children.Apply(client.ApplyConfigurationFromUnstructured(obj), opts...), received
}

// simProcess is one run of the controller.
type simProcess struct {
	set       *children.Set
	reads     *fakeserver.Cache
	informers map[schema.GroupKind]*simInformer
	handlers  map[schema.GroupKind]handler.EventHandler
	queue     simQueue
}

func (r *simProcess) isWatched() bool { return r.handlers != nil }

func (r *simProcess) cached(key fakeserver.Key) simObject {
	return r.informers[key.Kind].shown.Objects[key]
}

// simInformer is a cache of one kind.
type simInformer struct {
	shown, latest     fakeserver.State
	unread, unhandled []fakeserver.Change
}

func (i *simInformer) add(c fakeserver.Change, state fakeserver.State) {
	i.unread, i.latest = append(i.unread, c), state
}

func (s *sim) newProcess() *simProcess {
	r := &simProcess{
		reads: fakeserver.NewCache(s.home.Kinds), informers: map[schema.GroupKind]*simInformer{},
		queue: simQueue{now: sets.New[types.NamespacedName](), later: sets.New[types.NamespacedName]()},
	}
	for _, kind := range s.kinds() {
		state := s.serverOf(fakeserver.Key{Kind: kind}).Snapshot()
		r.informers[kind] = &simInformer{shown: state, latest: state}
	}
	c := children.Config{
		Owner: objectAt(s.owners[0]), Kinds: []client.Object{&corev1.ConfigMap{}, objectAt(fakeserver.Key{Kind: simRegion})},
		Marker: marker, Client: s.connect(s.home, simCache{sim: s, simProcess: r}), Live: s.connect(s.home, nil),
	}
	if s.CollidingKeys {
		c.Marker = hashkey.MustNewMarker(markerKey, hashkey.WithHash(func(names.ID) string { return "same" }))
	}
	if !s.NoFinalizer {
		c.Finalizer = finalizer
	}
	if s.DeleteData {
		c.DeleteData = func(owner, _ client.Object) bool { return givesUp(owner.(simObject)) }
	}
	if s.Namespaces {
		c.Namespaces = []string{"home", "away"}
	}
	if s.Remote {
		cached := simCache{sim: s, simProcess: r}
		c.Remote = &children.Remote{Client: s.connect(s.remote, cached), Live: s.connect(s.remote, nil), Cache: cached}
	}
	var err error
	r.set, err = children.New(c)
	require.NoError(s.t, err)
	return r
}

const deletesAlways, deletesWithOwner = "always", "with the owner"

func givesUp(owner simObject) bool {
	policy, _, _ := unstructured.NestedString(owner.Object, "spec", "policy")
	return policy == deletesAlways || policy == deletesWithOwner && isGoing(owner)
}

func (s *sim) kinds() []schema.GroupKind {
	return []schema.GroupKind{s.owners[0].Kind, simConfigMap, simRegion}
}

func (s *sim) restart() {
	r := s.newProcess()
	s.process = r
	for _, life := range s.lives {
		life.watchedThrough = false
	}
	if s.Watch {
		mgr := simManager{cache: simCache{sim: s, simProcess: r}}
		require.NoError(s.t, r.set.Watch(s.ctx, mgr, builder.ControllerManagedBy(mgr)))
		var err error
		r.handlers, err = children.StartByHand(s.ctx, r.set, r.queue)
		require.NoError(s.t, err)
	}
	for _, key := range slices.SortedFunc(maps.Keys(s.stored), fakeserver.Key.Compare) {
		s.handle(fakeserver.Change{Key: key, After: s.stored[key]})
	}
}

// What stays behind when the caches catch up.
const lagOwners, lagChildren, lagOneKind, lagAll, lagEvents = "owners", "children", "one kind", "all", "events"

func (s *sim) catchUp(lag string) {
	for n, kind := range s.kinds() {
		if lag == lagAll || lag == lagOwners && n == 0 || lag == lagChildren && n > 0 || lag == lagOneKind && n == 1 {
			continue
		}
		i := s.process.informers[kind]
		i.shown, i.unhandled, i.unread = i.latest, append(i.unhandled, i.unread...), nil
		if lag != lagEvents {
			for _, c := range i.unhandled {
				s.handle(c)
			}
			i.unhandled = nil
		}
	}
}

// handle delivers an event. The controller's own watch of owners has GenerationChangedPredicate.
func (s *sim) handle(c fakeserver.Change) {
	q := s.process.queue
	if s.isOwner(c.Key) && c.After != nil && (c.Before == nil || c.Before.GetGeneration() != c.After.GetGeneration()) {
		q.now.Insert(client.ObjectKeyFromObject(c.After))
	}
	s.process.deliver(s.ctx, c)
}

// deliver passes an event to Watch's handlers.
func (r *simProcess) deliver(ctx context.Context, c fakeserver.Change) {
	switch h, q := r.handlers[c.Key.Kind], r.queue; {
	case h == nil:
	case c.Before == nil:
		h.Create(ctx, event.CreateEvent{Object: c.After}, q)
	case c.After == nil:
		h.Delete(ctx, event.DeleteEvent{Object: c.Before}, q)
	default:
		h.Update(ctx, event.UpdateEvent{ObjectOld: c.Before, ObjectNew: c.After}, q)
	}
}

// sync runs a pass for an owner as the cache has it. It returns nil if the cache has none.
func (s *sim) sync(owner int, plan simInterruption) *simPass {
	q, request := s.process.queue, client.ObjectKeyFromObject(objectAt(s.owners[owner]))
	q.now.Delete(request)
	q.later.Delete(request)
	p := s.syncIn(s.process, owner, plan)
	if p != nil && p.err != nil && !isOnlyBlocked(p.err) {
		q.later.Insert(request)
	}
	s.checkLeaks()
	return p
}

// isOnlyBlocked reports whether all that went wrong is that names are taken. Watch then brings the next pass, without a retry.
func isOnlyBlocked(err error) bool {
	joined, ok := err.(interface{ Unwrap() []error })
	return ok && !slices.ContainsFunc(joined.Unwrap(), func(err error) bool {
		return !errors.As(err, new(*hashkey.ConflictError)) && !errors.As(err, new(*ownership.ControlledError))
	})
}

// syncElsewhere runs a pass in a new process, as happens when a leader is replaced before it has stopped.
func (s *sim) syncElsewhere(owner int) { s.syncIn(s.newProcess(), owner, simInterruption{}) }

func (s *sim) syncIn(r *simProcess, owner int, plan simInterruption) *simPass {
	key := s.owners[owner]
	given := r.cached(key)
	if given == nil {
		return nil
	}
	p := &simPass{
		owner: owner, id: idAt(key), given: given, want: s.wantOf(given), process: r, plan: plan,
		ready: map[fakeserver.Key]bool{}, made: sets.New[types.UID](),
	}
	want, received := make([]children.Child, len(p.want)), make([]simObject, len(p.want))
	for i, w := range p.want {
		want[i], received[i] = s.childFor(p, w)
	}
	s.logf("  pass for %s", s.describe(given))
	s.noteWanted(p)
	s.pass = p
	p.report, p.err = r.set.Sync(s.ctx, given.DeepCopy(), want...)
	s.pass = nil
	s.logf("    %+v, %v", p.report, p.err)
	s.checkPass(p, received)
	return p
}

// request comes before each request to a server.
func (s *sim) request(key fakeserver.Key, isWrite bool) error {
	p := s.pass
	if s.checkScope(key); p == nil {
		return nil
	}
	if p.requests++; isWrite {
		p.writes++
	}
	if p.requests == p.plan.before {
		if p.failed = p.plan.step.do == nil; p.failed {
			return errors.New("the server can't be reached")
		}
		s.interrupt(p)
	}
	if key == s.owners[p.owner] && !isWrite {
		p.checks = append(p.checks, simCheck{s.stored[key], s.changes, p.requests})
	}
	return nil
}

func (s *sim) interrupt(p *simPass) {
	s.pass = nil
	s.logf("  meanwhile:")
	s.play(p.plan.step)
	s.logf("  the pass goes on")
	s.pass = p
	if now := s.stored[s.owners[p.owner]]; now != nil && isGoing(now) {
		s.catchUp(lagChildren) // Sync would wait a second for this event
	}
}

// connect returns a client of server that reads from cached, unless that is nil.
func (s *sim) connect(server *fakeserver.Server, cached client.Reader) client.Client {
	send := func(key fakeserver.Key, isWrite bool, do func() error) error {
		if err := s.request(key, isWrite); err != nil {
			return err
		}
		return do()
	}
	funcs := interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
			return send(s.keyOf(obj), true, func() error { return c.Create(ctx, obj, opts...) })
		},
		Update: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.UpdateOption) error {
			return send(s.keyOf(obj), true, func() error { return c.Update(ctx, obj, opts...) })
		},
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			return send(s.keyOf(obj), true, func() error { return c.Patch(ctx, obj, patch, opts...) })
		},
		Delete: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.DeleteOption) error {
			return send(s.keyOf(obj), true, func() error { return c.Delete(ctx, obj, opts...) })
		},
		Apply: func(ctx context.Context, c client.WithWatch, config runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
			return send(s.keyOf(config.(client.Object)), true, func() error { return c.Apply(ctx, config, opts...) })
		},
		Get: func(ctx context.Context, c client.WithWatch, name client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
			if cached != nil {
				return cached.Get(ctx, name, obj)
			}
			key := fakeserver.Key{Kind: s.keyOf(obj).Kind, Namespace: name.Namespace, Name: name.Name}
			return send(key, false, func() error { return c.Get(ctx, name, obj) })
		},
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			if cached != nil {
				return cached.List(ctx, list, opts...)
			}
			return send(keyOfList(list, opts), false, func() error { return c.List(ctx, list, opts...) })
		},
	}
	return interceptor.NewClient(server, funcs)
}

func (s *sim) keyOf(obj client.Object) fakeserver.Key { return s.home.Kinds.KeyFor(obj) }

func keyOfList(list client.ObjectList, opts []client.ListOption) fakeserver.Key {
	kind := list.GetObjectKind().GroupVersionKind().GroupKind()
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	return fakeserver.Key{Kind: kind, Namespace: new(client.ListOptions).ApplyOptions(opts).Namespace}
}

// simCache is a manager's cache.
type simCache struct {
	cache.Cache
	*simProcess
	sim *sim
}

func (c simCache) view(key fakeserver.Key) fakeserver.State { return c.informers[key.Kind].shown }

func (c simCache) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	return c.reads.Get(c.view, key, obj)
}

func (c simCache) List(_ context.Context, list client.ObjectList, opts ...client.ListOption) error {
	c.sim.checkScope(keyOfList(list, opts))
	return c.reads.List(c.view, list, opts...)
}

func (c simCache) IndexField(ctx context.Context, obj client.Object, field string, extract client.IndexerFunc) error {
	return c.reads.IndexField(ctx, obj, field, extract)
}

func (simCache) GetInformer(context.Context, client.Object, ...cache.InformerGetOption) (cache.Informer, error) {
	return silentInformer{}, nil
}

// silentInformer has synced, and leaves the events to the story.
type silentInformer struct{ cache.Informer }

func (silentInformer) HasSynced() bool { return true }

func (silentInformer) AddEventHandlerWithOptions(toolscache.ResourceEventHandler, toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	return nil, nil
}

type simManager struct {
	manager.Manager
	cache simCache
}

func (m simManager) GetCache() cache.Cache { return m.cache }

// simQueue has the owners that are due now, and those that are to be retried.
type simQueue struct {
	workqueue.TypedRateLimitingInterface[reconcile.Request]
	now, later sets.Set[types.NamespacedName]
}

func (q simQueue) Add(r reconcile.Request)                       { q.now.Insert(r.NamespacedName) }
func (q simQueue) AddAfter(r reconcile.Request, _ time.Duration) { q.later.Insert(r.NamespacedName) }
