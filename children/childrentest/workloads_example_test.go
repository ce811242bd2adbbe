package childrentest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/children/childrentest"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
)

// A scale-down removes the pod, and leaves its claim.
func ExampleRunWorkloads() {
	ctx := context.Background()
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}, Spec: appsv1.StatefulSetSpec{
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}},
	}}
	cluster := childrentest.New(nil, set)
	for _, replicas := range []int32{2, 1} {
		var claims corev1.PersistentVolumeClaimList
		before := set.DeepCopy()
		set.Spec.Replicas = &replicas
		err := errors.Join(
			cluster.Patch(ctx, set, client.MergeFrom(before)),
			childrentest.RunWorkloads(ctx, cluster),
			cluster.Get(ctx, client.ObjectKeyFromObject(set), set),
			cluster.List(ctx, &claims),
		)
		fmt.Println(set.Status.ReadyReplicas, "ready,", len(claims.Items), "claims,", err)
	}
	// Output:
	// 2 ready, 2 claims, <nil>
	// 1 ready, 2 claims, <nil>
}

// A parent's reconciler makes custom resources, and a second reconciler makes their children. To test both, have one
// pass run the first for the owner, and then the second for each of that owner's custom resources. Every object that
// either one creates then counts as a child, and the hazards reach both. Leave out the custom resources that a hazard
// gives to a user, or their children would count as this owner's leaks.
func ExampleTestReconciler_twoReconcilers() {
	scheme := runtime.NewScheme()
	if err := clientgoscheme.AddToScheme(scheme); err != nil {
		panic(err)
	}
	scheme.AddKnownTypeWithName(workerKind, &unstructured.Unstructured{})

	err := childrentest.TestReconciler(context.Background(), childrentest.Scenario{
		Scheme:  scheme,
		Owner:   &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "queue"}, Data: map[string]string{"workers": "mail"}},
		Shrink:  func(owner client.Object) { owner.(*corev1.ConfigMap).Data = nil },
		Advance: childrentest.RunWorkloads,
		New: func(cached client.Client, live client.Reader) reconcile.Reconciler {
			queues, workers := newQueueReconciler(cached, live), newWorkerReconciler(cached, live)
			return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
				result, err := queues.Reconcile(ctx, req)
				list := &unstructured.UnstructuredList{}
				list.SetGroupVersionKind(workerKind.GroupVersion().WithKind("WorkerList"))
				err = errors.Join(err, cached.List(ctx, list))
				for _, worker := range list.Items {
					if owner, ok := queueMarker.Owner(&worker); !ok || owner.Namespace != req.Namespace || owner.Name != req.Name {
						continue
					}
					again, workerErr := workers.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&worker)})
					if err = errors.Join(err, workerErr); !again.IsZero() {
						result = again
					}
				}
				return result, err
			})
		},
	})
	fmt.Println(err)
	// Output: <nil>
}

var (
	workerKind  = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Worker"}
	queueMarker = hashkey.MustNewMarker("example.com/owner")
)

func newWorker(namespace, name string) *unstructured.Unstructured {
	worker := &unstructured.Unstructured{}
	worker.SetGroupVersionKind(workerKind)
	worker.SetNamespace(namespace)
	worker.SetName(name)
	return worker
}

// newQueueReconciler keeps a Worker for each name that a ConfigMap lists.
func newQueueReconciler(c client.Client, live client.Reader) reconcile.Reconciler {
	return syncing(c, live, &corev1.ConfigMap{}, newWorker("", ""), func(queue client.Object) (want []children.Child) {
		for _, name := range strings.Fields(queue.(*corev1.ConfigMap).Data["workers"]) {
			worker := newWorker(queue.GetNamespace(), queue.GetName()+"."+name)
			want = append(want, children.Apply(client.ApplyConfigurationFromUnstructured(worker)))
		}
		return want
	})
}

// newWorkerReconciler keeps a Deployment for each Worker.
func newWorkerReconciler(c client.Client, live client.Reader) reconcile.Reconciler {
	return syncing(c, live, newWorker("", ""), &appsv1.Deployment{}, func(worker client.Object) []children.Child {
		return []children.Child{children.Apply(appsv1ac.Deployment(worker.GetName(), worker.GetNamespace()))}
	})
}

func syncing(c client.Client, live client.Reader, ownerKind, childKind client.Object, want func(client.Object) []children.Child) reconcile.Func {
	set, err := children.New(children.Config{
		Owner: ownerKind, Kinds: []client.Object{childKind}, Client: c, Live: live,
		Marker: queueMarker, Finalizer: finalizers.MustNew("example.com/cleanup"),
	})
	if err != nil {
		panic(err)
	}
	return func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		owner := ownerKind.DeepCopyObject().(client.Object)
		if err := c.Get(ctx, req.NamespacedName, owner); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		_, err := set.Sync(ctx, owner, want(owner)...)
		return reconcile.Result{}, err
	}
}
