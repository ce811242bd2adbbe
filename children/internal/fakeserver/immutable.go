package fakeserver

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// ImmutableDiffers reports whether two objects of one kind differ in a field that a Server lets no write change, so
// that only a new object could take before's place.
func ImmutableDiffers(before, after *unstructured.Unstructured) bool {
	return len(immutableErrors(before, after)) > 0
}

func immutableErrors(old, u *unstructured.Unstructured) field.ErrorList {
	if check := immutables[old.GroupVersionKind().GroupKind()]; check != nil {
		return check(old, u)
	}
	return nil
}

type immutableCheck func(old, u *unstructured.Unstructured) field.ErrorList

// immutables has the fields that operators meet. A Server sets no defaults, so the checks take an omitted field for its
// default where they can.
var immutables = map[schema.GroupKind]immutableCheck{
	{Group: "apps", Kind: "DaemonSet"}:                    onTyped(fixedSelector),
	{Group: "apps", Kind: "Deployment"}:                   onTyped(fixedSelector),
	{Group: "apps", Kind: "ReplicaSet"}:                   onTyped(fixedSelector),
	{Group: "apps", Kind: "StatefulSet"}:                  onTyped(fixedStatefulSet),
	{Group: "batch", Kind: "Job"}:                         onTyped(fixedJob),
	{Group: rbacv1.GroupName, Kind: "ClusterRoleBinding"}: onTyped(fixedRoleRef),
	{Group: rbacv1.GroupName, Kind: "RoleBinding"}:        onTyped(fixedRoleRef),
	{Kind: "ConfigMap"}:                                   onTyped(fixedConfigMap),
	{Kind: "Secret"}:                                      onTyped(fixedSecret),
	{Kind: "Service"}:                                     onTyped(fixedClusterIP),
}

// onTyped gives check copies of both objects, which it may change.
func onTyped[T any](check func(old, obj *T) field.ErrorList) immutableCheck {
	return func(old, u *unstructured.Unstructured) field.ErrorList { return check(as[T](old), as[T](u)) }
}

// as decodes an object that has been normalized, and so can be decoded, without its metadata.
func as[T any](u *unstructured.Unstructured) *T {
	obj := new(T)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content(u), obj)
	return obj
}

// refuse returns err if the values differ.
func refuse[T any](old, value T, err *field.Error) field.ErrorList {
	if equality.Semantic.DeepEqual(old, value) {
		return nil
	}
	return field.ErrorList{err}
}

var specPath = field.NewPath("spec")

func isImmutable(path *field.Path) *field.Error {
	return field.Invalid(path, field.OmitValueType{}, "field is immutable")
}

// A workload is what Deployments, DaemonSets and ReplicaSets share.
type workload struct {
	Spec struct {
		Selector *metav1.LabelSelector `json:"selector"`
	} `json:"spec"`
}

func fixedSelector(old, w *workload) field.ErrorList {
	return refuse(old.Spec.Selector, w.Spec.Selector, isImmutable(specPath.Child("selector")))
}

func fixedStatefulSet(old, set *appsv1.StatefulSet) field.ErrorList {
	fixed := func(spec appsv1.StatefulSetSpec) appsv1.StatefulSetSpec {
		for i := range spec.VolumeClaimTemplates {
			claim := &spec.VolumeClaimTemplates[i]
			claim.TypeMeta = metav1.TypeMeta{}
			claim.Spec.VolumeMode = cmp.Or(claim.Spec.VolumeMode, ptr.To(corev1.PersistentVolumeFilesystem))
			claim.Status.Phase = cmp.Or(claim.Status.Phase, corev1.ClaimPending)
		}
		return appsv1.StatefulSetSpec{
			Selector: spec.Selector, ServiceName: spec.ServiceName, VolumeClaimTemplates: spec.VolumeClaimTemplates,
			PodManagementPolicy: cmp.Or(spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement),
		}
	}
	return refuse(fixed(old.Spec), fixed(set.Spec), field.Forbidden(specPath,
		"updates to statefulset spec for 'selector', 'serviceName', 'volumeClaimTemplates' and 'podManagementPolicy' are forbidden"))
}

func fixedJob(old, job *batchv1.Job) field.ErrorList {
	// A suspended Job that has never started can still be told where to run.
	if ptr.Deref(old.Spec.Suspend, false) && old.Status.StartTime == nil {
		for _, t := range []*corev1.PodTemplateSpec{&old.Spec.Template, &job.Spec.Template} {
			t.Labels, t.Annotations, t.Spec.NodeSelector, t.Spec.Tolerations, t.Spec.SchedulingGates = nil, nil, nil, nil, nil
			t.Spec.Affinity = cmp.Or(t.Spec.Affinity, &corev1.Affinity{})
			t.Spec.Affinity.NodeAffinity = nil
		}
	}
	return slices.Concat(
		refuse(old.Spec.Selector, job.Spec.Selector, isImmutable(specPath.Child("selector"))),
		refuse(old.Spec.Template, job.Spec.Template, isImmutable(specPath.Child("template"))))
}

// fixedRoleRef serves ClusterRoleBindings too, which have the same fields.
func fixedRoleRef(old, binding *rbacv1.RoleBinding) field.ErrorList {
	for _, ref := range []*rbacv1.RoleRef{&old.RoleRef, &binding.RoleRef} {
		ref.APIGroup = cmp.Or(ref.APIGroup, rbacv1.GroupName)
	}
	return refuse(old.RoleRef, binding.RoleRef, field.Invalid(field.NewPath("roleRef"), binding.RoleRef, "cannot change roleRef"))
}

func frozen[T any](name string, old, value T) field.ErrorList {
	return refuse(old, value, field.Forbidden(field.NewPath(name), "field is immutable when `immutable` is set"))
}

func fixedConfigMap(old, m *corev1.ConfigMap) field.ErrorList {
	if !ptr.Deref(old.Immutable, false) {
		return nil
	}
	return slices.Concat(frozen("immutable", old.Immutable, m.Immutable), frozen("data", old.Data, m.Data),
		frozen("binaryData", old.BinaryData, m.BinaryData))
}

func fixedSecret(old, secret *corev1.Secret) field.ErrorList {
	errs := refuse(cmp.Or(old.Type, corev1.SecretTypeOpaque), cmp.Or(secret.Type, corev1.SecretTypeOpaque), isImmutable(field.NewPath("type")))
	if !ptr.Deref(old.Immutable, false) {
		return errs
	}
	return slices.Concat(errs, frozen("immutable", old.Immutable, secret.Immutable), frozen("data", old.Data, secret.Data))
}

func fixedClusterIP(old, service *corev1.Service) field.ErrorList {
	was, is := old.Spec.ClusterIP, service.Spec.ClusterIP
	// A Server allocates no address, so any address may be the one that a Service without one was given.
	if !hasClusterIP(old) || !hasClusterIP(service) || was == "" && is != corev1.ClusterIPNone {
		return nil
	}
	return refuse(was, is, field.Invalid(specPath.Child("clusterIPs").Index(0), []string{is}, "may not change once set"))
}
