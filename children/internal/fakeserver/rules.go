package fakeserver

import (
	"maps"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/api/validation/path"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// This file has the rules that differ from kind to kind.

var metadataPath = field.NewPath("metadata")

func (k servedKind) is(group string, kinds ...string) bool {
	return k.Group == group && slices.Contains(kinds, k.Kind)
}

// validate checks the metadata and immutable fields of u, which replaces old unless old is nil.
func (k servedKind) validate(u, old *unstructured.Unstructured) error {
	validName := path.ValidatePathSegmentName
	if !k.builtIn || slices.Contains([]string{"", "apps", "batch"}, k.Group) {
		validName = validation.NameIsDNSSubdomain
	}
	errs := validation.ValidateObjectMetaAccessor(u, !k.clusterWide, validName, metadataPath)
	if old != nil {
		errs = append(errs, validation.ValidateObjectMetaAccessorUpdate(u, old, metadataPath)...)
		errs = append(errs, immutableErrors(old, u)...)
	}
	if len(errs) > 0 {
		return apierrors.NewInvalid(k.GroupKind(), u.GetName(), errs)
	}
	return nil
}

// hasGeneration reports whether a server sets metadata.generation on this kind.
func (k servedKind) hasGeneration() bool {
	switch {
	case !k.builtIn:
		return true
	case k.Group == "":
		return k.is("", "Pod", "PodTemplate", "ReplicationController")
	}
	return k.is("apps", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet") || k.is("batch", "CronJob", "Job") ||
		k.is("networking.k8s.io", "Ingress", "IngressClass", "NetworkPolicy") || k.is("policy", "PodDisruptionBudget")
}

// startsGeneration reports whether replacing old with u raises the generation.
func (k servedKind) startsGeneration(u, old *unstructured.Unstructured) bool {
	if k.is("apps", "Deployment") && !maps.Equal(u.GetAnnotations(), old.GetAnnotations()) {
		return true
	}
	return k.hasGeneration() && !reflect.DeepEqual(content(u), content(old))
}

// content returns u's fields, other than its metadata.
func content(u *unstructured.Unstructured) map[string]any {
	fields := maps.Clone(u.Object)
	delete(fields, "metadata")
	return fields
}

// afterStatusWrite returns what sending u to old's status subresource stores. On a built-in kind, that changes most of
// the metadata too.
func (k servedKind) afterStatusWrite(u, old *unstructured.Unstructured) *unstructured.Unstructured {
	stored := old.DeepCopy()
	copyStatus(stored, u)
	stored.SetManagedFields(u.GetManagedFields())
	if k.builtIn {
		stored.Object["metadata"] = u.Object["metadata"]
	}
	switch {
	case k.is("apps", "Deployment"):
		stored.SetLabels(old.GetLabels())
	case k.is("", "Pod"):
		stored.SetOwnerReferences(old.GetOwnerReferences())
	}
	return stored
}

// needsVersion reports whether an update must name a resourceVersion.
func (k servedKind) needsVersion() bool {
	return !k.builtIn || slices.Contains([]string{"admissionregistration.k8s.io", "coordination.k8s.io", "node.k8s.io", "policy"}, k.Group)
}

// createsOnUpdate reports whether an update of a missing object creates it.
func (k servedKind) createsOnUpdate() bool {
	return k.Group == "rbac.authorization.k8s.io" || k.is("", "Endpoints", "Event", "LimitRange", "Service") ||
		k.is("coordination.k8s.io", "Lease") || k.is("events.k8s.io", "Event") || k.is("node.k8s.io", "RuntimeClass")
}

// defaultPolicy is the cascade policy of a delete that names none.
func (k servedKind) defaultPolicy() metav1.DeletionPropagation {
	if k.is("batch", "Job") || k.is("", "ReplicationController") {
		return metav1.DeletePropagationOrphan
	}
	return metav1.DeletePropagationBackground
}
