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

func ExampleCluster_IndexField() {
	ctx := context.Background()
	pod := func(name, node string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Spec: corev1.PodSpec{NodeName: node}}
	}
	cluster := childrentest.New(scheme.Scheme, pod("web", "node-1"), pod("db", "node-2"))

	byNode := func(obj client.Object) []string { return []string{obj.(*corev1.Pod).Spec.NodeName} }
	if err := cluster.IndexField(ctx, &corev1.Pod{}, "spec.nodeName", byNode); err != nil {
		log.Fatal(err)
	}
	var pods corev1.PodList
	if err := cluster.List(ctx, &pods, client.MatchingFields{"spec.nodeName": "node-2"}); err != nil {
		log.Fatal(err)
	}
	for _, pod := range pods.Items {
		fmt.Println(pod.Name)
	}
	// Output: db
}
