package children_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
)

func TestAnAutoscaledSetThatIsMadeAgainIsNoScaleDown(t *testing.T) {
	for _, replaced := range []bool{false, true} {
		w, config := newDBWorld(t), dbConfig(autoscaled)
		sync := func() {
			w.sync(children.Apply(config, children.Claims(), children.Replace(metav1.DeletePropagationOrphan)))
		}
		sync()
		w.patchAsUser(objectNamed(dbSet), `{"spec":{"replicas":3}}`)
		w.makeClaims(0, 1, 2)
		sync()
		if replaced {
			config.Spec.VolumeClaimTemplates[0].Spec.Resources.WithRequests(storage("3Gi"))
		} else {
			w.remove(dbSet)
		}
		for range 3 {
			sync()
			w.collect()
		}
		assert.Equal(t, []int{0, 1, 2}, w.ordinals(), "replaced: %t", replaced)

		for _, replicas := range []string{"2", "1"} {
			w.patchAsUser(objectNamed(dbSet), `{"spec":{"replicas":`+replicas+`}}`)
			sync()
		}
		assert.Equal(t, []int{0, 2}, w.ordinals(), "a claim that the new set has used can be given up")
	}
}

func TestAMutateFunctionAlwaysGetsAMarkedSet(t *testing.T) {
	w := newDBWorld(t)
	db := func() children.Child {
		set := &appsv1.StatefulSet{ObjectMeta: named("home", "db")}
		return children.Update(set, func() error {
			if set.Labels["tier"] = "db"; set.UID == "" {
				set.Spec = dbObject(1).Spec
			}
			return nil
		}, children.Claims())
	}
	w.sync(db())
	w.makeClaims(0)
	w.sync(db())
	w.finishDelete(foreground, db())
	assert.Empty(t, w.ordinals())
}

func TestAChildWithCreateFirstStaysAsLongAsTheData(t *testing.T) {
	w := newWorld(t, dbKinds)
	want := []children.Child{children.Apply(corev1ac.Secret("password", "home"), children.CreateFirst()), applyDB(1)}
	w.sync(want...)
	w.makeClaims(0)
	w.sync(want...)
	w.finishDelete(background, want...)
	assert.Equal(t, []int{0}, w.ordinals())
	assert.NotNil(t, w.stored(dbPassword))
}

func TestASelectorWithoutLabelsMatchesOnlyTheClaimsInUse(t *testing.T) {
	w, config := newDBWorld(t), dbConfig(1)
	config.Spec.Selector = metav1ac.LabelSelector().WithMatchExpressions(metav1ac.LabelSelectorRequirement().WithKey("app").WithOperator("In").WithValues("db"))
	create(w, &corev1.PersistentVolumeClaim{ObjectMeta: named("home", "data-db-7")})
	db := children.Apply(config, children.Claims())
	w.sync(db)
	w.makeClaims(0)
	w.sync(db)
	w.finishDelete(background, db)
	assert.Equal(t, []int{7}, w.ordinals())
}

func TestAMoveThatIsGivenUpLeavesTheClaimsToTheirSet(t *testing.T) {
	for _, mutateErr := range []error{assert.AnError, nil} {
		w := newDBWorld(t)
		old := w.newOwner("home", "old")
		w.syncFor(old, applyDB(2))
		w.makeClaims(0, 1)
		w.syncFor(old, applyDB(2))
		want := []children.Child{
			children.Apply(corev1ac.Secret("other", "home"), retain),
			children.Update(&appsv1.StatefulSet{ObjectMeta: named("home", "db")}, func() error { return mutateErr }, children.Claims(), fromFormer),
		}
		w.before = func(string) error {
			if marker.Check(w.stored(dbClaim(1)), ownerID) == hashkey.Ours {
				return assert.AnError // the claims have moved, and the set is next
			}
			return nil
		}
		_, err := w.try(want...)
		require.ErrorIs(t, err, assert.AnError)
		w.before = nil
		w.finishDelete(background, want...)
		assert.Equal(t, []int{0, 1}, w.ordinals())
	}
}

func TestAStaleOwnerChangesNoSetThatDeletesItsOwnClaims(t *testing.T) {
	db := func(replicas int32, whenScaled appsv1.PersistentVolumeClaimRetentionPolicyType) map[string]children.Child {
		config, set := dbConfig(replicas), dbObject(replicas)
		config.Spec.WithPersistentVolumeClaimRetentionPolicy(appsv1ac.StatefulSetPersistentVolumeClaimRetentionPolicy().WithWhenScaled(whenScaled))
		spec := set.Spec
		spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: whenScaled}
		return map[string]children.Child{"Apply": children.Apply(config), "Update": children.Update(set, func() error { set.Spec = spec; return nil })}
	}
	for _, style := range []string{"Apply", "Update"} {
		for _, policy := range [][2]appsv1.PersistentVolumeClaimRetentionPolicyType{{"Delete", "Delete"}, {"Retain", "Delete"}, {"Delete", "Retain"}, {"Retain", "Retain"}} {
			t.Run(fmt.Sprint(style, policy), func(t *testing.T) {
				w := newWorld(t, dbKinds)
				w.sync(db(3, policy[0])[style])
				w.patchOwner(`{"spec":{"paused":true}}`)
				if policy[0] == "Delete" || policy[1] == "Delete" {
					assert.True(t, apierrors.IsConflict(w.requireRefused(dbSet, db(1, policy[1])[style])))
					w.rereadOwner()
				}
				assert.Equal(t, []string{dbSet}, texts(w.sync(db(1, policy[1])[style]).Updated))
			})
		}
	}
}
