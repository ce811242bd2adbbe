package children_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
	kinlabels "github.com/kinship/kinship/labels"
	"github.com/kinship/kinship/ownership"
)

func TestASharedChildGoesWithItsLastOwner(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		var owners []*appsv1.Deployment
		for i := range 6 {
			owners = append(owners, w.newOwner(fmt.Sprint("team-", i), "app"))
			w.syncFor(owners[i], child("team-0", "shared", v1, children.Shared()))
		}
		w.syncFor(owners[2], child("team-0", "shared", v2, children.Shared()))
		shared := w.read("team-0", "shared")
		assert.Empty(t, shared.OwnerReferences)
		assert.Contains(t, shared.Labels, markerKey, "a cache may be filtered by it")
		assert.Empty(t, kinlabels.Inherit(shared.Labels))
		assert.Empty(t, kinlabels.Inherit(shared.Annotations))
		for i, owner := range owners {
			now := w.read("team-0", "shared")
			assert.Len(t, hashkey.Stamps(now), 6-i)
			assert.Len(t, now.Labels, 7-i)
			w.syncFor(owner)
			assert.Empty(t, owner.Finalizers)
		}
		assert.Nil(t, w.read("team-0", "shared"))
	})
}

func TestAnOwnerThatJoinsAsTheLastLeavesKeepsTheChild(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		w.sync(child("away", "shared", v1, children.Shared()))
		w.once("delete", func() {
			w.restart() // another replica, which doesn't wait for its turn
			w.syncFor(w.newOwner("home", "second"), child("away", "shared", v1, children.Shared()))
		})
		_, err := w.try()
		assert.Error(t, err)
		w.sync()
		assert.Len(t, hashkey.Stamps(w.read("away", "shared")), 1)
	})
}

func TestOfTwoOwnersThatLeaveAtOnceOneDeletesTheChild(t *testing.T) {
	w := newWorld(t)
	second := w.newOwner("home", "second")
	w.sync(byUpdate("away", "shared", v1, children.Shared()))
	w.syncFor(second, byUpdate("away", "shared", v1, children.Shared()))
	w.freezeCache()
	w.syncFor(second)
	assert.Equal(t, ids("away/shared"), w.sync().Deleted)
}

func TestAnOwnerJoinsOnlyWhatItsSetShares(t *testing.T) {
	shareIn := func(edit func(*children.Config)) func(*world) {
		return func(w *world) {
			config := w.config
			edit(&config)
			other, err := children.New(config)
			require.NoError(w.t, err)
			owner := config.Owner.DeepCopyObject().(client.Object)
			owner.SetNamespace("home")
			owner.SetName("second")
			_, err = other.Sync(w.t.Context(), create(w, owner), byUpdate("away", "a", v1, children.Shared()))
			require.NoError(w.t, err)
		}
	}
	for name, c := range map[string]struct {
		setUp     func(*world)
		want      hashkey.Verdict
		adoptable bool
	}{
		"a user's object": {func(w *world) { create(w, &corev1.ConfigMap{ObjectMeta: named("away", "a")}) }, hashkey.Unmarked, true},
		"a copy of a shared child": {func(w *world) {
			w.syncFor(w.newOwner("home", "second"), byUpdate("away", "original", v1, children.Shared()))
			clone := w.read("away", "original")
			clone.Name, clone.ResourceVersion = "a", ""
			create(w, clone)
		}, hashkey.Cloned, true},
		"another owner's own child": {func(w *world) { w.syncFor(w.newOwner("home", "second"), byUpdate("away", "a", v1)) }, hashkey.Foreign, false},
		"another Marker's":          {shareIn(func(c *children.Config) { c.Marker = hashkey.MustNewMarker("example.com/other") }), hashkey.Foreign, false},
		"another kind of owner's":   {shareIn(func(c *children.Config) { c.Owner = &appsv1.StatefulSet{} }), hashkey.Foreign, false},
		"a later release's": {func(w *world) {
			create(w, &corev1.ConfigMap{ObjectMeta: named("away", "a")})
			w.edit("away", "a", func(obj *corev1.ConfigMap) { obj.Annotations = strs{markerKey: "kinship:v2:stamp"} })
		}, hashkey.Damaged, false},
	} {
		t.Run(name, func(t *testing.T) {
			inBothStyles(t, func(t *testing.T, w *world, child style) {
				c.setUp(w)
				_, err := w.try(child("away", "a", v1, children.Shared()))
				var conflict *hashkey.ConflictError
				require.ErrorAs(t, err, &conflict)
				assert.Equal(t, c.want, conflict.Verdict)
				assert.Empty(t, w.writes())

				_, err = w.try(child("away", "a", v1, children.Shared(), children.Adopt()))
				if !c.adoptable {
					assert.ErrorAs(t, err, &conflict)
					return
				}
				require.NoError(t, err)
				stamps := hashkey.Stamps(w.read("away", "a"))
				require.Len(t, stamps, 1)
				assert.Equal(t, ownerID, stamps[0].Owner)
			})
		})
	}
}

func TestAChildCanBecomeSharedAndBack(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		w.sync(child("home", "a", v1))
		uid := w.read("home", "a").UID
		w.sync(child("home", "a", v1, children.Shared()))
		assert.Empty(t, w.read("home", "a").OwnerReferences)
		assert.True(t, finalizer.In(w.owner))

		second := w.newOwner("home", "second")
		w.syncFor(second, child("home", "a", v1, children.Shared()))
		_, err := w.try(child("home", "a", v1, children.Adopt()))
		assert.ErrorContains(t, err, "Deployment.apps/home/second")

		w.syncFor(second)
		w.sync(child("home", "a", v1))
		now := w.read("home", "a")
		assert.Equal(t, uid, now.UID)
		assert.True(t, ownership.ControlledBy(now, w.owner))
		assert.Equal(t, strs{markerKey: hashkey.Of(ownerID)}, now.Labels)
		assert.False(t, finalizer.In(w.owner))
	})
}

func TestStraysAreChildrenWithNoOwnerLeft(t *testing.T) {
	w := newWorld(t)
	w.syncFor(w.newOwner("home", "second"), byUpdate("away", "theirs", v1), byUpdate("away", "both", v1, children.Shared()))
	w.sync(byUpdate("away", "z", v1), byUpdate("away", "both", v1, children.Shared()), byUpdate("away", "alone", v1, children.Shared()))
	clone := w.read("away", "z")
	clone.Name, clone.ResourceVersion = "copy", ""
	create(w, clone)
	w.dropOwner()

	w.requests = nil
	strays, err := w.set.Strays(t.Context())
	require.NoError(t, err)
	var got []string
	for _, stray := range strays {
		got = append(got, stray.GetObjectKind().GroupVersionKind().Kind+" "+stray.GetName())
	}
	assert.Equal(t, []string{"ConfigMap alone", "ConfigMap z"}, got)
	assert.Empty(t, w.writes())

	for _, request := range []string{"list SecretList", "list DeploymentList"} {
		w.refuse(request, assert.AnError)
		_, err = w.set.Strays(t.Context())
		assert.ErrorIs(t, err, assert.AnError, request)
	}
}

func TestAnOwnerThatCannotUnshareAChildKeepsTheFinalizer(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("home", "a", v1, children.Shared()))
	w.refuse("patch ConfigMap", assert.AnError)
	_, err := w.try(byUpdate("home", "a", v1))
	assert.ErrorIs(t, err, assert.AnError)
	assert.True(t, finalizer.In(w.owner))

	w.before = nil
	w.syncFor(w.newOwner("home", "second"), byUpdate("home", "a", v1, children.Shared()))
	_, err = w.try(byUpdate("home", "a", v1))
	assert.ErrorContains(t, err, "Deployment.apps/home/second")
	assert.True(t, finalizer.In(w.owner))
}

func TestAChildThatAnotherMarkerStampedTooOutlivesThisOwner(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		w.sync(child("home", "a", v1), child("away", "a", v1))
		w.edit("home", "a", func(obj *corev1.ConfigMap) {
			obj.Annotations["other"] = "kinship:v1:stamp owner=Pod/home/p child=home/a"
		})
		w.sync(child("home", "a", v1), child("away", "a", v1))
		w.sync(child("home", "a", v1), child("away", "a", v1))
		assert.Empty(t, w.requests)

		w.deleteOwner(metav1.DeletePropagationBackground)
		w.rereadOwner()
		assert.Equal(t, ids("away/a"), w.sync().Deleted, "its missing ref is no sign of orphaning")
		w.collect()
		require.False(t, w.exists(w.owner))
		require.NotNil(t, w.read("home", "a"))
		assert.Len(t, hashkey.Stamps(w.read("home", "a")), 1)
	})
}

func TestACoOwnedChildNeedsTheFinalizer(t *testing.T) {
	w := newWorld(t, func(c *children.Config) { c.Finalizer = finalizers.Finalizer{} })
	w.sync(byUpdate("home", "a", v1))
	w.edit("home", "a", func(obj *corev1.ConfigMap) {
		obj.Annotations["other"] = "kinship:v1:stamp owner=Pod/home/p child=home/a"
	})
	_, err := w.try(byUpdate("home", "a", v2))
	assert.ErrorIs(t, err, hashkey.ErrInvalid)
	assert.ErrorContains(t, err, "set Config.Finalizer")
	assert.Empty(t, w.requests)
}
