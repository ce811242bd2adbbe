package children_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
)

// These tests check that a password and its claims share one fate, and that no claim is overlooked.

func gate(open bool) children.Child {
	return bare("Secret/home/gate", children.Await(func(*corev1.Secret) bool { return open }))
}

func TestAPasswordStaysWithASetThatWasNotTakenOver(t *testing.T) {
	refused := dbConfig(2)
	refused.Spec.WithServiceName("immutable")
	for name, rest := range map[string][]children.Child{
		"held back": {gate(false), applyDB(2, fromFormer)},
		"refused":   {children.Apply(refused, children.Claims(), fromFormer)},
	} {
		t.Run(name, func(t *testing.T) {
			w := newDBWorld(t)
			old := w.newOwner("home", "old")
			w.syncFor(old, password("old"), applyDB(2))
			w.makeClaims(0, 1)
			w.syncFor(old, password("old"), applyDB(2))
			want := append([]children.Child{bare(dbPassword, retain, children.CreateFirst(), fromFormer)}, rest...)
			report, _ := w.try(want...)
			require.Equal(t, []string{dbPassword}, texts(report.Updated))
			w.takeEvents()

			w.finishDelete(background, want...)
			assert.Equal(t, []int{0, 1}, w.ordinals())
			assert.NotNil(t, w.stored(dbPassword))
			assert.Contains(t, fmt.Sprint(w.takeEvents()), "was not taken over")
		})
	}
}

func TestTheClaimsOfASetThatHasOnlyTheOwnersRefGoByDeleteData(t *testing.T) {
	refused := dbConfig(2)
	refused.Spec.WithServiceName("immutable")
	want := children.Apply(refused, children.Claims(), fromHelm)
	for _, givesUp := range []bool{false, true} {
		w := newDBWorld(t, deleting(func(_, _ client.Object) bool { return givesUp }))
		set := dbObject(2)
		set.OwnerReferences = []metav1.OwnerReference{refTo("Deployment", "app", w.owner.UID, true)}
		create(w, set)
		_, err := w.try(want)
		require.ErrorContains(t, err, "Forbidden")
		w.patchAsUser(set, deletesClaims)
		for n := range 2 {
			claim := claimFor(n)
			withRef(refTo("StatefulSet", "db", set.UID, true))(claim)
			create(w, claim)
		}

		w.finishDelete(background, want)
		assert.Equal(t, givesUp, len(w.ordinals()) == 0)
	}
}

func TestAClaimThatIsWantedBesideItsSetIsRetained(t *testing.T) {
	forDBs(t, func(t *testing.T, w *world, db dbStyle) {
		w.config.DeleteData = nil
		w.restart()
		want := []children.Child{bare(dbClaim(0)), bare("PersistentVolumeClaim/home/other-0"), db(1)}
		w.sync(want...)
		w.sync(want...) // with Update, only the stored set shows its templates
		w.finishDelete(foreground, want...)
		assert.Equal(t, dbClaims(0), w.surviving(dbClaim(0), "PersistentVolumeClaim/home/other-0"))
	})
}

func TestAPasswordThatIsDroppedWithItsSetStaysAsLongAsTheClaims(t *testing.T) {
	w := newDBWorld(t)
	w.startDB(applyDB)
	assert.ElementsMatch(t, append(dbClaims(0, 1, 2), dbPassword), texts(w.sync().Retained))
	w.sync(password("new"), applyDB(3))
	assert.Equal(t, map[string]any{"password": "b2xk"}, w.stored(dbPassword).Object["data"])

	w.sync()
	w.finishDelete(background)
	assert.Empty(t, w.surviving(append(dbClaims(0, 1, 2), dbPassword)...))
}

func TestAClaimThatIsFirstSeenWhileItsSetIsNotWrittenGoesWithAScaleDown(t *testing.T) {
	for name, meanwhile := range map[string]func(*world){
		"held back": func(w *world) { w.sync(gate(false), applyDB(3)) },
		"refused": func(w *world) {
			w.refuse("apply StatefulSet", assert.AnError)
			_, err := w.try(gate(true), applyDB(4))
			require.ErrorIs(w.t, err, assert.AnError)
			w.before = nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newDBWorld(t)
			w.makeClaims(0)
			w.sync(gate(true), applyDB(3))
			w.makeClaims(1, 2)
			meanwhile(w)
			assert.Equal(t, dbClaims(1, 2), texts(w.sync(gate(true), applyDB(1)).Deleted))
		})
	}
}

func TestAnAdoptedCopyOfAClaimHasNoRecordsOfTheOriginal(t *testing.T) {
	w := newDBWorld(t)
	w.startDB(applyDB)
	for n := range 3 {
		original, claim := w.stored(dbClaim(n)), claimFor(n)
		claim.Name, claim.Labels, claim.Annotations = fmt.Sprint("data-new-", n), original.GetLabels(), original.GetAnnotations()
		create(w, claim)
	}
	renamed := func(replicas int32) children.Child {
		return children.Apply(dbConfig(replicas).WithName("new"), children.Claims(), children.Adopt())
	}
	assert.Empty(t, w.sync(applyDB(3), renamed(2)).Deleted, "the new set has never used the third")
	assert.Equal(t, []string{"PersistentVolumeClaim/home/data-new-1"}, texts(w.sync(applyDB(3), renamed(1)).Deleted))
}

func TestADeletedOwnerTakesNoClaimOfItsOtherSetsStatefulSet(t *testing.T) {
	w := newDBWorld(t)
	w.syncUnder(formerKey, w.owner, children.Apply(dbConfig(1)))
	w.makeClaims(0)
	_, err := w.try(bare("Secret/away/a"), applyDB(1))
	require.Error(t, err)
	w.finishDelete(background, applyDB(1))
	assert.Equal(t, []int{0}, w.ordinals())
}

func TestClaimsThatASetHasNotUsedSinceItWasMadeAgainGoWithTheOwner(t *testing.T) {
	w := newDBWorld(t)
	w.makeClaims(0, 1)
	w.sync(updateDB(2))
	w.remove(dbSet)
	w.sync(updateDB(0))
	assert.Equal(t, dbClaims(0, 1), texts(w.sync(updateDB(0)).Retained))
	annotations := w.stored(dbClaim(0)).GetAnnotations()
	assert.Equal(t, annotations[noteKey], annotations["example.com/owner.unused"], "the stored format")
	w.finishDelete(background, updateDB(0))
	assert.Empty(t, w.ordinals())
}

func TestAPasswordStaysWithAClaimThatIsKeptAtTheLastMoment(t *testing.T) {
	w := newDBWorld(t, deleting(func(owner, child client.Object) bool {
		return child.GetName() != "data-db-0" || owner.GetLabels()["keep"] == ""
	}))
	w.startDB(applyDB)
	w.once("delete StatefulSet", func() { w.patchOwner(`{"metadata":{"labels":{"keep":"true"}}}`) })
	w.finishDelete(background, password("old"), applyDB(3))
	assert.Equal(t, []int{0}, w.ordinals())
	assert.NotNil(t, w.stored(dbPassword))
}
