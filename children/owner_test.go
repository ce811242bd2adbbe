package children_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/ownership"
)

func TestTheFinalizerIsOnlyThereWhileAChildNeedsIt(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("home", "a", v1), byUpdate("away", "a", v1), byUpdate("away", "b", v1))
	assert.Equal(t, []string{
		"create ConfigMap/home/a", "patch Deployment/home/app", "create ConfigMap/away/a", "create ConfigMap/away/b", "get Deployment/home/app",
	}, w.requests)
	w.sync(byUpdate("home", "a", v1))
	w.rereadOwner()
	assert.Empty(t, w.owner.Finalizers)
	assert.NotNil(t, w.read("home", "a"))

	create(w, &corev1.ConfigMap{ObjectMeta: named("away", "users")})
	_, err := w.try(byUpdate("away", "users", v1))
	assert.Error(t, err)
	assert.Empty(t, w.owner.Finalizers)
}

func TestALostFinalizerComesBackWhileAChildIsLeft(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("away", "a", v1))
	w.refuse("delete", assert.AnError)
	for _, want := range [][]children.Child{{byUpdate("away", "a", v1)}, nil} {
		w.patchOwner(`{"metadata":{"finalizers":null}}`)
		w.rereadOwner()
		_, _ = w.try(want...)
		assert.True(t, finalizer.In(w.owner))
	}
}

func TestNoChildIsCreatedWithoutTheFinalizerThatItNeeds(t *testing.T) {
	w := newWorld(t)
	w.refuse("patch Deployment", assert.AnError)
	report, err := w.try(byUpdate("away", "a", v1), byUpdate("away", "b", v1), byUpdate("home", "a", v1))
	assert.ErrorIs(t, err, assert.AnError)
	assert.Equal(t, ids("home/a"), report.Created)

	w.before = nil
	w.dropOwner()
	_, err = w.try(byUpdate("away", "a", v1))
	assert.True(t, apierrors.IsConflict(err), err)
	assert.Nil(t, w.read("away", "a"))
}

func TestTheFinalizerStaysUntilALiveListShowsNoChild(t *testing.T) {
	for _, deleted := range []bool{false, true} {
		w := newWorld(t)
		w.freezeCache()
		w.sync(byUpdate("away", "a", v1), byUpdate("away", "shared", v1, children.Shared()))
		if deleted {
			w.deleteOwner(metav1.DeletePropagationBackground)
			w.rereadOwner()
		}
		for _, request := range []string{"list SecretList", "delete", "patch Deployment"} {
			w.refuse(request, apierrors.NewForbidden(corev1.Resource("secrets"), "", assert.AnError))
			_, err := w.try()
			assert.True(t, apierrors.IsForbidden(err), request)
			assert.True(t, finalizer.In(w.owner), request)
		}
		w.before = nil
		w.sync()
		assert.Nil(t, w.read("away", "a"))
		assert.Nil(t, w.read("away", "shared"))
		assert.False(t, finalizer.In(w.owner))
	}
}

func TestTheOwnerIsConfirmedAgainAfterTheLiveList(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("away", "old", v1))
	w.once("list", func() {
		// Another replica sees an edit of the owner, and creates what that wants.
		newer := w.owner.DeepCopy()
		newer.Labels = strs{"a": "b"}
		require.NoError(t, w.Update(t.Context(), newer))
		w.syncFor(newer, byUpdate("away", "new", v1))
	})
	_, err := w.try()
	assert.True(t, apierrors.IsConflict(err), err)
	assert.NotNil(t, w.read("away", "new"))
}

func TestATerminatingOwnerWantsNothing(t *testing.T) {
	for _, policy := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground} {
		t.Run(string(policy), func(t *testing.T) {
			w := newWorld(t)
			w.sync(byUpdate("home", "a", v1), byUpdate("away", "a", v1))
			w.deleteOwner(policy)
			w.rereadOwner()
			w.sync(byUpdate("home", "a", v2), byUpdate("away", "a", v2), byUpdate("away", "new", v2), children.Child{})
			assert.Equal(t, []string{"delete ConfigMap/away/a", "patch Deployment/home/app"}, w.writes())
			w.collect()
			assert.Nil(t, w.read("home", "a"))
			assert.False(t, w.exists(w.owner))
		})
	}
}

func TestATerminatingOwnerThatIsStaleDeletesNothing(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("away", "a", v1))
	w.deleteOwner(metav1.DeletePropagationBackground)
	w.rereadOwner()
	w.patchOwner(`{"metadata":{"finalizers":null}}`)
	w.newOwner("home", "app")
	_, err := w.try()
	assert.True(t, apierrors.IsConflict(err), err)
	assert.Empty(t, w.writes())
}

func TestAnOrphaningDeleteKeepsEveryChildForTheNextOwner(t *testing.T) {
	for name, collectFirst := range map[string]bool{"the orphan finalizer is there": false, "a child has lost its ref": true} {
		t.Run(name, func(t *testing.T) {
			inBothStyles(t, func(t *testing.T, w *world, child style) {
				want := func() []children.Child {
					return []children.Child{child("home", "a", v1), child("away", "a", v1), child("away", "shared", v1, children.Shared())}
				}
				w.sync(want()...)
				w.freezeCache()
				w.deleteOwner(metav1.DeletePropagationOrphan)
				if collectFirst {
					w.collect()
				}
				w.rereadOwner()
				w.sync(want()...)
				assert.Zero(t, w.count("delete"))
				assert.Empty(t, w.read("home", "a").OwnerReferences)
				w.collect()
				require.False(t, w.exists(w.owner))
				strays, err := w.set.Strays(t.Context())
				require.NoError(t, err)
				assert.Len(t, strays, 3)

				w.cache, w.owner = nil, w.newOwner("home", "app")
				report := w.sync(want()...)
				assert.Empty(t, report.Created)
				assert.True(t, ownership.ControlledBy(w.read("home", "a"), w.owner))
				assert.True(t, finalizer.In(w.owner))
			})
		})
	}
}

func TestOrphansStayWhileAnotherFinalizerHoldsTheOwner(t *testing.T) {
	w := newWorld(t)
	w.patchOwner(`{"metadata":{"finalizers":["other.example/hold"]}}`)
	w.rereadOwner()
	w.sync(byUpdate("away", "a", v1))
	w.deleteOwner(metav1.DeletePropagationOrphan)
	w.rereadOwner()
	w.sync()
	w.collect()
	w.rereadOwner()
	w.sync()
	assert.Empty(t, w.requests)
}

func TestNotEveryObjectWithoutARefIsASignOfOrphaning(t *testing.T) {
	for name, c := range map[string]struct {
		policy metav1.DeletionPropagation
		edit   func(*corev1.ConfigMap)
	}{
		"a foreground delete took the ref": {metav1.DeletePropagationForeground, func(*corev1.ConfigMap) {}},
		"it is a copy": {metav1.DeletePropagationBackground, func(obj *corev1.ConfigMap) {
			obj.Annotations[markerKey] += "-original"
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sync(byUpdate("home", "a", v1), byUpdate("away", "a", v1), byUpdate("home", "shared", v1, children.Shared()))
			w.edit("home", "a", func(obj *corev1.ConfigMap) { obj.OwnerReferences = nil; c.edit(obj) })
			w.deleteOwner(c.policy)
			w.rereadOwner()
			assert.Subset(t, w.sync().Deleted, ids("away/a", "home/shared"))
		})
	}
}

func TestChildrenMadeForAnOwnerThatLeftMeanwhileAreTakenBack(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*world)
		stays     bool
	}{
		"it is gone": {(*world).dropOwner, false},
		"it was re-created": {func(w *world) {
			w.dropOwner()
			w.newOwner("home", "app")
			w.patchOwner(`{"metadata":{"finalizers":["example.com/cleanup"]}}`)
		}, false},
		"it is terminating":     {func(w *world) { w.deleteOwner(metav1.DeletePropagationBackground) }, false},
		"it lost the finalizer": {func(w *world) { w.patchOwner(`{"metadata":{"finalizers":null}}`) }, false},
		"it is being orphaned":  {func(w *world) { w.deleteOwner(metav1.DeletePropagationOrphan) }, true},
		"it was only edited":    {func(w *world) { w.patchOwner(`{"metadata":{"labels":{"a":"b"}}}`) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			inBothStyles(t, func(t *testing.T, w *world, child style) {
				w.syncFor(w.newOwner("home", "second"), child("away", "shared", v1, children.Shared()))
				w.sync(child("home", "a", v1), child("away", "old", v1)) // so the owner has no witness
				done := false
				w.before = func(request string) error {
					if strings.HasSuffix(request, "away/new") && !done {
						done = true
						c.meanwhile(w)
					}
					return nil
				}
				_, err := w.try(child("home", "a", v1), child("away", "old", v1), child("away", "new", v1), child("away", "shared", v1, children.Shared()))
				assert.Equal(t, !c.stays, apierrors.IsConflict(err), err)
				assert.Equal(t, c.stays, w.read("away", "new") != nil)
				assert.Equal(t, c.stays, len(hashkey.Stamps(w.read("away", "shared"))) == 2)
				assert.NotNil(t, w.read("away", "old"))
			})
		})
	}
}

func TestOnlyTheVeryChildThatAPassMadeIsTakenBack(t *testing.T) {
	w := newWorld(t)
	w.once("get Deployment", func() {
		w.dropOwner()
		require.NoError(t, w.Delete(t.Context(), w.read("away", "a")))
		w.before = nil
		w.syncFor(w.newOwner("home", "app"), byUpdate("away", "a", v2))
	})
	_, err := w.try(byUpdate("away", "a", v1))
	assert.True(t, apierrors.IsConflict(err), err)
	assert.NotNil(t, w.read("away", "a"))
}

func TestAChildThatCannotBeTakenBackIsAStray(t *testing.T) {
	w := newWorld(t)
	w.before = func(request string) error {
		switch request {
		case "create ConfigMap/away/a":
			w.dropOwner()
		case "delete ConfigMap/away/a":
			return assert.AnError
		}
		return nil
	}
	_, err := w.try(byUpdate("away", "a", v1))
	assert.ErrorIs(t, err, assert.AnError)
	strays, err := w.set.Strays(t.Context())
	require.NoError(t, err)
	assert.Len(t, strays, 1)
}

func TestAnOrphaningDeleteLeavesAUsersCopyToTheCollector(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("home", "a", v1), byUpdate("away", "a", v1))
	clone := w.read("home", "a")
	clone.Name, clone.ResourceVersion = "copy", ""
	create(w, clone)
	w.deleteOwner(metav1.DeletePropagationOrphan)
	w.rereadOwner()
	w.sync()
	assert.Equal(t, []string{"patch ConfigMap/home/a", "patch Deployment/home/app"}, w.writes())
}
