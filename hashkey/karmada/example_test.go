package karmada_test

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/hashkey/karmada"
	"github.com/kinship/kinship/names"
)

// Two bindings share a hash, so each deletes the other's Work as an orphan. With a Marker, neither does.
func Example() {
	a := names.MustParseID("ResourceBinding.work.karmada.io/ecp-stress-test-15870/test16-4-deployment")
	b := names.MustParseID("ResourceBinding.work.karmada.io/ecp-stress-test-22982/test23-3-configmap")
	old := karmada.V0_10_1.ResourceBinding()
	workOfB := &metav1.ObjectMeta{Name: "work-of-b"}
	old.Mark(workOfB, b)
	fmt.Println("a lists by", old.Hash(a), "and deletes b's Work:", workOfB.Labels[old.Label] == old.Hash(a))

	marker := hashkey.MustNewMarker("example.com/binding", hashkey.WithLegacy(old))
	plan := hashkey.NewPlan(marker, a, nil, []*metav1.ObjectMeta{workOfB})
	fmt.Println("with a Marker it is", marker.Check(workOfB, a), "and a deletes", len(plan.Delete))
	// Output:
	// a lists by 665ddd4546 and deletes b's Work: true
	// with a Marker it is Foreign and a deletes 0
}

// v0.10.0 left the namespace out of the hash, and later releases changed the hash twice.
func ExampleRelease_ResourceBinding() {
	marker := hashkey.MustNewMarker("example.com/binding",
		hashkey.WithLegacy(karmada.V0_10_0.ResourceBinding()),
		hashkey.WithLegacy(karmada.V0_10_1.ResourceBinding()),
		hashkey.WithLegacy(karmada.V1_5_0.ResourceBinding()),
	)
	dev, prod := names.MustParseID("ResourceBinding.work.karmada.io/dev/web"), names.MustParseID("ResourceBinding.work.karmada.io/prod/web")
	for _, release := range []karmada.Release{karmada.V0_10_0, karmada.V0_10_1, karmada.V1_5_0} {
		old, work := release.ResourceBinding(), &metav1.ObjectMeta{Name: "work"}
		old.Mark(work, dev)
		fmt.Println("collides:", old.Hash(dev) == old.Hash(prod), "- to dev:", marker.Check(work, dev), "- to prod:", marker.Check(work, prod))
	}
	// Output:
	// collides: true - to dev: Ours - to prod: Foreign
	// collides: false - to dev: Ours - to prod: Foreign
	// collides: false - to dev: Ours - to prod: Foreign
}

func ExampleResourceBindingByID() {
	const idLabel = "resourcebinding.karmada.io/permanent-id"
	web := names.MustParseID("ResourceBinding.work.karmada.io/dev/web")
	cache := map[names.ID]metav1.Object{web: &metav1.ObjectMeta{Labels: map[string]string{idLabel: "0b5f"}}}
	getBinding := func(owner names.ID) (metav1.Object, error) { return cache[owner], nil }

	marker := hashkey.MustNewMarker("example.com/binding",
		hashkey.WithLegacy(karmada.V1_5_0.ResourceBinding()),
		hashkey.WithLegacy(karmada.V1_5_0.ClusterResourceBinding()),
		hashkey.WithLegacy(karmada.ResourceBindingByID(getBinding)),
		hashkey.WithLegacy(karmada.ClusterResourceBindingByID(getBinding)),
	)
	work := &metav1.ObjectMeta{
		Name:        "web-5d749c666d",
		Labels:      map[string]string{idLabel: "0b5f"},
		Annotations: map[string]string{"resourcebinding.karmada.io/namespace": "dev", "resourcebinding.karmada.io/name": "web"},
	}
	fmt.Println(marker.Check(work, web))
	delete(cache, web)
	fmt.Println("with the binding gone:", marker.Check(work, web))
	// Output:
	// Ours
	// with the binding gone: Ours
}

func ExampleRelease_WorkName() {
	fmt.Println(karmada.V0_6_0.WorkName("Role", "dev", "ReadOnly"))
	fmt.Println(karmada.V1_5_0.WorkName("Role", "dev", "ReadOnly"))
	fmt.Println(karmada.V1_5_0.BindingName("Role", "system:reader"))
	// Output:
	// dev-readonly-role
	// readonly-5d749c666d
	// system.reader-role
}
