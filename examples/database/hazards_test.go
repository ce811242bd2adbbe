package main

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children/childrentest"
)

// hazardScenario has a Cache with every kind of child.
func hazardScenario(tb testing.TB) childrentest.Scenario {
	scheme, err := newScheme()
	if err != nil {
		tb.Fatal(err)
	}
	return childrentest.Scenario{
		Scheme: scheme,
		Objects: []client.Object{&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "login"},
			Data:       map[string][]byte{"password": []byte("secret")},
		}},
		Owner: &Cache{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "sessions"},
			Spec: CacheSpec{
				Image: "registry.example/cache:1", Replicas: 3, MaxUnavailable: 1,
				Config: map[string]string{"cache.conf": "maxmemory 256mb"}, PodLabels: map[string]string{"team": "blue"},
				SecretName: "login", CopySecretTo: []string{"web"},
			},
		},
		Shrink: func(owner client.Object) {
			spec := &owner.(*Cache).Spec
			spec.Replicas, spec.MaxUnavailable, spec.CopySecretTo = 1, 0, nil
		},
		New: func(cached client.Client, live client.Reader) reconcile.Reconciler {
			r, err := newReconciler(cached, live, nil)
			if err != nil {
				tb.Fatal(err)
			}
			return r
		},
	}
}

func TestHazards(t *testing.T) {
	if err := childrentest.TestReconciler(t.Context(), hazardScenario(t)); err != nil {
		t.Fatal(err)
	}
}

func BenchmarkHazards(b *testing.B) {
	scenario := hazardScenario(b)
	for b.Loop() {
		if err := childrentest.TestReconciler(b.Context(), scenario); err != nil {
			b.Fatal(err)
		}
	}
}
