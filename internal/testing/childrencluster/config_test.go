package childrencluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/testing/controlplane"
	"github.com/kinship/kinship/names"
)

func TestWithoutAFinalizerAChildThatGainsASecondOwnerIsAnErrorAndKeepsItsRef(t *testing.T) {
	t.Parallel()
	for name, style := range styles {
		t.Run(name, func(t *testing.T) {
			c := start(t, manager.Options{}, func(config *children.Config) { config.Finalizer = finalizers.Finalizer{} })
			c.settle(wanting(style(c.home, "a", nil)))
			child := controlplane.Await(t, admin, configMap(c.home, "a"))
			_, err := hashkey.MustNewMarker("example.com/other").Stamp(child, names.ID{Kind: "Secret", Namespace: c.home, Name: "other"}, hashkey.Adopt())
			require.NoError(t, err)
			require.NoError(t, admin.Update(t.Context(), child))
			c.awaitCached(child)

			_, _, err = c.try(style(c.home, "a", strs{"new": "content"}))
			assert.ErrorContains(t, err, "Config.Finalizer")
			controlplane.AssertUntouched(t, admin, child)
		})
	}
}

func TestTwoSetsOfOneManagerCannotWatchWithOneFinalizer(t *testing.T) {
	t.Parallel()
	c := start(t, manager.Options{})
	watch := func(finalizer finalizers.Finalizer, key string) error {
		config := configFor(c.mgr)
		config.Marker, config.Finalizer = hashkey.MustNewMarker(key), finalizer
		set, err := children.New(config)
		require.NoError(t, err)
		return set.Watch(t.Context(), c.mgr, builder.ControllerManagedBy(c.mgr).For(&corev1.ServiceAccount{}))
	}
	err := watch(finalizer, "example.com/second")
	assert.ErrorIs(t, err, hashkey.ErrInvalid)
	assert.ErrorContains(t, err, finalizer.String())
	assert.NoError(t, watch(finalizers.MustNew("example.com/third"), "example.com/third"))
}

func TestASecondSetOfOneOwnerGetsAConflictAtTheFirstOnesName(t *testing.T) {
	t.Parallel()
	for name, style := range styles {
		owner := newOwner(t)
		unwatched(t, "example.com/first")(owner, style(owner.Namespace, "a", strs{"text": "first"}))
		child := controlplane.Await(t, admin, configMap(owner.Namespace, "a"))
		_, err := unwatchedSet(t, "example.com/second").Sync(t.Context(), owner, style(owner.Namespace, "a", strs{"text": "second"}))
		assert.ErrorAs(t, err, new(*hashkey.ConflictError), name)
		unwatched(t, "example.com/second")(owner)
		controlplane.AssertUntouched(t, admin, child)
	}
}
