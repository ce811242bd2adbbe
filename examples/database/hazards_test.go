package main

import (
	"context"
	"errors"
	"fmt"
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

func newDatabase(namespace string, replicas int32, whenScaled, whenDeleted Policy) *Database {
	return &Database{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "orders"}, Spec: DatabaseSpec{
		Image: "registry.example/database:1", Replicas: replicas,
		Storage: Storage{Size: resource.MustParse("1Gi"), WhenScaled: whenScaled, WhenDeleted: whenDeleted},
	}}
}

// hazardScenario has a Database with every kind of child, which keeps its data.
func hazardScenario(tb testing.TB) childrentest.Scenario {
	scheme, err := newScheme()
	if err != nil {
		tb.Fatal(err)
	}
	db := newDatabase("shop", 2, Retain, Retain)
	db.Spec.Migration = []string{"migrate"}
	return childrentest.Scenario{
		Scheme: scheme,
		Owner:  db,
		Shrink: func(owner client.Object) {
			spec := &owner.(*Database).Spec
			spec.Replicas, spec.Migration = 1, nil
		},
		Edit: func(owner client.Object) { owner.(*Database).Spec.Image = "registry.example/database:2" },
		Advance: func(ctx context.Context, c client.Client) error {
			return errors.Join(rollOut(ctx, c), endJobs(ctx, c, batchv1.JobComplete))
		},
		Retained: func(child client.Object) bool {
			switch child.(type) {
			case *corev1.PersistentVolumeClaim, *corev1.Secret:
				return true
			}
			return false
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

// rollOut plays the StatefulSet controller. It makes the claims, but no pods.
func rollOut(ctx context.Context, c client.Client) error {
	var all appsv1.StatefulSetList
	err := c.List(ctx, &all)
	for _, set := range all.Items {
		if set.DeletionTimestamp != nil || set.Spec.Replicas == nil || rolledOut(&set) {
			continue
		}
		n := *set.Spec.Replicas
		for _, template := range set.Spec.VolumeClaimTemplates {
			for i := range n {
				err = errors.Join(err, client.IgnoreAlreadyExists(c.Create(ctx, &corev1.PersistentVolumeClaim{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
					Namespace: set.Namespace, Name: fmt.Sprintf("%s-%s-%d", template.Name, set.Name, i), Labels: set.Spec.Selector.MatchLabels,
				}})))
			}
		}
		set.Status = appsv1.StatefulSetStatus{ObservedGeneration: set.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n}
		err = errors.Join(err, c.Status().Update(ctx, &set))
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
