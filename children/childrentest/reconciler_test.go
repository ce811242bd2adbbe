package childrentest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children/childrentest"
)

func TestAReconcilerThatCannotSettleFails(t *testing.T) {
	count := func(ctx context.Context, c client.Client, owner *corev1.ConfigMap) error {
		metav1.SetMetaDataAnnotation(&owner.ObjectMeta, "version", owner.ResourceVersion)
		return c.Update(ctx, owner)
	}
	for name, c := range map[string]struct {
		step func(context.Context, client.Client, *corev1.ConfigMap) error
		want string
	}{
		"a change on each pass": {count, "clean run: ConfigMap/shop/web is written again and again"},
		"a loop of changes in one pass": {func(ctx context.Context, c client.Client, owner *corev1.ConfigMap) error {
			for ctx.Err() == nil {
				_ = count(ctx, c, owner)
			}
			return nil
		}, "clean run: ConfigMap/shop/web is written again and again"},
		"an error": {func(context.Context, client.Client, *corev1.ConfigMap) error {
			return errors.New("no luck")
		}, "clean run: ConfigMap/shop/web gets an error on every pass: no luck"},
		"a delete of the owner": {func(ctx context.Context, c client.Client, owner *corev1.ConfigMap) error {
			return c.Delete(ctx, owner)
		}, "ConfigMap/shop/web is somebody else's, and was deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			require.ErrorContains(t, childrentest.TestReconciler(t.Context(), then(c.step)), c.want)
		})
	}
}

func TestAPassThatBlocksFailsAndEndsTheRun(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	for name, block := range map[string]func(context.Context){
		"until its context ends": func(ctx context.Context) { <-ctx.Done() },
		"whatever its context":   func(context.Context) { <-release },
	} {
		t.Run(name, func(t *testing.T) {
			err := childrentest.RunWithPassTimeout(t.Context(), then(func(ctx context.Context, _ client.Client, _ *corev1.ConfigMap) error {
				block(ctx)
				return nil
			}), 20*time.Millisecond)
			require.ErrorContains(t, err, "clean run: ConfigMap/shop/web has a pass that does not return: it was given 20ms")
			require.ErrorContains(t, err, "no further hazard was tried")
		})
	}
}

func TestACanceledRunReturnsTheContextsError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	passes := 0
	err := childrentest.TestReconciler(ctx, then(func(ctx context.Context, _ client.Client, _ *corev1.ConfigMap) error {
		if passes++; passes == 20 {
			cancel()
		}
		return ctx.Err()
	}))
	require.ErrorIs(t, err, context.Canceled)
	require.Empty(t, failed(err.Error()))
}

func TestAScenarioThatCanShowNothingIsAnError(t *testing.T) {
	for want, spoil := range map[string]func(*childrentest.Scenario){
		"needs an Owner":     func(s *childrentest.Scenario) { s.Owner = nil },
		"and a New function": func(s *childrentest.Scenario) { s.New = nil },
		"New returned nil": func(s *childrentest.Scenario) {
			s.New = func(client.Client, client.Reader) reconcile.Reconciler { return nil }
		},
		"nil or not a pointer":           func(s *childrentest.Scenario) { s.Owner = (*corev1.ConfigMap)(nil) },
		"no kind is registered":          func(s *childrentest.Scenario) { s.Scheme = runtime.NewScheme() },
		"already exists":                 func(s *childrentest.Scenario) { s.Objects = []client.Object{s.Owner} },
		"needs a name":                   func(s *childrentest.Scenario) { s.Owner.SetName(""); s.Owner.SetGenerateName("web-") },
		"created no child":               func(s *childrentest.Scenario) { s.Owner.(*corev1.ConfigMap).Data, s.Edit = nil, nil },
		"wants every child after":        func(s *childrentest.Scenario) { s.Shrink = func(client.Object) {} },
		"Edit changes nothing":           func(s *childrentest.Scenario) { s.Edit = func(client.Object) {} },
		"Protect must change the owner":  func(s *childrentest.Scenario) { s.Protect, s.Retained = func(client.Object) {}, isClaim },
		"needs Scenario.Retained":        func(s *childrentest.Scenario) { s.Protect = upgrade },
		"changed the owner's name":       func(s *childrentest.Scenario) { s.Shrink = func(o client.Object) { o.SetName("other") } },
		`"crash", which is not a hazard`: func(s *childrentest.Scenario) { s.Skip = []childrentest.Hazard{"crash"} },
		"leaves no hazard to try":        func(s *childrentest.Scenario) { s.Skip, s.Shrink = allBut(childrentest.UnwantedChild), nil },
	} {
		t.Run(want, func(t *testing.T) {
			s := carefulScenario("")
			spoil(&s)
			require.ErrorContains(t, childrentest.TestReconciler(t.Context(), s), want)
		})
	}
}

func TestARunIsDeterministicAndLeavesTheScenarioAlone(t *testing.T) {
	s := carefulScenario(childrentest.RewoundCache)
	s.Objects = []client.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}}
	first := childrentest.TestReconciler(t.Context(), s)
	require.Error(t, first)
	assert.EqualError(t, childrentest.TestReconciler(t.Context(), s), first.Error())
	assert.Equal(t, carefulScenario("").Owner, s.Owner)
	assert.Equal(t, metav1.ObjectMeta{Name: "shop"}, s.Objects[0].(*corev1.Namespace).ObjectMeta)
}
