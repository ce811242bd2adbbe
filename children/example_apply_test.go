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

func ExampleCreateOnly_generatedValue() {
	ctx := context.Background()
	owner := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	set, cluster := exampleSet(owner)

	for _, generated := range []string{"first", "second"} {
		config := corev1ac.ConfigMap("web", "shop").WithData(map[string]string{"clusterID": generated})
		if _, err := set.Sync(ctx, owner, children.Apply(config, children.CreateOnly("data", "clusterID"))); err != nil {
			log.Fatal(err)
		}
	}
	stored := &corev1.ConfigMap{}
	err := cluster.Get(ctx, client.ObjectKey{Namespace: "shop", Name: "web"}, stored)
	fmt.Println(stored.Data, err)
	// Output: map[clusterID:first] <nil>
}

func ExampleReplace_headlessService() {
	ctx := context.Background()
	owner := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	set, _ := exampleSet(owner)

	// A Service's clusterIP can't be changed, so making it headless takes two passes.
	for _, clusterIP := range []string{"10.0.0.1", "None", "None"} {
		service := corev1ac.Service("web", "shop").WithSpec(corev1ac.ServiceSpec().WithClusterIP(clusterIP))
		report, err := set.Sync(ctx, owner, children.Apply(service, children.Replace(metav1.DeletePropagationBackground)))
		fmt.Println("created:", report.Created, "pending:", report.Pending, err)
	}
	// Output:
	// created: [Service/shop/web] pending: [] <nil>
	// created: [] pending: [Service/shop/web] <nil>
	// created: [Service/shop/web] pending: [] <nil>
}
