package ownership_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
	"github.com/kinship/kinship/ownership/ownershiptest"
)

func ExampleResolver_Matches() {
	web := names.MustParseID("Deployment.apps/shop/web")
	cluster := ownershiptest.New()
	pod := cluster.Pod("shop", "web-1-a", names.MustParseID("ReplicaSet.apps/shop/web-1"), web)
	resolver := ownership.NewResolver(cluster)
	fmt.Println(resolver.Matches(context.Background(), pod, web))

	cluster.Recreate(web)
	matches, err := resolver.Matches(context.Background(), pod, web)
	fmt.Println(matches, errors.Is(err, ownership.ErrReplaced))
	// Output:
	// true <nil>
	// false true
}

func ExampleResolver_Walk() {
	cluster := ownershiptest.New()
	pod := cluster.Pod("shop", "report-1-a", names.MustParseID("Job.batch/shop/report-1"), names.MustParseID("CronJob.batch/shop/report"))
	for owner, err := range ownership.NewResolver(cluster).Walk(context.Background(), pod) {
		fmt.Println(owner.ID, err)
	}
	// Output:
	// Job.batch/shop/report-1 <nil>
	// CronJob.batch/shop/report <nil>
}

func ExampleResolver_Chain() {
	cluster := ownershiptest.New()
	pod := cluster.Pod("shop", "db-0", names.MustParseID("StatefulSet.apps/shop/db"), names.MustParseID("Database.example.com/shop/db"))
	builtInOnly := ownership.StopBefore(func(kind schema.GroupKind) bool { return kind.Group != "apps" })
	chain, err := ownership.NewResolver(cluster, builtInOnly).Chain(context.Background(), pod)
	fmt.Println(len(chain), chain[0].ID, err)
	// Output:
	// 1 StatefulSet.apps/shop/db <nil>
}

func ExampleResolver_Topmost() {
	cluster := ownershiptest.New()
	pod := cluster.Pod("shop", "p", names.MustParseID("Shard.example.com/shop/s"), names.MustParseID("Fleet.example.com/shop/f"))
	top, found, err := ownership.NewResolver(cluster).Topmost(context.Background(), pod, nil)
	fmt.Println(top.ID, found, err)
	// Output:
	// Fleet.example.com/shop/f true <nil>
}

func ExampleFallback() {
	// In a controller these are FromReader(mgr.GetCache(), mapper) and FromReader(mgr.GetAPIReader(), mapper).
	cache, live := ownershiptest.New(), ownershiptest.New()
	replicaSet := names.MustParseID("ReplicaSet.apps/shop/web-1")
	pod := live.Pod("shop", "", replicaSet)

	cached := ownership.ByKind(map[schema.GroupKind]ownership.Getter{replicaSet.GroupKind(): cache})
	fmt.Println(ownership.NewResolver(ownership.Fallback(cached, live)).Matches(context.Background(), pod, replicaSet))
	// Output:
	// true <nil>
}

func ExampleParseTarget() {
	fmt.Println(ownership.ParseTarget("shop", "extensions/v1beta1", "deployment", "web"))
	_, err := ownership.ParseTarget("shop", "v1", "Deployment", "web")
	fmt.Println(err)
	// Output:
	// Deployment.apps/shop/web <nil>
	// ownership: invalid argument: targetRef {apiVersion: "v1", kind: "Deployment", name: "web"}: a Deployment has the apiVersion "apps/v1"
}

func ExampleIndex() {
	web := names.MustParseID("Deployment.apps/shop/web")
	cluster := ownershiptest.New()
	pod := cluster.Pod("shop", "web-1-a", names.MustParseID("ReplicaSet.apps/shop/web-1"), web)

	index := ownership.NewIndex[string](ownership.NewResolver(cluster))
	index.Set(ownership.Policy[string]{ID: names.MustParseID("Limit/shop/newer"), Target: web, Created: time.Unix(2, 0), Value: "2Gi"})
	index.Set(ownership.Policy[string]{ID: names.MustParseID("Limit/shop/older"), Target: web, Created: time.Unix(1, 0), Value: "1Gi"})

	switch m, err := index.Match(context.Background(), pod); {
	case err != nil:
		fmt.Println("can't tell:", err)
	case m.Winner == nil:
		fmt.Println("none")
	default:
		fmt.Println(m.Winner.ID, m.Winner.Value, "beats", m.Losers[0].ID)
	}
	// Output:
	// Limit/shop/older 1Gi beats Limit/shop/newer
}

func ExampleSetController() {
	kind := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "App"}
	app := &metav1.ObjectMeta{Namespace: "shop", Name: "store", UID: "1b4e"}

	child := &metav1.ObjectMeta{Namespace: "shop", Name: "config"}
	fmt.Println(ownership.SetController(child, app, kind))
	fmt.Println(ownership.ControlledBy(child, app))

	users := &metav1.ObjectMeta{Namespace: "shop", Name: "tls", ResourceVersion: "7"}
	fmt.Println(ownership.SetController(users, app, kind))
	// Output:
	// true <nil>
	// true
	// false ownership: "shop/store" as owner of "shop/tls": the object already exists and is not this owner's; delete or rename it, or Adopt it
}

func ExampleAddOwner() {
	kind := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "App"}
	app := &metav1.ObjectMeta{Namespace: "shop", Name: "store", UID: "1b4e"}

	shared := &metav1.ObjectMeta{Namespace: "shop", Name: "ca", ResourceVersion: "7"}
	fmt.Println(ownership.AddOwner(shared, app, kind, ownership.Adopt()))
	fmt.Println(ownership.RemoveOwner(shared, app))
	// Output:
	// true <nil>
	// true <nil>
}

func ExampleClaim() {
	kind := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Pool"}
	blue := &metav1.ObjectMeta{Namespace: "shop", Name: "blue", UID: "1b4e"}
	green := &metav1.ObjectMeta{Namespace: "shop", Name: "green", UID: "77c0"}
	pod := &metav1.ObjectMeta{Namespace: "shop", Name: "worker", ResourceVersion: "7"}

	fmt.Println("a selected orphan:", ownership.Claim(pod, blue, true))
	if _, err := ownership.SetController(pod, blue, kind, ownership.Adopt()); err != nil {
		fmt.Println(err)
	}
	fmt.Println("once adopted:", ownership.Claim(pod, blue, true))
	fmt.Println("for another owner:", ownership.Claim(pod, green, true))
	fmt.Println("no longer selected:", ownership.Claim(pod, blue, false))
	// Output:
	// a selected orphan: Take
	// once adopted: Keep
	// for another owner: Leave
	// no longer selected: Release
}

func ExampleConfirm() {
	kind := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Pool"}
	cached := &metav1.ObjectMeta{Namespace: "shop", Name: "blue", UID: "1b4e"}
	live := ownershiptest.New(cached) // in a controller: FromReader(mgr.GetAPIReader(), mapper)
	fmt.Println(ownership.Confirm(context.Background(), live, cached, kind))

	live.Delete(names.IDOf(kind.GroupKind(), cached))
	fmt.Println(errors.Is(ownership.Confirm(context.Background(), live, cached, kind), ownership.ErrMissing))
	// Output:
	// <nil>
	// true
}

func ExampleRefsPatch() {
	kind := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "App"}
	app := &metav1.ObjectMeta{Namespace: "shop", Name: "store", UID: "1b4e"}
	secret := &metav1.ObjectMeta{Namespace: "shop", Name: "ca", UID: "9d21", ResourceVersion: "7"}

	if changed, err := ownership.AddOwner(secret, app, kind, ownership.Adopt()); !changed {
		fmt.Println("nothing to send:", err)
		return
	}
	p, err := ownership.RefsPatch(secret)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Printf("%s\n%s\n", p.Type, p.Data) // send with client.RawPatch(p.Type, p.Data)
	// Output:
	// application/merge-patch+json
	// {"metadata":{"ownerReferences":[{"apiVersion":"example.com/v1","kind":"App","name":"store","uid":"1b4e"}],"resourceVersion":"7","uid":"9d21"}}
}

func ExampleFollowSoleOwner() {
	cluster := ownershiptest.New()
	pod := cluster.Pod("shop", "db-0", names.MustParseID("Database.example.com/shop/db"))
	pod.OwnerReferences[0].Controller = nil

	chain, err := ownership.NewResolver(cluster).Chain(context.Background(), pod)
	fmt.Println(len(chain), err)
	chain, err = ownership.NewResolver(cluster, ownership.FollowSoleOwner()).Chain(context.Background(), pod)
	fmt.Println(chain[0].ID, err)
	// Output:
	// 0 <nil>
	// Database.example.com/shop/db <nil>
}

func ExampleResolver_ChainFrom() {
	target := names.MustParseID("ReplicaSet.apps/shop/web-1")
	cluster := ownershiptest.New()
	cluster.Pod("shop", "web-1-a", target, names.MustParseID("Deployment.apps/shop/web"))

	ref := ownership.Ref{Kind: target.GroupKind().WithVersion(""), Namespace: target.Namespace, Name: target.Name}
	chain, err := ownership.NewResolver(cluster).ChainFrom(context.Background(), ref)
	if err == nil && len(chain) > 1 {
		fmt.Println(chain[0].ID, "is controlled by", chain[1].ID)
	}
	// Output:
	// ReplicaSet.apps/shop/web-1 is controlled by Deployment.apps/shop/web
}

func ExampleOnlyTopmost() {
	replicaSet := names.MustParseID("ReplicaSet.apps/shop/web-1")
	cluster := ownershiptest.New()
	pod := cluster.Pod("shop", "web-1-a", replicaSet, names.MustParseID("Deployment.apps/shop/web"))

	index := ownership.NewIndex[string](ownership.NewResolver(cluster), ownership.OnlyTopmost())
	index.Set(ownership.Policy[string]{ID: names.MustParseID("Limit/shop/low"), Target: replicaSet})
	m, err := index.Match(context.Background(), pod)
	fmt.Println(m.Winner, err)
	// Output:
	// <nil> <nil>
}

func ExampleIndex_SetTargets() {
	web, api := names.MustParseID("Deployment.apps/shop/web"), names.MustParseID("Deployment.apps/shop/api")
	cluster := ownershiptest.New()
	pod := cluster.Pod("shop", "api-1-a", names.MustParseID("ReplicaSet.apps/shop/api-1"), api)

	index := ownership.NewIndex[string](ownership.NewResolver(cluster))
	index.SetTargets(ownership.Policy[string]{ID: names.MustParseID("Limit/shop/both")}, web, api)
	if m, err := index.Match(context.Background(), pod); err == nil && m.Winner != nil {
		fmt.Println(m.Winner.ID, "through", m.Winner.Target)
	}
	// Output:
	// Limit/shop/both through Deployment.apps/shop/api
}

func ExampleIndex_Targeting() {
	web := names.MustParseID("Deployment.apps/shop/web")
	index := ownership.NewIndex[string](ownership.NewResolver(ownershiptest.New()))
	index.Set(ownership.Policy[string]{ID: names.MustParseID("Scaler/shop/newer"), Target: web, Created: time.Unix(2, 0)})
	index.Set(ownership.Policy[string]{ID: names.MustParseID("Scaler/shop/older"), Target: web, Created: time.Unix(1, 0)})
	for _, p := range index.Targeting(web) {
		fmt.Println(p.ID)
	}
	// Output:
	// Scaler/shop/older
	// Scaler/shop/newer
}
