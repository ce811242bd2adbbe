package hierarchy_test

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership/hierarchy"
)

func ExampleForest_CheckModes() {
	secret := schema.GroupKind{Kind: "Secret"}
	forest := hierarchy.New()
	_ = forest.SetParent("team", "org")
	forest.SetMode(secret, hierarchy.Remove)
	forest.SetSource(secret, &metav1.ObjectMeta{Namespace: "org", Name: "tls"})
	forest.SetSource(secret, &metav1.ObjectMeta{Namespace: "team", Name: "tls"})

	fmt.Println(forest.CheckModes(map[schema.GroupKind]hierarchy.Mode{secret: hierarchy.Propagate}))
	// Output:
	// this change would overwrite users' objects:
	// Secret:
	//   "tls" in namespace "org" would overwrite the one in "team"
	// Rename or delete one object of each pair, then try again.
}

func ExampleForest_CheckParent() {
	forest := hierarchy.New()
	_ = forest.SetParent("team", "org")
	fmt.Println(forest.CheckParent("team", "other-org"))
	fmt.Println(forest.CheckParent("org", "team"))
	// Output:
	// <nil>
	// hierarchy: the namespaces would form a cycle: "org" -> "team" -> "org"
}

func ExampleForest_CheckSource() {
	secret := schema.GroupKind{Kind: "Secret"}
	forest := hierarchy.New()
	_ = forest.SetParent("team", "org")
	forest.SetMode(secret, hierarchy.Propagate)
	forest.SetSource(secret, &metav1.ObjectMeta{Namespace: "team", Name: "tls"})

	fmt.Println(forest.CheckSource(secret, &metav1.ObjectMeta{Namespace: "org", Name: "tls"}))
	// Output:
	// this change would overwrite users' objects:
	// Secret:
	//   "tls" in namespace "org" would overwrite the one in "team"
	// Rename or delete one object of each pair, then try again.
}

// A source's selector is matched against each destination's own labels.
func ExampleWithFilter_selector() {
	namespaceLabels := map[string]labels.Set{"team": {"env": "dev"}, "service": {"env": "prod"}}
	forest := hierarchy.New(hierarchy.WithFilter(func(_ schema.GroupKind, source metav1.Object, to hierarchy.Destination) bool {
		selector, err := labels.Parse(source.GetAnnotations()["example.com/select"])
		return err == nil && selector.Matches(namespaceLabels[to.Namespace])
	}))
	secret := schema.GroupKind{Kind: "Secret"}
	_, _ = forest.SetParent("team", "org"), forest.SetParent("service", "team")
	forest.SetMode(secret, hierarchy.Propagate)
	forest.SetSource(secret, &metav1.ObjectMeta{Namespace: "org", Name: "tls", Annotations: map[string]string{"example.com/select": "env=prod"}})

	for _, namespace := range []string{"team", "service"} {
		_, ok := forest.SourceFor(names.ID{Kind: "Secret", Namespace: namespace, Name: "tls"})
		fmt.Println(namespace, "gets a copy:", ok)
	}
	// Output:
	// team gets a copy: false
	// service gets a copy: true
}

// Under OptIn, only sources that ask for it are copied. Under Propagate, all are.
func ExampleWithFilter_optIn() {
	forest := hierarchy.New(hierarchy.WithFilter(func(_ schema.GroupKind, source metav1.Object, to hierarchy.Destination) bool {
		return to.Mode() == hierarchy.Propagate || source.GetAnnotations()["example.com/propagate"] == "true"
	}))
	secret := schema.GroupKind{Kind: "Secret"}
	_ = forest.SetParent("team", "org")
	forest.SetMode(secret, hierarchy.OptIn)
	forest.SetSource(secret, &metav1.ObjectMeta{Namespace: "team", Name: "tls"})
	forest.SetSource(secret, &metav1.ObjectMeta{Namespace: "org", Name: "tls"})

	asks := &metav1.ObjectMeta{Namespace: "org", Name: "tls", Annotations: map[string]string{"example.com/propagate": "true"}}
	fmt.Println("opting in is denied:", forest.CheckSource(secret, asks) != nil)
	fmt.Println("Propagate is denied:", forest.CheckModes(map[schema.GroupKind]hierarchy.Mode{secret: hierarchy.Propagate}) != nil)
	// Output:
	// opting in is denied: true
	// Propagate is denied: true
}
