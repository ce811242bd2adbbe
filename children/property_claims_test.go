package children_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/children/internal/fakeserver"
)

// Each case is the story of one database among users, the StatefulSet controller, a garbage collector and caches that lag.
func TestPropertiesOfClaims(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		s := &dbSim{
			t: t, server: emptyDBCluster().Serve(), watch: oneIn(t, 2, "watch"), autoscaled: oneIn(t, 4, "autoscaled"),
			db: anyOf[dbStyle](t, "style", applyDB, updateDB), foreign: sets.New[types.UID](),
		}
		s.server.Observe(s.observe)
		s.restart()
		s.createOwner(3, anyOf(t, "policy", dbPolicies...))
		if s.sync(); !oneIn(t, 4, "unsettled") {
			s.settle()
		}
		for range 4 + evenly(t, 10, "steps") {
			s.step()
		}
		s.settle()
		s.deleteOwner(background)
		s.settle()
	})
}

// An owner's minReadySeconds stands for its policy.
const keepsData, dataGoesWithOwner, dataAlwaysGoes int32 = 0, 1, 2

const dbOrdinals = 3

var (
	dbPolicies                          = []int32{keepsData, dataGoesWithOwner, dataAlwaysGoes, dataAlwaysGoes}
	dbOwnerKey, dbSetKey, dbPasswordKey = keyNamed(ownerID.String()), keyNamed(dbSet), keyNamed(dbPassword)
	dbWatched                           = []schema.GroupKind{dbOwnerKey.Kind, dbSetKey.Kind, dbPasswordKey.Kind, keyNamed(homeClaim).Kind}
	emptyDBCluster                      = sync.OnceValue(func() fakeserver.State { return fakeserver.New(nil).Snapshot() })
)

func keyNamed(id string) fakeserver.Key { return fakeserver.KeyOf(objectNamed(id)) }
func claimKey(n int) fakeserver.Key     { return keyNamed(dbClaim(n)) }
func podKey(n int) fakeserver.Key       { return keyNamed(fmt.Sprint("Pod/home/db-", n)) }

func numberIn(u simObject, path ...string) int {
	n, _, _ := unstructured.NestedInt64(u.Object, path...)
	return int(n)
}

func replicasOf(set simObject) int {
	if _, found, _ := unstructured.NestedInt64(set.Object, "spec", "replicas"); !found {
		return 1
	}
	return numberIn(set, "spec", "replicas")
}

func policyGivesUp(policy int32, terminating bool) bool {
	return policy == dataAlwaysGoes || policy == dataGoesWithOwner && terminating
}

func ownerGivesUp(owner simObject) bool {
	return policyGivesUp(int32(numberIn(owner, "spec", "minReadySeconds")), isGoing(owner))
}

func isLive(u simObject) bool { return u != nil && !isGoing(u) }

type dbSim struct {
	t                 *rapid.T
	server            *fakeserver.Server
	watch, autoscaled bool
	db                dbStyle
	process           *simProcess

	state   fakeserver.State
	last    *dbLife             // of the latest owner
	foreign sets.Set[types.UID] // somebody else's sets, and the claims that they made
	faults  []string

	began     *fakeserver.State // the cluster when the pass began; nil unless Sync is the one who acts
	interrupt func(isDelete bool) error
}

// dbLife is what has happened to one owner.
type dbLife struct {
	mostReplicas int
	used         sets.Set[types.UID] // the claims that its set used when all had settled
	tookOver     bool                // it has wanted a password or a claim, and no user has deleted the last sign of that
	orphaned     bool
	kept         bool // at some time during its deletion, its policy said to keep the data, or somebody else's set could use it
	hadClaim     bool // a claim had its marks when its deletion began
}

func (s *dbSim) at(key fakeserver.Key) simObject { return s.state.Objects[key] }

func (s *dbSim) check(holds bool, format string, args ...any) {
	if !holds {
		s.faults = append(s.faults, fmt.Sprintf(format, args...))
	}
}

func (s *dbSim) must(err error) { require.NoError(s.t, err) }

// observe judges each write as it happens.
func (s *dbSim) observe(c fakeserver.Change, state fakeserver.State) {
	s.state = state
	if i := s.process.informers[c.Key.Kind]; i != nil {
		i.add(c, state)
	}
	s.t.Logf("    %s: created %t, deleted %t, by Sync %t", c.Key, c.Before == nil, c.Deletes(), s.began != nil)
	owner, isClaim := s.at(dbOwnerKey), c.Key.Kind == claimKey(0).Kind
	if set := s.at(dbSetKey); owner != nil && isGoing(owner) && (!ownerGivesUp(owner) || set != nil && !isLabelled(set)) {
		s.last.kept = true
	}
	if c.Key == dbSetKey && c.Before == nil && s.last != nil {
		s.last.used.Clear() // a set that comes back smaller is no scale-down
	}
	s.check(!c.Collector || !c.Deletes() || !isClaim && c.Key != dbPasswordKey, "the collector deleted %s", c.Key)
	if s.began == nil {
		return
	}
	s.check(c.Before == nil || !s.foreign.Has(c.Before.GetUID()), "Sync wrote somebody else's %s", c.Key)
	s.check(c.Before != nil || !isClaim, "Sync created %s", c.Key)
	if c.Deletes() && (isClaim || c.Key == dbPasswordKey) {
		s.check(owner != nil && ownerGivesUp(owner), "%s was deleted, and the policy keeps it", c.Key)
		// Without a witness, only the set's missing ref shows an orphaning delete.
		unsigned := owner != nil && !hasWitness(owner) && (s.at(dbSetKey) == nil || s.foreign.Has(s.at(dbSetKey).GetUID()))
		s.check(!s.last.orphaned || unsigned, "%s was deleted after an orphaning delete", c.Key)
	}
	for n := range dbOrdinals {
		claim, set := s.at(claimKey(n)), s.at(dbSetKey)
		switch {
		case c.Key == claimKey(n) && c.Deletes() && isLive(owner):
			s.check(s.at(podKey(n)) == nil, "%s was deleted under its pod", c.Key)
			s.check(s.autoscaled || n < s.last.mostReplicas, "%s was deleted, and this owner never had so many replicas", c.Key)
		case c.Key != dbPasswordKey || !isLive(claim) || s.foreign.Has(claim.GetUID()):
		case c.Deletes():
			s.check(!isLabelled(claim), "the password went before %s", claimKey(n))
		case c.Before == nil:
			old := s.began.Objects[claimKey(n)]
			// Under somebody else's set, nothing shows whose an unmarked claim is.
			unknowable := !isLabelled(claim) && set != nil && s.foreign.Has(set.GetUID())
			s.check(old == nil || old.GetUID() != claim.GetUID() || unknowable, "a second password beside %s", claimKey(n))
		}
	}
}

func (s *dbSim) restart() {
	r := &simProcess{
		reads: fakeserver.NewCache(s.server.Kinds), informers: map[schema.GroupKind]*simInformer{},
		queue: simQueue{now: sets.New(client.ObjectKeyFromObject(objectAt(dbOwnerKey))), later: sets.New[types.NamespacedName]()},
	}
	s.process, s.state = r, s.server.Snapshot()
	for _, kind := range dbWatched {
		r.informers[kind] = &simInformer{shown: s.state, latest: s.state}
	}
	cached := simCache{sim: &sim{}, simProcess: r}
	c := children.Config{
		Owner: &appsv1.Deployment{}, Marker: marker, Finalizer: finalizer, Client: s.connect(cached), Live: s.connect(nil),
		DeleteData: func(owner, _ client.Object) bool {
			return policyGivesUp(owner.(*appsv1.Deployment).Spec.MinReadySeconds, owner.GetDeletionTimestamp() != nil)
		},
	}
	dbKinds(&c)
	var err error
	r.set, err = children.New(c)
	if s.must(err); s.watch {
		mgr := simManager{cache: cached}
		s.must(r.set.Watch(s.t.Context(), mgr, builder.ControllerManagedBy(mgr)))
		r.handlers, err = children.StartByHand(s.t.Context(), r.set, r.queue)
		s.must(err)
	}
	for _, u := range s.state.Sorted() {
		r.deliver(s.t.Context(), fakeserver.Change{Key: fakeserver.KeyOf(u), After: u})
	}
}

// connect returns a client whose requests can be interrupted. With cached, its reads are no requests.
func (s *dbSim) connect(cached client.Reader) client.Client {
	send := func(isDelete bool, do func() error) error {
		if err := s.interrupt(isDelete); err != nil {
			return err
		}
		return do()
	}
	return interceptor.NewClient(s.server, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
			if cached != nil {
				return cached.Get(ctx, key, obj)
			}
			return send(false, func() error { return c.Get(ctx, key, obj) })
		},
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			if cached != nil {
				return cached.List(ctx, list, opts...)
			}
			return send(false, func() error { return c.List(ctx, list, opts...) })
		},
		Create: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
			return send(false, func() error { return c.Create(ctx, obj, opts...) })
		},
		Update: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.UpdateOption) error {
			return send(false, func() error { return c.Update(ctx, obj, opts...) })
		},
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			return send(false, func() error { return c.Patch(ctx, obj, patch, opts...) })
		},
		Apply: func(ctx context.Context, c client.WithWatch, config runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
			return send(false, func() error { return c.Apply(ctx, config, opts...) })
		},
		Delete: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.DeleteOption) error {
			return send(true, func() error { return c.Delete(ctx, obj, opts...) })
		},
	})
}

func (s *dbSim) catchUp(lagging ...schema.GroupKind) {
	for _, kind := range dbWatched {
		if i := s.process.informers[kind]; !slices.Contains(lagging, kind) {
			i.shown = i.latest
			for _, c := range i.unread {
				if s.process.deliver(s.t.Context(), c); c.Key == dbOwnerKey {
					s.process.queue.now.Insert(client.ObjectKeyFromObject(objectAt(dbOwnerKey)))
				}
			}
			i.unread = nil
		}
	}
}

func (s *dbSim) sync() {
	s.catchUp()
	s.syncWith(func(bool) error { return nil })
}

func (s *dbSim) syncWith(interrupt func(isDelete bool) error) {
	q, key, owner := s.process.queue, client.ObjectKeyFromObject(objectAt(dbOwnerKey)), &appsv1.Deployment{}
	q.now.Clear()
	q.later.Clear()
	if (simCache{simProcess: s.process}).Get(s.t.Context(), key, owner) != nil {
		return
	}
	replicas := *owner.Spec.Replicas
	if s.autoscaled {
		replicas = autoscaled
	}
	s.began, s.interrupt = ptr.To(s.state), interrupt
	_, err := s.process.set.Sync(s.t.Context(), owner, password(fmt.Sprint(s.state.Version)), s.db(replicas))
	if s.began = nil; err != nil {
		q.later.Insert(key)
	}
	s.t.Logf("  a pass ends: %v", err)
	require.Empty(s.t, s.faults)
}

func (s *dbSim) step() {
	for range 1 + evenly(s.t, 2, "events") {
		s.event()
	}
	for range evenly(s.t, 5, "Kubernetes") {
		s.kubernetes()
	}
	switch n := evenly(s.t, 10, "then"); {
	case n < 2:
		s.settle()
	case n < 3:
		s.restart()
	case n < 9:
		lagging := slices.DeleteFunc(slices.Clone(dbWatched), func(schema.GroupKind) bool { return !oneIn(s.t, 4, "lags") })
		s.t.Logf("a pass, without news of %v", lagging)
		s.catchUp(lagging...)
		left, fails := 1+evenly(s.t, 14, "request"), oneIn(s.t, 2, "fails")
		s.syncWith(func(isDelete bool) error {
			switch left--; {
			case left != 0:
			case fails || isDelete: // no check can see what happens just before a delete
				return errors.New("the request failed")
			default:
				began := s.began
				s.began = nil
				anyOf(s.t, "meanwhile", s.event, s.event, func() { s.kubernetes() })()
				s.began = began
			}
			return nil
		})
	}
}

func (s *dbSim) patch(key fakeserver.Key, format string, n int32) {
	s.t.Logf("%s gets "+format, key, n)
	s.must(client.IgnoreNotFound(s.server.Patch(s.t.Context(), objectAt(key), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, n)))))
}

// event is something that a user or an autoscaler does.
func (s *dbSim) event() {
	ctx, set := s.t.Context(), s.at(dbSetKey)
	replicas, policy := int32(evenly(s.t, dbOrdinals+1, "replicas")), anyOf(s.t, "policy", dbPolicies...)
	switch n := evenly(s.t, 16, "event"); {
	case s.at(dbOwnerKey) == nil && n < 12:
		s.createOwner(replicas, policy)
	case n < 6 && s.autoscaled:
		s.patch(dbSetKey, `{"spec":{"replicas":%d}}`, replicas)
	case n < 6:
		s.last.mostReplicas = max(s.last.mostReplicas, int(replicas))
		s.patch(dbOwnerKey, `{"spec":{"replicas":%d}}`, replicas)
	case n < 8:
		s.patch(dbOwnerKey, `{"spec":{"minReadySeconds":%d}}`, policy)
	case n < 12:
		s.deleteOwner(anyOf(s.t, "cascade", cascades...))
	case n < 13:
		s.t.Logf("a user deletes the password")
		s.last.tookOver = s.last.tookOver && slices.ContainsFunc(s.state.Sorted(), func(u simObject) bool { return isLive(u) && s.last.used.Has(u.GetUID()) })
		s.must(client.IgnoreNotFound(s.server.Delete(ctx, objectAt(dbPasswordKey))))
	case set == nil:
		theirs := dbObject(replicas)
		theirs.Spec.Selector.MatchLabels["app"] = anyOf(s.t, "selector", "db", "other")
		s.t.Logf("somebody makes a set with %v", theirs.Spec.Selector.MatchLabels)
		s.must(s.server.Create(ctx, theirs))
		s.foreign.Insert(theirs.UID)
	// If somebody else's set with the same selector went, its claims would be the next set's.
	case !s.foreign.Has(set.GetUID()) || selectorOf(set)["app"] != "db":
		s.t.Logf("a user deletes the set")
		s.must(s.server.Delete(ctx, objectAt(dbSetKey)))
	}
}

func selectorOf(set simObject) strs {
	selector, _, _ := unstructured.NestedStringMap(set.Object, "spec", "selector", "matchLabels")
	return selector
}

func (s *dbSim) createOwner(replicas, policy int32) {
	s.t.Logf("a new owner has %d replicas and the policy %d", replicas, policy)
	s.last = &dbLife{mostReplicas: int(replicas), used: sets.New[types.UID]()}
	s.must(s.server.Create(s.t.Context(), &appsv1.Deployment{ObjectMeta: named("home", "app"), Spec: appsv1.DeploymentSpec{Replicas: &replicas, MinReadySeconds: policy}}))
}

func (s *dbSim) deleteOwner(policy metav1.DeletionPropagation) {
	if !isLive(s.at(dbOwnerKey)) {
		return
	}
	s.t.Logf("the owner is deleted (%s)", policy)
	s.last.orphaned = policy == orphaning
	for n := range dbOrdinals {
		claim := s.at(claimKey(n))
		s.last.hadClaim = s.last.hadClaim || isLive(claim) && isLabelled(claim)
	}
	s.must(s.server.Delete(s.t.Context(), objectAt(dbOwnerKey), client.PropagationPolicy(policy)))
}

// kubernetes makes the next write of the collector, the StatefulSet controller or the claims' protection. It reports whether there was one.
func (s *dbSim) kubernetes() bool {
	ctx, set, pods := s.t.Context(), s.at(dbSetKey), 0
	if wrote, err := s.server.CollectOne(ctx); wrote || err != nil {
		s.must(err)
		return true
	}
	for n := range dbOrdinals {
		claim, pod, used := s.at(claimKey(n)), s.at(podKey(n)), isLive(set) && n < replicasOf(set)
		switch {
		case claim != nil && isGoing(claim) && pod == nil:
			s.must(s.server.Patch(ctx, objectAt(claimKey(n)), client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
		case used && claim == nil:
			made := claimFor(n)
			made.Labels, made.Finalizers = selectorOf(set), []string{"kubernetes.io/pvc-protection"}
			if s.must(s.server.Create(ctx, made)); s.foreign.Has(set.GetUID()) {
				s.foreign.Insert(made.UID)
			}
		case used && pod == nil:
			made := podFor(n)
			made.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, set.GroupVersionKind())}
			s.must(s.server.Create(ctx, made))
		case !used && pod != nil && isLive(set):
			s.must(s.server.Delete(ctx, podFor(n)))
			s.must(s.server.Status().Patch(ctx, objectAt(dbSetKey), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"currentRevision":"%d"}}`, s.state.Version)))) // it shows the change
		case pod != nil:
			pods++
			continue
		default:
			continue
		}
		return true
	}
	if !isLive(set) || numberIn(set, "status", "replicas") == pods {
		return false
	}
	s.must(s.server.Status().Patch(ctx, objectAt(dbSetKey), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"replicas":%d}}`, pods))))
	return true
}

// settle runs everything until nothing changes. With Watch, a pass runs only if it was asked for.
func (s *dbSim) settle() {
	s.t.Logf("all settles")
	for round, quiet := 0, 0; quiet < 2; round++ {
		require.Less(s.t, round, 20, "it never settles")
		version := s.state.Version
		s.catchUp()
		if q := s.process.queue; !s.watch || q.now.Len()+q.later.Len() > 0 {
			s.sync()
		}
		for s.kubernetes() {
			require.Less(s.t, s.state.Version, version+200, "Kubernetes never settles")
		}
		if quiet++; s.state.Version != version {
			quiet = 0
		}
	}
	s.checkSettled()
	require.Empty(s.t, strings.Join(s.faults, "\n"))
}

func (s *dbSim) checkSettled() {
	owner, set, life := s.at(dbOwnerKey), s.at(dbSetKey), s.last
	s.check(owner == nil || !isGoing(owner) || set != nil && s.foreign.Has(set.GetUID()), "the owner is held, and not by a claim that somebody else's pod uses")
	hasSet, hasPassword := set != nil && !s.foreign.Has(set.GetUID()), s.at(dbPasswordKey) != nil
	life.tookOver = life.tookOver || isLive(owner) && hasPassword
	// Data stays if the policy or the kind of delete said so, or if the owner never got as far as making it its own.
	isDue := owner == nil && life.tookOver && !life.kept && !life.orphaned
	isAnyLeft := false
	for n := range dbOrdinals {
		switch claim := s.at(claimKey(n)); {
		case !isLive(claim) || s.foreign.Has(claim.GetUID()):
		case isDue:
			isAnyLeft = true
			// If the set went before a pass saw the claim, only a marked sibling shows whose it is, and not under somebody else's set.
			s.check(!isLabelled(claim) && (!life.hadClaim || set != nil && !hasSet), "%s is left", claimKey(n))
		case !isLive(owner) || !hasSet:
		case !isLabelled(claim):
			s.check(false, "%s was not taken", claimKey(n))
		case !hasPassword: // a lost password holds back the set and all pruning
		case n < replicasOf(set):
			life.used.Insert(claim.GetUID())
		default: // one that no pass saw in use may be inherited
			s.check(!ownerGivesUp(owner) || !life.used.Has(claim.GetUID()), "%s is left after a scale-down", claimKey(n))
		}
	}
	s.check(!isDue || !hasPassword || isAnyLeft, "the password is left without a claim")
	s.check(!isLive(owner) || !hasPassword || set != nil, "the set is missing")
}
