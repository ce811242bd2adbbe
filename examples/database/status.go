package main

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/ownership"
)

// outcome is the result of a Sync, and the two children that it filled in.
type outcome struct {
	report children.Report
	err    error
	pods   *appsv1.StatefulSet
	job    *batchv1.Job
}

// setStatus records a finished migration, and sets the conditions Synced and Ready. It writes only a change.
func (r *reconciler) setStatus(ctx context.Context, cache *Cache, name childNames, o outcome) error {
	reason, message := o.explain(cache)
	if cache.DeletionTimestamp != nil || reason == "" {
		return nil
	}
	before, status := cache.DeepCopyObject().(*Cache).Status, &cache.Status
	status.SecretCopyName, status.PasswordSecretName = name.secretCopy, ""
	if cache.Spec.GeneratePassword {
		status.PasswordSecretName = name.password.Name
	}
	if succeeded(o.job) {
		status.MigratedImage = cache.Spec.Image
	}
	setCondition(cache, "Synced", reason, message)
	if reason == "Synced" {
		if reason = "Ready"; !isRolledOut(o.pods, cache) {
			reason, message = "RollingOut", "not every pod is up to date and ready"
		}
	}
	setCondition(cache, "Ready", reason, message)
	if reflect.DeepEqual(before, *status) {
		return nil
	}
	if reason == "Ready" {
		// If an edit was undone at once, the cache may still show the pods from before both.
		// The event that it lacks brings another pass.
		now := &appsv1.StatefulSet{}
		if err := r.live.Get(ctx, client.ObjectKeyFromObject(o.pods), now); err != nil || now.ResourceVersion != o.pods.ResourceVersion {
			return client.IgnoreNotFound(err)
		}
	}
	return client.IgnoreNotFound(r.client.Status().Update(ctx, cache))
}

// explain gives no reason for a stale read, which the retry mends.
func (o outcome) explain(cache *Cache) (reason, message string) {
	var conflict *hashkey.ConflictError
	var controlled *ownership.ControlledError
	switch {
	case errors.Is(o.err, errPasswordLost):
		return "PasswordLost", o.err.Error()
	case errors.As(o.err, &conflict), errors.As(o.err, &controlled):
		return "Conflict", o.err.Error()
	case apierrors.IsConflict(o.err):
		return "", ""
	case o.err != nil:
		return "Failed", o.err.Error()
	case jobIs(o.job, batchv1.JobFailed):
		return "MigrationFailed", "the Job " + o.job.Name + " failed; delete it to try again, or change the image or the command"
	case o.job.UID != "" && !succeeded(o.job):
		return "Migrating", "the pods wait for the migration to " + cache.Spec.Image
	case len(o.report.Pending) > 0:
		return "Pending", fmt.Sprintf("waiting for %s to be deleted, or for an earlier child", o.report.Pending)
	}
	return "Synced", ""
}

// setCondition makes a condition true if the reason is its own name.
func setCondition(cache *Cache, name, reason, message string) {
	condition := metav1.Condition{
		Type: name, Status: metav1.ConditionFalse, ObservedGeneration: cache.Generation,
		Reason: reason, Message: fmt.Sprintf("%.4096s", message),
	}
	if reason == name {
		condition.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&cache.Status.Conditions, condition)
}

// isRolledOut takes pods from Sync. A read from the cache could show them as they were before Sync's write.
func isRolledOut(pods *appsv1.StatefulSet, cache *Cache) bool {
	hash, err := hashOfConfig(cache)
	status, n := pods.Status, *pods.Spec.Replicas
	return err == nil && pods.Spec.Template.Annotations[configHash] == hash && status.ObservedGeneration == pods.Generation &&
		status.Replicas == n && status.UpdatedReplicas == n && status.ReadyReplicas == n
}
