// Package writer sends and logs the requests that change children. It writes what it is given, so judge first.
package writer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/fields"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/reader"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// Writer writes to the children's cluster.
type Writer struct {
	Cluster      reader.Cluster
	FieldManager string
}

// ErrGone is a cause of the error for a patch of a child that has gone.
var ErrGone = errors.New("it has gone")

// Patch sends what edit changes in a copy of have, unless have is out of date. It returns the child as it then is.
func (w Writer) Patch(ctx context.Context, have kinds.Object, edit func(client.Object) error) (client.Object, error) {
	obj := kinds.Clone(have.Object)
	if err := edit(obj); err != nil {
		return nil, err
	}
	err := w.SendPatch(ctx, have, obj)
	return have.Kind.WithKind(obj), err
}

// SendPatch sends the difference between have and obj. The server's reply overwrites obj.
func (w Writer) SendPatch(ctx context.Context, have kinds.Object, obj client.Object) error {
	err := w.Cluster.Client.Patch(ctx, obj, client.MergeFromWithOptions(have.Object, client.MergeFromWithOptimisticLock{}))
	if err == nil {
		Log(ctx, have.ID(), have.Object, obj)
	} else if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w: %w", kinds.Stale(have.ID()), ErrGone)
	}
	return err
}

// TryPatch is a dry run of SendPatch.
func (w Writer) TryPatch(ctx context.Context, have, obj client.Object) error {
	return w.Cluster.Client.Patch(ctx, obj, client.MergeFromWithOptions(have, client.MergeFromWithOptimisticLock{}), client.DryRunAll)
}

// Log logs the creation of a child, if before is nil, or else the paths that have changed.
func Log(ctx context.Context, id names.ID, before, after client.Object) {
	switch log := logr.FromContextOrDiscard(ctx); {
	case before == nil:
		log.Info("Created child", "child", id.String())
	case log.Enabled():
		// The versions can't tell, since a dry run keeps the old one.
		if changed := fields.Changed(before, after); changed != nil || before.GetResourceVersion() != after.GetResourceVersion() {
			log.Info("Updated child", "child", id.String(), "fields", changed)
		}
	}
}

// Delete fails if the child has changed since it was judged, as when an owner joined it.
func (w Writer) Delete(ctx context.Context, have kinds.Object, policy metav1.DeletionPropagation) error {
	// A background delete that removes a child's last finalizer conflicts with itself.
	switch finalizers := have.GetFinalizers(); {
	case policy != metav1.DeletePropagationBackground:
	case slices.Contains(finalizers, metav1.FinalizerOrphanDependents):
		policy = metav1.DeletePropagationOrphan
	case slices.Contains(finalizers, metav1.FinalizerDeleteDependents):
		policy = metav1.DeletePropagationForeground
	}
	err := w.Cluster.Client.Delete(ctx, kinds.Clone(have.Object), client.Preconditions(hashkey.Preconditions(have.Object)), client.PropagationPolicy(policy))
	if err == nil {
		logr.FromContextOrDiscard(ctx).Info("Deleted child", "child", have.ID().String(), "policy", policy)
	}
	return err
}

// Apply applies obj as the Set's field manager. The server's reply overwrites obj.
func (w Writer) Apply(ctx context.Context, obj *unstructured.Unstructured, opts ...client.ApplyOption) error {
	opts = append(opts, client.FieldOwner(w.FieldManager), client.ForceOwnership)
	return w.Cluster.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), opts...)
}

// ReadWhole reads have again, live, because a Go type or a cache's transform may have dropped a value.
func (w Writer) ReadWhole(ctx context.Context, have kinds.Object) (*unstructured.Unstructured, error) {
	stored := &unstructured.Unstructured{}
	stored.SetGroupVersionKind(have.Kind.GroupVersionKind)
	if err := w.Cluster.Live.Get(ctx, client.ObjectKeyFromObject(have), stored); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("can't read its stored fields: %w", err)
	}
	if stored.GetResourceVersion() != have.GetResourceVersion() {
		return nil, kinds.Stale(have.ID())
	}
	return stored, nil
}
