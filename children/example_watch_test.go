package children_test

import (
	"context"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
)

// This controller keeps a ServiceAccount for each Deployment.
func ExampleSet_Watch() {
	ctx := ctrl.SetupSignalHandler()
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	set, err := children.New(children.Config{
		Owner:  &appsv1.Deployment{},
		Kinds:  []client.Object{&corev1.ServiceAccount{}},
		Marker: hashkey.MustNewMarker("example.com/owner"),
		Client: mgr.GetClient(),
		Live:   mgr.GetAPIReader(),
	})
	if err != nil {
		log.Fatal(err)
	}

	b := ctrl.NewControllerManagedBy(mgr).For(&appsv1.Deployment{}) // and no Owns
	if err := set.Watch(ctx, mgr, b); err != nil {
		log.Fatal(err)
	}
	err = b.Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		owner := &appsv1.Deployment{}
		if err := mgr.GetClient().Get(ctx, req.NamespacedName, owner); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		_, err := set.Sync(ctx, owner, children.Apply(corev1ac.ServiceAccount(owner.Name, owner.Namespace)))
		return ctrl.Result{}, err
	}))
	if err != nil {
		log.Fatal(err)
	}
	if err := mgr.Start(ctx); err != nil {
		log.Fatal(err)
	}
}
