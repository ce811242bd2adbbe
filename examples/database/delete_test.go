//go:build cluster

package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

// Each Database has the other policy until the moment of its delete, and a claim that a scale-down has left.
func TestTheLastPolicyDecidesADelete(t *testing.T) {
	t.Parallel()
	for _, cascade := range controlplane.Policies {
		for first, last := range map[Policy]Policy{Retain: Delete, Delete: Retain} {
			for _, isStopped := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s, %s, operator stopped: %t", cascade, last, isStopped), func(t *testing.T) {
					s := newStory(t).create(2, Retain, first)
					s.scale(1)
					data := s.data(2)
					others := []client.Object{s.set(), s.pod(0), controlplane.Await(t, admin, &corev1.Service{ObjectMeta: s.meta("orders")})}
					if isStopped {
						s.operator.Stop()
					}
					s.edit(`{"storage":{"whenDeleted":%q}}`, last)
					s.delete(cascade, isStopped)

					if cascade == metav1.DeletePropagationOrphan {
						controlplane.AssertKept(t, admin, others...)
					} else {
						controlplane.AwaitGone(t, admin, others...)
					}
					if cascade == metav1.DeletePropagationOrphan || last == Retain {
						s.assertData(data)
					} else {
						controlplane.AwaitGone(t, admin, data...)
						s.claims(0)
					}
				})
			}
		}
	}
}

func TestANewDatabaseOfTheSameNameInheritsTheData(t *testing.T) {
	t.Parallel()
	for _, cascade := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationOrphan} {
		for _, replicas := range []int32{3, 1} {
			t.Run(fmt.Sprintf("%s, from 3 replicas to %d", cascade, replicas), func(t *testing.T) {
				s := newStory(t).create(3, Delete, Retain)
				data := s.data(3)
				s.delete(cascade, false)
				s.create(replicas, Delete, Delete)
				assert.True(t, metav1.IsControlledBy(s.set(), s.db))
				s.assertData(data)

				s.delete(metav1.DeletePropagationBackground, false)
				controlplane.AwaitGone(t, admin, data...)
				s.claims(0)
			})
		}
	}
}

func TestALostPasswordIsReportedUntilItIsRestored(t *testing.T) {
	s := newStory(t).create(1, Delete, Retain)
	claims, backup, set := s.claims(1), s.password(), s.set()
	assert.NoError(t, admin.Delete(t.Context(), backup))
	s.await("Lost", backup.Name)

	// No pod could start without the Secret, so an edit restarts none.
	s.edit(`{"image":"registry.example/database:2"}`)
	s.await("Lost", backup.Name)
	assert.Equal(t, set.Spec, s.set().Spec)

	// A new Database has no StatefulSet, and knows from the claim.
	s.delete(metav1.DeletePropagationBackground, false)
	controlplane.AwaitGone(t, admin, set)
	s.db = controlplane.Create(t, admin, newDatabase(s.namespace, 1, Delete, Retain))
	s.await("Lost", backup.Name)

	restored := controlplane.Restore(t, admin, backup, s.namespace)
	s.await("Synced", "")
	s.assertData(append(claims, restored))
}

func TestALostPasswordIsMadeAgainOnceTheClaimsAreDeleted(t *testing.T) {
	s := newStory(t).create(1, Retain, Retain)
	s.scale(0)
	claim, lost := s.claims(1)[0], s.password()
	assert.NoError(t, admin.Delete(t.Context(), lost))
	s.await("Lost", lost.Name)
	assert.NoError(t, admin.Delete(t.Context(), claim))
	s.await("Synced", "")
	assert.NotEqual(t, lost.Data, s.password().Data)
}

func TestALostPasswordIsNotMadeAgainWhileSomebodyElseHasTheStatefulSetsName(t *testing.T) {
	s := newStory(t).create(1, Retain, Retain)
	data, set := s.data(1), s.set()
	s.operator.Stop()
	assert.NoError(t, admin.Delete(t.Context(), data[1]))
	assert.NoError(t, admin.Delete(t.Context(), set))
	controlplane.Create(t, admin, &appsv1.StatefulSet{ObjectMeta: s.meta(set.Name), Spec: appsv1.StatefulSetSpec{
		Replicas: new(int32), Selector: controlplane.Selector("user"), Template: controlplane.Template("user"),
	}})
	s.start(false)
	s.await("Lost", data[1].GetName())
}
