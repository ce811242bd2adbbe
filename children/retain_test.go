package children_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
	kinlabels "github.com/kinship/kinship/labels"
	"github.com/kinship/kinship/ownership"
)

const retainedKey = markerKey + ".retained"

var (
	retain, dontRetain = children.Retain(), children.Retain()
	cascades           = []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan}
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
	assert.Empty(t, cmp.Diff(children.Report{Retained: ids("away/data")}, w.sync()))
	assert.False(t, finalizer.In(w.owner))
	assert.Equal(t, ids("away/data"), w.sync().Retained)
	assert.Empty(t, w.requests)
}

func TestATerminatingOwnersWantOverridesTheRecord(t *testing.T) {
	for name, c := range map[string]struct {
		before, last children.Option
		stays        bool
	}{
		"set just before the delete":       {dontRetain, retain, true},
		"set on a child that has a ref":    {nil, retain, true},
		"cleared just before the delete":   {retain, dontRetain, false},
		"want doesn't say, and it is true": {retain, nil, true},
		"want doesn't say, and is false":   {dontRetain, nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			inBothStyles(t, func(t *testing.T, w *world, child style) {
				w.sync(child("home", "data", v1, c.before), child("away", "a", v1))
				w.finishDelete(metav1.DeletePropagationBackground, children.Child{}, child("home", "data", v2, c.last, children.Shared()))
				assert.Nil(t, w.read("away", "a"), "a child with a record is no sign of orphaning")
				data := w.read("home", "data")
				if assert.Equal(t, c.stays, data != nil); data != nil {
					assert.Equal(t, v1, data.Data)
					assert.Contains(t, data.Annotations, retainedKey)
				}
			})
		})
	}
}

func TestAnOwnerIsReleasedOnlyOnceItsRetainedChildHasTheRecord(t *testing.T) {
	for _, policy := range cascades {
		w := newWorld(t)
		w.sync(byUpdate("home", "data", v1, dontRetain))
		w.deleteOwner(policy)
		w.rereadOwner()
		w.refuse("patch ConfigMap", assert.AnError)
		_, err := w.try(byKeep("home", "data", nil, retain))
		assert.ErrorIs(t, err, assert.AnError, policy)
		assert.True(t, finalizer.In(w.owner), policy)
	}
}

func TestAPolicyThatChangesAfterTheDeleteIsNotOverlooked(t *testing.T) {
	for name, c := range map[string]struct{ stored, last children.Option }{
		"the record says to delete it":  {dontRetain, nil},
		"want says to delete it":        {retain, dontRetain},
		"the collector would delete it": {nil, dontRetain},
	} {
		w := newWorld(t)
		w.sync(byUpdate("home", "data", v1, c.stored), byUpdate("home", "holds-the-finalizer", v1, retain))
		w.owner = w.terminate(w.owner)
		w.patchOwner(`{"spec":{"paused":true}}`)
		_, err := w.try(byUpdate("home", "data", v1, c.last))
		assert.True(t, apierrors.IsConflict(err), "%s: %v", name, err)
		w.collect()
		assert.NotNil(t, w.read("home", "data"), name)
	}
}

func TestAStaleOwnerChangesNoRecord(t *testing.T) {
	for _, option := range []children.Option{nil, dontRetain} {
		w := newWorld(t)
		w.sync(byUpdate("away", "data", v1, retain))
		w.patchOwner(`{"spec":{"paused":true}}`)
		_, err := w.try(byUpdate("away", "data", v1, option))
		assert.True(t, apierrors.IsConflict(err), err)
		assert.Empty(t, w.writes())
	}
}

func TestAnOwnerDoesNotWaitForAChildThatIsNotRetained(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("home", "data", v1, dontRetain))
	w.edit("home", "data", func(obj *corev1.ConfigMap) { obj.Finalizers = []string{"other.example/in-use"} })
	w.owner = w.terminate(w.owner)
	w.refuse("patch Deployment", assert.AnError)
	_, err := w.try()
	require.ErrorIs(t, err, assert.AnError)
	require.NotNil(t, w.read("home", "data").DeletionTimestamp)
	w.before = nil
	w.sync()
	assert.False(t, w.exists(w.owner))
}

func TestTheRecordIsWrittenEvenIfTheContentIsNot(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		w.sync(child("home", "failing", v1), child("home", "held", v1))
		w.before = func(request string) error {
			if strings.HasPrefix(request, "update") || strings.HasPrefix(request, "apply") {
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

func TestAChildThatIsWantedWithoutItsOptionIsOrdinaryAgain(t *testing.T) {
	for _, option := range []children.Option{retain, dontRetain, children.DeleteFirst()} {
		inBothStyles(t, func(t *testing.T, w *world, child style) {
			w.sync(child("home", "a", v1))
			ordinary := w.read("home", "a")
			w.sync(child("home", "a", v1, option))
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
}

func TestAChildWhoseRecordCannotBeReadIsNeitherDeletedNorOverwritten(t *testing.T) {
	for name, annotations := range map[string]strs{
		"a later release's": {retainedKey: "kinship:v2:retain"},
		"typed by hand":     {markerKey + ".unretained": "true"},
		"two of them":       {markerKey + ".delete-first": hashkey.Of(ownerID)},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sync(byUpdate("home", "a", v1, dontRetain))
			w.edit("home", "a", func(obj *corev1.ConfigMap) { obj.Annotations, _ = kinlabels.Merge(obj.Annotations, annotations) })
			for _, child := range []style{byUpdate, byApply, byKeep} {
				_, err := w.try(child("home", "a", v2, dontRetain))
				assert.ErrorContains(t, err, "record of Retain or DeleteFirst can't be read")
				assert.Empty(t, w.writes())
			}
			assert.Equal(t, ids("home/a"), w.sync().Suspect)
			w.owner = w.terminate(w.owner)
			assert.Equal(t, ids("home/a"), w.sync(byKeep("home", "a", nil, dontRetain)).Suspect)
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
	w.once("create", func() { w.terminate(w.owner) })
	_, err := w.try(byUpdate("home", "data", v1, dontRetain))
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
		assert.Empty(t, cmp.Diff(children.Report{Pending: ids("away/controller", "home/resource")}, w.sync()))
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

func TestAnApplyThatLacksTheRecordLeavesIt(t *testing.T) {
	w := newWorld(t)
	w.sync(byApply("home", "data", v1, retain))
	// This is what a release that doesn't know Retain sends.
	require.NoError(t, w.Apply(t.Context(), corev1ac.ConfigMap("data", "home").WithData(v2), client.FieldOwner(markerKey), client.ForceOwnership))
	data := w.read("home", "data")
	assert.Contains(t, data.Annotations, retainedKey)
	assert.True(t, slices.ContainsFunc(data.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == retainedKey }))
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
