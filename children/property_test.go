package children_test

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/kinship/kinship/children/internal/fakeserver"
	"github.com/kinship/kinship/internal/proptest"
)

func TestMain(m *testing.M) { proptest.Main(m) }

// Each case is a story of three owners that compete for four names, among users, a garbage
// collector and caches that lag. property_rules_test.go judges each write as it happens, and
// property_settled_test.go what is left when the controller has nothing more to do.
func TestPropertiesOfSync(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		setup := simSetups.Draw(t, "setup")
		s := newSim(t, setup)
		for _, step := range slices.Concat(setup.openings().Draw(t, "opening"), rapid.SliceOfN(setup.steps(), 4, 14).Draw(t, "steps")) {
			s.play(step)
		}
		s.play(settleStep)
		s.play(simStep{"users let go of all children", (*sim).letGo})
		s.play(settleStep)
		for owner := range simOwnerCount {
			s.play(deleteOwnerStep(owner, metav1.DeletePropagationBackground))
		}
		s.play(settleStep)
	})
}

// simSetup is how the controller is configured, and what its story is about.
type simSetup struct {
	Watch, CollidingKeys, ClusterScopedOwners, NoFinalizer, Remote, Namespaces, DeleteData bool

	SharedBy string // all owners must write a shared child alike
	Theme    string // an option that half of the children have, so that such children meet
	Crowded  bool   // the owners are equally busy; otherwise one is favoured, so that its story gets far
}

// oneIn draws true about once in n times, and shrinks to false.
func oneIn(t *rapid.T, n int, label string) bool { return evenly(t, n, label) == n-1 }

// evenly draws a number below n. rapid's own ranges favour small numbers, which would starve the later choices.
func evenly(t *rapid.T, n int, label string) (drawn int) {
	for range 8 {
		if drawn *= 2; rapid.Bool().Draw(t, label) {
			drawn++
		}
	}
	return drawn * n / 256
}

func anyOf[T any](t *rapid.T, label string, choices ...T) T {
	return choices[evenly(t, len(choices), label)]
}

var simSetups = rapid.Custom(func(t *rapid.T) simSetup {
	c := simSetup{
		Watch: oneIn(t, 2, "watch"), CollidingKeys: oneIn(t, 3, "collide"), ClusterScopedOwners: oneIn(t, 6, "scope"),
		Remote: oneIn(t, 6, "remote"), Namespaces: oneIn(t, 6, "namespaces"), SharedBy: anyOf(t, "sharedBy", "Update", "Apply"),
	}
	if c.NoFinalizer = !c.Remote && oneIn(t, 16, "finalizer"); !c.NoFinalizer {
		c.Theme = anyOf(t, "theme", "", "Shared", "Retain", "Retain", "DeleteFirst", "Await", "Replace")
	}
	c.DeleteData = !oneIn(t, 3, "keepsAll")
	c.Crowded = c.Theme == "Shared" || oneIn(t, 4, "crowded")
	return c
})

// wishes draws a wanted child whose options go together. combinations_test.go has the others.
func (c simSetup) wishes() *rapid.Generator[simWish] {
	return rapid.Custom(func(t *rapid.T) simWish {
		has := func(option string) bool {
			if option == c.Theme {
				return oneIn(t, 2, option)
			}
			return oneIn(t, 8, option) && (!c.NoFinalizer || option == "Await" || option == "Replace")
		}
		w := simWish{Place: anyOf(t, "place", simPlaces...), By: anyOf(t, "by", "Update", "Update", "Update", "Apply", "Apply", "Apply", "Keep")}
		if has("Await") {
			w.Await = anyOf(t, "await", "exists", "ready")
		}
		switch {
		case has("Shared"):
			w.Shared, w.By = true, c.SharedBy
		case has("Retain"):
			w.Life = lifeRetained
		case has("DeleteFirst"):
			w.Life = lifeFirst
		}
		if !w.Shared && w.Life != lifeRetained && has("Replace") {
			w.Replace, w.By = anyOf(t, "policy", simPolicies...), "Apply"
		}
		if w.By == "Keep" {
			return w
		}
		w.Value, w.Adopt, w.Into = "0", oneIn(t, 4, "adopt"), w.By == "Apply" && oneIn(t, 2, "into")
		w.Fails = w.By == "Update" && oneIn(t, 10, "fails")
		if w.Shared {
			return w // all owners must want the same content
		}
		w.Value, w.Immutable = anyOf(t, "value", "0", "1", "2"), w.Place.Namespace != "" && oneIn(t, 8, "immutable")
		if w.Replace != "" && w.Place.Namespace != "" {
			w.Immutable = !oneIn(t, 3, "mutable")
		}
		if w.By == "Apply" {
			w.Seed, w.CreateOnly = anyOf(t, "seed", "", "x", "y"), oneIn(t, 2, "createOnly")
		}
		return w
	})
}

var simPolicies = []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan}

// simStep is one event of a story.
type simStep struct {
	name string
	do   func(*sim)
}

func (s simStep) GoString() string { return s.name }

func (c simSetup) drawOwner(t *rapid.T) int {
	if c.Crowded || oneIn(t, 6, "another") {
		return evenly(t, simOwnerCount, "owner")
	}
	return 0
}

// openings gives the owners some children to start from.
func (c simSetup) openings() *rapid.Generator[[]simStep] {
	return rapid.Custom(func(t *rapid.T) []simStep {
		steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) simStep { return c.wantStep(t, c.drawOwner(t)) }), 3, 6).Draw(t, "wants")
		if !oneIn(t, 4, "unsettled") {
			steps = append(steps, settleStep)
		}
		return steps
	})
}

func (c simSetup) steps() *rapid.Generator[simStep] {
	return rapid.Custom(func(t *rapid.T) simStep {
		switch owner, n := c.drawOwner(t), evenly(t, 20, "step"); {
		case n < 2:
			return c.event(t, owner)
		case n < 5:
			return c.plot(t, owner)
		case n < 14: // a pass often follows an event, and may not have heard of it
			return inOrder(c.event(t, owner), c.passStep(t, owner))
		case n < 15:
			return c.passStep(t, owner)
		case n < 17:
			return inOrder(c.event(t, owner), simStep{fmt.Sprintf("owner %d is synced twice", owner), func(s *sim) { s.syncTwice(owner) }})
		case n < 19:
			return settleStep
		default:
			return inOrder(c.event(t, owner), restartStep)
		}
	})
}

func inOrder(steps ...simStep) simStep {
	return simStep{fmt.Sprintf("%#v", steps)[len("[]children_test.simStep"):], func(s *sim) {
		for _, step := range steps {
			s.play(step)
		}
	}}
}

// event draws something that a user or the garbage collector does.
func (c simSetup) event(t *rapid.T, owner int) simStep {
	switch n := evenly(t, 24, "event"); {
	case n < 6:
		return c.wantStep(t, owner)
	case n < 9:
		i := evenly(t, 4, "child")
		return simStep{fmt.Sprintf("owner %d drops its child %d", owner, i), func(s *sim) { s.dropWish(owner, i) }}
	case n < 10:
		return wantNothingStep(owner)
	case n < 11 && c.Theme != "Replace" && !c.NoFinalizer:
		return lifeStep(owner, evenly(t, 4, "child"), anyOf(t, "life", lifeRetained, ""))
	case n < 12:
		return policyStep(t, owner)
	case n < 13:
		i := evenly(t, 4, "child")
		return simStep{fmt.Sprintf("owner %d changes the content of its child %d", owner, i), func(s *sim) { s.changeContent(owner, i) }}
	case n < 16:
		return deletionStep(t, owner)
	case n < 17:
		return anyOf(t, "collector", collectStep, simStep{"the collector writes once", (*sim).collectOne})
	case n < 18:
		act := anyOf(t, "act", "touches", "touches", "recreates", "releases")
		return simStep{fmt.Sprintf("a user %s owner %d", act, owner), func(s *sim) { s.meddleWithOwner(owner, act) }}
	case n < 20:
		from, to, refs := anyOf(t, "from", simPlaces...), anyOf(t, "to", simPlaces...), oneIn(t, 2, "refs")
		return simStep{fmt.Sprintf("a user fills %s with a copy of %s (refs: %t), or else a new object", to, from, refs), func(s *sim) { s.fill(to, from, refs) }}
	}
	return meddleStep(anyOf(t, "place", simPlaces...), anyOf(t, "act", simMeddling...))
}

var (
	collectStep = simStep{"the collector runs", (*sim).collect}
	restartStep = simStep{"the controller restarts", (*sim).restart}
	settleStep  = simStep{"the controller settles", (*sim).settleAndCheck}
)

// plot draws a few steps about one child, which chance alone would seldom put in this order.
func (c simSetup) plot(t *rapid.T, owner int) simStep {
	w := c.wishes().Draw(t, "wish")
	wants := simStep{fmt.Sprintf("owner %d wants %s", owner, w), func(s *sim) { s.addWish(owner, w, true) }}
	synced := syncStep(owner, "", simInterruption{})
	switch n := evenly(t, 7, "plot"); {
	case n == 0: // the owner goes while the child is being made
		leaves := inOrder(deletionStep(t, owner), elsewhereStep(owner))
		return inOrder(wants, syncStep(owner, "", simInterruption{1 + evenly(t, 4, "request"), leaves}))
	case n == 1: // the cache has not heard of the child when it is no longer wanted
		ends := anyOf(t, "end", wantNothingStep(owner), deletionStep(t, owner))
		return inOrder(wants, synced, ends, syncStep(owner, anyOf(t, "lag", lagChildren, lagOneKind), simInterruption{}))
	case n == 2: // the owner is orphaned while the controller is down
		return inOrder(wants, settleStep, deleteOwnerStep(owner, metav1.DeletePropagationOrphan), collectStep, restartStep, synced)
	case n < 6 && c.Theme == "Retain": // the policy changes around a scale-down or a delete, and Retain may be forgotten
		life := func() simStep { return lifeStep(owner, 0, anyOf(t, "life", lifeRetained, lifeRetained, "")) }
		ends := anyOf(t, "end", wantNothingStep(owner), deletionStep(t, owner))
		return inOrder(wants, life(), policyStep(t, owner), synced, life(), anyOf(t, "between", synced, inheritStep(owner), simStep{"", func(*sim) {}}),
			ends, simStep{"the caches catch up", func(s *sim) { s.catchUp("") }}, policyStep(t, owner), syncStep(owner, lagOwners, simInterruption{}))
	case n < 5 && w.Replace != "": // the next config may differ in a CreateOnly field
		next := w
		next.Value, next.Seed, next.CreateOnly = w.Value+"+", anyOf(t, "seed", w.Seed, "z"), true
		edited := simStep{fmt.Sprintf("owner %d wants %s", owner, next), func(s *sim) { s.addWish(owner, next, true) }}
		return inOrder(wants, synced, edited, c.passStep(t, owner))
	}
	// A user changes the child, and the owner may change its mind.
	steps := []simStep{wants, synced, meddleStep(w.Place, anyOf(t, "act", freezeAct, freezeAct, holdAct, anyOf(t, "other", simMeddling...)))}
	if c.Theme == "Retain" {
		steps = append(steps, lifeStep(owner, 0, lifeRetained))
	}
	return inOrder(append(steps, settleStep)...)
}

func meddleStep(place fakeserver.Key, act simAct) simStep {
	return simStep{fmt.Sprintf("a user %s %s", act.name, place), func(s *sim) { s.meddle(place, act) }}
}

func wantNothingStep(owner int) simStep {
	return simStep{fmt.Sprintf("owner %d wants nothing", owner), func(s *sim) { s.editOwner(owner, nil) }}
}

func deletionStep(t *rapid.T, owner int) simStep {
	deletion := deleteOwnerStep(owner, anyOf(t, "policy", simPolicies...))
	return anyOf(t, "collect", deletion, inOrder(deletion, collectStep))
}

func lifeStep(owner, i int, life string) simStep {
	return simStep{fmt.Sprintf("owner %d gives its child %d the life %q", owner, i, life), func(s *sim) { s.setLife(owner, i, life) }}
}

func policyStep(t *rapid.T, owner int) simStep {
	policy := anyOf(t, "dataPolicy", "", deletesAlways, deletesAlways, deletesWithOwner)
	return simStep{fmt.Sprintf("owner %d gets the policy %q", owner, policy), func(s *sim) {
		s.policies[owner] = policy
		s.editOwner(owner, s.lastWants[owner])
	}}
}

func inheritStep(owner int) simStep {
	return simStep{fmt.Sprintf("owner %d is replaced by one that wants nothing", owner), func(s *sim) {
		s.meddleWithOwner(owner, "recreates")
		s.editOwner(owner, nil)
	}}
}

func deleteOwnerStep(owner int, policy metav1.DeletionPropagation) simStep {
	return simStep{fmt.Sprintf("owner %d is deleted (%s)", owner, policy), func(s *sim) { s.deleteOwner(owner, policy) }}
}

func (c simSetup) wantStep(t *rapid.T, owner int) simStep {
	w, first, reckless := c.wishes().Draw(t, "wish"), oneIn(t, 2, "first"), oneIn(t, 8, "reckless")
	return simStep{fmt.Sprintf("owner %d wants %s (first: %t)", owner, w, first), func(s *sim) {
		if reckless || !s.isMisuse(owner, w) {
			s.addWish(owner, w, first)
		}
	}}
}

func (c simSetup) passStep(t *rapid.T, owner int) simStep {
	lag := anyOf(t, "lag", "", "", "", lagOwners, lagChildren, lagChildren, lagOneKind, lagAll, lagEvents)
	var plan simInterruption
	if oneIn(t, 2, "interrupted") {
		plan.before = anyOf(t, "request", 1, 1, 2, 2, 2, 3, 3, 4, 5, 6)
		switch other := anyOf(t, "other", owner, owner, c.drawOwner(t)); evenly(t, 6, "interruption") {
		case 0, 1, 2:
			plan.step = c.event(t, other)
		case 3, 4:
			plan.step = inOrder(c.event(t, other), elsewhereStep(other))
		default:
			plan.step = simStep{name: "it fails"}
		}
	}
	return syncStep(owner, lag, plan)
}

func elsewhereStep(owner int) simStep {
	return simStep{fmt.Sprintf("another replica syncs owner %d", owner), func(s *sim) { s.syncElsewhere(owner) }}
}

func syncStep(owner int, lag string, plan simInterruption) simStep {
	name := fmt.Sprintf("owner %d is synced (lag: %q)", owner, lag)
	if plan.before > 0 {
		name += fmt.Sprintf(", and before request %d: %s", plan.before, plan.step.name)
	}
	return simStep{name, func(s *sim) { s.catchUp(lag); s.sync(owner, plan) }}
}
