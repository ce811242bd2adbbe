package children_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
)

// onLiveList sees each list that the Set makes through Live, and can answer it.
func onLiveList(see func(client.ObjectList, *client.ListOptions) (answered bool, err error)) func(*children.Config) {
	return func(c *children.Config) {
		c.Live = interceptor.NewClient(c.Live.(client.WithWatch), interceptor.Funcs{
			List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
				if answered, err := see(list, (&client.ListOptions{}).ApplyOptions(opts)); answered {
					return err
				}
				return c.List(ctx, list, opts...)
			},
		})
	}
}

// underRoles forbids each live list outside the namespaces home and away.
var underRoles = onLiveList(func(_ client.ObjectList, options *client.ListOptions) (bool, error) {
	return options.Namespace != "home" && options.Namespace != "away", apierrors.NewForbidden(corev1.Resource("configmaps"), "", assert.AnError)
})

func TestNamespacesBoundEveryList(t *testing.T) {
	onBothReaders(t, "", func(t *testing.T, indexed bool) {
		w := newWorld(t, underRoles)
		w.syncFor(w.newOwner("elsewhere", "app"), byUpdate("away", "of-an-unseen-owner", v1))
		w.sync(byUpdate("away", "a", v1))
		w.owner = w.terminate(w.owner)
		_, err := w.try()
		assert.ErrorContains(t, err, "Config.Namespaces")

		w.config.Namespaces = []string{"home", "away", "home"}
		w.restart()
		if indexed {
			require.NoError(t, watchWithoutEvents(t.Context(), w.set, w.Cluster, w.Cluster))
			children.SeeOwner(w.set, w.owner)
		}
		assert.Equal(t, ids("away/a"), w.sync().Deleted)
		assert.Equal(t, 4, w.count("list"), "two namespaced kinds in two namespaces")
		assert.False(t, w.exists(w.owner))

		w.owner = w.newOwner("home", "app")
		w.sync(byUpdate("away", "stray", v1))
		w.dropOwner()
		strays, err := w.set.Strays(t.Context())
		require.NoError(t, err)
		require.Len(t, strays, 1)
		assert.Equal(t, "stray", strays[0].GetName())
	})
}

func TestAChildOrOwnerOutsideNamespacesIsAnErrorBeforeAnyWrite(t *testing.T) {
	w := newWorld(t, func(c *children.Config) { c.Namespaces = []string{"home"} })
	for _, child := range []children.Child{byUpdate("away", "a", v1), children.Update(&rbacv1.ClusterRole{ObjectMeta: named("", "r")}, nil)} {
		_, err := w.try(byUpdate("home", "a", v1), child)
		assert.ErrorIs(t, err, hashkey.ErrInvalid)
		assert.ErrorContains(t, err, "outside Config.Namespaces")
		assert.Empty(t, w.requests)
	}
	_, err := w.set.Sync(t.Context(), w.newOwner("away", "app"))
	assert.ErrorIs(t, err, hashkey.ErrInvalid)
}

// mappedClient is a client with another mapper.
type mappedClient struct {
	client.Client
	mapper meta.RESTMapper
}

func (c mappedClient) RESTMapper() meta.RESTMapper { return c.mapper }

func TestAVersionThatIsNoLongerServedIsNotTakenForAnAbsentKind(t *testing.T) {
	v2 := schema.GroupVersionKind{Group: "example.com", Version: "v2", Kind: "Monitor"}
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{v2.GroupVersion()})
	mapper.Add(v2, meta.RESTScopeNamespace)
	served := true
	w := newWorld(t, onLiveList(func(list client.ObjectList, _ *client.ListOptions) (bool, error) {
		return served && list.GetObjectKind().GroupVersionKind().Version == "v2", nil
	}), func(c *children.Config) {
		c.Kinds = append(c.Kinds, untyped("example.com/v1", "Monitor", "", ""))
		c.Client = mappedClient{c.Client, meta.MultiRESTMapper{c.Client.RESTMapper(), mapper}}
	})
	const cause = "the server has Monitor.example.com in v2, but not in v1"
	_, err := w.try(byUpdate("away", "a", v1))
	assert.ErrorContains(t, err, cause)
	_, err = w.set.Strays(t.Context())
	assert.ErrorContains(t, err, cause)
	w.owner = w.terminate(w.owner)
	_, err = w.try()
	assert.ErrorContains(t, err, cause)
	assert.True(t, w.exists(w.owner))

	served = false // and the mapper doesn't know yet
	w.sync()
	assert.False(t, w.exists(w.owner))
}
