package childrentest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// A trial is one run of the reconciler, on a server of its own. Once a trial has failed, its steps do nothing.
type trial struct {
	*harness
	ctx    context.Context
	hazard Hazard
	when   string // what happens in the trial, as a clause
	clean  bool
	failed bool
	blamed *cause // of its first fault

	cluster *fakeserver.Server
	now     fakeserver.State
	history []moment
	log     []entry

	process  *process         // nil until the next pass starts one
	owners   []fakeserver.Key // what is reconciled
	errs     map[fakeserver.Key]error
	pace     pace
	advanced int  // the length of the history when Scenario.Advance was last called
	stirred  bool // something happened that calls for another pass

	confusion *cause // why it would fail, once the trial holds something that looks like a child or like the owner

	expectations
	disturbances
}

// An actor is who writes.
type actor string

const (
	byUser       actor = "user"
	byReconciler actor = "reconciler"
	byCollector  actor = "garbage collector"
	byOther      actor = "other controller"
	byAdvance    actor = "Scenario.Advance"
)

// A moment is a change, and the state that it was made to.
type moment struct {
	fakeserver.Change
	actor actor
	state fakeserver.State
	stale bool // the reconciler had read from a cache that was behind
}

func (h *harness) newTrial(ctx context.Context, s fakeserver.State, hazard Hazard, when string) *trial {
	t := &trial{
		harness: h, ctx: ctx, hazard: hazard, when: when,
		now: s, owners: []fakeserver.Key{h.ownerKey}, errs: map[fakeserver.Key]error{},
		expectations: expectations{theirs: map[types.UID]rights{}, doomed: sets.New[types.UID](), claims: sets.New[types.UID]()},
	}
	for key, u := range s.Objects {
		t.theirs[u.GetUID()] = rights{change: h.touched.Has(key), collect: len(u.GetOwnerReferences()) > 0, harm: harmsInput}
	}
	t.connect()
	return t
}

// fork returns a trial that goes on from here with a new reconciler.
func (t *trial) fork(hazard Hazard, when string) *trial {
	f := *t
	f.hazard, f.when, f.process = hazard, when, nil
	f.history, f.log, f.errs = slices.Clip(t.history), slices.Clip(t.log), maps.Clone(t.errs)
	f.theirs, f.doomed, f.claims = maps.Clone(t.theirs), t.doomed.Clone(), t.claims.Clone()
	f.connect()
	return &f
}

// resume is fork, after which the new reconciler gets to remember what a running one would.
func (t *trial) resume(hazard Hazard, when string) *trial {
	f := t.fork(hazard, when)
	if f.want != nil && f.now.Objects[f.ownerKey] != nil {
		f.drain()
	}
	return f
}

func (t *trial) connect() {
	t.tried = t.tried || t.hazard != noHazard
	t.cluster = t.now.Serve()
	t.cluster.Observe(func(c fakeserver.Change, after fakeserver.State) {
		if !isEvent(c.Key) {
			t.history = append(t.history, moment{Change: c, state: t.now, stale: t.misled()})
			t.stirred = true
		}
		if c.Before == nil && t.hazard.isPlain() {
			t.sought[c.Key] = false
		}
		t.now = after
	})
}

func (t *trial) ok() bool { return !t.failed && t.aborted == nil }

// do makes a write, logs it, and checks what it changed. An entry with no verb stands for any number of writes.
func (t *trial) do(e entry, send func() error) error {
	from := len(t.history)
	e.err = send()
	if len(t.history) == from && e.verb != "" {
		t.log = append(t.log, e)
	}
	for i := from; i < len(t.history); i++ {
		t.history[i].actor = e.actor
		e.Change = t.history[i].Change
		t.log = append(t.log, e)
		t.checkChange(t.history[i])
	}
	return e.err
}

// must makes a write of the harness's own.
func (t *trial) must(who actor, verb string, key fakeserver.Key, send func() error) {
	if !t.ok() {
		return
	}
	if err := t.do(entry{actor: who, verb: verb, Change: fakeserver.Change{Key: key}}, send); err != nil {
		t.abort(fmt.Errorf("the Scenario can't be played when %s: %s: %w", t.when, who, err))
	}
}

// children returns the objects that the reconciler has created or that were restored, and the claims made for them.
func (t *trial) children() []*unstructured.Unstructured {
	return slices.DeleteFunc(t.now.Sorted(), func(u *unstructured.Unstructured) bool {
		_, theirs := t.theirs[u.GetUID()]
		key := fakeserver.KeyOf(u)
		return theirs || isEvent(key) || isWitness(u) || slices.Contains(t.owners, key)
	})
}

func isEvent(key fakeserver.Key) bool {
	return key.Kind.Kind == "Event" && (key.Kind.Group == "" || key.Kind.Group == "events.k8s.io")
}

// isWitness reports whether u is the ControllerRevision that a children.Set makes to show an orphaning delete. It holds
// nothing that could be lost, and whether an owner needs one depends on its history. So it is no child.
func isWitness(u *unstructured.Unstructured) bool {
	data, _ := u.Object["data"].(map[string]any)
	return fakeserver.KeyOf(u).Kind == revisionKind && len(data) == 0 && strings.HasPrefix(u.GetName(), "witness-")
}

// last returns the index in the history of the latest moment that matches, or -1.
func (t *trial) last(match func(moment) bool) int {
	for i, m := range slices.Backward(t.history) {
		if match(m) {
			return i
		}
	}
	return -1
}

// birth returns the index in the history at which u was created. It must not be from Scenario.Objects.
func (t *trial) birth(u *unstructured.Unstructured) int {
	return t.last(func(m moment) bool { return m.Before == nil && m.After.GetUID() == u.GetUID() })
}

// ownerless reports whether every owner was gone or terminating at m.
func (t *trial) ownerless(m moment) bool {
	return !slices.ContainsFunc(t.owners, func(key fakeserver.Key) bool {
		owner := m.state.Objects[key]
		return owner != nil && !isTerminating(owner)
	})
}

func uidsOf(objs []*unstructured.Unstructured) sets.Set[types.UID] {
	uids := sets.New[types.UID]()
	for _, u := range objs {
		uids.Insert(u.GetUID())
	}
	return uids
}

func without(objs []*unstructured.Unstructured, uids sets.Set[types.UID]) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(objs), func(u *unstructured.Unstructured) bool { return uids.Has(u.GetUID()) })
}

func refersTo(u *unstructured.Unstructured, owner types.UID) bool {
	return slices.ContainsFunc(u.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner })
}
