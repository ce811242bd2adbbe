package benchmarks

import (
	"errors"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/children/childrentest"
	"github.com/kinship/kinship/names"
)

var claimSize = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}

// claimOf returns a claim as the StatefulSet controller makes it.
func claimOf(set string, ordinal int) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: fmt.Sprint("data-", set, "-", ordinal), Labels: map[string]string{ownerLabel: set}},
		Spec:       corev1.PersistentVolumeClaimSpec{Resources: corev1.VolumeResourceRequirements{Requests: claimSize}},
	}
}

func withClaims(owner client.Object, replicas int) children.Child {
	config := statefulSetConfig(owner)
	config.Spec.WithReplicas(int32(replicas)).WithVolumeClaimTemplates((&corev1ac.PersistentVolumeClaimApplyConfiguration{}).WithName("data").
		WithSpec(corev1ac.PersistentVolumeClaimSpec().WithResources(corev1ac.VolumeResourceRequirements().WithRequests(claimSize))))
	return children.Apply(config, children.Claims())
}

// newSettledClaims gives one owner a StatefulSet with size claims. The other claims belong to owners that have ten each.
func newSettledClaims(b *testing.B, size, others int) *settled {
	kinds := []client.Object{&appsv1.StatefulSet{}, &corev1.PersistentVolumeClaim{}}
	cluster, stored := childrentest.New(nil), store{}
	owner := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}}
	check(b, cluster.Create(b.Context(), owner))
	for i := range size {
		check(b, cluster.Create(b.Context(), claimOf(owner.Name, i)))
	}
	_, err := newSet(b, cluster, cluster, kinds).Sync(b.Context(), owner, withClaims(owner, size))
	check(b, errors.Join(err, stored.add(owner.DeepCopy())))
	for _, list := range []client.ObjectList{&appsv1.StatefulSetList{}, &corev1.PersistentVolumeClaimList{}} {
		check(b, cluster.List(b.Context(), list, client.HasLabels{childMarker.Key()}))
		check(b, meta.EachListItem(list, stored.add))
		if _, isClaims := list.(*corev1.PersistentVolumeClaimList); isClaims && meta.LenList(list) != size {
			b.Fatalf("Sync took %d of %d claims", meta.LenList(list), size)
		}
	}
	for i := range others {
		other := fmt.Sprint("db-", i/10)
		claim := claimOf(other, i%10)
		_, err := childMarker.Stamp(claim, names.ID{Kind: "ServiceAccount", Namespace: "shop", Name: other})
		check(b, errors.Join(err, stored.add(claim)))
	}
	return stored.serve(b, cluster.RESTMapper(), kinds, owner)
}

// BenchmarkChildrenClaims times an idle pass of one owner whose StatefulSet has many claims, alone and beside other owners' claims.
func BenchmarkChildrenClaims(b *testing.B) {
	for _, c := range []struct{ size, others int }{{100, 0}, {1_000, 0}, {100, 10_000}} {
		b.Run(fmt.Sprintf("size=%d/others=%d", c.size, c.others), func(b *testing.B) {
			s := newSettledClaims(b, c.size, c.others)
			s.timePasses(b, func(owner client.Object) error {
				_, err := s.set.Sync(b.Context(), owner, withClaims(owner, c.size))
				return err
			})
		})
	}
}
