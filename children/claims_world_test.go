package children_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/children/childrentest"
)

// This file has a database: the StatefulSet home/db, its claims data-db-N, and a password.

const (
	dbSet, dbPassword = "StatefulSet.apps/home/db", "Secret/home/password"
	claimOfKey        = markerKey + ".claim-of"
	autoscaled        = -1 // as a number of replicas, it leaves the field out
)

var (
	dbKinds      = ofKinds(&corev1.Secret{}, &appsv1.StatefulSet{}, &corev1.PersistentVolumeClaim{})
	untypedKinds = ofKinds(objectNamed(dbPassword), objectNamed(dbSet), objectNamed(homeClaim))
)

func newDBWorld(t *testing.T, edits ...func(*children.Config)) *world {
	return newWorld(t, append([]func(*children.Config){dbKinds, deleting(always)}, edits...)...)
}

func dbConfig(replicas int32) *appsv1ac.StatefulSetApplyConfiguration {
	app := strs{"app": "db"}
	spec := appsv1ac.StatefulSetSpec().WithSelector(metav1ac.LabelSelector().WithMatchLabels(app)).
		WithTemplate(corev1ac.PodTemplateSpec().WithLabels(app).WithSpec(examplePod("db:1"))).
		WithVolumeClaimTemplates((&corev1ac.PersistentVolumeClaimApplyConfiguration{}).WithName("data").WithSpec(corev1ac.PersistentVolumeClaimSpec().
			WithResources(corev1ac.VolumeResourceRequirements().WithRequests(storage("2Gi")))))
	if replicas != autoscaled {
		spec.WithReplicas(replicas)
	}
	return appsv1ac.StatefulSet("db", "home").WithSpec(spec)
}

func storage(size string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}
}

func dbObject(replicas int32) *appsv1.StatefulSet {
	set := &appsv1.StatefulSet{}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(dbConfig(replicas))
	exitOn(err)
	exitOn(runtime.DefaultUnstructuredConverter.FromUnstructured(content, set))
	return set
}

// dbStyle makes the wanted StatefulSet, with Claims.
type dbStyle func(replicas int32, opts ...children.Option) children.Child

func applyDB(replicas int32, opts ...children.Option) children.Child {
	return children.Apply(dbConfig(replicas), append(opts, children.Claims())...)
}

func updateDB(replicas int32, opts ...children.Option) children.Child {
	set, spec := &appsv1.StatefulSet{ObjectMeta: named("home", "db")}, dbObject(replicas).Spec
	return children.Update(set, func() error {
		if set.UID == "" {
			set.Spec = spec
		} else if replicas != autoscaled {
			set.Spec.Replicas = spec.Replicas
		}
		return nil
	}, append(opts, children.Claims())...)
}

func keepDB() children.Child { return children.Keep(objectNamed(dbSet), children.Claims()) }

func password(value string) children.Child {
	return children.Apply(corev1ac.Secret("password", "home").WithData(map[string][]byte{"password": []byte(value)}),
		children.CreateOnly("data", "password"), retain, children.CreateFirst())
}

// forDBs runs a test with Apply and Update, and with typed and Unstructured kinds. DeleteData gives up everything.
func forDBs(t *testing.T, test func(t *testing.T, w *world, db dbStyle)) {
	for name, db := range map[string]dbStyle{"Apply": applyDB, "Update": updateDB} {
		t.Run(name+", typed", func(t *testing.T) { test(t, newDBWorld(t), db) })
		t.Run(name+", Unstructured", func(t *testing.T) { test(t, newDBWorld(t, untypedKinds), db) })
	}
}

func dbClaim(ordinal int) string {
	return fmt.Sprintf("PersistentVolumeClaim/home/data-db-%d", ordinal)
}

func dbClaims(ordinals ...int) (all []string) {
	for _, n := range ordinals {
		all = append(all, dbClaim(n))
	}
	return all
}

// claimFor returns a claim as the StatefulSet controller makes it.
func claimFor(ordinal int) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: named("home", fmt.Sprint("data-db-", ordinal))}
	claim.Labels, claim.Spec.Resources.Requests = strs{"app": "db"}, storage("2Gi")
	return claim
}

func podFor(ordinal int) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: named("home", fmt.Sprint("db-", ordinal))}
}

func (w *world) makeClaims(ordinals ...int) {
	for _, n := range ordinals {
		create(w, claimFor(n))
	}
}

// startDB leaves a password, a set with three replicas, and three claims that a pass has seen.
func (w *world) startDB(db dbStyle) {
	w.sync(password("old"), db(3))
	w.makeClaims(0, 1, 2)
	w.sync(password("old"), db(3))
}

// ordinals returns those of the surviving claims that have all the annotations.
func (w *world) ordinals(annotations ...string) (found []int) {
	for n := range 8 {
		claim := w.stored(dbClaim(n))
		if claim != nil && !isGoing(claim) && !slices.ContainsFunc(annotations, func(key string) bool { return claim.GetAnnotations()[key] == "" }) {
			found = append(found, n)
		}
	}
	return found
}

func (w *world) remove(id string) { require.NoError(w.t, w.Delete(w.t.Context(), objectNamed(id))) }

func (w *world) reportPods(n int32) {
	set := &appsv1.StatefulSet{ObjectMeta: named("home", "db")}
	require.NoError(w.t, w.Get(w.t.Context(), client.ObjectKeyFromObject(set), set))
	set.Status.Replicas = n
	require.NoError(w.t, w.Status().Update(w.t.Context(), set))
}

// succeed deletes the owner while DeleteData keeps everything, and makes a new one of its name.
func (w *world) succeed(policy metav1.DeletionPropagation, want ...children.Child) {
	w.config.DeleteData = func(_, _ client.Object) bool { return false }
	w.restart()
	w.finishDelete(policy, want...)
	w.config.DeleteData = always
	w.restart()
	w.owner = w.newOwner("home", "app")
}

// cacheOnly makes the Set's cache stay as the objects with these IDs are now.
func (w *world) cacheOnly(ids ...string) {
	var objs []client.Object
	for _, id := range ids {
		objs = append(objs, w.stored(id))
	}
	f := frozen{objs: objs}
	w.cache = interceptor.NewClient(childrentest.New(nil, objs...), interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
			defer f.restore(obj)
			return c.Get(ctx, key, obj, opts...)
		},
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			if err := c.List(ctx, list, opts...); err != nil {
				return err
			}
			return meta.EachListItem(list, func(obj runtime.Object) error { f.restore(obj.(client.Object)); return nil })
		},
	})
}

// restore makes a copy of each object in the namespace "away", as a backup tool does.
func (w *world) restore(ids ...string) {
	for _, id := range ids {
		stored, obj := w.stored(id), objectNamed(strings.Replace(id, "/home/", "/away/", 1))
		obj.SetLabels(stored.GetLabels())
		obj.SetAnnotations(stored.GetAnnotations())
		for _, field := range []string{"spec", "data"} {
			if value, ok := stored.Object[field]; ok {
				obj.Object[field] = value
			}
		}
		create(w, obj)
	}
}
