package children_test

import (
	"context"
	"fmt"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
)

// A field that leaves the config is removed, and a user's field stays.
func ExampleApply() {
	ctx := context.Background()
	owner := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	set, cluster := exampleSet(owner)
	stored := &corev1.ConfigMap{}
	apply := func(data map[string]string) {
		report, err := set.Sync(ctx, owner, children.Apply(corev1ac.ConfigMap("web", "shop").WithData(data)))
		if err != nil {
			log.Fatal(err)
		}
		if err := cluster.Get(ctx, client.ObjectKey{Namespace: "shop", Name: "web"}, stored); err != nil {
			log.Fatal(err)
		}
		fmt.Println(stored.Data, "updated:", report.Updated)
	}
	apply(map[string]string{"mode": "fast", "debug": "true"})

	stored.Data["note"] = "mine"
	if err := cluster.Update(ctx, stored, client.FieldOwner("kubectl-edit")); err != nil {
		log.Fatal(err)
	}
	apply(map[string]string{"mode": "fast"})
	apply(map[string]string{"mode": "fast"})
	// Output:
	// map[debug:true mode:fast] updated: []
	// map[mode:fast note:mine] updated: [ConfigMap/shop/web]
	// map[mode:fast note:mine] updated: []
}
