package main

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/ownership"
)

// setStatus puts the result of a Sync in the condition Synced. It writes only a change.
func (r *reconciler) setStatus(ctx context.Context, cache *Cache, name childNames, report children.Report, err error) error {
	synced := metav1.Condition{Type: "Synced", Status: metav1.ConditionFalse, ObservedGeneration: cache.Generation}
	var conflict *hashkey.ConflictError
	var controlled *ownership.ControlledError
	switch {
	case cache.DeletionTimestamp != nil:
		return nil
	case errors.As(err, &conflict), errors.As(err, &controlled):
		synced.Reason, synced.Message = "Conflict", err.Error()
	case apierrors.IsConflict(err):
		return nil // a stale read, which the retry mends
	case err != nil:
		synced.Reason, synced.Message = "Failed", err.Error()
	case len(report.Pending) > 0:
		synced.Reason, synced.Message = "Pending", fmt.Sprintf("waiting for %s to be deleted", report.Pending)
	default:
		synced.Status, synced.Reason = metav1.ConditionTrue, "Synced"
	}
	synced.Message = fmt.Sprintf("%.4096s", synced.Message)
	if !meta.SetStatusCondition(&cache.Status.Conditions, synced) {
		return nil
	}
	cache.Status.SecretCopyName = name.secretCopy
	return client.IgnoreNotFound(r.client.Status().Update(ctx, cache))
}
