package children_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/children/childrentest"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
)

// exampleSet returns a Set on a fake cluster that has the given owners.
func exampleSet(owners ...client.Object) (*children.Set, *childrentest.Cluster) {
	cluster := childrentest.New(nil)
	for _, owner := range owners {
		if err := cluster.Create(context.Background(), owner); err != nil {
			log.Fatal(err)
		}
	}
	set, err := children.New(children.Config{
		Owner: &appsv1.Deployment{},
		Kinds: []client.Object{&corev1.ConfigMap{}, &corev1.Service{}, &corev1.Secret{},
			&corev1.PersistentVolumeClaim{}, &appsv1.StatefulSet{}, &batchv1.Job{}},
		Marker:    hashkey.MustNewMarker("example.com/owner"),
		Finalizer: finalizers.MustNew("example.com/cleanup"),
		Client:    cluster, // in a controller, mgr.GetClient()
		Live:      cluster, // and mgr.GetAPIReader()
	})
	if err != nil {
		log.Fatal(err)
	}
	return set, cluster
}

func ExampleSet_Sync() {
	ctx := context.Background()
	owner := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	set, _ := exampleSet(owner)
	config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	settings := map[string]string{"mode": "fast"}
	service := corev1ac.Service("web", "monitoring").WithSpec(corev1ac.ServiceSpec().
		WithType(corev1.ServiceTypeExternalName).WithExternalName("web.shop.svc.cluster.local"))

	// Create and update these, delete the owner's other children, and touch nothing of anybody else's.
	report, err := set.Sync(ctx, owner,
		children.Update(config, func() error { config.Data = settings; return nil }),
		children.Apply(service))
	fmt.Println(report.Created, err)

	report, err = set.Sync(ctx, owner, children.Apply(service))
	fmt.Println(report.Deleted, err)
	// Output:
	// [ConfigMap/shop/web Service/monitoring/web] <nil>
	// [ConfigMap/shop/web] <nil>
}

func ExampleShared() {
	ctx := context.Background()
	web := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	cart := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "cart"}}
	set, _ := exampleSet(web, cart)
	for _, owner := range []client.Object{web, cart} {
		report, err := set.Sync(ctx, owner, children.Apply(corev1ac.ConfigMap("trust", "shop"), children.Shared()))
		fmt.Println(owner.GetName(), "creates", report.Created, err)
	}
	for _, owner := range []client.Object{web, cart} {
		report, err := set.Sync(ctx, owner)
		fmt.Println(owner.GetName(), "deletes", report.Deleted, err)
	}
	// Output:
	// web creates [ConfigMap/shop/trust] <nil>
	// cart creates [] <nil>
	// web deletes [] <nil>
	// cart deletes [ConfigMap/shop/trust] <nil>
}

func ExampleAdopt() {
	ctx := context.Background()
	owner := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	set, cluster := exampleSet(owner)
	if err := cluster.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}); err != nil {
		log.Fatal(err)
	}
	config := corev1ac.ConfigMap("web", "shop")

	var conflict *hashkey.ConflictError
	if _, err := set.Sync(ctx, owner, children.Apply(config)); errors.As(err, &conflict) {
		fmt.Println(conflict.Object, "is", conflict.Verdict)
	}
	report, err := set.Sync(ctx, owner, children.Apply(config, children.Adopt()))
	fmt.Println(report.Updated, err)
	// Output:
	// shop/web is Unmarked
	// [ConfigMap/shop/web] <nil>
}

func ExampleSet_Strays() {
	ctx := context.Background()
	owner := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	set, cluster := exampleSet(owner)
	_, err := set.Sync(ctx, owner, children.Apply(corev1ac.ConfigMap("web", "monitoring")))

	// Somebody removes the finalizer by hand and deletes the owner.
	owner.Finalizers = nil
	if err := errors.Join(err, cluster.Update(ctx, owner), cluster.Delete(ctx, owner)); err != nil {
		log.Fatal(err)
	}
	strays, err := set.Strays(ctx)
	fmt.Println(client.ObjectKeyFromObject(strays[0]), err)
	// Output: monitoring/web <nil>
}
