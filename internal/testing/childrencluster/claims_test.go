package childrencluster

import (
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

func TestTheClaimsOfSomebodyElsesStatefulSetAreUntouched(t *testing.T) {
	t.Parallel()
	o, db := newClaimsOperator(t)
	db.createByHand(2, "Retain", "Delete")
	theirs := append(db.awaitClaims(hasOnlyRefTo("StatefulSet"), 0, 1), db.awaitPods(2))
	o.run(db.wanted())
	owner := db.createOwner(1, "Delete")
	require.Error(t, db.awaitReasons(o, owner, map[string]children.Reason{"db": children.ReasonConflict}))

	require.NoError(t, admin.Delete(t.Context(), owner))
	controlplane.AwaitGone(t, admin, owner)
	controlplane.AssertUntouched(t, admin, theirs...)
}

func TestAScaledDownClaimWaitsForItsPod(t *testing.T) {
	t.Parallel()
	o, db := newClaimsOperator(t)
	o.run(func(owner shop) []children.Child {
		config := db.configOf(owner)
		config.Spec.WithPodManagementPolicy(appsv1.OrderedReadyPodManagement)
		return []children.Child{children.Apply(config, children.Claims())}
	})
	setReady := func(ordinal int, status corev1.ConditionStatus) {
		patchStatus(t, controlplane.Await(t, admin, db.pod(ordinal)), fmt.Sprintf(`{"phase":"Running","conditions":[{"type":"Ready","status":%q}]}`, status))
	}
	owner := db.createOwner(3, "Delete")
	for ordinal := range 3 {
		setReady(ordinal, corev1.ConditionTrue)
	}
	all := db.awaitClaims(isTaken, 0, 1, 2)
	release := db.holdPod(1)

	t.Log("A pod that is not ready stops the scale-down.")
	setReady(0, corev1.ConditionFalse)
	controlplane.Await(t, admin, db.object(), func(collect *assert.CollectT, now *appsv1.StatefulSet) {
		assert.EqualValues(collect, 3, now.Status.Replicas)
		assert.EqualValues(collect, 2, now.Status.ReadyReplicas)
	})
	o.setSpec(owner, `{"replicas":"1"}`)
	require.NoError(t, db.awaitReasons(o, owner, map[string]children.Reason{"data-db-1": children.ReasonHeldBack, "data-db-2": children.ReasonHeldBack}))
	db.awaitPods(3)
	controlplane.AssertKept(t, admin, all...)

	t.Log("Each claim goes after its own pod, and the operator needs no watch on pods to learn of that.")
	setReady(0, corev1.ConditionTrue)
	controlplane.AwaitGone(t, admin, db.pod(2), all[2])
	controlplane.Await(t, admin, db.pod(1), isTerminating)
	require.NoError(t, db.awaitReasons(o, owner, map[string]children.Reason{"data-db-1": children.ReasonHeldBack}))
	controlplane.AssertKept(t, admin, all[:2]...)
	release()
	controlplane.AwaitGone(t, admin, all[1])
	o.awaitIdle(owner)
	controlplane.AssertKept(t, admin, all[0])
}

func TestAnAdoptedSetsRetentionPolicyDeletesNoClaim(t *testing.T) {
	t.Parallel()
	o, db := newClaimsOperator(t)
	db.createByHand(4, "Delete", "Delete")
	release := db.holdPod(3)
	controlplane.Patch(t, admin, db.object(), `{"spec":{"replicas":3}}`)
	all := append(db.awaitClaims(hasOnlyRefTo("StatefulSet"), 0, 1, 2), db.awaitClaims(hasOnlyRefTo("Pod"), 3)...)

	t.Log("The pass that adopts the set also scales it down, and one pod was already departing.")
	o.run(db.wanted(children.Adopt()))
	owner := db.createOwner(1, "Retain")
	policy := db.awaitPods(2).Spec.PersistentVolumeClaimRetentionPolicy
	assert.Equal(t, &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenDeleted: "Retain", WhenScaled: "Retain"}, policy)
	db.awaitClaims(isTaken, 0, 1, 2, 3)
	release()
	db.awaitPods(1)
	o.awaitRetained(owner, 3)
	awaitCollector(t, all...)
	controlplane.AssertKept(t, admin, all...)
}

func TestTheOwnersSetStopsDeletingClaimsThoughItsFieldsCannotBeTaken(t *testing.T) {
	t.Parallel()
	o, db := newClaimsOperator(t)
	owner := db.createOwner(2, "Retain")
	old := db.config(2, "1Gi").WithOwnerReferences(metav1ac.OwnerReference().
		WithAPIVersion(owner.GetAPIVersion()).WithKind(owner.GetKind()).WithName(owner.GetName()).WithUID(owner.GetUID()).WithController(true))
	old.Spec.WithServiceName("db").WithPersistentVolumeClaimRetentionPolicy(appsv1ac.StatefulSetPersistentVolumeClaimRetentionPolicy().WithWhenDeleted("Delete"))
	require.NoError(t, admin.Apply(t.Context(), old, client.FieldOwner("manager")))
	db.awaitClaims(hasOnlyRefTo("StatefulSet"), 0, 1)

	o.run(db.wanted(children.TakeFields("manager")))
	o.awaitError(owner, "would refuse")
	all := db.awaitClaims(func(collect *assert.CollectT, claim volumeClaim) { assert.Empty(collect, claim.OwnerReferences) }, 0, 1)
	awaitCollector(t, all...)
	deleteBy(t, owner, metav1.DeletePropagationForeground)
	controlplane.AwaitGone(t, admin, owner, db.object())
	controlplane.AssertKept(t, admin, all...)
}

func TestTheClaimsOfAnEarlierScaleDownShareTheFateOfTheOthers(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"Retain", "Delete"} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			o, db := newClaimsOperator(t)
			db.createByHand(3, "Retain", "Delete")
			db.awaitClaims(hasOnlyRefTo("StatefulSet"), 0, 1, 2)
			controlplane.Patch(t, admin, db.object(), `{"spec":{"replicas":2}}`)
			db.awaitPods(2)

			t.Log("Kubernetes removes the refs only of claims that have a pod.")
			controlplane.Patch(t, admin, db.object(), `{"spec":{"persistentVolumeClaimRetentionPolicy":{"whenDeleted":"Retain"}}}`)
			db.awaitClaims(hasNoRef, 0, 1)
			controlplane.Patch(t, admin, db.object(), `{"spec":{"replicas":1}}`)
			db.awaitPods(1)
			db.awaitClaims(hasOnlyRefTo("StatefulSet"), 2)

			o.run(db.wanted(children.Adopt()))
			owner := db.createOwner(1, policy)
			all := db.awaitClaims(isTaken, 0, 1, 2)
			o.awaitRetained(owner, 2) // this owner has scaled nothing down
			require.NoError(t, admin.Delete(t.Context(), owner))
			controlplane.AwaitGone(t, admin, owner, db.object(), db.pod(0))
			if policy == "Delete" {
				controlplane.AwaitGone(t, admin, all...)
				return
			}
			awaitCollector(t, all...)
			controlplane.AssertKept(t, admin, all...)
		})
	}
}

func TestClaimsFollowTheOrdinalsAndAnAutoscaler(t *testing.T) {
	t.Parallel()
	o, db := newClaimsOperator(t)
	o.run(func(owner shop) []children.Child {
		config := db.configOf(owner)
		config.Spec.WithOrdinals(appsv1ac.StatefulSetOrdinals().WithStart(9))
		return []children.Child{children.Apply(config, children.Claims(), children.CreateOnly("spec", "replicas"))}
	})
	scale := func(replicas int) {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))
		require.NoError(t, admin.SubResource("scale").Patch(t.Context(), db.object(), patch, client.WithSubResourceBody(&autoscalingv1.Scale{})))
	}
	owner := db.createOwner(1, "Delete")
	db.awaitClaims(isTaken, 9)
	scale(3)
	all := db.awaitClaims(isTaken, 9, 10, 11)
	scale(2)
	controlplane.AwaitGone(t, admin, all[2])
	o.awaitIdle(owner)
	controlplane.AssertKept(t, admin, all[:2]...)
}

func TestAClaimThatIsMadeAgainForAPendingPodIsTakenAndGoesWithTheOwner(t *testing.T) {
	t.Parallel()
	o, db := newClaimsOperator(t)
	o.run(db.wanted())
	owner := db.createOwner(2, "Delete")
	db.awaitClaims(isTaken, 0, 1)
	db.remakeClaim(0)
	db.awaitClaims(isTaken, 0)

	t.Log("The operator doesn't see the next one before the owner is deleted.")
	o.Stop()
	db.remakeClaim(1)
	db.awaitClaims(isUnmarked, 1)
	require.NoError(t, admin.Delete(t.Context(), owner))
	o.run(db.wanted())
	controlplane.AwaitGone(t, admin, owner, db.object(), db.pod(0), db.pod(1))
	controlplane.AwaitGone(t, admin, db.claim(0), db.claim(1))
}

func TestAPasswordIsLostWhileItsClaimsStay(t *testing.T) {
	t.Parallel()
	o, db := newClaimsOperator(t)
	o.retry = retryEvery(100 * time.Millisecond)
	o.run(func(owner shop) []children.Child {
		password := corev1ac.Secret("password", o.home).WithData(map[string][]byte{"password": []byte(rand.Text())})
		return []children.Child{
			children.Apply(password, children.CreateOnly("data", "password"), children.Retain(), children.CreateFirst()),
			children.Apply(db.configOf(owner), children.Claims()),
		}
	})
	owner := db.createOwner(1, "Retain")
	data := db.awaitClaims(isTaken, 0)[0]
	secret := controlplane.Await(t, admin, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: o.home, Name: "password"}})
	awaitLost := func() {
		t.Helper()
		o.awaitPass(owner, func(collect *assert.CollectT, report children.Report, err error) {
			require.ErrorContains(collect, err, data.GetName())
			assert.Equal(collect, children.ReasonLost, report.Problems[0].Reason)
		})
		assert.True(t, apierrors.IsNotFound(admin.Get(t.Context(), client.ObjectKeyFromObject(secret), &corev1.Secret{})))
	}
	require.NoError(t, admin.Delete(t.Context(), secret))
	awaitLost()

	t.Log("A restored Secret mends that.")
	restored := controlplane.Restore(t, admin, secret, o.home)
	o.awaitIdle(owner)
	assert.Equal(t, secret.Data, controlplane.Await(t, admin, restored).Data)

	t.Log("The claim counts for a new owner too, whose set doesn't exist yet.")
	require.NoError(t, admin.Delete(t.Context(), owner))
	controlplane.AwaitGone(t, admin, owner, db.object(), db.pod(0))
	require.NoError(t, admin.Delete(t.Context(), restored))
	owner = db.createOwner(1, "Retain")
	awaitLost()

	t.Log("Without the data, a new password does no harm.")
	require.NoError(t, admin.Delete(t.Context(), data))
	assert.NotEqual(t, secret.Data, controlplane.Await(t, admin, secret).Data)
	db.awaitClaims(isTaken, 0)
}
