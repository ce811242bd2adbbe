package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
)

const needsIndex = "needs"

// addController adds the controller of Caches to mgr.
func addController(ctx context.Context, mgr ctrl.Manager) (*reconciler, error) {
	r, err := newReconciler(mgr.GetClient(), mgr.GetAPIReader(), mgr.GetEventRecorder("cache-operator"))
	if err != nil {
		return nil, err
	}
	if err := mgr.GetFieldIndexer().IndexField(ctx, &Cache{}, needsIndex, needs); err != nil {
		return nil, err
	}
	// No GenerationChangedPredicate: the status decides whether a migration Job is wanted.
	b := ctrl.NewControllerManagedBy(mgr).
		For(&Cache{}).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.cachesThatNeed)).
		Watches(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(r.cachesThatNeed))
	if err := r.children.Watch(ctx, mgr, b); err != nil {
		return nil, err
	}
	return r, b.Complete(r)
}

// needs returns the keys of what a Cache depends on but does not own: its Secret,
// and the namespaces that get a copy of it.
func needs(obj client.Object) []string {
	cache := obj.(*Cache)
	keys := []string{client.ObjectKey{Namespace: cache.Namespace, Name: cache.Spec.SecretName}.String()}
	for _, namespace := range cache.Spec.CopySecretTo {
		keys = append(keys, client.ObjectKey{Name: namespace}.String())
	}
	return keys
}

func (r *reconciler) cachesThatNeed(ctx context.Context, obj client.Object) (requests []ctrl.Request) {
	var caches CacheList
	if err := r.client.List(ctx, &caches, client.MatchingFields{needsIndex: client.ObjectKeyFromObject(obj).String()}); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Can't list the Caches that need an object")
	}
	for _, cache := range caches.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&cache)})
	}
	return requests
}
