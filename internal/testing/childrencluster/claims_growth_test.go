package childrencluster

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// bind gives a claim a volume.
func (d dbSet) bind(ordinal int) {
	claim := controlplane.Await(d.t, admin, d.claim(ordinal))
	controlplane.Create(d.t, admin, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: d.namespace + "-" + claim.Name}, Spec: corev1.PersistentVolumeSpec{
		StorageClassName: d.namespace, AccessModes: claim.Spec.AccessModes, Capacity: corev1.ResourceList{"storage": resource.MustParse("1Gi")},
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "example.com", VolumeHandle: claim.Name}},
	}})
	controlplane.Patch(d.t, admin, claim, `{"spec":{"volumeName":"`+d.namespace+"-"+claim.Name+`"}}`)
	controlplane.Eventually(d.t, func(collect *assert.CollectT) {
		// If the binder saw the claim before the volume, it would try again only after 15 seconds.
		controlplane.Patch(d.t, admin, claim, fmt.Sprintf(`{"metadata":{"annotations":{"seen":"%d"}}}`, time.Now().UnixNano()))
		assert.Equal(collect, corev1.ClaimBound, claim.Status.Phase)
	})
}

func (d dbSet) resize(ordinal int, size string) error {
	return admin.Patch(d.t.Context(), d.claim(ordinal), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"resources":{"requests":{"storage":"`+size+`"}}}}`)))
}

func asksFor(size string) func(*assert.CollectT, volumeClaim) {
	return func(collect *assert.CollectT, claim volumeClaim) {
		assert.Equal(collect, size, claim.Spec.Resources.Requests.Storage().String())
	}
}

// startGrowing runs an operator that replaces the set for a new size, and has a ConfigMap after it. The set has two claims.
func startGrowing(t *testing.T, classCanGrow bool) (*operator, dbSet, shop) {
	o, db := newClaimsOperator(t)
	controlplane.Create(t, admin, &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: o.home}, Provisioner: "kubernetes.io/no-provisioner", AllowVolumeExpansion: &classCanGrow,
	})
	o.run(func(owner shop) []children.Child {
		return append(db.wanted(children.Replace(metav1.DeletePropagationOrphan))(owner), byApply(o.home, "later", strs{"text": specOf(owner, "text")}))
	})
	owner := db.createOwner(2, "Delete")
	db.awaitClaims(isTaken, 0, 1)
	db.awaitPods(2)
	return o, db, owner
}

func TestAClaimThatCannotGrowIsAProblemAndHoldsBackNothing(t *testing.T) {
	t.Parallel()
	o, db, owner := startGrowing(t, false)
	db.bind(0)
	assert.True(t, apierrors.IsForbidden(db.resize(0, "2Gi")), "its class can't grow")
	require.Error(t, db.resize(1, "2Gi"))
	pod := controlplane.Await(t, admin, db.pod(0))

	o.setSpec(owner, `{"size":"2Gi"}`)
	require.NoError(t, db.awaitReasons(o, owner, map[string]children.Reason{"data-db-0": children.ReasonFailed, "data-db-1": children.ReasonFailed}))

	o.setSpec(owner, `{"replicas":"3","text":"new"}`)
	db.awaitClaims(asksFor("2Gi"), 2)
	controlplane.Await(t, admin, configMap(o.home, "later"), func(collect *assert.CollectT, now *corev1.ConfigMap) {
		assert.Equal(collect, "new", now.Data["text"])
	})
	db.awaitClaims(isTaken, 2)
	o.setSpec(owner, `{"replicas":"1"}`)
	controlplane.AwaitGone(t, admin, db.claim(1), db.claim(2))
	controlplane.AssertKept(t, admin, pod)
}

func TestAClaimGrowsOnceItIsBoundAndNeverShrinks(t *testing.T) {
	t.Parallel()
	o, db, owner := startGrowing(t, true)
	db.bind(0)
	require.NoError(t, db.resize(0, "5Gi"))
	unbound := db.resize(1, "2Gi")
	assert.True(t, apierrors.IsInvalid(unbound), "it is not bound: %v", unbound)

	o.setSpec(owner, `{"size":"2Gi"}`)
	require.NoError(t, db.awaitReasons(o, owner, map[string]children.Reason{"data-db-1": children.ReasonFailed}))
	db.bind(1)
	db.awaitClaims(asksFor("2Gi"), 1)
	o.awaitIdle(owner)
	db.awaitClaims(asksFor("5Gi"), 0)
}
