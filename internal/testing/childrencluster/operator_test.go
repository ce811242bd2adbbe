package childrencluster

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimecontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// shop is an owner of the custom kind Shop.
type shop = *unstructured.Unstructured

// operator is a controller that runs by itself, and reconciles the Shops in its home.
type operator struct {
	*controlplane.Operator
	t          testing.TB
	home, away string

	// A test may set these before it calls run.
	kind      string // of the owners
	workers   int
	retry     workqueue.TypedRateLimiter[reconcile.Request]
	options   manager.Options
	configure func(manager.Manager, *children.Config) error

	mgr      manager.Manager
	set      *children.Set
	outcomes sync.Map // an outcome by the owner's name
}

// outcome is what an owner's last pass returned.
type outcome struct {
	report children.Report
	err    error
}

func newOperator(t testing.TB) *operator {
	return &operator{
		Operator: &controlplane.Operator{User: "controller"}, t: t, kind: "Shop",
		home: controlplane.Namespace(t, admin), away: controlplane.Namespace(t, admin),
	}
}

// run starts a manager whose reconciler gives Sync what want returns.
func (o *operator) run(want func(shop) []children.Child) {
	o.runReconciler(o.watch, func(ctx context.Context, owner shop) error { return o.sync(ctx, owner, want(owner)) })
}

func (o *operator) watch(mgr manager.Manager, b *builder.Builder) (err error) {
	config := configFor(mgr)
	config.Owner = o.shop("")
	if o.configure != nil {
		if err := o.configure(mgr, &config); err != nil {
			return err
		}
	}
	if o.set, err = children.New(config); err != nil {
		return err
	}
	return o.set.Watch(o.t.Context(), mgr, b)
}

func (o *operator) sync(ctx context.Context, owner shop, want []children.Child) error {
	report, err := o.set.Sync(ctx, owner, want...)
	o.outcomes.Store(owner.GetName(), outcome{report, err})
	return err
}

func (o *operator) runReconciler(setUp func(manager.Manager, *builder.Builder) error, pass func(context.Context, shop) error) {
	o.outcomes.Clear()
	o.Start(o.t, adminConfig, o.options, func(mgr manager.Manager) error {
		o.mgr = mgr
		b := builder.ControllerManagedBy(mgr).For(o.shop("")).WithEventFilter(predicate.GenerationChangedPredicate{}).
			WithOptions(runtimecontroller.Options{MaxConcurrentReconciles: o.workers, RateLimiter: o.retry})
		if err := setUp(mgr, b); err != nil {
			return err
		}
		return b.Complete(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			owner := o.shop("")
			if err := mgr.GetCache().Get(ctx, req.NamespacedName, owner); err != nil || req.Namespace != o.home {
				return reconcile.Result{}, client.IgnoreNotFound(err)
			}
			return reconcile.Result{}, pass(ctx, owner)
		}))
	})
}

func (o *operator) shop(name string) shop { return custom(o.kind, o.home, name) }

func (o *operator) create(name string) shop { return controlplane.Create(o.t, admin, o.shop(name)) }

// setSpec merges JSON into an owner's spec.
func (o *operator) setSpec(owner shop, format string, args ...any) {
	controlplane.Patch(o.t, admin, owner, `{"spec":`+fmt.Sprintf(format, args...)+`}`)
}

func specOf(owner shop, field string) string {
	value, _, _ := unstructured.NestedString(owner.Object, "spec", field)
	return value
}

// awaitPass waits until the owner's last pass satisfies check.
func (o *operator) awaitPass(owner shop, check func(*assert.CollectT, children.Report, error)) {
	o.t.Helper()
	controlplane.Eventually(o.t, func(collect *assert.CollectT) {
		last, ok := o.outcomes.Load(owner.GetName())
		require.True(collect, ok, "no pass has run")
		check(collect, last.(outcome).report, last.(outcome).err)
	})
}

// awaitIdle waits for a pass that has nothing to do.
func (o *operator) awaitIdle(owner shop) {
	o.t.Helper()
	o.awaitPass(owner, func(collect *assert.CollectT, report children.Report, err error) {
		assert.NoError(collect, err)
		assert.Zero(collect, report)
	})
}

// awaitError waits for a pass whose error has each of the texts.
func (o *operator) awaitError(owner shop, texts ...string) {
	o.t.Helper()
	o.awaitPass(owner, func(collect *assert.CollectT, _ children.Report, err error) {
		for _, text := range texts {
			assert.ErrorContains(collect, err, text)
		}
	})
}

// childAway wants one ConfigMap that only the finalizer holds.
func (o *operator) childAway(owner shop) []children.Child {
	return []children.Child{byUpdate(o.away, owner.GetName(), nil)}
}

func wantingAlways(want ...children.Child) func(shop) []children.Child {
	return func(shop) []children.Child { return want }
}

// byPolicy is a DeleteData that goes by a Shop's spec.
func byPolicy(owner, _ client.Object) bool { return specOf(owner.(shop), "deletionPolicy") == "Delete" }

func always(_, _ client.Object) bool { return true }

func (o *operator) setDeleteData(deleteData func(owner, child client.Object) bool) {
	o.configure = func(_ manager.Manager, config *children.Config) error {
		config.DeleteData = deleteData
		return nil
	}
}

// also adds an edit of the Config to those that the operator has.
func (o *operator) also(edit func(*children.Config)) {
	earlier := o.configure
	o.configure = func(mgr manager.Manager, config *children.Config) (err error) {
		if earlier != nil {
			err = earlier(mgr, config)
		}
		edit(config)
		return err
	}
}

func retryEvery(delay time.Duration) workqueue.TypedRateLimiter[reconcile.Request] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](delay, delay)
}
