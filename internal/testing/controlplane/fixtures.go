package controlplane

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Eventually waits for the checks to pass, long enough for a CronJob's next minute.
func Eventually(t testing.TB, check func(c *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, 150*time.Second, 50*time.Millisecond)
}

// Create creates obj and returns it.
func Create[T client.Object](t testing.TB, c client.Client, obj T) T {
	t.Helper()
	require.NoError(t, c.Create(t.Context(), obj))
	return obj
}

// Namespace creates a namespace and returns its name.
func Namespace(t testing.TB, c client.Client) string {
	t.Helper()
	return Create(t, c, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}).Name
}

// Template returns a pod template with the label app.
func Template(app string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "registry.example/app:1"}}},
	}
}

// Selector selects the pods of Template(app).
func Selector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

// Deployment returns a Deployment of one pod.
func Deployment(meta metav1.ObjectMeta, app string) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Selector: Selector(app), Template: Template(app)}}
}

// JobSpec returns the spec of a Job of one pod.
func JobSpec(app string) batchv1.JobSpec {
	spec := batchv1.JobSpec{Template: Template(app)}
	spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return spec
}

// CreateDueCronJob creates a CronJob that has missed a run, so that it starts one now.
func CreateDueCronJob(t testing.TB, c client.Client, meta metav1.ObjectMeta, job batchv1.JobSpec) *batchv1.CronJob {
	t.Helper()
	cronJob := Create(t, c, &batchv1.CronJob{ObjectMeta: meta, Spec: batchv1.CronJobSpec{
		Schedule: "* * * * *", ConcurrencyPolicy: batchv1.ForbidConcurrent, JobTemplate: batchv1.JobTemplateSpec{Spec: job},
	}})
	patch := client.MergeFrom(cronJob.DeepCopy())
	cronJob.Status.LastScheduleTime = &metav1.Time{Time: time.Now().Add(-2 * time.Minute)}
	require.NoError(t, c.Status().Patch(t.Context(), cronJob, patch))
	return cronJob
}
