package children_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
	kinlabels "github.com/kinship/kinship/labels"
	"github.com/kinship/kinship/ownership"
)

const (
	retainedKey, unretainedKey = markerKey + ".retained", markerKey + ".unretained"

	background, foreground, orphaning = metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan
)

var (
	retain   = children.Retain()
	cascades = []metav1.DeletionPropagation{background, foreground, orphaning}
)

func byKeep(namespace, name string, _ strs, opts ...children.Option) children.Child {
	return children.Keep(&corev1.ConfigMap{ObjectMeta: named(namespace, name)}, opts...)
}

// finishDelete deletes the owner, and lets the collector run before and after the one pass that it gets.
func (w *world) finishDelete(policy metav1.DeletionPropagation, want ...children.Child) children.Report {
	w.t.Helper()
	w.deleteOwner(policy)
	w.collect()
	w.rereadOwner()
	report := w.sync(want...)
	w.collect()
	require.False(w.t, w.exists(w.owner))
	return report
}

func TestARetainedChildOutlivesItsOwnerAndComesBackToANamesake(t *testing.T) {
	for _, policy := range cascades {
		t.Run(string(policy), func(t *testing.T) {
			inBothStyles(t, func(t *testing.T, w *world, child style) {
				w.sync(child("home", "data", v1, retain))
				data := w.read("home", "data")
				assert.Empty(t, data.OwnerReferences)
				assert.Contains(t, data.Labels, retainedKey)
				assert.Empty(t, kinlabels.Inherit(data.Labels))
				assert.Empty(t, kinlabels.Inherit(data.Annotations))
				w.sync(child("home", "data", v1, retain))
				assert.Empty(t, w.requests)

				assert.Equal(t, ids("home/data"), w.finishDelete(policy).Retained)
				assert.Empty(t, cmp.Diff(data, w.read("home", "data")))
				strays, err := w.set.Strays(t.Context())
				require.NoError(t, err)
				assert.Empty(t, strays)

				var conflict *hashkey.ConflictError
				_, err = w.set.Sync(t.Context(), w.newOwner("home", "other"), child("home", "data", v2, retain, children.Adopt()))
				assert.ErrorAs(t, err, &conflict)
				w.owner = w.newOwner("home", "app")
				assert.Equal(t, ids("home/data"), w.sync(child("home", "data", v2, retain)).Updated)
			})
		})
	}
}

func TestARetainedChildThatIsNoLongerWantedStaysAndCostsNothing(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("away", "data", v1, retain))
	assert.Empty(t, cmp.Diff(children.Report{Retained: ids("away/data")}, w.sync(), butProblems))
	assert.False(t, finalizer.In(w.owner))
	assert.Equal(t, ids("away/data"), w.sync().Retained)
	assert.Empty(t, w.requests)
}

func TestTheRecordIsWrittenEvenIfTheContentIsNot(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		w.sync(child("home", "failing", v1), child("home", "held", v1))
		w.before = func(request string) error {
			if strings.HasSuffix(request, "failing") && len(w.read("home", "failing").OwnerReferences) == 0 {
				return assert.AnError
			}
			return nil
		}
		_, err := w.try(child("home", "failing", v2, retain, children.Await(isReady)), child("home", "held", v2, retain))
		assert.ErrorIs(t, err, assert.AnError)
		for _, name := range []string{"failing", "held"} {
			obj := w.read("home", name)
			assert.Equal(t, v1, obj.Data)
			assert.Empty(t, obj.OwnerReferences)
			assert.Contains(t, obj.Annotations, retainedKey)
		}
	})
}

func TestAChildWhoseRecordCannotBeReadIsNeitherDeletedNorOverwritten(t *testing.T) {
	for name, annotations := range map[string]strs{
		"a later release's": {retainedKey: "kinship:v2:retain"},
		"typed by hand":     {unretainedKey: "true"},
		"two of them":       {markerKey + ".delete-first": hashkey.Of(ownerID)},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sync(byUpdate("home", "a", v1, retain))
			w.edit("home", "a", func(obj *corev1.ConfigMap) { obj.Annotations, _ = kinlabels.Merge(obj.Annotations, annotations) })
			for _, child := range []style{byUpdate, byApply, byKeep} {
				_, err := w.try(child("home", "a", v2, retain))
				assert.ErrorContains(t, err, "record can't be read")
				assert.Empty(t, w.writes())
			}
			assert.Equal(t, ids("home/a"), w.sync().Suspect)
			w.owner = w.terminate(w.owner)
			assert.Equal(t, ids("home/a"), w.sync(byKeep("home", "a", nil, retain)).Suspect)
			assert.Empty(t, w.writes())
			w.patchOwner(`{"metadata":{"finalizers":null}}`)
			strays, err := w.set.Strays(t.Context())
			require.NoError(t, err)
			assert.Empty(t, strays)
		})
	}
}

func TestARetainedChildIsKnownByItsRecordAlone(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		w.sync(child("home", "data", v1, retain))
		w.edit("home", "data", func(obj *corev1.ConfigMap) { _, _ = marker.Unstamp(obj, ownerID) })
		clone := w.read("home", "data")
		clone.Name, clone.ResourceVersion = "copy", ""
		create(w, clone)

		report, err := w.try(child("home", "data", v1, retain), child("home", "copy", v1, retain))
		assert.ErrorContains(t, err, "ConfigMap/home/copy")
		assert.Equal(t, ids("home/data"), report.Updated)
		assert.Equal(t, hashkey.Ours, marker.Check(w.read("home", "data"), ownerID))

		w.sync(child("home", "copy", v1, retain, children.Adopt()))
		assert.Equal(t, ids("home/copy", "home/data"), w.sync().Retained)
	})
}

func TestARetainedChildLosesARefThatSomebodyPutBack(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("home", "data", v1, retain))
	w.edit("home", "data", func(obj *corev1.ConfigMap) {
		obj.OwnerReferences = []metav1.OwnerReference{refTo("Deployment", "app", w.owner.UID, true)}
	})
	w.finishDelete(metav1.DeletePropagationBackground)
	assert.NotNil(t, w.read("home", "data"))
}

func TestANewChildWithARecordIsLeftToItsTerminatingOwnersLastPass(t *testing.T) {
	w := newWorld(t)
	w.once("create ConfigMap", func() { w.terminate(w.owner) })
	_, err := w.try(byUpdate("home", "data", v1, children.DeleteFirst()))
	assert.True(t, apierrors.IsConflict(err), err)
	w.rereadOwner()
	assert.Equal(t, ids("home/data"), w.sync(byUpdate("home", "data", v1, retain)).Retained)
}

func TestAChildThatGoesFirstHoldsBackThePruningOfTheOthers(t *testing.T) {
	for _, deleted := range []bool{false, true} {
		w := newWorld(t)
		w.sync(byUpdate("away", "controller", v1), byUpdate("home", "resource", v1, children.DeleteFirst()))
		assert.Empty(t, w.read("home", "resource").OwnerReferences)
		w.edit("home", "resource", func(obj *corev1.ConfigMap) { obj.Finalizers = []string{"other.example/hold"} })
		if deleted {
			w.owner = w.terminate(w.owner)
		}
		assert.Equal(t, ids("home/resource"), w.sync().Deleted)
		assert.Empty(t, cmp.Diff(children.Report{Pending: ids("away/controller", "home/resource")}, w.sync(), butProblems))
		w.edit("home", "resource", func(obj *corev1.ConfigMap) { obj.Finalizers = nil })
		assert.Equal(t, ids("away/controller"), w.sync().Deleted)
		assert.False(t, finalizer.In(w.owner))
	}
}

func TestOnePassDeletesInOrderIfNothingLingers(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("away", "a", v1), byUpdate("away", "z", v1, children.DeleteFirst()))
	report := w.finishDelete(metav1.DeletePropagationBackground)
	assert.Equal(t, []string{"delete ConfigMap/away/z", "delete ConfigMap/away/a", "patch Deployment/home/app"}, w.writes())
	assert.Empty(t, report.Pending)
}

func TestRetainDoesNotEraseTheSignOfAnOrphaning(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("home", "data", v1), byUpdate("away", "a", v1))
	w.deleteOwner(metav1.DeletePropagationOrphan)
	w.collect()
	w.rereadOwner()
	w.refuse("patch Deployment", assert.AnError)
	_, err := w.try(byKeep("home", "data", nil, retain))
	require.ErrorIs(t, err, assert.AnError)
	w.before = nil
	assert.Empty(t, w.sync(byKeep("home", "data", nil, retain)).Deleted)
	assert.False(t, w.exists(w.owner))
}

func TestNewChildrenAreNotTakenBackOutOfOrder(t *testing.T) {
	w := newWorld(t)
	w.once("create ConfigMap/home/resource", func() { w.terminate(w.owner) })
	report, _ := w.try(byUpdate("away", "controller", v1), byUpdate("home", "resource", v1, children.DeleteFirst()))
	assert.Empty(t, report.Deleted)
	w.rereadOwner()
	w.sync()
	assert.Equal(t, []string{"delete ConfigMap/home/resource", "delete ConfigMap/away/controller", "patch Deployment/home/app"}, w.writes())
}

func TestRetainCountsInATerminatingOwnersWant(t *testing.T) {
	for holder, prepare := range map[string]func(*world){
		"the Set's finalizer": func(w *world) {
			w.sync(byUpdate("home", "data", v1), byUpdate("home", "a", v1), byUpdate("away", "a", v1))
		},
		"another finalizer": func(w *world) { w.hold(ownerID.String()) },
		"another finalizer, and the Set has none": func(w *world) {
			w.hold(ownerID.String())
			w.config.Finalizer = finalizers.Finalizer{}
			w.restart()
		},
		"another finalizer, and the child has only a ref": func(w *world) {
			w.hold(ownerID.String())
			w.edit("home", "data", func(obj *corev1.ConfigMap) { obj.Labels, obj.Annotations = nil, nil })
		},
	} {
		for _, policy := range []metav1.DeletionPropagation{background, foreground} {
			t.Run(holder+"/"+string(policy), func(t *testing.T) {
				inBothStyles(t, func(t *testing.T, w *world, child style) {
					w.sync(child("home", "data", v1), child("home", "a", v1))
					prepare(w)
					w.deleteOwner(policy)
					w.rereadOwner()
					// Misuse must not cost the data.
					report := w.sync(children.Child{}, child("home", "data", v2, retain, children.Shared(), children.DeleteFirst()), child("home", "absent", v1, retain))
					assert.Equal(t, ids("home/data"), report.Retained)
					if w.exists(w.owner) {
						w.patchOwner(`{"metadata":{"finalizers":null}}`)
					}
					w.collect()
					assert.Empty(t, w.surviving("ConfigMap/home/a", "ConfigMap/away/a", "ConfigMap/home/absent"))
					data := w.read("home", "data")
					require.NotNil(t, data)
					assert.Equal(t, v1, data.Data)
					assert.Contains(t, data.Annotations, retainedKey)
				})
			})
		}
	}
}

func TestAnOwnerIsReleasedOnlyOnceItsRetainedChildHasTheRecord(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("away", "data", v1))
	w.owner = w.terminate(w.owner)
	w.refuse("patch ConfigMap", assert.AnError)
	_, err := w.try(byKeep("away", "data", nil, retain))
	assert.ErrorIs(t, err, assert.AnError)
	assert.True(t, finalizer.In(w.owner))
	assert.NotNil(t, w.read("away", "data"))
}

func TestAStaleOwnerChangesNoRecord(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("away", "a", v1, children.DeleteFirst()))
	w.patchOwner(`{"spec":{"paused":true}}`)
	_, err := w.try(byUpdate("away", "a", v1))
	assert.True(t, apierrors.IsConflict(err), err)
	assert.Empty(t, w.writes())
}

func TestRetainSticksUntilAPersonRemovesTheRecord(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		w.sync(child("home", "data", v1, retain))
		assert.Equal(t, 1, w.count("create ConfigMap")+w.count("apply ConfigMap")+w.count("patch ConfigMap"))
		for _, forgetful := range []style{child, byApply, byUpdate, byKeep} {
			w.sync(forgetful("home", "data", v2))
			data := w.read("home", "data")
			assert.Equal(t, v2, data.Data)
			assert.Empty(t, data.OwnerReferences)
			assert.Contains(t, data.Annotations, retainedKey)
		}
		for _, option := range []children.Option{children.Shared(), children.DeleteFirst()} {
			before := w.read("home", "data")
			_, err := w.try(child("home", "data", v1, option))
			assert.ErrorIs(t, err, hashkey.ErrInvalid)
			assert.ErrorContains(t, err, retainedKey)
			assert.Equal(t, before, w.read("home", "data"))
		}
		w.finishDelete(foreground, child("home", "data", v2))
		require.NotNil(t, w.read("home", "data"))

		w.owner = w.newOwner("home", "app")
		w.edit("home", "data", func(obj *corev1.ConfigMap) { delete(obj.Annotations, retainedKey) })
		w.sync(child("home", "data", v2))
		assert.True(t, ownership.ControlledBy(w.read("home", "data"), w.owner))
		assert.NotContains(t, w.read("home", "data").Labels, retainedKey)
	})
}

func TestARetainedChildThatIsRestoredIntoAnotherNamespaceStaysRetained(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		w.sync(child("home", "data", v1, retain))
		restored := w.read("home", "data")
		restored.Namespace, restored.ResourceVersion = "new", ""
		create(w, restored)
		w.owner = w.newOwner("new", "app")
		w.sync(child("new", "data", v1, children.Adopt()))
		assert.Equal(t, ids("new/data"), w.finishDelete(foreground).Retained)
	})
}

func TestAChildThatIsWantedWithoutDeleteFirstIsOrdinaryAgain(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		w.sync(child("home", "a", v1))
		ordinary := w.read("home", "a")
		w.sync(child("home", "a", v1, children.DeleteFirst()))
		w.sync(byKeep("home", "a", nil))
		assert.Empty(t, w.requests, "Keep leaves it held as it is stored")
		w.sync(child("home", "a", v1))
		now := w.read("home", "a")
		assert.True(t, ownership.ControlledBy(now, w.owner))
		assert.Equal(t, ordinary.Labels, now.Labels)
		assert.Equal(t, ordinary.Annotations, now.Annotations)
		assert.False(t, finalizer.In(w.owner))
	})
}

// storeUnretained leaves a child as the option Retain(false) of an earlier release did.
func (w *world) storeUnretained(namespace, name string) {
	w.sync(byUpdate(namespace, name, v1, retain))
	w.edit(namespace, name, func(obj *corev1.ConfigMap) {
		obj.Labels, obj.Annotations = strs{markerKey: obj.Labels[markerKey]}, strs{markerKey: obj.Annotations[markerKey], unretainedKey: hashkey.Of(ownerID)}
	})
}

func TestAnUnretainedRecordGoesWhenTheChildIsNextWanted(t *testing.T) {
	for _, option := range []children.Option{nil, retain} {
		inBothStyles(t, func(t *testing.T, w *world, child style) {
			w.storeUnretained("home", "data")
			w.sync(child("home", "data", v1, option))
			data := w.read("home", "data")
			assert.NotContains(t, data.Annotations, unretainedKey)
			assert.Equal(t, option == nil, ownership.ControlledBy(data, w.owner))
			assert.Equal(t, option != nil, data.Annotations[retainedKey] != "")
		})
	}
}

func TestAnUnretainedChildOutlivesItsOwnerAndIsNotTheNextOnesToGiveUp(t *testing.T) {
	for _, policy := range cascades {
		w := newWorld(t)
		w.storeUnretained("home", "data")
		assert.Equal(t, ids("home/data"), w.finishDelete(policy).Retained, policy)
		w.config.DeleteData, w.owner = always, w.newOwner("home", "app")
		w.restart()
		assert.Equal(t, ids("home/data"), w.sync().Retained, policy)
	}
}

func TestDeleteFirstHoldsInAForegroundDelete(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		w.sync(child("home", "older", v1))
		want := func() []children.Child {
			return []children.Child{child("home", "older", v1), child("home", "sibling", v1), child("home", "first", v1, children.DeleteFirst())}
		}
		w.sync(want()...)
		assert.Contains(t, w.writes()[1], "create ControllerRevision", "the witness is made before any child loses its ref")
		w.sync(want()...)
		assert.Empty(t, w.requests)

		w.hold("ConfigMap/home/first")
		w.deleteOwner(foreground)
		for range 2 {
			w.collect()
			w.rereadOwner()
			w.sync(want()...)
			assert.Len(t, w.surviving("ConfigMap/home/older", "ConfigMap/home/sibling"), 2)
		}
		w.edit("home", "first", func(obj *corev1.ConfigMap) { obj.Finalizers = nil })
		assert.Equal(t, ids("home/older", "home/sibling"), w.sync(want()...).Deleted)
		assert.False(t, w.exists(w.owner))
	})
}

func TestSiblingsKeepTheirRefsWhileThereCanBeNoWitness(t *testing.T) {
	w := newWorld(t)
	w.refuse("create ControllerRevision", assert.AnError)
	_, err := w.try(byUpdate("home", "sibling", v1), byUpdate("home", "first", v1, children.DeleteFirst()))
	assert.ErrorIs(t, err, assert.AnError)
	assert.True(t, ownership.ControlledBy(w.read("home", "sibling"), w.owner))
	w.finishDelete(orphaning)
	assert.NotNil(t, w.read("home", "first"))
}
