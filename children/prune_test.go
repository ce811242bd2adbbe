package children_test

import (
	"context"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/children/childrentest"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// Each case changes a child in another namespace, which the next pass doesn't want.
func TestWhatSyncDoesWithAnUnwantedObject(t *testing.T) {
	annotate := func(key, value string) func(*corev1.ConfigMap) {
		return func(obj *corev1.ConfigMap) { obj.Annotations[key] = value }
	}
	setRef := func(ref metav1.OwnerReference) func(*corev1.ConfigMap) {
		return func(obj *corev1.ConfigMap) { obj.OwnerReferences = []metav1.OwnerReference{ref} }
	}
	it := ids("away/a")
	for name, c := range map[string]struct {
		edit       func(*corev1.ConfigMap)
		want       children.Report
		holdsOwner bool
	}{
		"it has somebody's plain ref": {setRef(refTo("StatefulSet", "db", "other", false)), children.Report{Deleted: it}, false},
		"it has a copied stamp of another Marker": {
			annotate("other", "kinship:v1:stamp owner=Pod/away/p child=away/b"), children.Report{Deleted: it}, false},
		"it has a stamp of another Marker": {
			annotate("other", "kinship:v1:stamp owner=Pod/away/p child=away/a"), children.Report{Updated: it}, false},
		"it has somebody's finalizer": {
			func(obj *corev1.ConfigMap) { obj.Finalizers = []string{"other.example/hold"} }, children.Report{Deleted: it, Pending: it}, true},
		"another controller took it":               {setRef(refTo("StatefulSet", "db", "other", true)), children.Report{Suspect: it}, false},
		"a namesake in its namespace took it":      {setRef(refTo("Deployment", "app", "other", true)), children.Report{Suspect: it}, false},
		"it is a copy":                             {annotate(markerKey, "kinship:v1:stamp owner=Deployment.apps/home/app child=away/b"), children.Report{Suspect: it}, false},
		"it is another owner's, with the same key": {annotate(markerKey, "kinship:v1:stamp owner=Deployment.apps/home/b child=away/a"), children.Report{}, false},
		"a later release stamped it":               {annotate(markerKey, "kinship:v2:stamp"), children.Report{Suspect: it}, true},
	} {
		for _, deleted := range []bool{false, true} {
			t.Run(name+map[bool]string{true: ", and the owner is deleted"}[deleted], func(t *testing.T) {
				w := newWorld(t)
				w.sync(byUpdate("away", "a", v1))
				w.edit("away", "a", c.edit)
				before := w.read("away", "a")
				if deleted {
					w.deleteOwner(metav1.DeletePropagationBackground)
					w.rereadOwner()
				}
				assert.Empty(t, cmp.Diff(c.want, w.sync(), butProblems))
				assert.Equal(t, c.holdsOwner, finalizer.In(w.owner))
				assert.Len(t, w.takeEvents(), len(c.want.Suspect))
				switch now := w.read("away", "a"); {
				case c.want.Updated != nil:
					assert.Equal(t, hashkey.Unmarked, marker.Check(now, ownerID))
					assert.Len(t, hashkey.Stamps(now), 1)
				case c.want.Deleted == nil:
					assert.Empty(t, cmp.Diff(before, now))
				}
			})
		}
	}
}

func TestAnUnwantedChildOfAnEarlierOwnerIsLeftToTheCollector(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("home", "a", v1))
	w.dropOwner()
	w.owner = w.newOwner("home", "app")
	assert.Equal(t, ids("home/a"), w.sync().Pending)
	assert.Empty(t, w.requests)
}

func TestAChildThatChangesJustBeforeItsDeleteStays(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("away", "a", v1))
	w.once("delete", func() {
		w.edit("away", "a", func(obj *corev1.ConfigMap) { obj.Labels, obj.Annotations = nil, nil })
	})
	_, err := w.try()
	assert.ErrorContains(t, err, "can't prune it")
	assert.NotNil(t, w.read("away", "a"))
	assert.True(t, finalizer.In(w.owner))
}

func TestPruningDeletesAChildsOwnDependents(t *testing.T) {
	var options client.DeleteOptions
	w := newWorld(t, func(c *children.Config) {
		c.Client = interceptor.NewClient(c.Client.(client.WithWatch), interceptor.Funcs{
			Delete: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.DeleteOption) error {
				return c.Delete(ctx, obj, options.ApplyOptions(opts))
			},
		})
	})
	w.sync(byUpdate("home", "a", v1))
	w.sync()
	require.NotNil(t, options.PropagationPolicy)
	assert.Equal(t, metav1.DeletePropagationBackground, *options.PropagationPolicy)
}

func TestOwnersWhoseKeysCollideLeaveEachOtherAlone(t *testing.T) {
	w := newWorld(t, func(c *children.Config) {
		c.Marker = hashkey.MustNewMarker(markerKey, hashkey.WithHash(func(names.ID) string { return "same" }))
	})
	w.syncFor(w.newOwner("home", "second"), byUpdate("away", "theirs", v1))
	w.sync(byUpdate("away", "ours", v1))
	assert.Empty(t, cmp.Diff(children.Report{Deleted: ids("away/ours")}, w.sync(), butProblems))
}

func withLegacy(prune bool) func(*children.Config) {
	return func(c *children.Config) {
		c.Marker = hashkey.MustNewMarker(markerKey, hashkey.WithLegacy(hashkey.Legacy{
			Label:  "old",
			Hash:   func(owner names.ID) string { return owner.Name },
			Verify: func(obj metav1.Object, owner names.ID) bool { return obj.GetAnnotations()["old"] == owner.String() },
			Mark:   func(obj metav1.Object, owner names.ID) { obj.GetAnnotations()["old"] = owner.String() },
			Prune:  prune,
		}))
	}
}

func (w *world) createLegacy(namespace, name string) {
	create(w, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: name, Labels: strs{"old": "app"}, Annotations: strs{"old": ownerID.String()},
	}})
}

func TestLegacyChildrenAreStampedIfWantedAndOtherwiseSuspect(t *testing.T) {
	for name, child := range map[string]style{"Update": byUpdate, "Apply": byApply} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, withLegacy(false))
			w.createLegacy("away", "wanted")
			w.createLegacy("away", "unwanted")
			want := children.Report{Created: ids("away/new"), Updated: ids("away/wanted"), Suspect: ids("away/unwanted")}
			assert.Empty(t, cmp.Diff(want, w.sync(child("away", "wanted", v1), child("away", "new", v1)), butProblems))
			assert.Contains(t, strings.Join(w.takeEvents(), ""), "Warning Suspect ConfigMap/away/unwanted")

			w.sync(child("away", "wanted", v2), child("away", "new", v2))
			for _, name := range []string{"wanted", "new"} {
				assert.Equal(t, "app", w.read("away", name).Labels["old"], "a rollback still finds it")
				assert.Equal(t, hashkey.Ours, marker.Check(w.read("away", name), ownerID))
			}
			w.sync()
			assert.NotNil(t, w.read("away", "unwanted"))
			assert.True(t, finalizer.In(w.owner))
		})
	}
}

func TestALegacySchemeMayAllowPruning(t *testing.T) {
	w := newWorld(t, withLegacy(true))
	w.createLegacy("away", "unwanted")
	assert.Equal(t, ids("away/unwanted"), w.sync().Deleted)
}

func TestAMutateFunctionCanDropTheLegacyLabel(t *testing.T) {
	w := newWorld(t, withLegacy(false))
	w.createLegacy("away", "a")
	obj := &corev1.ConfigMap{ObjectMeta: named("away", "a")}
	w.sync(children.Update(obj, func() error {
		_, err := w.config.Marker.Stamp(obj, ownerID, hashkey.DropLegacy())
		return err
	}))
	assert.Equal(t, strs{markerKey: hashkey.Of(ownerID)}, w.read("away", "a").Labels)
}

func TestAChildIsDeletedWithThePolicyThatItsFinalizerAsksFor(t *testing.T) {
	for _, name := range []string{metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents} {
		w := newWorld(t)
		w.sync(byUpdate("home", "a", v1))
		w.edit("home", "a", func(obj *corev1.ConfigMap) { obj.Finalizers = []string{name} })
		assert.Equal(t, ids("home/a"), w.sync().Deleted)
		require.NotNil(t, w.read("home", "a"))
		assert.Equal(t, []string{name}, w.read("home", "a").Finalizers)
	}
}

func TestAFailedChildsErrorNamesTheChildThatItKeepsFromBeingPruned(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("home", "old", v1), byUpdate("away", "other", v1))
	w.refuse("create", assert.AnError)
	_, err := w.try(byUpdate("home", "new", v1))
	assert.ErrorIs(t, err, assert.AnError)
	assert.ErrorContains(t, err, "ConfigMap/home/old is not pruned")
}

func TestAChildThatOnlyTheCacheStillHasIsDeletedOnce(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("home", "a", v1))
	stale := childrentest.New(nil, w.read("home", "a"))
	require.NoError(t, watchWithoutEvents(t.Context(), w.set, stale, stale))
	require.NoError(t, w.Delete(t.Context(), w.read("home", "a")))
	w.sync()
	assert.Equal(t, []string{"delete ConfigMap/home/a"}, w.writes())
	for range 2 {
		assert.Zero(t, w.sync())
		assert.Empty(t, w.requests)
	}
}
