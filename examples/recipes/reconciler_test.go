//go:build cluster

package recipes

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// recipe is an operator whose reconciler is a recipe. It sees only the two namespaces of its test.
type recipe struct {
	controlplane.Operator
	reconciler
	t          *testing.T
	home, away string
	options    ctrl.Options

	last atomic.Pointer[recipePass]
}

type shop = *unstructured.Unstructured

func specOf(owner shop, field string) string {
	value, _, _ := unstructured.NestedString(owner.Object, "spec", field)
	return value
}

type recipePass struct {
	generation int64
	err        error
}

func newRecipe(t *testing.T, granted ...rules) *recipe {
	r := &recipe{t: t, home: controlplane.Namespace(t, admin), away: controlplane.Namespace(t, admin)}
	r.User = userWith(t, adminConfig, granted...).Impersonate.UserName
	r.options.Cache.DefaultNamespaces = map[string]cache.Config{r.home: {}, r.away: {}}
	return r
}

// start runs pass for each Shop. The children are ConfigMaps, unless configure says otherwise.
func (r *recipe) start(pass func(context.Context, shop) (ctrl.Result, error), configure ...func(ctrl.Manager, *children.Config)) {
	r.Start(r.t, adminConfig, r.options, func(mgr ctrl.Manager) (err error) {
		owner := newShop()
		config := children.Config{
			Owner: owner, Kinds: []client.Object{&corev1.ConfigMap{}}, Marker: hashkey.MustNewMarker("example.com/owner"), Finalizer: finalizer,
			Client: mgr.GetClient(), Live: mgr.GetAPIReader(),
		}
		for _, edit := range configure {
			edit(mgr, &config)
		}
		r.Client, r.live = mgr.GetClient(), mgr.GetAPIReader()
		r.children, err = children.New(config)
		require.NoError(r.t, err)

		b := builderFor(mgr, owner)
		require.NoError(r.t, r.children.Watch(r.t.Context(), mgr, b))
		return b.Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
			owner := newShop()
			if err := mgr.GetCache().Get(ctx, req.NamespacedName, owner); err != nil {
				return ctrl.Result{}, client.IgnoreNotFound(err)
			}
			result, err := pass(ctx, owner)
			r.last.Store(&recipePass{owner.GetGeneration(), err})
			return result, err
		}))
	})
}

func (r *recipe) createOwner(name string, spec strs) shop {
	owner := object(shopKind, r.home, name)
	require.NoError(r.t, unstructured.SetNestedStringMap(owner.Object, spec, "spec"))
	return controlplane.Create(r.t, admin, owner)
}

// awaitGeneration waits for a pass that saw the owner's generation and returned an error with the text, or none for "".
func (r *recipe) awaitGeneration(owner client.Object, errorText string) {
	r.t.Helper()
	controlplane.Eventually(r.t, func(c *assert.CollectT) {
		last := r.last.Load()
		require.NotNil(c, last)
		require.GreaterOrEqual(c, last.generation, owner.GetGeneration())
		if errorText == "" {
			assert.NoError(c, last.err)
		} else {
			assert.ErrorContains(c, last.err, errorText)
		}
	})
}
