package recipes

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
)

// +kubebuilder:rbac:groups=optional.example.com,resources=podmonitors,verbs=get;list;watch;create;patch;delete

func optionalMonitor(namespace, name string) *unstructured.Unstructured {
	monitor := &unstructured.Unstructured{}
	monitor.SetAPIVersion("optional.example.com/v1")
	monitor.SetKind("PodMonitor")
	monitor.SetNamespace(namespace)
	monitor.SetName(name)
	return monitor
}

// withOptionalMonitor calls Sync with want, and with a PodMonitor if the cluster has that kind.
func (r *reconciler) withOptionalMonitor(ctx context.Context, owner client.Object, pollInterval time.Duration, want ...children.Child) (result ctrl.Result, err error) {
	monitor := optionalMonitor(owner.GetNamespace(), owner.GetName())

	// Ask the server, because a RESTMapper still knows a kind after its CRD is uninstalled.
	probe := &metav1.PartialObjectMetadataList{}
	probe.SetGroupVersionKind(monitor.GroupVersionKind())
	err = r.live.List(ctx, probe, client.InNamespace(owner.GetNamespace()), client.Limit(1))
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		result.RequeueAfter = pollInterval // no event tells of the CRD
	} else {
		want = append(want, children.Apply(client.ApplyConfigurationFromUnstructured(monitor)))
	}
	if _, err := r.children.Sync(ctx, owner, want...); err != nil {
		return ctrl.Result{}, err
	}
	return result, nil
}
