package main

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children/childrentest"
)

func TestHazards(t *testing.T) {
	var namespaces []client.Object
	for _, name := range []string{"shop", "blue", "green"} {
		namespaces = append(namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	err := childrentest.TestReconciler(t.Context(), childrentest.Scenario{
		Objects: namespaces,
		Owner: &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "shop", Name: "settings",
				Labels: map[string]string{"team": "shop"}, Annotations: map[string]string{annotation: "blue, green"},
			},
			Data: map[string]string{"theme": "dark"},
		},
		Shrink: func(source client.Object) {
			source.SetAnnotations(map[string]string{annotation: "blue"})
			source.(*corev1.ConfigMap).Data["theme"] = "light"
		},
		New: func(cached client.Client, live client.Reader) reconcile.Reconciler {
			m, err := newMirror(cached, live, &events.FakeRecorder{}, marker)
			if err != nil {
				t.Fatal(err)
			}
			return m
		},
	})
	if err != nil {
		t.Fatal(err)
	}
}
