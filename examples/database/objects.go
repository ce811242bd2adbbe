package main

import (
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	policyv1ac "k8s.io/client-go/applyconfigurations/policy/v1"
	rbacv1ac "k8s.io/client-go/applyconfigurations/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/hashkey"
	kinlabels "github.com/kinship/kinship/labels"
)

const (
	port       = 6379
	configHash = "cache.example.com/config-hash"
)

var podTracker = kinlabels.MustNewTracker("cache.example.com/pod-keys")

// mutateStatefulSet sets single fields, so that it keeps the server's defaults and
// what others added, such as a sidecar.
func (r *reconciler) mutateStatefulSet(ctx context.Context, pods *appsv1.StatefulSet, cache *Cache, name childNames) error {
	template := &pods.Spec.Template
	if pods.ResourceVersion == "" {
		pods.Spec.ServiceName = name.service.Name
		pods.Spec.Selector = &metav1.LabelSelector{MatchLabels: name.selector}
		template.Spec = podSpec(name)
	}
	if pods.ResourceVersion == "" || !cache.Spec.Autoscaled {
		pods.Spec.Replicas = new(cache.Spec.Replicas)
	}

	i := slices.IndexFunc(template.Spec.Containers, func(c corev1.Container) bool { return c.Name == "cache" })
	if i < 0 {
		return fmt.Errorf("the pod template has no container %q; add it, or delete the StatefulSet", "cache")
	}
	container := &template.Spec.Containers[i]
	container.Image, container.EnvFrom = cache.Spec.Image, nil
	for _, secret := range envSecrets(cache, name) {
		source := &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secret}}
		container.EnvFrom = append(container.EnvFrom, corev1.EnvFromSource{SecretRef: source})
	}
	setVolume(&template.Spec, container, cache, name)

	if err := r.setConfigHash(ctx, pods, cache, name); err != nil {
		return err
	}
	// The record of the labels goes on the StatefulSet, where writing it restarts no pod.
	_, err := podTracker.Sync(template, cache.Spec.PodLabels, nil,
		kinlabels.Protect(name.selector), kinlabels.Adopt(), kinlabels.RecordOn(pods))
	return err
}

// setConfigHash restarts the pods, which don't reload their config. It waits until
// the ConfigMap has the new config: that update brings another pass.
func (r *reconciler) setConfigHash(ctx context.Context, pods *appsv1.StatefulSet, cache *Cache, name childNames) error {
	if pods.ResourceVersion != "" {
		stored := &corev1.ConfigMap{ObjectMeta: name.config}
		if err := r.client.Get(ctx, client.ObjectKeyFromObject(stored), stored); err != nil || !maps.Equal(stored.Data, cache.Spec.Config) {
			return client.IgnoreNotFound(err)
		}
	}
	hash, err := hashOfConfig(cache)
	if err == nil {
		_, err = kinlabels.MergeInto(&pods.Spec.Template, nil, map[string]string{configHash: hash})
	}
	return err
}

func hashOfConfig(cache *Cache) (string, error) {
	// As a struct's field, an empty map hashes like a nil one.
	return hashkey.Content(struct{ Config map[string]string }{cache.Spec.Config})
}

// envSecrets names the Secrets whose keys are the environment of the pods and of a migration.
func envSecrets(cache *Cache, name childNames) (secrets []string) {
	if cache.Spec.SecretName != "" {
		secrets = append(secrets, cache.Spec.SecretName)
	}
	if cache.Spec.GeneratePassword {
		secrets = append(secrets, name.password.Name)
	}
	return secrets
}

func podSpec(name childNames) corev1.PodSpec {
	config := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name.config.Name}}
	return corev1.PodSpec{
		Volumes: []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: config}}},
		Containers: []corev1.Container{{
			Name:         "cache",
			Ports:        []corev1.ContainerPort{{Name: "cache", ContainerPort: port}},
			VolumeMounts: []corev1.VolumeMount{{Name: "config", MountPath: "/etc/cache"}},
		}},
	}
}

func service(name childNames) *corev1ac.ServiceApplyConfiguration {
	return corev1ac.Service(name.service.Name, name.service.Namespace).WithSpec(corev1ac.ServiceSpec().
		WithClusterIP(corev1.ClusterIPNone).
		WithSelector(name.selector).
		WithPorts(corev1ac.ServicePort().WithName("cache").WithPort(port).WithProtocol(corev1.ProtocolTCP)))
}

func disruptionBudget(cache *Cache, name childNames) *policyv1ac.PodDisruptionBudgetApplyConfiguration {
	return policyv1ac.PodDisruptionBudget(name.pods.Name, name.pods.Namespace).WithSpec(policyv1ac.PodDisruptionBudgetSpec().
		WithMaxUnavailable(intstr.FromInt32(cache.Spec.MaxUnavailable)).
		WithSelector(metav1ac.LabelSelector().WithMatchLabels(name.selector)))
}

// viewerRole lets everyone with the built-in "view" role see Caches, while any exists.
func viewerRole() *rbacv1ac.ClusterRoleApplyConfiguration {
	return rbacv1ac.ClusterRole("cache-viewer").
		WithLabels(map[string]string{"rbac.authorization.k8s.io/aggregate-to-view": "true"}).
		WithRules(rbacv1ac.PolicyRule().WithAPIGroups(cacheKind.Group).WithResources("caches").WithVerbs("get", "list", "watch"))
}

// secretCopy returns a copy of the Cache's Secret and its mutate function. If the
// Secret is missing, that function fails, and a copy that exists stays as it is.
func (r *reconciler) secretCopy(ctx context.Context, cache *Cache, namespace, name string) (*corev1.Secret, func() error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	return secret, func() error {
		source := &corev1.Secret{}
		if err := r.client.Get(ctx, client.ObjectKey{Namespace: cache.Namespace, Name: cache.Spec.SecretName}, source); err != nil {
			return fmt.Errorf("spec.secretName: %w", err)
		}
		secret.Data = source.Data
		return nil
	}
}
