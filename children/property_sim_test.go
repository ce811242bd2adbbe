package children_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/fakeserver"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// This file has the clusters of a story, and what users do there.

type simObject = *unstructured.Unstructured

const (
	simGroup      = "sim.example.com"
	simOwnerCount = 3
	usersHold     = "example.com/hold"
)

var (
	simConfigMap = schema.GroupKind{Kind: "ConfigMap"}
	simRegion    = schema.GroupKind{Group: simGroup, Kind: "Region"} // a cluster-scoped kind of child
	simWitness   = schema.GroupKind{Group: "apps", Kind: "ControllerRevision"}
	simShop      = schema.GroupKind{Group: simGroup, Kind: "Shop"}
	simChain     = schema.GroupKind{Group: simGroup, Kind: "Chain"} // a cluster-scoped kind of owner

	simPlaces = []fakeserver.Key{
		{Kind: simConfigMap, Namespace: "home", Name: "a"}, {Kind: simConfigMap, Namespace: "home", Name: "b"},
		{Kind: simConfigMap, Namespace: "away", Name: "a"}, {Kind: simRegion, Name: "a"},
	}
	simShops = []fakeserver.Key{
		{Kind: simShop, Namespace: "home", Name: "app"}, {Kind: simShop, Namespace: "away", Name: "app"}, {Kind: simShop, Namespace: "home", Name: "web"},
	}
	simChains = []fakeserver.Key{{Kind: simChain, Name: "app"}, {Kind: simChain, Name: "web"}, {Kind: simChain, Name: "db"}}
)

func objectAt(key fakeserver.Key) simObject {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(key.Kind.WithVersion("v1"))
	u.SetNamespace(key.Namespace)
	u.SetName(key.Name)
	return u
}

func idAt(key fakeserver.Key) names.ID { return names.IDOf(key.Kind, objectAt(key)) }

// emptyCluster serves the custom kinds, and has no objects.
var emptyCluster = sync.OnceValue(func() fakeserver.State {
	state := fakeserver.New(nil, objectAt(simShops[0]), objectAt(simChains[0]), objectAt(simPlaces[3])).Snapshot()
	clear(state.Objects)
	return state
})

// sim is one story as it is played.
type sim struct {
	simSetup
	t             *rapid.T
	ctx           context.Context
	owners        []fakeserver.Key
	home, remote  *fakeserver.Server // of the owners and of the children; the same without Remote
	stored        map[fakeserver.Key]simObject
	changes       int
	wants         [][]simWish              // by an owner's spec.want
	lastWants     [simOwnerCount][]simWish // an owner that is created again starts from these
	policies      [simOwnerCount]string    // when DeleteData gives data up
	process       *simProcess
	pass          *simPass // the one that is writing, if any
	log, problems []string

	lives    map[types.UID]*simLife            // of owners
	born     map[types.UID]int                 // the number of the change that created each child
	applied  map[types.UID]simWish             // what each child was last applied from
	wantedBy map[types.UID]sets.Set[types.UID] // the owners that have had a pass that wanted each child
	excused  sets.Set[types.UID]               // children that may be left behind, by the manual
}

func newSim(t *rapid.T, setup simSetup) *sim {
	s := &sim{
		simSetup: setup, t: t, ctx: context.Background(), owners: simShops, home: emptyCluster().Serve(),
		stored: map[fakeserver.Key]simObject{}, lives: map[types.UID]*simLife{}, born: map[types.UID]int{},
		applied: map[types.UID]simWish{}, wantedBy: map[types.UID]sets.Set[types.UID]{}, excused: sets.New[types.UID](),
	}
	if s.remote = s.home; s.Remote {
		s.remote = emptyCluster().Serve()
	}
	if s.ClusterScopedOwners {
		s.owners = simChains
	}
	for _, server := range []*fakeserver.Server{s.home, s.remote} {
		server.Observe(func(c fakeserver.Change, state fakeserver.State) {
			s.require(server == s.serverOf(c.Key), "%s was written in the wrong cluster", c.Key)
			s.observe(c)
			if c.Key.Kind != simWitness {
				s.process.informers[c.Key.Kind].add(c, state)
			}
		})
	}
	s.restart()
	return s
}

func (s *sim) isOwner(key fakeserver.Key) bool { return key.Kind == s.owners[0].Kind }

func (s *sim) serverOf(key fakeserver.Key) *fakeserver.Server {
	if s.isOwner(key) || key.Kind == simWitness {
		return s.home
	}
	return s.remote
}

func (s *sim) logf(format string, args ...any) { s.log = append(s.log, fmt.Sprintf(format, args...)) }

// require notes a broken rule. It can't stop the test, since a server may be locked.
func (s *sim) require(holds bool, format string, args ...any) {
	if !holds {
		s.problems = append(s.problems, fmt.Sprintf(format, args...))
		s.logf("BROKEN: "+format, args...)
	}
}

func (s *sim) play(step simStep) {
	s.logf("%s", step.name)
	step.do(s)
	if len(s.problems) > 0 {
		s.t.Logf("\n%s", strings.Join(s.log, "\n"))
		s.t.Fatal(s.problems[0])
	}
}

func (s *sim) wantOf(owner simObject) []simWish {
	i, _, _ := unstructured.NestedInt64(owner.Object, "spec", "want")
	return s.wants[i]
}

// editOwner gives an owner a new spec, and creates the owner if need be.
func (s *sim) editOwner(owner int, want []simWish) {
	s.wants, s.lastWants[owner] = append(s.wants, want), want
	spec := map[string]any{"want": int64(len(s.wants) - 1), "policy": s.policies[owner]}
	if key := s.owners[owner]; s.stored[key] != nil {
		s.edit(key, func(u simObject) { u.Object["spec"] = spec })
	} else {
		u := objectAt(key)
		u.Object["spec"] = spec
		require.NoError(s.t, s.home.Create(s.ctx, u))
	}
}

func (s *sim) edit(key fakeserver.Key, edit func(simObject)) {
	if u := s.stored[key].DeepCopy(); u != nil {
		edit(u)
		require.NoError(s.t, s.serverOf(key).Update(s.ctx, u, client.FieldOwner("user")))
	}
}

func (s *sim) addWish(owner int, w simWish, first bool) {
	want := slices.DeleteFunc(slices.Clone(s.lastWants[owner]), func(old simWish) bool { return old.Place == w.Place })
	if first {
		s.editOwner(owner, slices.Insert(want, 0, w))
	} else {
		s.editOwner(owner, append(want, w))
	}
}

// editWish edits the owner's child i, counting round.
func (s *sim) editWish(owner, i int, edit func(want []simWish, i int) []simWish) {
	if want := slices.Clone(s.lastWants[owner]); len(want) > 0 {
		s.editOwner(owner, edit(want, i%len(want)))
	}
}

func (s *sim) dropWish(owner, i int) {
	s.editWish(owner, i, func(want []simWish, i int) []simWish { return slices.Delete(want, i, i+1) })
}

func (s *sim) setLife(owner, i int, life string) {
	s.editWish(owner, i, func(want []simWish, i int) []simWish {
		want[i].Life, want[i].Shared, want[i].Replace = life, false, ""
		return want
	})
}

func (s *sim) changeContent(owner, i int) {
	s.editWish(owner, i, func(want []simWish, i int) []simWish {
		if w := &want[i]; !w.Shared && w.By != "Keep" {
			w.Value += "+"
		}
		return want
	})
}

func (s *sim) deleteOwner(owner int, policy metav1.DeletionPropagation) {
	if u := s.stored[s.owners[owner]]; u != nil && !isGoing(u) {
		require.NoError(s.t, s.home.Delete(s.ctx, u.DeepCopy(), client.PropagationPolicy(policy)))
	}
}

func (s *sim) meddleWithOwner(owner int, act string) {
	key := s.owners[owner]
	u := s.stored[key]
	switch {
	case u == nil:
	case act == "touches":
		s.edit(key, func(u simObject) { setField(u, u.GetResourceVersion(), "metadata", "annotations", "touched") })
	case act == "releases":
		s.lives[u.GetUID()].mayLeaveChildren = true
		s.edit(key, func(u simObject) { finalizer.Remove(u) })
	default:
		s.deleteOwner(owner, metav1.DeletePropagationBackground)
		s.meddleWithOwner(owner, "releases")
		s.editOwner(owner, s.wantOf(u))
	}
}

func (s *sim) collect() {
	require.NoError(s.t, s.home.Collect(s.ctx))
	require.NoError(s.t, s.remote.Collect(s.ctx))
}

func (s *sim) collectOne() {
	_, err := s.home.CollectOne(s.ctx)
	require.NoError(s.t, err)
}

// fill creates a user's object at a free name. If it can, it copies the object at from.
func (s *sim) fill(to, from fakeserver.Key, withRefs bool) {
	if s.stored[to] != nil {
		return
	}
	u := objectAt(to)
	u.Object["data"] = map[string]any{"value": "the user's"}
	if original := s.stored[from]; original != nil && from.Kind == to.Kind {
		u.Object["data"] = runtime.DeepCopyJSONValue(original.Object["data"])
		u.SetLabels(original.GetLabels())
		u.SetAnnotations(original.GetAnnotations())
		if withRefs && from.Namespace == to.Namespace {
			u.SetOwnerReferences(original.GetOwnerReferences())
		}
	}
	require.NoError(s.t, s.remote.Create(s.ctx, u, client.FieldOwner("user")))
	s.excused.Insert(u.GetUID()) // a copy of a copy can pass for a child
}

// simAct is something that a user does to an object. One that touches its marks excuses leaving it behind.
type simAct struct {
	name    string
	excuses bool
	edit    func(simObject) // nil deletes the object
}

var (
	holdAct = simAct{"puts a finalizer on", false, func(u simObject) {
		if !isGoing(u) {
			u.SetFinalizers([]string{usersHold})
		}
	}}
	letGoAct = simAct{"lets go of", false, func(u simObject) {
		u.SetFinalizers(slices.DeleteFunc(u.GetFinalizers(), func(f string) bool { return f == usersHold }))
		setField(u, "true", "metadata", "labels", "ready")
	}}
	freezeAct = simAct{"edits and freezes", false, func(u simObject) {
		if setData(u, "value", "edited"); u.GetNamespace() != "" {
			u.Object["immutable"] = true
		}
	}}
	simMeddling = []simAct{
		holdAct, holdAct, holdAct, letGoAct, freezeAct, {name: "deletes"},
		{"edits", false, func(u simObject) { setData(u, "value", "edited") }},
		{"edits the seed of", false, func(u simObject) { setData(u, "seed", "edited") }},
		{"takes the refs from", true, func(u simObject) { u.SetOwnerReferences(nil) }},
		{"takes the label from", true, func(u simObject) { unstructured.RemoveNestedField(u.Object, "metadata", "labels", markerKey) }},
		{"takes the stamp from", true, func(u simObject) { unstructured.RemoveNestedField(u.Object, "metadata", "annotations", markerKey) }},
		{"damages the record of", true, func(u simObject) { setField(u, "?", "metadata", "annotations", markerKey+"."+lifeUnretained) }},
		{"lets an earlier release write Retain(false) on", false, func(u simObject) {
			if owner, ok := marker.Owner(u); ok && recordOn(u, owner) == lifeRetained {
				unstructured.RemoveNestedField(u.Object, "metadata", "labels", retainedKey)
				unstructured.RemoveNestedField(u.Object, "metadata", "annotations", retainedKey)
				setField(u, hashkey.Of(owner), "metadata", "annotations", markerKey+"."+lifeUnretained)
			}
		}},
		{"gives another controller", true, func(u simObject) {
			u.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "other.example.com/v1", Kind: "Other", Name: "x", UID: "x", Controller: ptr.To(true)}})
		}},
	}
)

func (s *sim) meddle(place fakeserver.Key, act simAct) {
	switch u := s.stored[place]; {
	case u == nil:
	case act.edit == nil:
		require.NoError(s.t, s.remote.Delete(s.ctx, u.DeepCopy()))
	default:
		if s.edit(place, act.edit); act.excuses {
			s.excused.Insert(u.GetUID())
		}
	}
}

func (s *sim) letGo() {
	for _, place := range simPlaces {
		s.meddle(place, letGoAct)
	}
}

func setField(u simObject, value string, path ...string) {
	if err := unstructured.SetNestedField(u.Object, value, path...); err != nil {
		panic(err)
	}
}

func setData(u simObject, key, value string) {
	if !isFrozen(u) {
		setField(u, value, "data", key)
	}
}

func dataOf(u simObject, key string) string {
	value, _, _ := unstructured.NestedString(u.Object, "data", key)
	return value
}

func isFrozen(u simObject) bool { return u.Object["immutable"] == true }
func isGoing(u simObject) bool  { return u.GetDeletionTimestamp() != nil }
