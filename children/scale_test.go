package children_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kinship/kinship/children"
)

func configMapIDs(namespace string, n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprintf("ConfigMap/%s/c-%d", namespace, i))
	}
	return all
}

func TestThousandsOfFailuresMakeShortTextsAndFewEvents(t *testing.T) {
	const n = 5000
	w := newWorld(t)
	w.before = func(request string) error { return forbidden(request + strings.Repeat(" no", 1000)) }
	report, err := w.try(bareAll(configMapIDs("home", n))...)
	require.Len(t, report.Problems, n)
	assert.Less(t, len(err.Error()), 11_000)
	assert.Contains(t, err.Error(), "4995 more")
	condition, _ := report.Condition("Ready", 1)
	assert.Less(t, len(condition.Message), 1100)
	assert.Contains(t, condition.Message, "4999 more")
	events := w.takeEvents()
	require.Len(t, events, 6)
	assert.Contains(t, events[5], "4995 more")

	var joined interface{ Unwrap() []error }
	require.ErrorAs(t, err, &joined)
	require.Len(t, joined.Unwrap(), n)
	for i, one := range joined.Unwrap() {
		var refusal *apierrors.StatusError
		require.ErrorAs(t, one, &refusal)
		require.Contains(t, refusal.Error(), fmt.Sprintf("/c-%d ", i))
	}
}

func TestFailingChildrenBesideRetainedOnesTakeLinearTime(t *testing.T) {
	perChild := func(n int) time.Duration {
		w := newWorld(t, deleting(always))
		w.sync(bareAll(configMapIDs("away", n), children.Retain())...)
		var want []children.Child
		for i := range n {
			want = append(want, failing(fmt.Sprint(i), assert.AnError))
		}
		var times []time.Duration
		for range 3 {
			start := time.Now()
			report, _ := w.try(want...)
			times = append(times, time.Since(start))
			require.Len(t, report.Problems, 2*n)
		}
		return slices.Min(times) / time.Duration(n)
	}
	few, many := perChild(100), perChild(2000)
	t.Log(few, many)
	assert.Less(t, many, 5*few, "growth as the square would take 20 times as long for each child")
}

func TestChildrenThatFinishTerminatingOneByOneCostFewLiveLists(t *testing.T) {
	w, all := newWorld(t).watched(), configMapIDs("away", 40)
	w.sync(bareAll(all)...)
	for _, id := range all {
		w.hold(id)
	}
	w.owner = w.terminate(w.owner)
	children.SeeOwner(w.set, w.owner)
	lists := 0
	for i, id := range all {
		assert.Len(t, w.sync().Problems, len(all)-i)
		lists += w.count("list")
		w.patchAsUser(objectNamed(id), `{"metadata":{"finalizers":null}}`)
	}
	w.sync()
	assert.False(t, w.exists(w.owner))
	assert.LessOrEqual(t, lists+w.count("list"), 3*len(w.config.Kinds))
}

func TestAPassEndsWhenItsContextIsCancelled(t *testing.T) {
	want := bareAll(configMapIDs("home", 200))
	for _, verb := range []string{"apply", "delete"} {
		w := newWorld(t)
		if verb == "delete" {
			w.sync(want...)
			want, w.requests = nil, nil
		}
		ctx, cancel := context.WithCancel(t.Context())
		w.once(verb, cancel)
		report, err := w.set.Sync(ctx, w.owner, want...)
		require.ErrorIs(t, err, context.Canceled)
		assert.Len(t, w.writes(), 1, verb)
		assert.NotEmpty(t, report.Problems, verb)
	}
}
