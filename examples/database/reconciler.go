package main

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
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
	live     client.Reader
	children *children.Set
}

func newReconciler(c client.Client, live client.Reader, recorder events.EventRecorder) (*reconciler, error) {
	set, err := children.New(children.Config{
		Owner: &Cache{},
		Kinds: []client.Object{&appsv1.StatefulSet{}, &corev1.Service{}, &corev1.ConfigMap{},
			&policyv1.PodDisruptionBudget{}, &corev1.Secret{}, &rbacv1.ClusterRole{},
			&corev1.PersistentVolumeClaim{}, &batchv1.Job{}},
		Marker:     hashkey.MustNewMarker("cache.example.com/owner"),
		Finalizer:  finalizers.MustNew("cache.example.com/cleanup"),
		DeleteData: deleteData,
		Client:     c, Live: live, Events: recorder,
	})
	return &reconciler{c, live, set}, err
}

// deleteData gives up the claim and the password only with their Cache, and only if its policy says so.
func deleteData(owner, _ client.Object) bool {
	volume := owner.(*Cache).Spec.Volume
	return owner.GetDeletionTimestamp() != nil && volume != nil && volume.DeletionPolicy == "Delete"
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	cache := &Cache{}
	if err := r.client.Get(ctx, req.NamespacedName, cache); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	name, err := namesFor(cache)
	if err != nil {
		return ctrl.Result{}, err
	}
	pods, job := &appsv1.StatefulSet{ObjectMeta: name.pods}, &batchv1.Job{}
	report, err := r.children.Sync(ctx, cache, r.want(ctx, cache, name, pods, job)...)
	return ctrl.Result{}, errors.Join(err, r.setStatus(ctx, cache, name, outcome{report, err, pods, job}))
}

// want lists the children that cache should have. Sync deletes any other, unless it is retained.
func (r *reconciler) want(ctx context.Context, cache *Cache, name childNames, pods *appsv1.StatefulSet, job *batchv1.Job) []children.Child {
	var opts []children.Option
	if cache.Spec.Adopt {
		opts = append(opts, children.Adopt())
	}
	config := &corev1.ConfigMap{ObjectMeta: name.config}
	want := []children.Child{
		children.Update(config, func() error { config.Data = cache.Spec.Config; return nil }, opts...),
		children.Apply(service(name), opts...),
		children.Apply(viewerRole(), children.Shared()),
	}
	if cache.Spec.MaxUnavailable > 0 {
		want = append(want, children.Apply(disruptionBudget(cache, name), opts...))
	}
	// The copies are never adopted: a Cache's author must not take over another namespace's Secret.
	for _, namespace := range cache.Spec.CopySecretTo {
		want = append(want, children.Update(r.secretCopy(ctx, cache, namespace, name.secretCopy)))
	}

	// From here on, each child waits for those before it.
	if cache.Spec.Volume != nil {
		retain := children.Retain()
		if password := (&corev1.Secret{ObjectMeta: name.password}); cache.Spec.GeneratePassword {
			want = append(want, children.Update(password, func() error { return r.setPassword(ctx, password, name) },
				append(opts, retain, children.Await(exists[*corev1.Secret]))...))
		}
		want = append(want, children.Apply(claim(cache, name), append(opts, retain, children.Await(exists[*corev1.PersistentVolumeClaim]),
			children.CreateOnly("spec", "storageClassName"), children.CreateOnly("spec", "accessModes"))...))
	}
	if needsMigration(cache) {
		want = append(want, children.Apply(migration(cache, name), append(opts,
			children.Replace(metav1.DeletePropagationForeground), children.Await(succeeded), children.Into(job))...))
	}
	return append(want, children.Update(pods, func() error { return r.mutateStatefulSet(ctx, pods, cache, name) }, opts...))
}

// exists is all that Await needs to ask of a child that is usable once it is written.
func exists[T client.Object](T) bool { return true }
