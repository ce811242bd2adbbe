package children_test

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/names"
)

// A ConfigMap moves from the owner web to the owner cart.
func ExampleAdoptFrom() {
	ctx := context.Background()
	web := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	cart := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "cart"}}
	set, _ := exampleSet(web, cart)
	config := corev1ac.ConfigMap("prices", "shop").WithData(map[string]string{"currency": "EUR"})
	_, err := set.Sync(ctx, web, children.Apply(config))
	exitOn(err)

	// The new owner takes the child first.
	former := names.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
	report, err := set.Sync(ctx, cart, children.Apply(config, children.AdoptFrom(former)))
	fmt.Println("updated:", report.Updated, err)

	// The former owner can then stop wanting it.
	report, err = set.Sync(ctx, web)
	fmt.Println("deleted:", report.Deleted, err)
	// Output:
	// updated: [ConfigMap/shop/prices] <nil>
	// deleted: [] <nil>
}

// Helm wrote a key that the config lacks.
func ExampleTakeFields() {
	ctx := context.Background()
	owner := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	set, cluster := exampleSet(owner)
	stored := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
		Data:       map[string]string{"mode": "fast", "debug": "true"},
	}
	exitOn(cluster.Create(ctx, stored, client.FieldOwner("helm")))

	config := corev1ac.ConfigMap("web", "shop").WithData(map[string]string{"mode": "fast"})
	_, err := set.Sync(ctx, owner, children.Apply(config, children.Adopt(), children.TakeFields("helm")))
	exitOn(err)

	exitOn(cluster.Get(ctx, client.ObjectKeyFromObject(stored), stored))
	fmt.Println(stored.Data)
	// Output: map[mode:fast]
}
