// This program is built against the last release. It runs that release's Sync for the Shops "a" and "b".
//
// Usage: released KUBECONFIG HOME AWAY CHILD...
//
// Shop a wants each CHILD: "password", a StatefulSet's config as JSON, or the name of a ConfigMap.
// Shop b, if it exists, wants those whose names start with "shared".
package main

import (
	"context"
	"log"
	"os"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/retry"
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

func want(owner *unstructured.Unstructured, away string, wanted []string) (want []children.Child) {
	policy, _, _ := unstructured.NestedString(owner.Object, "spec", "deletionPolicy")
	for _, name := range wanted {
		switch {
		case owner.GetName() != "a" && !strings.HasPrefix(name, "shared"):
		case name == "password":
			want = append(want, password(owner.GetNamespace(), policy == "Retain"))
		case strings.HasPrefix(name, "{"):
			want = append(want, withClaims(name, policy == "Retain")...)
		default:
			want = append(want, child(owner.GetNamespace(), away, name))
		}
	}
	return want
}

func main() {
	ctx, home, away := context.Background(), os.Args[2], os.Args[3]
	config, err := clientcmd.BuildConfigFromFlags("", os.Args[1])
	check(err)
	config.QPS = -1
	c, err := client.New(config, client.Options{})
	check(err)
	shop := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Shop"}}
	set, err := children.New(children.Config{
		Owner: shop, Client: c, Live: c,
		Kinds:  []client.Object{&corev1.ConfigMap{}, &corev1.Secret{}, &corev1.PersistentVolumeClaim{}, &appsv1.StatefulSet{}},
		Marker: hashkey.MustNewMarker("example.com/owner"), Finalizer: finalizers.MustNew("example.com/cleanup"),
	})
	check(err)
	for _, name := range []string{"a", "b"} {
		// Kubernetes' own controllers write to the StatefulSet and its claims too.
		check(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			owner := shop.DeepCopy()
			if err := c.Get(ctx, client.ObjectKey{Namespace: home, Name: name}, owner); err != nil {
				return client.IgnoreNotFound(err)
			}
			_, err := set.Sync(ctx, owner, want(owner, away, os.Args[4:])...)
			return err
		}))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
