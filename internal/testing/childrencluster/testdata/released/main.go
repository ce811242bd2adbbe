// This program is built against the last release. It runs that release's Sync for the Shops "a" and "b".
//
// Usage: released KUBECONFIG HOME AWAY CHILD...
//
// Shop a wants the named ConfigMaps. Shop b wants those whose names start with "shared".
package main

import (
	"context"
	"log"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
)

// A child's name says how it is wanted, as in "retained-applied".
var options = map[string]children.Option{
	"retained": children.Retain(true), "unretained": children.Retain(false), "first": children.DeleteFirst(),
	"shared": children.Shared(), "once": children.CreateOnly("data", "password"),
}

func child(home, away, name string) children.Child {
	words, data := strings.Split(name, "-"), map[string]string{"password": "first", "text": "old"}
	var opts []children.Option
	for _, word := range words {
		if options[word] != nil {
			opts = append(opts, options[word])
		}
	}
	if slices.Contains(words, "away") {
		home = away
	}
	if slices.Contains(words, "applied") {
		return children.Apply(corev1ac.ConfigMap(name, home).WithData(data), opts...)
	}
	obj := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: name}}
	return children.Update(obj, func() error { obj.Data = data; return nil }, opts...)
}

func main() {
	ctx, home, away := context.Background(), os.Args[2], os.Args[3]
	config, err := clientcmd.BuildConfigFromFlags("", os.Args[1])
	check(err)
	config.QPS = -1
	c, err := client.New(config, client.Options{})
	check(err)
	for _, name := range []string{"a", "b"} {
		owner := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Shop"}}
		check(c.Get(ctx, client.ObjectKey{Namespace: home, Name: name}, owner))
		set, err := children.New(children.Config{
			Owner: owner, Kinds: []client.Object{&corev1.ConfigMap{}}, Client: c, Live: c,
			Marker: hashkey.MustNewMarker("example.com/owner"), Finalizer: finalizers.MustNew("example.com/cleanup"),
		})
		check(err)
		var want []children.Child
		for _, wanted := range os.Args[4:] {
			if name == "a" || strings.HasPrefix(wanted, "shared") {
				want = append(want, child(home, away, wanted))
			}
		}
		_, err = set.Sync(ctx, owner, want...)
		check(err)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
