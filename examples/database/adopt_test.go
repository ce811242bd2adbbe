//go:build cluster

package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

// restore creates the data, the StatefulSet and the Database again in s's namespace, and returns the new data.
func (s *story) restore(data []client.Object, set *appsv1.StatefulSet, db *Database) (restored []client.Object) {
	for _, obj := range data {
		restored = append(restored, controlplane.Restore(s.t, admin, obj, s.namespace))
	}
	controlplane.Restore(s.t, admin, set, s.namespace)
	s.db = controlplane.Restore(s.t, admin, db, s.namespace)
	return restored
}

func TestARestoredDatabaseTakesItsDataBack(t *testing.T) {
	s := newStory(t).create(2, Delete, Delete)
	data, set, db := s.data(2), s.set(), s.db
	s.delete(metav1.DeletePropagationBackground, false)
	controlplane.AwaitGone(t, admin, append(data, set)...)

	data = s.restore(data, set, db)
	s.await("Synced", "")
	s.assertData(data)
	assert.EqualValues(t, 1, s.set().Generation)
	s.scale(1)
	s.assertData([]client.Object{data[0], data[2]})
}

func TestARestoreIntoAnotherNamespaceIsAConflictThatAdoptSettles(t *testing.T) {
	backup := newStory(t).create(2, Delete, Delete)
	original := backup.data(2)
	s := (&story{t: t, namespace: controlplane.Namespace(t, admin)}).start(false)
	data := s.restore(original, backup.set(), backup.db)
	s.await("Conflict", "copy")

	s.edit(`{"adopt":true}`)
	s.await("Synced", "")
	s.assertData(data)
	s.delete(metav1.DeletePropagationBackground, false)
	controlplane.AwaitGone(t, admin, data...)
	backup.assertData(original)
}

// runUsersSet runs three pods as a user would have done by hand, and returns their claims.
func (s *story) runUsersSet(policy appsv1.PersistentVolumeClaimRetentionPolicyType) (claims []client.Object) {
	db := newDatabase(s.namespace, 3, "", "")
	name, err := namesFor(db)
	require.NoError(s.t, err)
	set := statefulSet(db, name)
	set.Spec.WithPersistentVolumeClaimRetentionPolicy(appsv1ac.StatefulSetPersistentVolumeClaimRetentionPolicy().WithWhenScaled(policy).WithWhenDeleted(policy))
	require.NoError(s.t, admin.Apply(s.t.Context(), set, client.FieldOwner("kubectl")))
	controlplane.Await(s.t, admin, s.set(), func(c *assert.CollectT, now *appsv1.StatefulSet) { assert.True(c, rolledOut(now)) })
	for i := range 3 {
		claims = append(claims, controlplane.Await(s.t, admin, &corev1.PersistentVolumeClaim{ObjectMeta: s.meta(fmt.Sprint("data-orders-", i))}))
	}
	return claims
}

func TestARunningStatefulSetIsAdoptedWithItsClaims(t *testing.T) {
	t.Parallel()
	for _, policy := range []appsv1.PersistentVolumeClaimRetentionPolicyType{"Retain", "Delete"} {
		t.Run("its own policy is "+string(policy), func(t *testing.T) {
			s := newStory(t)
			claims, pods := s.runUsersSet(policy), []client.Object{s.set(), s.pod(0)}
			s.db = newDatabase(s.namespace, 1, Retain, Retain) // so the adoption is a scale-down too
			s.db.Spec.Adopt = true
			controlplane.Create(t, admin, s.db)
			s.await("Lost", "")
			assert.EqualValues(t, 1, s.set().Generation)

			secret := &corev1.Secret{ObjectMeta: s.meta(s.db.Status.PasswordSecretName), Data: map[string][]byte{passwordKey: []byte("old")}}
			data := append(claims, controlplane.Create(t, admin, secret))
			s.await("Synced", "")
			s.assertData(data)
			controlplane.AssertKept(t, admin, pods...)

			s.delete(metav1.DeletePropagationForeground, false)
			controlplane.AwaitGone(t, admin, pods...)
			s.assertData(data)
		})
	}
}

func TestAdoptedClaimsGoByTheDatabasesPolicies(t *testing.T) {
	s := newStory(t)
	claims := s.runUsersSet("Delete")
	s.db = newDatabase(s.namespace, 3, Delete, Delete)
	s.db.Spec.Adopt = true
	name, err := namesFor(s.db)
	require.NoError(t, err)
	secret := controlplane.Create(t, admin, &corev1.Secret{ObjectMeta: s.meta(name.password), Data: map[string][]byte{passwordKey: []byte("old")}})
	controlplane.Create(t, admin, s.db)
	s.await("Synced", "")
	s.assertData(append(claims, secret))

	s.scale(1)
	s.assertData([]client.Object{claims[0], secret})
	s.delete(metav1.DeletePropagationForeground, false)
	controlplane.AwaitGone(t, admin, claims[0], secret)
}

func TestSomebodyElsesStatefulSetKeepsItsClaims(t *testing.T) {
	s := newStory(t)
	claims, set := s.runUsersSet("Retain"), s.set()
	s.db = controlplane.Create(t, admin, newDatabase(s.namespace, 1, Delete, Delete))
	s.await("Conflict", "StatefulSet")
	s.delete(metav1.DeletePropagationBackground, false)
	controlplane.AssertUntouched(t, admin, claims...)
	controlplane.AssertKept(t, admin, set)
	assert.Equal(t, set.Spec, s.set().Spec)
}
