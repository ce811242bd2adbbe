package children_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

func (o *operator) awaitData(namespace, name string, data strs) {
	o.t.Helper()
	o.eventually(name+" has its data", func() bool {
		obj := o.read(namespace, name)
		return obj != nil && assert.ObjectsAreEqual(data, obj.Data)
	})
}

func TestWatchBringsAPassWhateverTheEventFilters(t *testing.T) {
	o := newOperator(t)
	blocker := create(o.world, &corev1.ConfigMap{ObjectMeta: named("home", "blocked")})
	o.run(func() []children.Child {
		return []children.Child{byUpdate("home", "blocked", v1), byApply("away", "a", v1), byUpdate("away", "shared", v1, children.Shared())}
	})
	for _, name := range []string{"a", "shared"} {
		o.awaitData("away", name, v1)
		o.edit("away", name, func(obj *corev1.ConfigMap) { obj.Data = v2 })
		o.awaitData("away", name, v1)
	}

	o.patchOwner(`{"metadata":{"finalizers":null}}`)
	o.eventually("the finalizer is back", func() bool { o.rereadOwner(); return finalizer.In(o.owner) })

	require.NoError(t, o.Delete(t.Context(), blocker))
	o.awaitData("home", "blocked", v1)

	o.deleteOwner(metav1.DeletePropagationBackground)
	o.eventually("the owner is gone", func() bool { return !o.exists(o.owner) })
	assert.Nil(t, o.read("away", "a"))
}

func TestJoiningOrLeavingASharedChildConcernsNoOtherOwner(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		second, secondID := w.newOwner("home", "second"), names.MustParseID("Deployment.apps/home/second")
		w.sync(child("away", "a", v1, children.Shared()))
		for _, c := range []struct {
			name string
			step func()
			want []names.ID
		}{
			{"a join", func() { w.syncFor(second, child("away", "a", v1, children.Shared())) }, []names.ID{secondID}},
			{"a resync", func() {}, []names.ID{ownerID, secondID}},
			{"an edit", func() { w.edit("away", "a", func(obj *corev1.ConfigMap) { obj.Data = v2 }) }, []names.ID{ownerID, secondID}},
			{"a leave", func() { w.syncFor(second) }, []names.ID{secondID}},
		} {
			old := w.read("away", "a")
			c.step()
			assert.Equal(t, sets.New(c.want...), sets.New(children.OwnersConcerned(w.set, old, w.read("away", "a"))...), c.name)
		}
	})
}

func TestWatchFindsAChildWhoseLabelWasStripped(t *testing.T) {
	o := newOperator(t)
	o.sync(byUpdate("away", "a", v1), byUpdate("away", "b", v1))
	for _, name := range []string{"a", "b"} {
		o.edit("away", name, func(obj *corev1.ConfigMap) { obj.Labels = nil })
	}
	o.run(nil)
	o.refuse("patch ConfigMap", assert.AnError) // so that b stays without its label
	report, _ := o.try(byUpdate("away", "b", v1))
	assert.Empty(t, report.Deleted, "held back")
	assert.Equal(t, ids("away/a"), report.Pending)

	o.deleteOwner(metav1.DeletePropagationBackground)
	o.rereadOwner()
	o.refuse("get ConfigMap", assert.AnError)
	o.eventually("the failed read keeps the finalizer", func() bool { _, err := o.try(); return err != nil })
	o.before = nil
	assert.Equal(t, ids("away/a", "away/b"), o.sync().Deleted)
	assert.False(t, o.exists(o.owner))
}

func TestWatchWakesAnOwnerThatALegacyChildHolds(t *testing.T) {
	o := newOperator(t, withLegacy(false))
	o.createLegacy("away", "old")
	o.run(func() []children.Child { return nil })
	o.eventually("the owner has the finalizer", func() bool { o.rereadOwner(); return finalizer.In(o.owner) })
	o.deleteOwner(metav1.DeletePropagationBackground)
	require.NoError(t, o.Delete(t.Context(), o.read("away", "old")))
	o.eventually("the owner is gone", func() bool { return !o.exists(o.owner) })
}

func TestWatchNeverMissesAnOrphaningDelete(t *testing.T) {
	o := newOperator(t)
	o.sync(byUpdate("away", "a", v1))
	o.run(nil)

	// The pass comes after the collector has finished, and before the event handler has seen anything.
	o.ownerEvents.Lock()
	o.deleteOwner(metav1.DeletePropagationOrphan)
	o.collect()
	o.rereadOwner()
	_, err := o.try()
	o.ownerEvents.Unlock()
	require.NoError(t, err)
	assert.Empty(t, o.requests)

	o.eventually("the owner is gone", func() bool { o.sync(); return !o.exists(o.owner) })
	assert.NotNil(t, o.read("away", "a"))
}

func TestAChildThatIsCreatedAsItsOwnerIsOrphanedStays(t *testing.T) {
	o := newOperator(t)
	o.run(nil)
	o.once("get Deployment", func() {
		o.deleteOwner(metav1.DeletePropagationOrphan)
		o.collect()
	})
	o.sync(byUpdate("away", "a", v1))
	assert.NotNil(t, o.read("away", "a"))
}

func TestWhatASetRemembersGoesWithTheOwner(t *testing.T) {
	o := newOperator(t)
	o.sync(byApply("away", "a", v1))
	create(o.world, &corev1.ConfigMap{ObjectMeta: named("home", "users")})
	o.run(nil)
	_, err := o.try(byApply("away", "a", v1), byUpdate("home", "users", v1))
	require.Error(t, err)
	o.deleteOwner(metav1.DeletePropagationBackground)
	o.eventually("the Set knows of the child, the blocker and the delete", func() bool { return children.Remembered(o.set) == 4 })
	o.patchOwner(`{"metadata":{"finalizers":null}}`)
	o.eventually("the Set has forgotten", func() bool { return children.Remembered(o.set) == 0 })

	// A pass that was under way when the owner went.
	_, err = o.try(byApply("away", "a", v1), byUpdate("home", "users", v1))
	require.Error(t, err)
	assert.Zero(t, children.Remembered(o.set))
}

func TestAKindThatIsInstalledLaterIsWatchedFromThenOn(t *testing.T) {
	o := newOperator(t)
	o.unserved.Store(ptr.To("ConfigMap"))
	var wanted atomic.Bool
	o.run(func() []children.Child {
		if wanted.Load() {
			return []children.Child{byUpdate("home", "a", v1)}
		}
		return nil
	})
	_, err := o.set.Sync(t.Context(), o.owner, byUpdate("home", "a", v1))
	assert.ErrorContains(t, err, "the server doesn't serve its kind")

	o.unserved.Store(nil)
	wanted.Store(true)
	o.eventually("its cache has synced", func() bool {
		_, err := o.set.Sync(t.Context(), o.owner, byUpdate("home", "a", v1))
		return err == nil
	})
	o.edit("home", "a", func(obj *corev1.ConfigMap) { obj.Data = v2 })
	o.awaitData("home", "a", v1)
}

func TestAChildThatWasIdleIsAppliedWhenItOrItsConfigChanges(t *testing.T) {
	o := newOperator(t)
	o.run(nil)
	for name, change := range map[string]func() children.Child{
		"the config": func() children.Child { return byApply("away", "a", v2) },
		"an option":  func() children.Child { return byApply("away", "a", v1, children.Shared()) },
		"the child": func() children.Child {
			o.edit("away", "a", func(obj *corev1.ConfigMap) { obj.Data = v2 })
			o.awaitCache(o.read("away", "a"))
			return byApply("away", "a", v1)
		},
	} {
		for range 3 {
			o.sync(byApply("away", "a", v1))
			o.awaitCache(o.read("away", "a"))
		}
		require.Empty(t, o.requests)
		assert.Equal(t, ids("away/a"), o.sync(change()).Updated, name)
		o.awaitCache(o.read("away", "a"))
	}
}

func TestSyncLeavesTheCachesObjectsAlone(t *testing.T) {
	o := newOperator(t)
	o.sync(byUpdate("home", "a", v1))
	o.run(nil)
	o.awaitCache(o.read("home", "a"))
	obj := &corev1.ConfigMap{ObjectMeta: named("home", "a")}
	_, err := o.try(children.Update(obj, func() error { obj.Data["v"] = "edited"; return assert.AnError }))
	require.ErrorIs(t, err, assert.AnError)
	o.sync(byUpdate("home", "a", v1))
	assert.Empty(t, o.requests)
}

func TestWatchRefusesASecondCallAndASecondSetWithTheSameKeyOrFinalizer(t *testing.T) {
	o := newOperator(t)
	require.NoError(t, o.set.Watch(t.Context(), o.mgr, builder.ControllerManagedBy(o.mgr)))
	assert.ErrorIs(t, o.set.Watch(t.Context(), o.mgr, builder.ControllerManagedBy(o.mgr)), hashkey.ErrInvalid)
	o.restart()
	assert.ErrorContains(t, o.set.Watch(t.Context(), o.mgr, builder.ControllerManagedBy(o.mgr)), "has the Marker key example.com/owner for ConfigMap")

	o.config.Marker = hashkey.MustNewMarker("example.com/other")
	o.restart()
	err := o.set.Watch(t.Context(), o.mgr, builder.ControllerManagedBy(o.mgr))
	assert.ErrorIs(t, err, hashkey.ErrInvalid)
	assert.ErrorContains(t, err, "keeps the finalizer example.com/cleanup")
}
