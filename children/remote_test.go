package children_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/ownership"
)

func in(remote *world) func(*children.Config) {
	return func(c *children.Config) {
		c.Remote = &children.Remote{Client: remote.config.Client, Live: remote.config.Live}
	}
}

func TestRemoteChildrenHaveNoRefAndGoWithTheirOwner(t *testing.T) {
	inBothStyles(t, func(t *testing.T, remote *world, child style) {
		w := newWorld(t, in(remote))
		w.sync(child("home", "a", v1))
		assert.Nil(t, w.read("home", "a"))
		assert.Empty(t, remote.read("home", "a").OwnerReferences)

		w.owner = w.terminate(w.owner)
		remote.refuse("", assert.AnError)
		_, err := w.try()
		assert.ErrorIs(t, err, assert.AnError)
		assert.True(t, w.exists(w.owner))
		remote.before = nil
		assert.Equal(t, ids("home/a"), w.sync().Deleted)
		assert.False(t, w.exists(w.owner))
	})
}

func TestNoRefInARemoteClusterIsTheOwners(t *testing.T) {
	remote := newWorld(t)
	w := newWorld(t, in(remote))
	theirs := &corev1.ConfigMap{ObjectMeta: named("home", "a")}
	theirs.OwnerReferences = []metav1.OwnerReference{refTo("Deployment", "app", w.owner.UID, true)}
	create(remote, theirs)
	_, err := w.try(byUpdate("home", "a", v1, children.Adopt()))
	var controlled *ownership.ControlledError
	assert.ErrorAs(t, err, &controlled)
}

func TestStraysOfARemoteSetHaveNoOwnerInTheLocalCluster(t *testing.T) {
	remote := newWorld(t) // it has a namesake of the owner
	w := newWorld(t, in(remote))
	w.sync(byUpdate("home", "a", v1))
	w.dropOwner()
	strays, err := w.set.Strays(t.Context())
	require.NoError(t, err)
	assert.Len(t, strays, 1)
}

func TestWatchFollowsARemoteCacheFromTheFirstPass(t *testing.T) {
	remote := newOperator(t)
	remote.unserved.Store(ptr.To("Secret"))
	remote.run(nil)
	o := newOperator(t, in(remote.world))
	assert.ErrorIs(t, o.set.Watch(t.Context(), o.mgr, builder.ControllerManagedBy(o.mgr)), hashkey.ErrInvalid)

	o.config.Remote.Cache, o.config.Marker = remote.mgr.GetCache(), hashkey.MustNewMarker("example.com/remote")
	o.restart()
	o.run(func() []children.Child { return []children.Child{byApply("home", "a", v1)} })
	remote.awaitData("home", "a", v1)
	remote.edit("home", "a", func(obj *corev1.ConfigMap) { obj.Data = v2 })
	remote.awaitData("home", "a", v1)
	o.deleteOwner(metav1.DeletePropagationBackground)
	o.eventually("the owner is gone", func() bool { return !o.exists(o.owner) })
	assert.Nil(t, remote.read("home", "a"))
}

func TestARemoteClusterThatHasJustDeniedAKindKeepsTheFinalizer(t *testing.T) {
	w := newWorld(t, in(newWorld(t)), func(c *children.Config) { c.Kinds = append(c.Kinds, untyped("example.com/v1", "Monitor", "", "")) })
	w.sync(byUpdate("home", "a", v1))
	w.owner = w.terminate(w.owner)
	_, err := w.try()
	assert.ErrorContains(t, err, "may still be starting")
	assert.True(t, w.exists(w.owner))

	children.Age(w.set, time.Minute)
	w.sync()
	assert.False(t, w.exists(w.owner))
}
