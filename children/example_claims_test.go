package children_test

import (
	"context"
	"crypto/rand"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/children/childrentest"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
)

// examplePods returns the StatefulSet db, with the claim template "data".
func examplePods(replicas int32) *appsv1ac.StatefulSetApplyConfiguration {
	return dbConfig(replicas).WithNamespace("shop")
}

// makeExampleClaims does what the StatefulSet controller would.
func makeExampleClaims(ctx context.Context, cluster client.Client, n int) {
	for ordinal := range n {
		claim := claimFor(ordinal)
		claim.Namespace = "shop"
		exitOn(cluster.Create(ctx, claim))
	}
}

// A scale-down keeps the claims, and a delete goes by the owner's policy.
func ExampleClaims() {
	ctx, owner := context.Background(), exampleOwner()
	owner.SetLabels(map[string]string{"deletion-policy": "Delete"}) // in a custom resource, a field of the spec
	cluster := childrentest.New(nil, owner)
	set, err := children.New(children.Config{
		Owner:     &appsv1.Deployment{},
		Kinds:     []client.Object{&appsv1.StatefulSet{}, &corev1.PersistentVolumeClaim{}},
		Marker:    hashkey.MustNewMarker("example.com/owner"),
		Finalizer: finalizers.MustNew("example.com/cleanup"),
		Client:    cluster, Live: cluster,
		DeleteData: func(owner, _ client.Object) bool {
			return owner.GetDeletionTimestamp() != nil && owner.GetLabels()["deletion-policy"] == "Delete"
		},
	})
	exitOn(err)
	reconcile := func(replicas int32) children.Report {
		exitOn(cluster.Get(ctx, client.ObjectKeyFromObject(owner), owner))
		pods := examplePods(replicas)
		report, err := set.Sync(ctx, owner,
			children.Apply(pods, children.Claims(), children.Replace(metav1.DeletePropagationOrphan)))
		exitOn(err)
		return report
	}

	reconcile(2)
	makeExampleClaims(ctx, cluster, 2)
	fmt.Println("taken:", reconcile(2).Updated)
	fmt.Println("retained:", reconcile(1).Retained)
	exitOn(cluster.Delete(ctx, owner))
	fmt.Println("deleted:", reconcile(1).Deleted)
	// Output:
	// taken: [PersistentVolumeClaim/shop/data-db-0 PersistentVolumeClaim/shop/data-db-1]
	// retained: [PersistentVolumeClaim/shop/data-db-1]
	// deleted: [PersistentVolumeClaim/shop/data-db-0 PersistentVolumeClaim/shop/data-db-1 StatefulSet.apps/shop/db]
}

// A generated password is made once. If it is lost, Sync makes no new one, which the data would not know.
func ExampleCreateFirst() {
	ctx, owner := context.Background(), exampleOwner()
	set, cluster := exampleSet(owner)
	reconcile := func() (children.Report, error) {
		pods := examplePods(1)
		password := corev1ac.Secret("db", "shop").WithData(map[string][]byte{"password": []byte(rand.Text())})
		return set.Sync(ctx, owner,
			children.Apply(password, children.CreateOnly("data", "password"), children.Retain(), children.CreateFirst()),
			children.Apply(pods, children.Claims(), children.Replace(metav1.DeletePropagationOrphan)))
	}
	report, err := reconcile()
	fmt.Println("created:", report.Created, err)

	makeExampleClaims(ctx, cluster, 1)
	exitOn(cluster.Delete(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}}))
	report, err = reconcile()
	fmt.Println(report.Problems[0].Reason, report.Problems[0].ID, "error:", err != nil)
	// Output:
	// created: [Secret/shop/db StatefulSet.apps/shop/db] <nil>
	// Lost Secret/shop/db error: true
}
