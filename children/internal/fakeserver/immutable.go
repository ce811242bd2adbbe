package fakeserver

import (
	"cmp"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/kinship/kinship/children/internal/immutable"
)

// Package immutable says which fields can't be changed. This file has what counts as a change, and how it is refused.

// ImmutableDiffers reports whether two objects of one kind differ in a field that a Server lets no write change, so
// that only a new object could take before's place.
func ImmutableDiffers(before, after *unstructured.Unstructured) bool {
	return len(immutableErrors(before, after)) > 0
}

func immutableErrors(old, u *unstructured.Unstructured) (errs field.ErrorList) {
	kind := old.GroupVersionKind().GroupKind()
	for _, path := range immutable.Paths(kind, old.Object) {
		was, _, _ := unstructured.NestedFieldNoCopy(old.Object, path...)
		is, _, _ := unstructured.NestedFieldNoCopy(u.Object, path...)
		if !reflect.DeepEqual(was, is) && changes[kind.Kind](old, u, path) {
			errs = append(errs, refusal(kind.Kind, field.NewPath(path[0], path[1:]...)))
		}
	}
	return errs
}

var specPath = field.NewPath("spec")

func refusal(kind string, path *field.Path) *field.Error {
	switch name := path.String(); {
	case kind == "StatefulSet":
		return field.Forbidden(specPath, "updates to statefulset "+name+" are forbidden")
	case name == "spec.clusterIP", name == "spec.clusterIPs":
		return field.Invalid(specPath.Child("clusterIPs").Index(0), field.OmitValueType{}, "may not change once set")
	case slices.Contains([]string{"immutable", "data", "binaryData"}, name):
		return field.Forbidden(path, "field is immutable when `immutable` is set")
	case slices.Contains([]string{"provisioner", "parameters", "reclaimPolicy", "value", "spec.healthCheckNodePort"}, name):
		return field.Forbidden(path, "field is immutable")
	}
	return field.Invalid(path, field.OmitValueType{}, "field is immutable")
}

// A change reports whether u changes the field at path.
type change func(old, u *unstructured.Unstructured, path []string) bool

// changes has an entry for each kind that package immutable lists.
var changes = map[string]change{
	"ClusterRoleBinding": changeOf(levelRoleRef),
	"ConfigMap":          changeOf[corev1.ConfigMap](nil),
	"DaemonSet":          changeOf[appsv1.DaemonSet](nil),
	"Deployment":         changeOf[appsv1.Deployment](nil),
	"Job":                changeOf(levelJob),
	"PriorityClass":      changeOf(levelPriorityClass),
	"ReplicaSet":         changeOf[appsv1.ReplicaSet](nil),
	"RoleBinding":        changeOf(levelRoleRef),
	"Secret":             changeOf(levelSecret),
	"Service":            changeOf(levelService),
	"StatefulSet":        changeOf(levelStatefulSet),
	"StorageClass":       changeOf(levelStorageClass),
}

// changeOf compares a field as a part of a T. First, level removes from copies of both objects each difference that a
// server allows. A Server sets no defaults, so one of those is between an omitted field and its default.
func changeOf[T any](level func(old, obj *T)) change {
	return func(old, u *unstructured.Unstructured, path []string) bool {
		was, is := as[T](old), as[T](u)
		if level != nil {
			level(was, is)
		}
		return !equality.Semantic.DeepEqual(only(was, path), only(is, path))
	}
}

// only returns a T with just one of obj's fields.
func only[T any](obj *T, path []string) *T {
	whole, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(obj) // it was just decoded
	value, _, _ := unstructured.NestedFieldNoCopy(whole, path...)
	part := &unstructured.Unstructured{Object: map[string]any{}}
	_ = unstructured.SetNestedField(part.Object, value, path...)
	return as[T](part)
}

// as decodes an object that has been normalized, and so can be decoded, without its metadata.
func as[T any](u *unstructured.Unstructured) *T {
	obj := new(T)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content(u), obj)
	return obj
}

func levelStatefulSet(old, set *appsv1.StatefulSet) {
	for _, spec := range []*appsv1.StatefulSetSpec{&old.Spec, &set.Spec} {
		spec.RevisionHistoryLimit = nil // as since Kubernetes 1.33
		spec.PodManagementPolicy = cmp.Or(spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
		for i := range spec.VolumeClaimTemplates {
			claim := &spec.VolumeClaimTemplates[i]
			claim.TypeMeta = metav1.TypeMeta{}
			claim.Spec.VolumeMode = cmp.Or(claim.Spec.VolumeMode, ptr.To(corev1.PersistentVolumeFilesystem))
			claim.Status.Phase = cmp.Or(claim.Status.Phase, corev1.ClaimPending)
		}
	}
}

func levelJob(old, job *batchv1.Job) {
	// A suspended Job that has never started can still be told where to run.
	unstarted := ptr.Deref(old.Spec.Suspend, false) && old.Status.StartTime == nil
	for _, spec := range []*batchv1.JobSpec{&old.Spec, &job.Spec} {
		spec.CompletionMode = cmp.Or(spec.CompletionMode, ptr.To(batchv1.NonIndexedCompletion))
		if spec.Completions == nil && spec.Parallelism == nil {
			spec.Completions = ptr.To[int32](1)
		}
		if t := &spec.Template; unstarted {
			t.Labels, t.Annotations, t.Spec.NodeSelector, t.Spec.Tolerations, t.Spec.SchedulingGates = nil, nil, nil, nil, nil
			t.Spec.Affinity = cmp.Or(t.Spec.Affinity, &corev1.Affinity{})
			t.Spec.Affinity.NodeAffinity = nil
		}
	}
	if *job.Spec.CompletionMode == batchv1.IndexedCompletion && ptr.Equal(job.Spec.Completions, job.Spec.Parallelism) {
		old.Spec.Completions = job.Spec.Completions
	}
}

// levelRoleRef serves ClusterRoleBindings too, which have the same fields.
func levelRoleRef(old, binding *rbacv1.RoleBinding) {
	for _, ref := range []*rbacv1.RoleRef{&old.RoleRef, &binding.RoleRef} {
		ref.APIGroup = cmp.Or(ref.APIGroup, rbacv1.GroupName)
	}
}

func levelSecret(old, secret *corev1.Secret) {
	old.Type, secret.Type = cmp.Or(old.Type, corev1.SecretTypeOpaque), cmp.Or(secret.Type, corev1.SecretTypeOpaque)
}

// A Server allocates nothing, so any value may be the one that a Service without one was given.
func levelService(old, service *corev1.Service) {
	was, is := &old.Spec, &service.Spec
	movable := !hasClusterIP(old) || !hasClusterIP(service)
	if movable || was.ClusterIP == "" && is.ClusterIP != corev1.ClusterIPNone {
		was.ClusterIP = is.ClusterIP
	}
	// A second address and its family may come and go, and a headless Service may change its families.
	if movable || len(was.ClusterIPs) == 0 || len(is.ClusterIPs) == 0 || was.ClusterIPs[0] == is.ClusterIPs[0] {
		was.ClusterIPs = is.ClusterIPs
	}
	if movable || len(was.IPFamilies) == 0 || len(is.IPFamilies) == 0 || was.IPFamilies[0] == is.IPFamilies[0] || is.ClusterIP == corev1.ClusterIPNone {
		was.IPFamilies = is.IPFamilies
	}
	if was.Type != corev1.ServiceTypeLoadBalancer || is.Type != corev1.ServiceTypeLoadBalancer {
		was.LoadBalancerClass = is.LoadBalancerClass
	}
	if was.HealthCheckNodePort == 0 || is.HealthCheckNodePort == 0 {
		was.HealthCheckNodePort = is.HealthCheckNodePort
	}
}

func levelStorageClass(old, class *storagev1.StorageClass) {
	for _, c := range []*storagev1.StorageClass{old, class} {
		c.ReclaimPolicy = cmp.Or(c.ReclaimPolicy, ptr.To(corev1.PersistentVolumeReclaimDelete))
		c.VolumeBindingMode = cmp.Or(c.VolumeBindingMode, ptr.To(storagev1.VolumeBindingImmediate))
	}
}

func levelPriorityClass(old, class *schedulingv1.PriorityClass) {
	for _, c := range []*schedulingv1.PriorityClass{old, class} {
		c.PreemptionPolicy = cmp.Or(c.PreemptionPolicy, ptr.To(corev1.PreemptLowerPriority))
	}
}
