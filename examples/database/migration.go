package main

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	batchv1ac "k8s.io/client-go/applyconfigurations/batch/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
)

func needsMigration(cache *Cache) bool {
	return len(cache.Spec.MigrationCommand) > 0 && cache.Status.MigratedImage != cache.Spec.Image
}

// migration has no TTL, since Sync would run a Job again that went before its success
// was in the status. Once it is there, the Job is no longer wanted, and Sync prunes it.
func migration(cache *Cache, name childNames) *batchv1ac.JobApplyConfiguration {
	pod := corev1ac.PodSpec().WithRestartPolicy(corev1.RestartPolicyNever)
	container := corev1ac.Container().WithName("migrate").WithImage(cache.Spec.Image).WithCommand(cache.Spec.MigrationCommand...)
	for _, secret := range envSecrets(cache, name) {
		container.WithEnvFrom(corev1ac.EnvFromSource().WithSecretRef(corev1ac.SecretEnvSource().WithName(secret)))
	}
	if cache.Spec.Volume != nil {
		pod.WithVolumes(corev1ac.Volume().WithName(dataVolume).
			WithPersistentVolumeClaim(corev1ac.PersistentVolumeClaimVolumeSource().WithClaimName(name.claim.Name)))
		container.WithVolumeMounts(corev1ac.VolumeMount().WithName(dataVolume).WithMountPath(dataPath))
	}
	return batchv1ac.Job(name.migration.Name, name.migration.Namespace).
		WithSpec(batchv1ac.JobSpec().WithTemplate(corev1ac.PodTemplateSpec().WithSpec(pod.WithContainers(container))))
}

func succeeded(job *batchv1.Job) bool { return jobIs(job, batchv1.JobComplete) }

func jobIs(job *batchv1.Job, condition batchv1.JobConditionType) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == condition && c.Status == corev1.ConditionTrue
	})
}
