package childrentest_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/childrentest"
)

func ExampleCluster() {
	ctx := context.Background()
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "owner", UID: "1234"}}
	child := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: "shop", Name: "child",
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "owner", UID: "1234"}},
	}}
	cluster := childrentest.New(scheme.Scheme, owner, child)

	if err := cluster.Delete(ctx, owner); err != nil {
		log.Fatal(err)
	}
	fmt.Println("before:", cluster.Get(ctx, client.ObjectKeyFromObject(child), child))
	if err := cluster.Collect(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println("after:", cluster.Get(ctx, client.ObjectKeyFromObject(child), child))
	// Output:
	// before: <nil>
	// after: secrets "child" not found
}
