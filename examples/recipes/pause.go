package recipes

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/kinship/kinship/children"
)

// unlessPaused calls Sync, unless the user has paused an owner that is not being deleted.
func (r *reconciler) unlessPaused(ctx context.Context, owner client.Object, want ...children.Child) (ctrl.Result, error) {
	if owner.GetAnnotations()["example.com/paused"] == "true" && owner.GetDeletionTimestamp().IsZero() {
		return ctrl.Result{}, nil
	}
	_, err := r.children.Sync(ctx, owner, want...)
	return ctrl.Result{}, err
}

// builderFor filters the owner's events by generation, and still sees the end of a pause.
func builderFor(mgr ctrl.Manager, owner client.Object) *builder.Builder {
	edited := predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	b := ctrl.NewControllerManagedBy(mgr).For(owner, builder.WithPredicates(edited))
	return b
}
