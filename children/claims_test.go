package children_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
)

func TestTakingAClaimCostsOneWriteAndAnIdlePassNothing(t *testing.T) {
	forDBs(t, func(t *testing.T, w *world, db dbStyle) {
		assert.Equal(t, []string{dbSet}, texts(w.sync(db(2)).Created), "Sync creates no claim")
		w.makeClaims(0)
		w.sync(db(2))
		w.makeClaims(1)
		w.reportPods(2)
		assert.Equal(t, dbClaims(1), texts(w.sync(db(2)).Updated))
		assert.Equal(t, []string{"patch " + dbClaim(1)}, w.writes())
		assert.Equal(t, []int{0, 1}, w.ordinals(markerKey, retainedKey, noteKey, claimOfKey))
		assert.Empty(t, w.stored(dbClaim(0)).GetOwnerReferences())
		for _, want := range []children.Child{db(2), keepDB()} {
			assert.Zero(t, w.sync(want))
			assert.Empty(t, w.requests)
		}
	})
}

func TestKeepTakesClaimsAndGoesByTheStoredReplicas(t *testing.T) {
	forDBs(t, func(t *testing.T, w *world, db dbStyle) {
		w.sync(db(2))
		w.makeClaims(0, 1)
		assert.Equal(t, dbClaims(0, 1), texts(w.sync(keepDB()).Updated))
		w.patchAsUser(objectNamed(dbSet), `{"spec":{"replicas":1}}`)
		assert.Equal(t, dbClaims(1), texts(w.sync(keepDB()).Deleted))
	})
}

func TestOnlyTheSetsOwnClaimsAreTaken(t *testing.T) {
	other := hashkey.MustNewMarker("other.example/owner")
	for name, c := range map[string]struct {
		edit           func(*corev1.PersistentVolumeClaim)
		taken, adopted bool
	}{
		"in use":                 {func(*corev1.PersistentVolumeClaim) {}, true, true},
		"left by a scale-down":   {func(c *corev1.PersistentVolumeClaim) { c.Name = "data-db-5" }, true, true},
		"unlabelled and in use":  {func(c *corev1.PersistentVolumeClaim) { c.Labels = nil }, false, true},
		"unlabelled and unused":  {func(c *corev1.PersistentVolumeClaim) { c.Name, c.Labels = "data-db-5", nil }, false, false},
		"of another template":    {func(c *corev1.PersistentVolumeClaim) { c.Name = "logs-db-0" }, false, false},
		"of the set db-1":        {func(c *corev1.PersistentVolumeClaim) { c.Name = "data-db-1-0" }, false, false},
		"with a padded ordinal":  {func(c *corev1.PersistentVolumeClaim) { c.Name = "data-db-00" }, false, false},
		"in another namespace":   {func(c *corev1.PersistentVolumeClaim) { c.Namespace = "away" }, false, false},
		"with another's stamp":   {func(c *corev1.PersistentVolumeClaim) { _, _ = other.Stamp(c, ids("home/other")[0]) }, false, false},
		"with another's ref":     {withRef(refTo("Deployment", "other", "1", false)), false, false},
		"with another set's ref": {withRef(refTo("StatefulSet", "other", "1", true)), false, false},
	} {
		t.Run(name, func(t *testing.T) {
			w, claim := newDBWorld(t), claimFor(0)
			c.edit(claim)
			id := fmt.Sprintf("PersistentVolumeClaim/%s/%s", claim.Namespace, create(w, claim).Name)
			assert.Empty(t, w.sync(applyDB(1)).Problems)
			assert.Equal(t, c.taken, w.stored(id).GetAnnotations()[claimOfKey] == "db")
			w.sync(applyDB(1, children.Adopt()))
			assert.Equal(t, c.adopted, w.stored(id).GetAnnotations()[claimOfKey] == "db")
			w.owner = w.terminate(w.owner)
			w.sync(applyDB(1, children.Adopt()))
			if !c.adopted {
				assert.Equal(t, claim.ResourceVersion, w.stored(id).GetResourceVersion())
			}
		})
	}
}

func withRef(ref metav1.OwnerReference) func(*corev1.PersistentVolumeClaim) {
	return func(c *corev1.PersistentVolumeClaim) { c.OwnerReferences = []metav1.OwnerReference{ref} }
}

func TestTheClaimsOfSomebodyElsesSetAreUntouched(t *testing.T) {
	forDBs(t, func(t *testing.T, w *world, db dbStyle) {
		create(w, dbObject(2))
		w.makeClaims(0, 1)
		_, err := w.try(password("old"), db(1))
		require.ErrorAs(t, err, new(*hashkey.ConflictError))
		w.sync(password("old"), keepDB())
		w.finishDelete(background, password("old"), db(1))
		assert.Equal(t, []int{0, 1}, w.ordinals())
		assert.Empty(t, w.ordinals(markerKey))
	})
}

func TestACachedSetThatSomebodyHasReplacedGivesNoClaims(t *testing.T) {
	w := newDBWorld(t)
	w.sync(applyDB(1))
	w.makeClaims(0)
	w.cacheOnly(dbSet, dbClaim(0))
	w.remove(dbSet)
	create(w, dbObject(1))
	_, err := w.try(applyDB(1))
	assert.True(t, apierrors.IsConflict(err), err)
	assert.Empty(t, w.ordinals(markerKey))
}

func TestAScaledDownClaimWaitsForItsPod(t *testing.T) {
	forDBs(t, func(t *testing.T, w *world, db dbStyle) {
		w.startDB(db)
		pod := create(w, podFor(1))
		report := w.sync(password("old"), db(1))
		assert.Equal(t, dbClaims(2), texts(report.Deleted))
		require.Equal(t, []string{"HeldBack data-db-1"}, reasons(report))
		assert.Contains(t, report.Problems[0].Message, "db-1")

		require.NoError(t, w.Delete(t.Context(), pod))
		w.refuse("get Pod", forbidden("no role"))
		_, err := w.try(password("old"), db(1))
		assert.True(t, apierrors.IsForbidden(err), err)
		assert.Equal(t, []int{0, 1}, w.ordinals())

		w.before = nil
		assert.Equal(t, dbClaims(0, 1), texts(w.sync(password("old"), db(0)).Deleted))
	})
}

func TestAScaleDownKeepsWhatDeleteDataDoesNotGiveUp(t *testing.T) {
	for name, deleteData := range map[string]func(_, _ client.Object) bool{"none": nil, "on delete": onDelete} {
		w := newDBWorld(t, deleting(deleteData))
		w.startDB(applyDB)
		w.sync(password("old"), applyDB(1))
		report := w.sync(password("old"), applyDB(1))
		assert.Equal(t, dbClaims(1, 2), texts(report.Retained), name)
		assert.Empty(t, report.Problems, name)
		assert.Empty(t, w.requests, name)
		assert.Empty(t, w.sync(password("old"), applyDB(3)).Retained, name)
	}
}

func TestALastMomentChangeSavesAScaledDownClaim(t *testing.T) {
	for name, change := range map[string]func(*world){
		"the policy":       func(w *world) { w.patchOwner(pause) },
		"a scale-up":       func(w *world) { w.patchAsUser(objectNamed(dbSet), `{"spec":{"replicas":3}}`) },
		"the set has gone": func(w *world) { w.remove(dbSet) },
	} {
		w := newDBWorld(t, deleting(unlessPaused))
		w.startDB(applyDB)
		w.once("get Pod", func() { change(w) })
		_, err := w.try(password("old"), applyDB(1))
		assert.True(t, apierrors.IsConflict(err), "%s: %v", name, err)
		assert.Equal(t, []int{0, 1, 2}, w.ordinals(), name)
	}
}

func TestOnlyAStoredSetThatExcludesAClaimIsAScaleDown(t *testing.T) {
	for name, want := range map[string]func(*world) []children.Child{
		"the set is not wanted":  func(*world) []children.Child { return nil },
		"Claims is left out":     func(*world) []children.Child { return []children.Child{children.Apply(dbConfig(1))} },
		"a kept set has gone":    func(w *world) []children.Child { w.remove(dbSet); return []children.Child{keepDB()} },
		"the set is terminating": func(w *world) []children.Child { w.linger(dbSet); return []children.Child{applyDB(1)} },
		"the edit is refused": func(w *world) []children.Child {
			w.refuse("apply Stateful", forbidden("no"))
			return []children.Child{applyDB(1)}
		},
		"the set is somebody's": func(w *world) []children.Child {
			w.remove(dbSet)
			create(w, dbObject(0))
			return []children.Child{keepDB()}
		},
		"the template is renamed": func(w *world) []children.Child {
			w.remove(dbSet)
			config := dbConfig(1)
			config.Spec.VolumeClaimTemplates[0].WithName("logs")
			return []children.Child{children.Apply(config, children.Claims())}
		},
	} {
		w := newDBWorld(t)
		w.startDB(applyDB)
		want := append([]children.Child{password("old")}, want(w)...)
		for range 2 {
			_, _ = w.try(want...)
		}
		assert.Equal(t, []int{0, 1, 2}, w.ordinals(retainedKey), name)
	}
}

func TestOrdinalsAndAnAutoscalerAreCovered(t *testing.T) {
	forDBs(t, func(t *testing.T, w *world, db dbStyle) {
		w.sync(db(autoscaled))
		w.patchAsUser(objectNamed(dbSet), `{"spec":{"replicas":3,"ordinals":{"start":4}}}`)
		w.makeClaims(4, 5, 6)
		assert.Equal(t, dbClaims(4, 5, 6), texts(w.sync(db(autoscaled)).Updated))
		w.patchAsUser(objectNamed(dbSet), `{"spec":{"replicas":1,"ordinals":{"start":5}}}`)
		assert.Equal(t, dbClaims(4, 6), texts(w.sync(db(autoscaled)).Deleted))
	})
}

func TestAClaimThatTwoSetsSpellStaysWhileEitherUsesIt(t *testing.T) {
	twin := func(replicas int32) children.Child {
		config := dbConfig(replicas).WithName("x-db")
		config.Spec.VolumeClaimTemplates[0].WithName("data")
		return children.Apply(config, children.Claims())
	}
	first := func(replicas int32) children.Child {
		config := dbConfig(replicas)
		config.Spec.VolumeClaimTemplates[0].WithName("data-x")
		return children.Apply(config, children.Claims())
	}
	w, claim := newDBWorld(t), claimFor(0)
	claim.Name = "data-x-db-0"
	create(w, claim)
	for _, replicas := range [][2]int32{{1, 1}, {0, 1}, {1, 0}} {
		w.sync(first(replicas[0]), twin(replicas[1]))
		assert.True(t, w.exists(claim), replicas)
	}
}

func TestAClaimGrowsAndNeverShrinks(t *testing.T) {
	forDBs(t, func(t *testing.T, w *world, db dbStyle) {
		for n, size := range []string{"1Gi", "3Gi", "2048Mi", "1Gi"} {
			claim := claimFor(n)
			claim.Spec.Resources.Requests = storage(size)
			create(w, claim)
		}
		assert.Empty(t, w.sync(db(3)).Problems)
		for n, want := range []string{"2Gi", "3Gi", "2Gi", "1Gi"} {
			got, _, _ := unstructured.NestedString(w.stored(dbClaim(n)).Object, "spec", "resources", "requests", "storage")
			assert.Equal(t, want, got, n)
		}
		w.sync(db(3))
		assert.Empty(t, w.requests)
	})
}

func TestAFailureToGrowHoldsBackNothing(t *testing.T) {
	for _, refusal := range []error{forbidden("its class can't grow"), apierrors.NewInvalid(simConfigMap, "unbound", nil), assert.AnError} {
		w := newDBWorld(t)
		w.startDB(applyDB)
		w.patchAsUser(objectNamed(dbClaim(0)), `{"spec":{"resources":{"requests":{"storage":"1Gi"}}}}`)
		w.refuse("patch "+dbClaim(0), refusal)
		report, err := w.try(password("old"), applyDB(2), bare("Secret/home/later"))
		assert.Equal(t, errors.Is(refusal, assert.AnError), err != nil, "only what a retry may mend is an error: %v", err)
		assert.Equal(t, []string{"Failed data-db-0"}, reasons(report))
		assert.Equal(t, []string{"Secret/home/later"}, texts(report.Created))
		assert.Equal(t, dbClaims(2), texts(report.Deleted))
	}
}

func TestAClaimInUseThatIsBeingDeletedIsReported(t *testing.T) {
	w := newDBWorld(t)
	w.startDB(applyDB)
	w.linger(dbClaim(1))
	assert.Equal(t, []string{"Terminating data-db-1"}, reasons(w.sync(password("old"), applyDB(3))))
	assert.Empty(t, w.requests)
}

const deletesClaims = `{"spec":{"persistentVolumeClaimRetentionPolicy":{"whenDeleted":"Delete","whenScaled":"Delete"}}}`

func TestKubernetesIsKeptFromDeletingAnAdoptedSetsClaims(t *testing.T) {
	forDBs(t, func(t *testing.T, w *world, db dbStyle) {
		w.config.DeleteData = onDelete
		w.restart()
		set, pod := create(w, dbObject(3)), create(w, podFor(2))
		w.patchAsUser(set, deletesClaims)
		podRef := metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}
		for n, ref := range map[int]metav1.OwnerReference{0: refTo("StatefulSet", "db", set.UID, true), 2: podRef, 4: refTo("StatefulSet", "db", "earlier", true)} {
			claim := claimFor(n)
			withRef(ref)(claim)
			create(w, claim)
		}
		w.before = func(string) error {
			require.NoError(t, w.Get(t.Context(), client.ObjectKeyFromObject(set), set))
			if policy := set.Spec.PersistentVolumeClaimRetentionPolicy; policy.WhenScaled != "Retain" || policy.WhenDeleted != "Retain" {
				assert.EqualValues(t, 3, *set.Spec.Replicas, "the policy changes first")
			}
			return nil
		}
		w.sync(db(1, children.Adopt()))
		assert.EqualValues(t, 1, *set.Spec.Replicas)
		w.before = nil
		require.NoError(t, w.Delete(t.Context(), pod))
		w.remove(dbSet)
		w.collect()
		assert.Equal(t, []int{0, 2, 4}, w.ordinals(retainedKey))
		w.finishDelete(background, db(1))
		assert.Empty(t, w.ordinals(), "those of an earlier scale-down share the fate of the others")
	})
}

func TestASetIsNotWrittenUntilItsPolicySaysRetain(t *testing.T) {
	w := newDBWorld(t)
	w.startDB(applyDB)
	w.patchAsUser(objectNamed(dbSet), deletesClaims)
	w.refuse("patch StatefulSet", assert.AnError)
	_, err := w.try(password("old"), applyDB(1))
	require.ErrorIs(t, err, assert.AnError)
	assert.Equal(t, []string{"patch StatefulSet/home/db"}, w.writes())

	w.before = nil
	w.sync(password("old"), keepDB())
	policy, _, _ := unstructured.NestedStringMap(w.stored(dbSet).Object, "spec", "persistentVolumeClaimRetentionPolicy")
	assert.Equal(t, strs{"whenDeleted": "Retain", "whenScaled": "Retain"}, policy)
}

func TestMisuseOfClaimsIsInvalidBeforeAnyWrite(t *testing.T) {
	withPolicy := func(policy *appsv1ac.StatefulSetPersistentVolumeClaimRetentionPolicyApplyConfiguration) children.Child {
		config := dbConfig(1)
		config.Spec.WithPersistentVolumeClaimRetentionPolicy(policy)
		return children.Apply(config, children.Claims())
	}
	for name, c := range map[string]struct {
		edit func(*children.Config)
		want children.Child
	}{
		"another kind":    {dbKinds, bare(dbPassword, children.Claims())},
		"Shared":          {dbKinds, applyDB(1, children.Shared())},
		"no claim kind":   {ofKinds(&corev1.Secret{}, &appsv1.StatefulSet{}), keepDB()},
		"only metadata":   {ofKinds(&corev1.Secret{}, &appsv1.StatefulSet{}, metadataOnly("PersistentVolumeClaim")), updateDB(1)},
		"no Finalizer":    {func(c *children.Config) { c.Finalizer, c.DeleteData = finalizers.Finalizer{}, nil }, applyDB(1)},
		"whenScaled":      {dbKinds, withPolicy(appsv1ac.StatefulSetPersistentVolumeClaimRetentionPolicy().WithWhenScaled("Delete"))},
		"whenDeleted":     {dbKinds, withPolicy(appsv1ac.StatefulSetPersistentVolumeClaimRetentionPolicy().WithWhenDeleted("Delete"))},
		"Replace a first": {dbKinds, bare(dbPassword, children.CreateFirst(), replace)},
	} {
		w := newDBWorld(t, c.edit)
		_, err := w.try(bare("Secret/home/earlier"), c.want)
		require.ErrorIs(t, err, hashkey.ErrInvalid, name)
		assert.Empty(t, w.requests, name)

		w.sync(bare("Secret/home/earlier"))
		if w.deleteOwner(foreground); name != "no Finalizer" {
			w.patchOwner(`{"metadata":{"labels":{"a":"b"}}}`)
			w.rereadOwner()
			w.sync(c.want) // misuse doesn't hold up a deletion
		}
	}

	w, set := newDBWorld(t), dbObject(1)
	_, err := w.try(children.Update(set, func() error {
		set.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: "Delete"}
		return nil
	}, children.Claims()))
	require.ErrorIs(t, err, hashkey.ErrInvalid)
	assert.Nil(t, w.stored(dbSet))
}

func TestWatchBringsAPassForANewClaim(t *testing.T) {
	o := newOperator(t, dbKinds)
	o.run(func() []children.Child { return []children.Child{applyDB(3)} })
	o.eventually("the set exists", func() bool { return o.stored(dbSet) != nil })
	for n := range 3 {
		o.makeClaims(n)
		o.eventually("the claim is taken", func() bool { return slices.Contains(o.ordinals(claimOfKey), n) })
	}
}

func TestClaimsThatTheCacheHidesAreFoundLive(t *testing.T) {
	for _, adopt := range []children.Option{nil, children.Adopt()} {
		w := newDBWorld(t)
		w.sync(applyDB(2, adopt))
		w.makeClaims(0, 1)
		w.reportPods(2)
		w.cacheOnly(dbSet)
		w.refuse("list PersistentVolumeClaim", assert.AnError)
		_, err := w.try(applyDB(2, adopt))
		require.ErrorIs(t, err, assert.AnError)
		w.before = nil
		assert.Equal(t, dbClaims(0, 1), texts(w.sync(applyDB(2, adopt)).Updated))
	}
}

func TestEachKindOfDeleteCoversClaimsThatNoPassHasSeen(t *testing.T) {
	for _, policy := range cascades {
		for _, givesUp := range []bool{true, false} {
			t.Run(fmt.Sprint(policy, givesUp), func(t *testing.T) {
				forDBs(t, func(t *testing.T, w *world, db dbStyle) {
					w.config.DeleteData = func(owner, child client.Object) bool { return givesUp && onDelete(owner, child) }
					w.restart()
					w.sync(password("old"), db(3))
					w.makeClaims(0)
					w.sync(password("old"), db(3))
					w.makeClaims(1, 2)
					w.finishDelete(policy, password("old"), db(3))
					assert.Equal(t, policy == orphaning, w.stored(dbSet) != nil)
					if givesUp && policy != orphaning {
						assert.Empty(t, w.ordinals())
						deletes := slices.DeleteFunc(w.writes(), func(r string) bool { return r[:6] != "delete" })
						assert.Equal(t, "delete "+dbPassword, deletes[len(deletes)-1], "the password goes after the data")
						assert.Equal(t, policy == background, deletes[0] == "delete StatefulSet/home/db", "the set would make a claim again")
					} else {
						assert.Equal(t, []int{0, 1, 2}, w.ordinals(retainedKey, claimOfKey))
						assert.NotNil(t, w.stored(dbPassword))
					}
				})
			})
		}
	}
}

func TestThePasswordSharesTheFateOfClaimsThatNoPassHasSeenAtAll(t *testing.T) {
	for _, policy := range cascades {
		w := newDBWorld(t)
		w.sync(password("old"), applyDB(2))
		w.makeClaims(0, 1)
		w.finishDelete(policy, password("old"), applyDB(2))
		assert.Equal(t, w.stored(dbPassword) != nil, len(w.ordinals()) > 0, "%s leaves the claims %v", policy, w.ordinals())
	}
}

func TestAnOrphaningDeleteKeepsTheClaimsThoughTheSetIsThenDeleted(t *testing.T) {
	w := newDBWorld(t)
	w.startDB(applyDB)
	w.deleteOwner(orphaning)
	w.collect()
	w.remove(dbSet)
	w.rereadOwner()
	assert.Empty(t, w.sync(password("old"), applyDB(3)).Deleted)
}

func TestAClaimThatIsMadeWhileItsSetIsDeletedGoesToo(t *testing.T) {
	w := newDBWorld(t)
	w.startDB(applyDB)
	w.once("delete StatefulSet", func() { w.makeClaims(3) })
	w.finishDelete(background, password("old"), applyDB(3))
	assert.Empty(t, w.ordinals())
}

func TestADeleteSurvivesTheFailureOfAnyRequest(t *testing.T) {
	for _, policy := range []metav1.DeletionPropagation{background, foreground} {
		for failing, failed := 1, true; failed; failing++ {
			w := newDBWorld(t)
			w.startDB(applyDB)
			w.makeClaims(3)
			w.patchAsUser(objectNamed(dbSet), deletesClaims)
			w.deleteOwner(policy)
			w.collect()
			w.rereadOwner()
			w.before = func(string) error {
				if len(w.requests) == failing {
					return assert.AnError
				}
				return nil
			}
			_, _ = w.try(password("old"), applyDB(3))
			failed, w.before = len(w.requests) >= failing, nil
			assert.True(t, w.stored(dbPassword) != nil || len(w.ordinals()) == 0, "%s, request %d: the password went first", policy, failing)
			if w.exists(w.owner) {
				w.rereadOwner()
				w.sync(password("old"), applyDB(3))
			}
			assert.False(t, w.exists(w.owner), "%s, request %d", policy, failing)
			assert.Empty(t, w.surviving(append(dbClaims(0, 1, 2, 3), dbPassword)...), "%s, request %d", policy, failing)
		}
	}
}

func TestANewOwnerKeepsTheClaimsBeyondItsSetsReplicas(t *testing.T) {
	for name, first := range map[string]func(*world, dbStyle){
		"at once":   func(*world, dbStyle) {},
		"held back": func(w *world, db dbStyle) { w.sync(password("new"), gate(false), db(1)) },
		"refused": func(w *world, _ dbStyle) {
			w.refuse("apply StatefulSet", assert.AnError)
			_, _ = w.try(password("new"), applyDB(1))
			w.before = nil
		},
	} {
		for _, policy := range cascades {
			for _, unseen := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s, %s, unseen %t", name, policy, unseen), func(t *testing.T) {
					forDBs(t, func(t *testing.T, w *world, db dbStyle) {
						w.sync(password("old"), db(3))
						w.makeClaims(0, 1)
						if !unseen {
							w.makeClaims(2)
						}
						w.succeed(policy, password("old"), db(3))
						if unseen {
							w.makeClaims(2)
						}
						first(w, db)
						first(w, db)
						w.sync(password("new"), gate(true), db(1))
						assert.Equal(t, dbClaims(1, 2), texts(w.sync(password("new"), db(1)).Retained))

						w.sync(password("new"), db(2))
						assert.Equal(t, dbClaims(1), texts(w.sync(password("new"), db(1)).Deleted), "its own scale-down")
						w.finishDelete(background, password("new"), db(1))
						assert.Empty(t, w.ordinals(), "it has taken the data over")
					})
				})
			}
		}
	}
}

func TestARestoreIntoAnotherNamespaceNeedsAdopt(t *testing.T) {
	w := newDBWorld(t)
	w.startDB(applyDB)
	w.restore(dbClaims(0, 1, 2)...)
	w.owner = w.newOwner("away", "app")
	want := func(adopt children.Option) []children.Child {
		return []children.Child{
			children.Apply(corev1ac.Secret("password", "away"), retain, children.CreateFirst(), adopt),
			children.Apply(dbConfig(2).WithNamespace("away"), children.Claims(), adopt),
		}
	}
	report, _ := w.try(want(nil)...)
	assert.Equal(t, []string{"Lost password", "HeldBack db"}, reasons(report), "the copies know the old password")

	w.restore(dbPassword, dbSet)
	report, err := w.try(want(nil)...)
	require.ErrorAs(t, err, new(*hashkey.ConflictError))
	assert.Empty(t, report.Updated)

	report = w.sync(want(children.Adopt())...)
	assert.Len(t, report.Updated, 5)
	assert.Equal(t, []string{"PersistentVolumeClaim/away/data-db-2"}, texts(report.Retained))
	assert.Len(t, w.finishDelete(background, want(children.Adopt())...).Deleted, 5)
	assert.Equal(t, []int{0, 1, 2}, w.ordinals(), "the originals")
}

func TestClaimsThatWereWantedOneByOneCarryOver(t *testing.T) {
	for name, option := range map[string]children.Option{"retained": retain, "with a ref": nil} {
		for _, lags := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, cache lags %t", name, lags), func(t *testing.T) {
				w := newDBWorld(t)
				w.sync(append(bareAll(dbClaims(0, 1), option), children.Apply(dbConfig(3)))...) // without the selector's labels
				w.makeClaims(2)
				w.reportPods(3)
				pod := create(w, podFor(1))
				if lags {
					w.cacheOnly(dbSet, dbClaim(0), dbClaim(1))
				}
				assert.Empty(t, w.sync(applyDB(3)).Deleted)
				w.cache = nil
				w.sync(applyDB(3))
				require.Equal(t, []int{0, 1, 2}, w.ordinals(retainedKey, claimOfKey))
				assert.Empty(t, w.stored(dbClaim(0)).GetOwnerReferences())
				assert.Equal(t, dbClaims(2), texts(w.sync(applyDB(1)).Deleted))
				require.NoError(t, w.Delete(t.Context(), pod))
				assert.Equal(t, dbClaims(1), texts(w.sync(applyDB(1)).Deleted))
			})
		}
	}
}

func TestUnlabelledClaimsThatWereWantedOneByOneGoWithAnOwnerThatIsDeletedAtOnce(t *testing.T) {
	w := newWorld(t, dbKinds)
	w.sync(bare(dbClaim(0), retain), bare(dbClaim(1), retain), children.Apply(dbConfig(1)), children.Apply(corev1ac.Secret("far", "away")))
	w.config.DeleteData = always
	w.restart()
	w.finishDelete(background, applyDB(1))
	assert.Empty(t, w.ordinals())
}

func TestAClaimThatCannotBeTakenIsNotPruned(t *testing.T) {
	w := newDBWorld(t)
	w.sync(bare(dbClaim(0), retain), children.Apply(dbConfig(1)))
	w.refuse("patch PersistentVolumeClaim", assert.AnError)
	_, err := w.try(applyDB(1))
	require.ErrorIs(t, err, assert.AnError)
	assert.Equal(t, []int{0}, w.ordinals())
}

func TestANamespaceThatHoldsClaimsStays(t *testing.T) {
	w := newDBWorld(t, deleting(nil), ofKinds(&corev1.Namespace{}, &appsv1.StatefulSet{}, &corev1.PersistentVolumeClaim{}))
	want := []children.Child{bare(awayNamespace), children.Apply(dbConfig(1).WithNamespace("away"), children.Claims())}
	w.sync(want...)
	claim := claimFor(0)
	claim.Namespace = "away"
	create(w, claim)
	w.finishDelete(foreground, want...)
	assert.Len(t, w.surviving(awayNamespace, "PersistentVolumeClaim/away/data-db-0", "StatefulSet.apps/away/db"), 2)
	assert.True(t, w.exists(claim))
}

func TestTheRecordOfAClaimsSetMatchesTheGoldenVectors(t *testing.T) {
	for _, v := range readVectors(t, "testdata/golden_claims.json") {
		start := func() *world {
			w := newDBWorld(t, deleting(nil), func(c *children.Config) { c.Marker = hashkey.MustNewMarker(v.Key) })
			w.sync(applyDB(1))
			return w
		}
		w := start()
		w.makeClaims(0)
		w.sync(applyDB(1))
		assert.Equal(t, v.Labels, w.stored(dbClaim(0)).GetLabels())
		assert.Equal(t, v.Annotations, w.stored(dbClaim(0)).GetAnnotations())

		w, claim := start(), claimFor(0)
		claim.Labels, claim.Annotations = v.Labels, v.Annotations
		create(w, claim)
		assert.Zero(t, w.sync(applyDB(1)), "what another program wrote is read as those marks")
	}
}
