package childrentest_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children/childrentest"
)

// accounts keeps a ServiceAccount for each ConfigMap.
type accounts struct{ client.Client }

func (r accounts) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	owner := &corev1.ConfigMap{}
	if err := r.Get(ctx, req.NamespacedName, owner); err != nil || owner.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	child := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, Name: owner.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, r, child, func() error {
		return controllerutil.SetControllerReference(owner, child, r.Scheme())
	})
	return reconcile.Result{}, err
}

// This reconciler takes over a user's ServiceAccount. In a test, pass the error to t.Fatal.
func ExampleTestReconciler() {
	err := childrentest.TestReconciler(context.Background(), childrentest.Scenario{
		Owner: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}},
		New: func(cached client.Client, _ client.Reader) reconcile.Reconciler {
			return accounts{cached}
		},
		Skip: []childrentest.Hazard{childrentest.LaggingCache, childrentest.RewoundCache},
	})
	fmt.Println(err)
	// Output:
	// The reconciler has a fault. Its owner is ConfigMap/shop/web, and its children are the objects that it creates.
	// Names such as TakenName are hazards: see childrentest.Hazard. To accept one, list it in Scenario.Skip.
	//
	// 1. It takes whatever has a child's name for that child.
	// TakenName: ServiceAccount/shop/web is somebody else's, and was changed
	//   when: a user's object takes the name ServiceAccount/shop/web before the first pass
	//   writes:
	//     user: create ConfigMap/shop/web
	//     user: create ServiceAccount/shop/web
	//     reconciler: update ServiceAccount/shop/web: metadata.ownerReferences
	//   what to do: Before you update or delete an object, check that it has your ownerRef, or a mark that you set when you created it.
	//     If it has not, leave it alone and return an error.
	//     controllerutil.CreateOrUpdate and an apply make no such check.
}
