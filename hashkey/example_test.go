package hashkey_test

import (
	"context"
	"fmt"
	"log"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

func Example() {
	web := names.MustParseID("Deployment.apps/shop/web")
	marker := hashkey.MustNewMarker("example.com/owner")

	// A name that is valid for a Service, and that no other parent's child gets.
	name, _ := names.Service.Child(web, "metrics")
	child := &metav1.ObjectMeta{Namespace: "monitoring", Name: name}

	// Ownership across namespaces that no hash collision or user's copy can confuse.
	_, _ = marker.Stamp(child, web)
	copied := child.DeepCopy()
	copied.Name = "my-copy"
	fmt.Println(marker.Check(child, web), marker.Check(copied, web)) // Ours Cloned
	// Output: Ours Cloned
}

func ExampleOf() {
	fmt.Println(hashkey.Of(names.MustParseID("StatefulSet.apps/shop/db")))
	fmt.Println(hashkey.Of(names.MustParseID("StatefulSet.apps.kruise.io/shop/db")))
	// Output:
	// kinshipd5lsshgop6tntnr7i7fuu7bkqq
	// kinshipj4hdff3itwumv3ifw3rezaj4tu
}

func ExampleMarker_Stamp() {
	marker := hashkey.MustNewMarker("example.com/owner")
	owner := names.ID{Kind: "ConfigMap", Namespace: "shop", Name: "config"}

	child := &metav1.ObjectMeta{Namespace: "team-a", Name: "config"}
	if _, err := marker.Stamp(child, owner); err != nil {
		log.Fatal(err)
	}
	copied := child.DeepCopy()
	copied.Name = "my-copy"
	fmt.Println(marker.Check(child, owner), marker.Check(copied, owner))

	users := &metav1.ObjectMeta{Namespace: "team-b", Name: "config", ResourceVersion: "7"}
	fmt.Println(marker.Stamp(users, owner))
	// Output:
	// Ours Cloned
	// false hashkey: "team-b/config" is not a child of ConfigMap/shop/config: it is unmarked, so it is somebody's own object; delete or rename it, or have the controller adopt it
}

func ExampleMarker_Owner() {
	marker := hashkey.MustNewMarker("example.com/owner")
	owner, child := names.MustParseID("ConfigMap/shop/config"), &metav1.ObjectMeta{Namespace: "team-a", Name: "config"}
	_, _ = marker.Stamp(child, owner)
	fmt.Println(marker.Owner(child))
	fmt.Println(marker.Selector(owner))

	fmt.Println(marker.Unstamp(child, owner))
	fmt.Println(marker.Check(child, owner))
	// Output:
	// ConfigMap/shop/config true
	// example.com/owner=kinshipnvrwqrconx3yewtzxubfljgqgy
	// true <nil>
	// Unmarked
}

func ExampleFind() {
	// Even if every key collides, an owner finds only its own.
	marker := hashkey.MustNewMarker("example.com/owner", hashkey.WithHash(func(names.ID) string { return "same" }))
	owner := names.MustParseID("ConfigMap/shop/a")
	items := []metav1.ObjectMeta{{Name: "of-a"}, {Name: "of-b"}}
	_, _ = marker.Stamp(&items[0], owner)
	_, _ = marker.Stamp(&items[1], names.MustParseID("ConfigMap/shop/b"))

	children, err := hashkey.Find(context.Background(), marker, owner, func(context.Context, labels.Selector) ([]*metav1.ObjectMeta, error) {
		return hashkey.Pointers(items), nil // a real one lists with the selector
	})
	fmt.Println(len(children), children[0].Name, err)
	// Output:
	// 1 of-a <nil>
}

func ExampleGather() {
	marker, owner := hashkey.MustNewMarker("example.com/owner"), names.MustParseID("ConfigMap/shop/config")
	old := &metav1.ObjectMeta{Namespace: "team-c", Name: "config"}
	_, _ = marker.Stamp(old, owner)
	list := func(context.Context, labels.Selector) ([]*metav1.ObjectMeta, error) {
		return []*metav1.ObjectMeta{old}, nil
	}
	get := func(_ context.Context, name types.NamespacedName) (*metav1.ObjectMeta, error) {
		if name.Namespace == "team-b" {
			return &metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}, nil // a user's
		}
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: "configmaps"}, name.Name)
	}

	want := []types.NamespacedName{{Namespace: "team-a", Name: "config"}, {Namespace: "team-b", Name: "config"}}
	have, err := hashkey.Gather(context.Background(), marker, owner, want, list, get)
	if err != nil {
		log.Fatal(err)
	}
	plan := hashkey.NewPlan(marker, owner, want, have)
	fmt.Println("create", plan.Create, "delete in", plan.Delete[0].Namespace, "blocked", plan.Conflicts[0].Object)
	// Output:
	// create [team-a/config] delete in team-c blocked team-b/config
}

func ExampleNewPlan() {
	marker, owner := hashkey.MustNewMarker("example.com/owner"), names.MustParseID("ConfigMap/shop/config")
	child := &metav1.ObjectMeta{Namespace: "team-a", Name: "config"}
	_, _ = marker.Stamp(child, owner)
	child.UID, child.ResourceVersion = "1b4e", "7" // as the server would
	copied := child.DeepCopy()
	copied.Name = "my-copy"
	shared := &metav1.ObjectMeta{Namespace: "team-a", Name: "shared"}
	_, _ = marker.Stamp(shared, owner)
	_, _ = hashkey.MustNewMarker("other.example/owner").Stamp(shared, names.MustParseID("Secret/shop/keys"))

	plan := hashkey.NewPlan(marker, owner, nil, []*metav1.ObjectMeta{child, copied, shared})
	for _, obj := range plan.Delete {
		// With controller-runtime: c.Delete(ctx, obj, client.Preconditions(p)).
		p := hashkey.Preconditions(obj)
		fmt.Println("delete", obj.Name, "if it is still", *p.UID, *p.ResourceVersion)
	}
	for _, obj := range plan.Leave {
		_, _ = marker.Unstamp(obj, owner) // and update it
		fmt.Println("leave", obj.Name, "to", hashkey.Stamps(obj)[0].Owner)
	}
	fmt.Println("report", plan.Suspect[0].Name, "- children left:", plan.Remaining)
	// Output:
	// delete config if it is still 1b4e 7
	// leave shared to Secret/shop/keys
	// report my-copy - children left: 2
}

func ExampleWithLegacy() {
	marker := hashkey.MustNewMarker("example.com/owner", hashkey.WithLegacy(hashkey.Legacy{
		Label: "example.com/hash",
		Hash:  func(owner names.ID) string { return fmt.Sprint(len(owner.Name)) },
		Verify: func(obj metav1.Object, owner names.ID) bool {
			return obj.GetAnnotations()["example.com/parent"] == owner.Namespace+"/"+owner.Name
		},
	}))
	owner := names.MustParseID("ConfigMap/shop/config")
	child := &metav1.ObjectMeta{
		Name: "old", ResourceVersion: "7",
		Labels: map[string]string{"example.com/hash": "6"}, Annotations: map[string]string{"example.com/parent": "shop/config"},
	}

	_, _ = marker.Stamp(child, owner)
	fmt.Println("labels while a rollback is possible:", len(child.Labels))
	_, _ = marker.Stamp(child, owner, hashkey.DropLegacy())
	fmt.Println("labels at the end:", len(child.Labels))
	// Output:
	// labels while a rollback is possible: 2
	// labels at the end: 1
}

func ExampleContent() {
	type before struct {
		Image string `json:"image"`
	}
	type after struct {
		Added *int     `json:"added"`
		Image string   `json:"image"`
		Peers []string `json:"peers"`
	}
	fmt.Println(hashkey.Content(before{Image: "app:1"}))
	fmt.Println(hashkey.Content(after{Image: "app:1", Peers: []string{"a"}}, hashkey.Exclude("peers")))
	fmt.Println(hashkey.Content(after{Image: "app:2"}))
	// Output:
	// 2nv4w4yg44aado46mzbsfe6pl4 <nil>
	// 2nv4w4yg44aado46mzbsfe6pl4 <nil>
	// aubhbxqxgihbheusq2r5rr7vdy <nil>
}

func ExampleKeepNulls() {
	// In Helm values, a null removes the chart's default.
	removed, kept := map[string]any{"probe": nil}, map[string]any{}
	for _, opts := range [][]hashkey.ContentOption{nil, {hashkey.KeepNulls()}} {
		a, _ := hashkey.Content(removed, opts...)
		b, _ := hashkey.Content(kept, opts...)
		fmt.Println("same hash:", a == b)
	}
	// Output:
	// same hash: true
	// same hash: false
}

func ExampleStamps() {
	// Two controllers share a Secret, each with a Marker of its own.
	apps, backups := hashkey.MustNewMarker("example.com/app"), hashkey.MustNewMarker("example.com/backup")
	secret := &metav1.ObjectMeta{Namespace: "shop", Name: "tls"}
	_, _ = apps.Stamp(secret, names.MustParseID("App.example.com/shop/web"))
	_, _ = backups.Stamp(secret, names.MustParseID("Backup.example.com/nightly"))

	// Before deleting the Secret, the first controller looks for other owners.
	for _, stamp := range hashkey.Stamps(secret) {
		if stamp.Key != apps.Key() {
			fmt.Println("also stamped by", stamp.Owner, "under", stamp.Key)
		}
	}
	// Output:
	// also stamped by Backup.example.com/nightly under example.com/backup
}
