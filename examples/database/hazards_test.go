package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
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

// hazardScenario has a Database with every kind of child.
func hazardScenario(tb testing.TB, whenScaled, whenDeleted Policy) childrentest.Scenario {
	scheme, err := newScheme()
	require.NoError(tb, err)
	db := newDatabase("shop", 2, whenScaled, whenDeleted)
	db.Spec.Migration = []string{"migrate"}
	scenario := childrentest.Scenario{
		Scheme:   scheme,
		Owner:    db,
		Advance:  childrentest.RunWorkloads,
		Shrink:   func(db client.Object) { specOf(db).Replicas, specOf(db).Migration = 1, nil },
		Edit:     func(db client.Object) { specOf(db).Image = "registry.example/database:2" },
		Protect:  func(db client.Object) { specOf(db).Storage.WhenScaled, specOf(db).Storage.WhenDeleted = Retain, Retain },
		Retained: isData,
		New: func(cached client.Client, live client.Reader) reconcile.Reconciler {
			r, err := newReconciler(cached, live, nil)
			require.NoError(tb, err)
			return r
		},
	}
	if whenDeleted == Retain { // the data must stay from the start, except what Shrink gives up
		scenario.Protect = nil
		scenario.Retained = func(child client.Object) bool {
			return isData(child) && (whenScaled == Retain || !strings.HasSuffix(child.GetName(), "-1"))
		}
	}
	return scenario
}

func specOf(db client.Object) *DatabaseSpec { return &db.(*Database).Spec }

func isData(child client.Object) bool {
	switch child.(type) {
	case *corev1.PersistentVolumeClaim, *corev1.Secret:
		return true
	}
	return false
}

var policies = [][2]Policy{{Retain, Retain}, {Retain, Delete}, {Delete, Retain}, {Delete, Delete}} // whenScaled, whenDeleted

func TestHazards(t *testing.T) {
	for _, p := range policies {
		t.Run(string(p[0]+p[1]), func(t *testing.T) {
			t.Parallel()
			scenario := hazardScenario(t, p[0], p[1])
			if err := childrentest.TestReconciler(t.Context(), scenario); err != nil {
				t.Fatal(err)
			}
			for _, hazard := range scenario.Untried() {
				require.True(t, hazard == childrentest.LatePolicy && p[1] == Retain, "%s is not tried", hazard)
			}
		})
	}
}

func BenchmarkHazards(b *testing.B) {
	for _, p := range policies {
		b.Run(string(p[0]+p[1]), func(b *testing.B) {
			scenario := hazardScenario(b, p[0], p[1])
			for b.Loop() {
				if err := childrentest.TestReconciler(b.Context(), scenario); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
