package recipes

import (
	"context"

	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/kinship/kinship/children"
)

// The other cluster needs to grant only these verbs, on each kind of child.
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch;create;patch;delete

// remoteFor returns the Config.Remote for the cluster that config leads to.
func remoteFor(mgr ctrl.Manager, config *rest.Config) (*children.Remote, error) {
	edge, err := cluster.New(config, func(o *cluster.Options) { o.Scheme = mgr.GetScheme() })
	if err != nil {
		return nil, err
	}
	return &children.Remote{Client: edge.GetClient(), Live: edge.GetAPIReader(), Cache: edge.GetCache()}, mgr.Add(edge)
}

// unlessAbandoned calls Sync, unless the user has given up on a deleted owner's children.
func (r *reconciler) unlessAbandoned(ctx context.Context, owner client.Object, want ...children.Child) (ctrl.Result, error) {
	if owner.GetAnnotations()["example.com/abandon"] == "true" && !owner.GetDeletionTimestamp().IsZero() {
		patch, err := finalizer.RemovePatch(owner)
		if patch != nil {
			err = r.Patch(ctx, owner, client.RawPatch(patch.Type, patch.Data))
		}
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	_, err := r.children.Sync(ctx, owner, want...)
	return ctrl.Result{}, err
}
