package children_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
)

const witnessKey, homeA, awayA = markerKey + ".witness", "ConfigMap/home/a", "ConfigMap/away/a"

func (w *world) witnesses() []appsv1.ControllerRevision {
	var list appsv1.ControllerRevisionList
	require.NoError(w.t, w.List(w.t.Context(), &list))
	return list.Items
}

// verbs returns the requests without the objects' names.
func (w *world) verbs() (all []string) {
	for _, request := range w.requests {
		all = append(all, request[:strings.IndexByte(request, '/')])
	}
	return all
}

func TestOnlyAnOwnerWhoseOrphaningCouldBeMissedGetsAWitness(t *testing.T) {
	for name, c := range map[string]struct {
		deleteData func(_, _ client.Object) bool
		want       []children.Child
		witnesses  int
	}{
		"no child":                         {always, nil, 0},
		"a child with a ref":               {always, []children.Child{bare(homeA)}, 0},
		"one with a ref, and one without":  {nil, []children.Child{bare(awayA), bare(homeA)}, 0},
		"data that is never deleted":       {nil, []children.Child{bare(homeA, retain)}, 0},
		"data beside a child with a ref":   {always, []children.Child{bare(awayA, retain), bare(homeA)}, 0},
		"a kept child that doesn't exist":  {nil, []children.Child{byKeep("away", "a", nil)}, 0},
		"a child in another namespace":     {nil, []children.Child{bare(awayA)}, 1},
		"the one with a ref doesn't exist": {nil, []children.Child{byKeep("home", "a", nil), bare(awayA)}, 1},
		"the one with a ref is held back":  {nil, []children.Child{bare(awayA, children.Await(isReady)), bare(homeA)}, 1},
		"a shared child":                   {nil, []children.Child{bare(homeA, children.Shared())}, 1},
		"data that may be deleted":         {always, []children.Child{bare(homeA, retain)}, 1},
		"a child that goes first":          {nil, []children.Child{bare(homeA), bare(awayA, children.DeleteFirst())}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, deleting(c.deleteData))
			assert.Subset(t, []string{homeA, awayA}, texts(w.sync(c.want...).Created))
			require.Len(t, w.witnesses(), c.witnesses)
			w.restart()
			w.sync(c.want...)
			assert.Empty(t, w.requests)

			before := w.surviving(homeA, awayA)
			w.deleteOwner(orphaning)
			w.collect()
			if w.exists(w.owner) {
				w.rereadOwner()
				w.sync(c.want...)
			}
			w.collect()
			assert.False(t, w.exists(w.owner))
			assert.Equal(t, before, w.surviving(homeA, awayA))
			assert.Empty(t, w.witnesses())
		})
	}
}

func TestAWitnessCostsTwoRequestsAtFirstAndOneInTheEnd(t *testing.T) {
	for _, policy := range []metav1.DeletionPropagation{background, foreground} {
		w := newWorld(t, ofKinds(&corev1.ConfigMap{}))
		assert.Equal(t, children.Report{Created: ids("away/a")}, w.sync(bare(awayA)))
		assert.Equal(t, []string{"patch Deployment", "create ControllerRevision", "patch Deployment", "apply ConfigMap", "get Deployment"}, w.verbs())
		assert.Equal(t, children.Report{Deleted: ids("away/a")}, w.finishDelete(policy))
		assert.Equal(t, []string{"get ControllerRevision", "list ConfigMapList", "get Deployment", "delete ConfigMap", "get ConfigMap", "patch Deployment"}, w.verbs())
		assert.Empty(t, w.witnesses())
	}
}

func TestAWitnessTakesThePlaceOfTheLastChildWithARef(t *testing.T) {
	for name, next := range map[string][]children.Child{
		"it is pruned":      {bare(awayClaim)},
		"it is retained":    {bare(awayClaim), bare(homeA, retain)},
		"it is shared":      {bare(awayClaim), bare(homeA, children.Shared())},
		"nothing is wanted": nil,
	} {
		w := newDataWorld(t)
		w.sync(bare(awayClaim), bare(homeA))
		w.before = func(request string) error {
			if strings.HasSuffix(request, homeA) {
				assert.Len(t, w.witnesses(), 1, "%s: before %s", name, request)
			}
			return nil
		}
		w.sync(next...)
		w.finishDelete(orphaning)
		assert.NotNil(t, w.stored(awayClaim), name)
	}
}

func TestTheLastChildWithARefStaysWhileThereCanBeNoWitness(t *testing.T) {
	w := newWorld(t)
	w.sync(bare(awayA), bare(homeA))
	w.refuse("create ControllerRevision", assert.AnError)
	_, err := w.try(bare(awayA))
	assert.ErrorIs(t, err, assert.AnError)
	w.finishDelete(orphaning)
	assert.NotNil(t, w.stored(awayA))
}

func TestAWitnessThatCannotBeMadeIsAnErrorThatHoldsBackNoChild(t *testing.T) {
	w := newWorld(t)
	w.refuse("create ControllerRevision", apierrors.NewForbidden(appsv1.Resource("things"), "", assert.AnError))
	for _, data := range []strs{v1, v2} {
		_, err := w.try(byApply("away", "a", data), byApply("away", "b", data))
		assert.True(t, apierrors.IsForbidden(err), err)
		assert.ErrorContains(t, err, "controllerrevisions")
		assert.Equal(t, 1, w.count("create ControllerRevision"))
		assert.Equal(t, data, w.read("away", "b").Data)
		assert.NotContains(t, w.owner.Annotations, witnessKey)
	}
	w.before = nil
	w.sync(bare(awayA))
	assert.Len(t, w.witnesses(), 1)
}

func TestAWitnessThatWasNotNotedOnItsOwnerIsNotedByTheRetry(t *testing.T) {
	for _, refusal := range []error{assert.AnError, apierrors.NewConflict(appsv1.Resource("deployments"), "app", assert.AnError)} {
		w := newWorld(t)
		w.once("create ControllerRevision", func() { w.refuse("patch Deployment", refusal) })
		_, err := w.try(bare(awayA))
		require.Error(t, err)
		assert.Equal(t, apierrors.IsConflict(refusal), apierrors.IsConflict(err))
		w.before = nil
		w.sync(bare(awayA))
		assert.Len(t, w.witnesses(), 1)
		w.finishDelete(orphaning)
		assert.NotNil(t, w.stored(awayA))
	}
}

func TestARestoredOwnerGetsAWitnessOfItsOwn(t *testing.T) {
	w := newWorld(t)
	w.sync(bare(awayA))
	backup, witness := w.owner.DeepCopy(), w.witnesses()[0]
	w.dropOwner()
	w.collect()
	backup.UID, backup.ResourceVersion = "", ""
	witness.UID, witness.ResourceVersion, witness.OwnerReferences = "", "", nil
	w.owner = create(w, backup)
	create(w, &witness)

	w.sync(bare(awayA))
	assert.Len(t, w.witnesses(), 2)
	assert.Equal(t, ids("away/a"), w.finishDelete(background).Deleted, "the restored witness has no ref, and is no sign")
}

func TestWhereThereIsAWitnessAMissingRefIsNoSign(t *testing.T) {
	w := newWorld(t)
	w.sync(bare(awayA))
	w.sync(bare(awayA), bare(homeA))
	w.edit("home", "a", func(obj *corev1.ConfigMap) { obj.OwnerReferences = nil })
	assert.Equal(t, ids("away/a", "home/a"), w.finishDelete(background).Deleted)
}

func TestAWitnessWithSomebodyElsesRefStillShowsAnOrphaning(t *testing.T) {
	w := newWorld(t)
	w.sync(bare(awayA))
	witness := w.witnesses()[0]
	witness.OwnerReferences = append(witness.OwnerReferences, refTo("Deployment", "other", w.newOwner("home", "other").UID, false))
	require.NoError(t, w.Update(t.Context(), &witness))
	w.finishDelete(orphaning)
	assert.NotNil(t, w.stored(awayA))
}

func TestAnOrphanedWitnessIsDeletedOnlyAfterTheFinalizer(t *testing.T) {
	w := newWorld(t)
	w.sync(bare(awayA))
	w.deleteOwner(orphaning)
	w.collect()
	w.rereadOwner()
	for _, request := range []string{"get ControllerRevision", "patch Deployment", "delete ControllerRevision"} {
		assert.True(t, w.exists(w.owner), request)
		w.refuse(request, assert.AnError)
		_, err := w.try()
		assert.ErrorIs(t, err, assert.AnError, request)
		assert.Len(t, w.witnesses(), 1, request)
	}
	assert.False(t, w.exists(w.owner))
	assert.NotNil(t, w.stored(awayA))
}

func TestAStalePassAfterAnOrphaningDeletesNothing(t *testing.T) {
	w := newWorld(t)
	w.hold(ownerID.String())
	w.rereadOwner()
	w.sync(bare(awayA))
	w.deleteOwner(orphaning)
	w.collect()
	w.rereadOwner()
	w.syncFor(w.owner.DeepCopy())
	require.Empty(t, w.witnesses())
	_, err := w.try()
	assert.True(t, apierrors.IsConflict(err), err)
	assert.NotNil(t, w.stored(awayA))
}

func TestAWitnessGoesWithTheFinalizerOfALiveOwner(t *testing.T) {
	w := newWorld(t)
	for range 2 {
		w.sync(bare(awayA))
		assert.Len(t, w.witnesses(), 1)
		w.sync(bare(homeA))
		w.rereadOwner()
		assert.Empty(t, w.witnesses())
		assert.Empty(t, w.owner.Annotations)
		assert.Empty(t, w.owner.Finalizers)
	}
}

func TestAnOwnerNeverClaimsAWitnessThatHasGone(t *testing.T) {
	w := newWorld(t)
	w.sync(bare(awayA))
	w.once("patch Deployment", func() { w.refuse("patch Deployment", assert.AnError) })
	_, err := w.try()
	assert.ErrorIs(t, err, assert.AnError)
	w.before = nil
	w.sync(bare(awayA))
	w.finishDelete(orphaning)
	assert.NotNil(t, w.stored(awayA))
}

func TestAClusterScopedOwnersWitnessIsInTheDefaultNamespace(t *testing.T) {
	w := newWorld(t, deleting(always), func(c *children.Config) { c.Owner = &corev1.Node{} })
	owner := create(w, &corev1.Node{ObjectMeta: named("", "node")})
	_, err := w.set.Sync(t.Context(), owner, bare(homeA, retain))
	require.NoError(t, err)
	require.Len(t, w.witnesses(), 1)
	assert.Equal(t, metav1.NamespaceDefault, w.witnesses()[0].Namespace)

	require.NoError(t, w.Delete(t.Context(), owner, client.PropagationPolicy(orphaning)))
	w.collect()
	require.NoError(t, w.Get(t.Context(), client.ObjectKeyFromObject(owner), owner))
	_, err = w.set.Sync(t.Context(), owner)
	require.NoError(t, err)
	assert.NotNil(t, w.stored(homeA))
	assert.Empty(t, w.witnesses())
}

func TestAnOrphaningIsSeenWhileTheRemoteClusterIsDown(t *testing.T) {
	remote := newWorld(t)
	w := newWorld(t, in(remote))
	w.sync(bare(homeA))
	assert.Len(t, w.witnesses(), 1)
	assert.Empty(t, remote.witnesses())
	remote.refuse("", assert.AnError)
	w.finishDelete(orphaning)
	assert.NotNil(t, remote.stored(homeA))
	assert.Empty(t, w.witnesses())
}

func TestRefsThatAPassGaveDuringAnOrphaningDeleteAreTakenOff(t *testing.T) {
	for name, c := range map[string]struct {
		exists, collected bool
	}{
		"a child gets its ref back":                         {true, false},
		"a child gets its ref back, and the owner has gone": {true, true},
		"a new child": {false, false},
	} {
		t.Run(name, func(t *testing.T) {
			inBothStyles(t, func(t *testing.T, w *world, child style) {
				if c.exists {
					w.sync(child("home", "a", v1))
					w.edit("home", "a", func(obj *corev1.ConfigMap) { obj.OwnerReferences = nil })
				}
				w.before = func(request string) error {
					if strings.HasSuffix(request, homeA) {
						w.before = nil
						if w.deleteOwner(orphaning); c.collected {
							w.collect()
						}
					}
					return nil
				}
				_, _ = w.try(child("home", "a", v1))
				if !c.exists { // that costs no read of the owner, so it is left to the next pass
					w.rereadOwner()
					w.refuse("patch ConfigMap", assert.AnError)
					_, err := w.try()
					assert.ErrorIs(t, err, assert.AnError)
					w.before = nil
					w.sync()
				}
				assert.Empty(t, w.read("home", "a").OwnerReferences)
			})
		})
	}
}

func TestAChildThatIsGoingIsNoWitness(t *testing.T) {
	for name, prepare := range map[string]func(*world){
		"it is replaced": func(*world) {},
		"it is terminating": func(w *world) {
			w.hold(homeA)
			require.NoError(t, w.Delete(t.Context(), objectNamed(homeA)))
		},
	} {
		w := newWorld(t)
		w.sync(immutable(v1), bare(awayA))
		prepare(w)
		w.sync(immutable(v2, replace), bare(awayA))
		assert.Len(t, w.witnesses(), 1, name)
	}
}

func TestANewChildIsLeftToTheLastPassOfAnOwnerThatHasAWitness(t *testing.T) {
	for _, policy := range cascades {
		w := newWorld(t)
		w.once("apply", func() { w.deleteOwner(policy); w.collect() })
		report, _ := w.try(bare(awayA))
		assert.Empty(t, report.Deleted, policy)
		w.rereadOwner()
		w.sync()
		assert.Equal(t, policy == orphaning, w.stored(awayA) != nil, policy)
	}
}

func TestAPassThatCannotTellWhatToTakeBackFailsAndDeletesNothing(t *testing.T) {
	for _, request := range []string{"get Deployment", "get ConfigMap"} {
		w := newWorld(t)
		w.once("apply", func() { w.dropOwner(); w.refuse(request, assert.AnError) })
		_, err := w.try(bare(awayA))
		assert.ErrorIs(t, err, assert.AnError, request)
		assert.NotNil(t, w.stored(awayA), request)
	}
}

func TestAnOrphanedOwnerIsHeldUntilItsChildrenHaveLostTheirRefs(t *testing.T) {
	w := newWorld(t)
	w.sync(bare(homeA), bare(awayA))
	w.deleteOwner(orphaning)
	w.rereadOwner()
	w.refuse("patch ConfigMap", assert.AnError)
	_, err := w.try()
	assert.ErrorIs(t, err, assert.AnError)
	assert.True(t, finalizer.In(w.owner))
}

func TestAChildThatIsCreatedAfterTheCollectorHasOrphanedLosesItsRef(t *testing.T) {
	w := newDataWorld(t)
	w.sync(bare(homeA))
	w.once("apply PersistentVolumeClaim", func() { w.deleteOwner(orphaning); w.collect() })
	_, _ = w.try(bare(homeA), bare(awayClaim), bare(homeClaim))
	w.rereadOwner()
	w.sync()
	w.collect()
	assert.Len(t, w.surviving(homeA, homeClaim), 2)
}
