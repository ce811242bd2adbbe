package main

import (
	"crypto/rand"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	batchv1ac "k8s.io/client-go/applyconfigurations/batch/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
)

const (
	port        = 5432
	passwordKey = "password"
)

// password has a new password on every call. Only the one that creates the Secret is stored.
func password(db *Database, name childNames) *corev1ac.SecretApplyConfiguration {
	return corev1ac.Secret(name.password, db.Namespace).WithData(map[string][]byte{passwordKey: []byte(rand.Text())})
}

func service(db *Database, name childNames) *corev1ac.ServiceApplyConfiguration {
	return corev1ac.Service(name.service, db.Namespace).WithSpec(corev1ac.ServiceSpec().
		WithClusterIP(corev1.ClusterIPNone).
		WithSelector(name.selector).
		WithPorts(corev1ac.ServicePort().WithName("database").WithPort(port)))
}

func statefulSet(db *Database, name childNames) *appsv1ac.StatefulSetApplyConfiguration {
	data := (&corev1ac.PersistentVolumeClaimApplyConfiguration{}).WithName("data").WithSpec(corev1ac.PersistentVolumeClaimSpec().
		WithAccessModes(corev1.ReadWriteOnce).
		WithResources(corev1ac.VolumeResourceRequirements().WithRequests(corev1.ResourceList{corev1.ResourceStorage: db.Spec.Storage.Size})))
	if class := db.Spec.Storage.ClassName; class != "" {
		data.Spec.WithStorageClassName(class)
	}
	server := container(db, name).
		WithPorts(corev1ac.ContainerPort().WithName("database").WithContainerPort(port)).
		WithVolumeMounts(corev1ac.VolumeMount().WithName("data").WithMountPath("/var/lib/database"))
	return appsv1ac.StatefulSet(name.pods, db.Namespace).WithSpec(appsv1ac.StatefulSetSpec().
		WithReplicas(db.Spec.Replicas).
		WithServiceName(name.service).
		WithSelector(metav1ac.LabelSelector().WithMatchLabels(name.selector)).
		WithTemplate(corev1ac.PodTemplateSpec().WithLabels(name.selector).WithSpec(corev1ac.PodSpec().WithContainers(server))).
		WithVolumeClaimTemplates(data))
}

// migration has no TTL. The finished Job is the record that it ran, so Sync would run it again.
func migration(db *Database, name childNames) *batchv1ac.JobApplyConfiguration {
	pod := corev1ac.PodSpec().WithRestartPolicy(corev1.RestartPolicyNever).WithContainers(container(db, name).WithCommand(db.Spec.Migration...))
	return batchv1ac.Job(name.migration, db.Namespace).WithSpec(batchv1ac.JobSpec().WithTemplate(corev1ac.PodTemplateSpec().WithSpec(pod)))
}

func container(db *Database, name childNames) *corev1ac.ContainerApplyConfiguration {
	secret := corev1ac.EnvVarSource().WithSecretKeyRef(corev1ac.SecretKeySelector().WithName(name.password).WithKey(passwordKey))
	return corev1ac.Container().WithName("database").WithImage(db.Spec.Image).WithEnv(
		corev1ac.EnvVar().WithName("DATABASE_HOST").WithValue(name.service),
		corev1ac.EnvVar().WithName("DATABASE_PASSWORD").WithValueFrom(secret))
}

func rolledOut(pods *appsv1.StatefulSet) bool {
	status, n := pods.Status, *pods.Spec.Replicas
	return status.ObservedGeneration == pods.Generation && status.Replicas == n && status.UpdatedReplicas == n && status.ReadyReplicas == n
}

func succeeded(job *batchv1.Job) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == batchv1.JobComplete && c.Status == corev1.ConditionTrue
	})
}
