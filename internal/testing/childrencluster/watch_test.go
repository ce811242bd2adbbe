package childrencluster

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

func TestAManagerThatMayNotListAKindEndsWithAnErrorThatNamesIt(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.also(func(config *children.Config) { config.Kinds = []client.Object{&corev1.ConfigMap{}, &batchv1.CronJob{}} })
	config := rest.CopyConfig(adminConfig)
	config.Impersonate.UserName = o.User
	options := manager.Options{Metrics: server.Options{BindAddress: "0"}}
	options.Cache.DefaultNamespaces = map[string]cache.Config{o.home: {}}
	options.Controller.SkipNameValidation, options.Controller.CacheSyncTimeout = ptr.To(true), 3*time.Second
	mgr, err := manager.New(config, options)
	require.NoError(t, err)
	b := builder.ControllerManagedBy(mgr).For(o.shop(""))
	require.NoError(t, o.watch(mgr, b))
	require.NoError(t, b.Complete(reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) { return reconcile.Result{}, nil })))

	ended := make(chan error, 1)
	go func() { ended <- mgr.Start(t.Context()) }()
	select {
	case err := <-ended:
		assert.ErrorContains(t, err, "CronJob")
	case <-time.After(time.Minute):
		t.Error("the manager has not ended")
	}
}

func TestWatchWorksWhenItIsCalledAgainAfterAFailure(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	var down atomic.Bool
	o.Refuse = func(*http.Request) bool { return down.Load() }
	o.runReconciler(func(mgr manager.Manager, b *builder.Builder) error {
		down.Store(true)
		require.ErrorContains(t, o.watch(mgr, b), "can't watch")
		down.Store(false)
		return o.set.Watch(t.Context(), mgr, b)
	}, func(ctx context.Context, owner shop) error { return o.sync(ctx, owner, o.childAway(owner)) })
	owner, child := o.create("a"), configMap(o.away, "a")
	o.awaitIdle(owner)
	require.NoError(t, admin.Delete(t.Context(), child))
	controlplane.Await(t, admin, child)
}
