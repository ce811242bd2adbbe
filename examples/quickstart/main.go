// Quickstart shows kinship's five packages at work, on objects in memory.
package main

import (
	"context"
	"fmt"
	"log"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
	kinlabels "github.com/kinship/kinship/labels"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
	"github.com/kinship/kinship/ownership/ownershiptest"
)

var (
	finalizer = finalizers.MustNew("example.com/cleanup")
	marker    = hashkey.MustNewMarker("example.com/owner")
	tracker   = kinlabels.MustNewTracker("example.com/tracked")
)

func main() {
	// A Deployment that Helm installed. A backup controller has put a finalizer on it.
	id := names.MustParseID("Deployment.apps/shop/web-2.1")
	web := &metav1.ObjectMeta{
		Namespace: id.Namespace, Name: id.Name,
		Labels:     map[string]string{"team": "blue", "helm.sh/chart": "web-2.1.0"},
		Finalizers: []string{"backup.example/hold"},
	}

	// finalizers: add ours and keep theirs. A second pass has nothing to write.
	must(finalizer.Add(web))
	fmt.Println("finalizers:", web.Finalizers, "- write again:", must(finalizer.Add(web)))

	// names: a Service's name can't have a dot. The digest keeps it apart from the Service of a Deployment "web-2-1".
	child := &metav1.ObjectMeta{Namespace: "monitoring", Name: must(names.Service.Child(id, "metrics"))}
	fmt.Println("names:     ", child.Name)

	// labels: copy the parent's labels to the child, except Helm's.
	must(tracker.Sync(child, kinlabels.Inherit(web.Labels), nil))
	fmt.Println("labels:    ", child.Labels)

	// hashkey: own a child in another namespace. A user's copy of it is not ours to delete.
	must(marker.Stamp(child, id))
	copied := child.DeepCopy()
	copied.Name = "my-copy"
	plan := hashkey.NewPlan(marker, id, nil, []*metav1.ObjectMeta{child, copied})
	fmt.Println("hashkey:    delete", plan.Delete[0].Name, "- report", plan.Suspect[0].Name, "as", marker.Check(copied, id))

	// ownership: a pod belongs to the Deployment if its ownerRefs lead there, whatever its labels say.
	cluster := ownershiptest.New()
	pod := cluster.Pod("shop", "web-2.1-6d4f-x7k2p", names.MustParseID("ReplicaSet.apps/shop/web-2.1-6d4f"), id)
	for _, p := range []metav1.Object{pod, cluster.Pod("shop", "debug")} {
		matches := must(ownership.NewResolver(cluster).Matches(context.Background(), p, id))
		fmt.Println("ownership: ", p.GetName(), "belongs to", id.String()+":", matches)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
