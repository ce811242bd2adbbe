package main

import (
	"context"
	"errors"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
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
				Volume: &Volume{Size: resource.MustParse("1Gi")}, GeneratePassword: true, MigrationCommand: []string{"migrate"},
			},
		},
		Shrink: func(owner client.Object) {
			spec := &owner.(*Cache).Spec
			spec.Replicas, spec.MaxUnavailable, spec.CopySecretTo = 1, 0, nil
			spec.Volume, spec.GeneratePassword = nil, false
		},
		Edit: func(owner client.Object) { owner.(*Cache).Spec.Image = "registry.example/cache:2" },
		Advance: func(ctx context.Context, c client.Client) error {
			return errors.Join(endJobs(ctx, c, batchv1.JobComplete), rollOut(ctx, c))
		},
		Retained: func(child client.Object) bool {
			_, isClaim := child.(*corev1.PersistentVolumeClaim)
			return isClaim || strings.Contains(child.GetName(), "password")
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

// endJobs plays the Job controller.
func endJobs(ctx context.Context, c client.Client, how batchv1.JobConditionType) error {
	var jobs batchv1.JobList
	err := c.List(ctx, &jobs)
	for _, job := range jobs.Items {
		if len(job.Status.Conditions) == 0 {
			job.Status.Conditions = []batchv1.JobCondition{{Type: how, Status: corev1.ConditionTrue}}
			err = errors.Join(err, c.Status().Update(ctx, &job))
		}
	}
	return err
}

// rollOut plays the StatefulSet controller.
func rollOut(ctx context.Context, c client.Client) error {
	var all appsv1.StatefulSetList
	err := c.List(ctx, &all)
	for _, pods := range all.Items {
		if n := *pods.Spec.Replicas; pods.Status.ObservedGeneration != pods.Generation {
			pods.Status = appsv1.StatefulSetStatus{ObservedGeneration: pods.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n}
			err = errors.Join(err, c.Status().Update(ctx, &pods))
		}
	}
	return err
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
