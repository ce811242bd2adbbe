package ownership_test

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
	"github.com/kinship/kinship/ownership/ownershiptest"
)

// apiReader stands in for controller-runtime's client.Reader, and prints each read.
type apiReader struct{ cluster *ownershiptest.Cluster }

func (r apiReader) Get(ctx context.Context, key types.NamespacedName, obj metav1.Object, _ ...struct{}) error {
	into := obj.(*metav1.PartialObjectMetadata)
	fmt.Println("get", into.Kind, key)
	found, err := r.cluster.Get(ctx, ownership.Ref{Kind: into.GroupVersionKind(), Namespace: key.Namespace, Name: key.Name})
	if err == nil {
		found.(*metav1.PartialObjectMetadata).DeepCopyInto(into)
	}
	return err
}

func ExampleFromReader() {
	web := names.MustParseID("Deployment.apps/shop/web")
	cluster := ownershiptest.New()
	pod := cluster.Pod("shop", "web-1-a", names.MustParseID("ReplicaSet.apps/shop/web-1"), web)

	// In a controller, pass mgr.GetAPIReader() and mgr.GetRESTMapper().
	getter := ownership.FromReader(apiReader{cluster}, nil)
	fmt.Println(ownership.NewResolver(getter).Matches(context.Background(), pod, web))
	// Output:
	// get ReplicaSet shop/web-1
	// get Deployment shop/web
	// true <nil>
}
