package main

import (
	"context"
	"errors"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
)

type reconciler struct {
	client   client.Client
	children *children.Set
}

func newReconciler(c client.Client, live client.Reader, recorder events.EventRecorder) (*reconciler, error) {
	set, err := children.New(children.Config{
		Owner:      &Database{},
		Kinds:      []client.Object{&corev1.Secret{}, &corev1.Service{}, &appsv1.StatefulSet{}, &corev1.PersistentVolumeClaim{}, &batchv1.Job{}},
		Marker:     hashkey.MustNewMarker("db.example.com/owner"),
		Finalizer:  finalizers.MustNew("db.example.com/cleanup"),
		DeleteData: deleteData,
		Client:     c, Live: live, Events: recorder,
	})
	return &reconciler{c, set}, err
}

// deleteData is the user's two policies. The password goes only with its Database.
func deleteData(owner, child client.Object) bool {
	storage := owner.(*Database).Spec.Storage
	if owner.GetDeletionTimestamp() != nil {
		return storage.WhenDeleted == Delete
	}
	_, isClaim := child.(*corev1.PersistentVolumeClaim)
	return isClaim && storage.WhenScaled == Delete
}

// want lists the children that db should have, in order. pods receives the StatefulSet.
func want(db *Database, name childNames, pods *appsv1.StatefulSet) []children.Child {
	var adopt children.Option // Sync ignores a nil Option
	if db.Spec.Adopt {
		adopt = children.Adopt()
	}
	list := []children.Child{
		children.Apply(service(db, name), adopt),
		children.Apply(password(db, name), adopt, children.CreateOnly("data", passwordKey), children.Retain(), children.CreateFirst()),
		// A claim template can't be edited, so a new size takes a new StatefulSet. The pods run on.
		children.Apply(statefulSet(db, name), adopt, children.Claims(), children.Await(rolledOut), children.Into(pods),
			children.Replace(metav1.DeletePropagationOrphan, "spec", "volumeClaimTemplates")),
	}
	if len(db.Spec.Migration) > 0 && db.Spec.Replicas > 0 {
		list = append(list, children.Apply(migration(db, name), adopt, children.Await(succeeded), children.Replace(metav1.DeletePropagationForeground)))
	}
	return list
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	db := &Database{}
	if err := r.client.Get(ctx, req.NamespacedName, db); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	name, err := namesFor(db)
	if err != nil {
		return ctrl.Result{}, err
	}
	pods := &appsv1.StatefulSet{}
	report, err := r.children.Sync(ctx, db, want(db, name, pods)...)

	ready, ok := report.Condition("Ready", db.Generation)
	if !ok {
		return ctrl.Result{}, err
	}
	before := db.DeepCopyObject()
	meta.SetStatusCondition(&db.Status.Conditions, ready)
	db.Status.PasswordSecretName, db.Status.Selector = name.password, name.selector.String()
	if pods.UID != "" {
		db.Status.Replicas = pods.Status.Replicas
	}
	if !reflect.DeepEqual(before, db) {
		err = errors.Join(err, client.IgnoreNotFound(r.client.Status().Update(ctx, db)))
	}
	return ctrl.Result{}, err
}
