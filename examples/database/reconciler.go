package main

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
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
		Owner: &Cache{},
		Kinds: []client.Object{&appsv1.StatefulSet{}, &corev1.Service{}, &corev1.ConfigMap{},
			&policyv1.PodDisruptionBudget{}, &corev1.Secret{}, &rbacv1.ClusterRole{}},
		Marker:    hashkey.MustNewMarker("cache.example.com/owner"),
		Finalizer: finalizers.MustNew("cache.example.com/cleanup"),
		Client:    c, Live: live, Events: recorder,
	})
	return &reconciler{c, set}, err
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
	report, err := r.children.Sync(ctx, cache, r.want(ctx, cache, name)...)
	return ctrl.Result{}, errors.Join(err, r.setStatus(ctx, cache, name, report, err))
}

// want lists the children that cache should have. Sync deletes any other.
func (r *reconciler) want(ctx context.Context, cache *Cache, name childNames) []children.Child {
	var opts []children.Option
	if cache.Spec.Adopt {
		opts = append(opts, children.Adopt())
	}
	config, pods := &corev1.ConfigMap{ObjectMeta: name.config}, &appsv1.StatefulSet{ObjectMeta: name.pods}
	want := []children.Child{
		children.Update(config, func() error { config.Data = cache.Spec.Config; return nil }, opts...),
		children.Apply(service(name), opts...),
		children.Update(pods, func() error { return r.mutateStatefulSet(ctx, pods, cache, name) }, opts...),
		children.Apply(viewerRole(), children.Shared()),
	}
	if cache.Spec.MaxUnavailable > 0 {
		want = append(want, children.Apply(disruptionBudget(cache, name), opts...))
	}
	// The copies are never adopted: a Cache's author must not take over another namespace's Secret.
	for _, namespace := range cache.Spec.CopySecretTo {
		want = append(want, children.Update(r.secretCopy(ctx, cache, namespace, name.secretCopy)))
	}
	return want
}
