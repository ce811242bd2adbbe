package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/kinship/kinship/hashkey"
)

const targetIndex = "target"

// addMirror adds the mirror's controller to mgr.
func addMirror(ctx context.Context, mgr ctrl.Manager, marker *hashkey.Marker) (*mirror, error) {
	m, err := newMirror(mgr.GetClient(), mgr.GetAPIReader(), mgr.GetEventRecorder("mirror"), marker)
	if err != nil {
		return nil, err
	}
	err = mgr.GetFieldIndexer().IndexField(ctx, &corev1.ConfigMap{}, targetIndex, func(source client.Object) []string {
		namespaces, _ := targets(source) // Reconcile reports the error
		return namespaces
	})
	if err != nil {
		return nil, err
	}
	b := ctrl.NewControllerManagedBy(mgr).
		For(&corev1.ConfigMap{}).
		Watches(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(m.sourcesFor))
	if err := m.children.Watch(ctx, mgr, b); err != nil {
		return nil, err
	}
	return m, b.Complete(m)
}

// sourcesFor returns the sources that list a namespace, so that their mirrors
// appear as soon as it does.
func (m *mirror) sourcesFor(ctx context.Context, namespace client.Object) (requests []ctrl.Request) {
	var sources corev1.ConfigMapList
	if err := m.client.List(ctx, &sources, client.MatchingFields{targetIndex: namespace.GetName()}); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Can't list the sources for a namespace")
	}
	for _, source := range sources.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&source)})
	}
	return requests
}
