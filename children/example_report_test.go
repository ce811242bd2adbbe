package children_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kinship/kinship/children"
)

// A user's ConfigMap holds a child's name, and the owner's status says so until it goes.
func ExampleReport_Condition() {
	ctx, owner := context.Background(), exampleOwner()
	set, cluster := exampleSet(owner)
	users := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}}
	exitOn(cluster.Create(ctx, users))

	var conditions []metav1.Condition // in the owner's status
	reconcile := func() {
		// A reconciler returns the error after it has written the status.
		report, _ := set.Sync(ctx, owner, children.Apply(corev1ac.ConfigMap("db", "shop")))
		if c, ok := report.Condition("Ready", owner.GetGeneration()); ok && meta.SetStatusCondition(&conditions, c) {
			fmt.Printf("%s %s %q\n", c.Status, c.Reason, c.Message)
		}
	}
	reconcile()
	reconcile() // nothing has changed, so there is no status to write
	exitOn(cluster.Delete(ctx, users))
	reconcile()
	// Output:
	// False Conflict "ConfigMap/shop/db: the name is taken by an object that was not made for this owner; delete or rename that object"
	// True Synced ""
}
