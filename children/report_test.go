package children_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
)

func forbidden(why string) error {
	return apierrors.NewForbidden(corev1.Resource("configmaps"), "a", errors.New(why))
}

var errStale = apierrors.NewConflict(corev1.Resource("configmaps"), "a", errors.New("it was modified"))

// failing returns a child whose mutate function returns err.
func failing(name string, err error) children.Child {
	return children.Update(&corev1.ConfigMap{ObjectMeta: named("home", name)}, func() error { return err })
}

// linger deletes an object that a finalizer holds.
func (w *world) linger(id string) {
	w.hold(id)
	require.NoError(w.t, w.Delete(w.t.Context(), objectNamed(id)))
}

func reasons(report children.Report) (all []string) {
	for _, p := range report.Problems {
		all = append(all, string(p.Reason)+" "+p.ID.Name)
	}
	return all
}

func jobWith(conditions ...batchv1.JobCondition) func(*world) []children.Child {
	return func(w *world) []children.Child {
		job := children.Apply(exampleMigration("v1").WithNamespace("home").WithName("a"), children.Await(func(*batchv1.Job) bool { return false }))
		w.sync(job)
		stored := storedA(w, &batchv1.Job{})
		stored.Status.Conditions = conditions
		require.NoError(w.t, w.Status().Update(w.t.Context(), stored))
		return []children.Child{job}
	}
}

func TestEachProblemTellsTheUserWhyAndStaysTheSame(t *testing.T) {
	type want = []children.Child
	a := want{bare(homeA)}
	for name, c := range map[string]struct {
		prepare func(*world) want
		problem string // its reason, and the name in its ID
		says    string
	}{
		"a write is refused":      {func(w *world) want { w.refuse("apply", forbidden("over quota")); return a }, "Failed a", "over quota"},
		"a mutate function fails": {func(*world) want { return want{failing("a", errors.New("no such size"))} }, "Failed a", "no such size"},
		"a field is immutable":    {func(w *world) want { w.sync(immutable(v1)); return want{immutable(v2)} }, "Failed a", "immutable"},
		"a delete is refused":     {func(w *world) want { w.sync(a...); w.refuse("delete", forbidden("no role")); return nil }, "Failed a", "no role"},
		"a child is wanted twice": {func(*world) want { return append(a, a...) }, "Failed app", "its log"},
		"the finalizer is refused": {func(w *world) want {
			w.refuse("patch Deployment", forbidden("no role"))
			return want{bare(awayA), bare("ConfigMap/away/b")}
		}, "Failed app", "no role"},
		"a list is refused": {func(w *world) want {
			w.sync(bare(awayA))
			w.owner = w.terminate(w.owner)
			w.refuse("list", forbidden("no role"))
			return nil
		}, "Failed app", "no role"},
		"a refusal is long": {func(w *world) want {
			w.refuse("apply", forbidden(strings.Repeat("é", 3000)+" the cause"))
			return a
		}, "Failed a", "the cause"},
		"a user has the name": {func(w *world) want { create(w, objectNamed(homeA)); return a }, "Conflict a", "delete or rename"},
		"another owner has the name": {func(w *world) want {
			w.syncFor(w.newOwner("home", "second"), bare(awayA))
			return want{bare(awayA)}
		}, "Conflict a", "home/second"},
		"another controller has the name": {func(w *world) want {
			obj := objectNamed(homeA)
			obj.SetOwnerReferences([]metav1.OwnerReference{refTo("StatefulSet", "db", "1", true)})
			create(w, obj)
			return a
		}, "Conflict a", "StatefulSet db"},
		"a Job has failed":        {jobWith(batchv1.JobCondition{Type: "Failed", Status: "True", Reason: "BackoffLimitExceeded"}), "Stalled a", "BackoffLimitExceeded"},
		"a Job runs":              {jobWith(batchv1.JobCondition{Type: "Failed", Status: "False", Reason: "Retrying"}), "NotReady a", "Retrying"},
		"a kept child is missing": {func(*world) want { return want{byKeep("home", "a", nil, children.Await(isReady))} }, "NotReady a", "does not exist"},
		"a label proves too little": {func(w *world) want {
			withLegacy(false)(&w.config)
			w.restart()
			w.createLegacy("away", "a")
			return nil
		}, "Suspect a", "delete it"},
		"a wanted child lingers":    {func(w *world) want { w.sync(a...); w.linger(homeA); return a }, "Terminating a", "other.example/hold"},
		"an unwanted child lingers": {func(w *world) want { w.sync(a...); w.linger(homeA); return nil }, "Terminating a", "other.example/hold"},
		"an earlier owner's child": {func(w *world) want {
			w.sync(a...)
			w.dropOwner()
			w.owner = w.newOwner("home", "app")
			return a
		}, "Terminating a", "garbage collector"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, ofKinds(&corev1.ConfigMap{}, &batchv1.Job{}))
			want := c.prepare(w)
			w.takeEvents()
			report, err := w.try(want...)
			require.Equal(t, []string{c.problem}, reasons(report))
			p := report.Problems[0]
			assert.Contains(t, p.Message, c.says)
			assert.Contains(t, p.Message, p.ID.String())
			assert.NotRegexp(t, `^children:|children\.\w|hashkey|ownership|Config\.|Adopt|Marker|Sync|mutate`, p.Message)
			assert.True(t, len(p.Message) <= 1024 && utf8.ValidString(p.Message), p.Message)

			isError := p.Reason == children.ReasonFailed || p.Reason == children.ReasonConflict
			assert.Equal(t, isError, err != nil, err)
			var events []string
			if isError || p.Reason == children.ReasonStalled || p.Reason == children.ReasonSuspect {
				events = []string{fmt.Sprint("Warning ", p.Reason, " ", p.Message)}
			}
			assert.Equal(t, events, w.takeEvents())

			for range 2 {
				condition, ok := report.Condition("Ready", 7)
				assert.True(t, ok)
				assert.Equal(t, metav1.Condition{Type: "Ready", Status: "False", ObservedGeneration: 7, Reason: string(p.Reason), Message: p.Message}, condition)
				w.restart()
				report, _ = w.try(want...)
			}
		})
	}
}

func TestProblemsAreWorstFirstAndThenInTheOrderOfWant(t *testing.T) {
	w := newWorld(t)
	w.sync(bare("ConfigMap/home/going"), bare("ConfigMap/home/old"))
	w.linger("ConfigMap/home/going")
	create(w, objectNamed("ConfigMap/home/taken"))
	report, _ := w.try(failing("stale", errStale), bare("ConfigMap/home/going"), bare("ConfigMap/home/taken"), failing("z", assert.AnError),
		failing("b", assert.AnError), bare(homeA, children.Await(isReady)), bare("ConfigMap/home/later"))
	require.Equal(t, []string{
		"Failed z", "Failed b", "Conflict taken", "NotReady a", "Terminating going", "HeldBack later", "HeldBack old", "Stale stale",
	}, reasons(report))
	assert.Contains(t, report.Problems[5].Message, homeA)
	assert.Contains(t, report.Problems[6].Message, homeA)
	condition, _ := report.Condition("Ready", 1)
	assert.Equal(t, report.Problems[0].Message+" (and 6 more)", condition.Message, "a stale read is not counted")
}

func TestOnlyAPassWhoseErrorsAreAllStaleReadsIsAConflictAndHasNoCondition(t *testing.T) {
	stale := failing("stale", errStale)
	for name, c := range map[string]struct {
		other     children.Child
		onlyStale bool
	}{
		"a child that is fine":    {bare(homeA), true},
		"a second stale read":     {failing("a", errStale), true},
		"an awaited child":        {bare(homeA, children.Await(isReady)), true},
		"a refusal":               {failing("a", forbidden("no role")), false},
		"an error with no status": {failing("a", assert.AnError), false},
		"a name that is taken":    {bare("ConfigMap/home/taken"), false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			create(w, objectNamed("ConfigMap/home/taken"))
			report, err := w.try(stale, c.other)
			require.ErrorIs(t, err, errStale)
			assert.Equal(t, c.onlyStale, apierrors.IsConflict(fmt.Errorf("wrapped: %w", err)))
			assert.Equal(t, name == "a refusal", apierrors.IsForbidden(err))
			_, ok := report.Condition("Ready", 1)
			assert.Equal(t, c.onlyStale, !ok)
		})
	}
}

func TestAPassThatReturnsAnErrorIsNeverSynced(t *testing.T) {
	for name, pass := range map[string]func(*world) (children.Report, error){
		"a nil Set":    func(w *world) (children.Report, error) { return (*children.Set)(nil).Sync(w.t.Context(), w.owner) },
		"a nil owner":  func(w *world) (children.Report, error) { return w.set.Sync(w.t.Context(), nil) },
		"a zero Child": func(w *world) (children.Report, error) { return w.try(children.Child{}) },
	} {
		report, err := pass(newWorld(t))
		require.ErrorIs(t, err, hashkey.ErrInvalid, name)
		condition, ok := report.Condition("Ready", 1)
		assert.True(t, ok && condition.Status == metav1.ConditionFalse && condition.Reason == "Failed", "%s: %v", name, condition)
	}
}

func TestADeleteThatSucceedsLaterInThePassLeavesTheErrorAndTheProblemsInStep(t *testing.T) {
	w := newWorld(t)
	w.sync(bare(homeA), bare(awayA))
	w.before = func(request string) error {
		if request == "delete "+homeA && w.count(request) == 1 {
			return assert.AnError
		}
		return nil
	}
	report, err := w.try()
	assert.Equal(t, err != nil, report.Problems != nil, "error %v, problems %v", err, report.Problems)
}

func TestTheConditionIsTheSameInWhateverOrderACacheListsChildren(t *testing.T) {
	o := newOperator(t)
	o.sync(bareAll(configMapIDs("home", 20))...)
	for _, id := range configMapIDs("home", 20) {
		o.linger(id)
	}
	o.run(nil)
	first, _ := o.sync().Condition("Ready", 1)
	assert.Contains(t, first.Message, "and 19 more")
	for range 10 {
		again, _ := o.sync().Condition("Ready", 1)
		assert.Equal(t, first, again)
	}
}
