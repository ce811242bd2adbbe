package workloads

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// This file has the workloads that get a status and no pods. Each time in a status is the workload's creationTimestamp,
// so that the same calls give the same objects.

func (w *world) runDeployment(ctx context.Context, d *appsv1.Deployment) error {
	if d.DeletionTimestamp != nil || d.Spec.Paused {
		return nil
	}
	condition := func(kind appsv1.DeploymentConditionType, reason string) appsv1.DeploymentCondition {
		return appsv1.DeploymentCondition{
			Type: kind, Status: corev1.ConditionTrue, Reason: reason,
			LastUpdateTime: d.CreationTimestamp, LastTransitionTime: d.CreationTimestamp,
		}
	}
	n := ptr.Deref(d.Spec.Replicas, 1)
	return setStatus(ctx, w, d, &d.Status, appsv1.DeploymentStatus{
		ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
		Conditions: []appsv1.DeploymentCondition{
			condition(appsv1.DeploymentAvailable, "MinimumReplicasAvailable"),
			condition(appsv1.DeploymentProgressing, "NewReplicaSetAvailable"),
		},
	})
}

func (w *world) runReplicaSet(ctx context.Context, set *appsv1.ReplicaSet) error {
	if set.DeletionTimestamp != nil {
		return nil
	}
	n := ptr.Deref(set.Spec.Replicas, 1)
	return setStatus(ctx, w, set, &set.Status, appsv1.ReplicaSetStatus{
		ObservedGeneration: set.Generation, Replicas: n, FullyLabeledReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
	})
}

func (w *world) runDaemonSet(ctx context.Context, set *appsv1.DaemonSet) error {
	if set.DeletionTimestamp != nil {
		return nil
	}
	const nodes = 1
	return setStatus(ctx, w, set, &set.Status, appsv1.DaemonSetStatus{
		ObservedGeneration: set.Generation, DesiredNumberScheduled: nodes, CurrentNumberScheduled: nodes,
		UpdatedNumberScheduled: nodes, NumberReady: nodes, NumberAvailable: nodes,
	})
}

func (w *world) runJob(ctx context.Context, job *batchv1.Job) error {
	ended := slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
	})
	if ended || job.DeletionTimestamp != nil || ptr.Deref(job.Spec.Suspend, false) {
		return nil
	}
	at := job.CreationTimestamp
	condition := func(kind batchv1.JobConditionType) batchv1.JobCondition {
		return batchv1.JobCondition{
			Type: kind, Status: corev1.ConditionTrue, Reason: batchv1.JobReasonCompletionsReached, LastProbeTime: at, LastTransitionTime: at,
		}
	}
	return setStatus(ctx, w, job, &job.Status, batchv1.JobStatus{
		StartTime: &at, CompletionTime: &at, Succeeded: ptr.Deref(job.Spec.Completions, 1),
		Conditions: []batchv1.JobCondition{condition(batchv1.JobSuccessCriteriaMet), condition(batchv1.JobComplete)},
	})
}
