package fakeserver

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/api/validation/path"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	syntax "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var metadataPath = field.NewPath("metadata")

// nameRules has the kinds whose names are not DNS subdomains. names.For is stricter: it also has the limits that a
// server accepts and a controller runs into later.
var nameRules = map[string]validation.ValidateNameFunc{
	"Namespace":        validation.NameIsDNSLabel,
	"Service":          validation.NameIsDNS1035Label,
	"StatefulSet.apps": validation.NameIsDNSLabel,

	"Event":                             path.ValidatePathSegmentName,
	"APIService.apiregistration.k8s.io": path.ValidatePathSegmentName,
	"CertificateSigningRequest.certificates.k8s.io": path.ValidatePathSegmentName,
	"ClusterTrustBundle.certificates.k8s.io":        path.ValidatePathSegmentName,
	"IPAddress.networking.k8s.io":                   path.ValidatePathSegmentName,
	"PodDisruptionBudget.policy":                    path.ValidatePathSegmentName,
	"ClusterRole.rbac.authorization.k8s.io":         path.ValidatePathSegmentName,
	"ClusterRoleBinding.rbac.authorization.k8s.io":  path.ValidatePathSegmentName,
	"Role.rbac.authorization.k8s.io":                path.ValidatePathSegmentName,
	"RoleBinding.rbac.authorization.k8s.io":         path.ValidatePathSegmentName,

	"LeaseCandidate.coordination.k8s.io": func(name string, _ bool) []string { return syntax.IsConfigMapKey(name) },
}

// validate checks the metadata and immutable fields of u, which replaces old unless old is nil.
func (k servedKind) validate(u, old *unstructured.Unstructured) error {
	validName := nameRules[k.GroupKind().String()]
	switch {
	case old != nil && !k.builtIn:
		validName = path.ValidatePathSegmentName
	case validName == nil:
		validName = validation.NameIsDNSSubdomain
	}
	errs := validation.ValidateObjectMetaAccessor(u, !k.clusterWide, validName, metadataPath)
	errs = append(errs, k.nameLengthErrors(u)...)
	errs = append(errs, k.finalizerErrors(u)...)
	if old != nil {
		errs = append(errs, validation.ValidateObjectMetaAccessorUpdate(u, old, metadataPath)...)
		errs = append(errs, immutableErrors(old, u)...)
	}
	if len(errs) > 0 {
		return apierrors.NewInvalid(k.GroupKind(), u.GetName(), errs)
	}
	return nil
}

// nameLengthErrors has the limits that come from the use of a name in a label.
func (k servedKind) nameLengthErrors(u *unstructured.Unstructured) field.ErrorList {
	const jobSuffix = len("-0123456789")
	limit, blamed := syntax.LabelValueMaxLength, metadataPath.Child("name")
	switch manual, _, _ := unstructured.NestedBool(u.Object, "spec", "manualSelector"); {
	case k.is("batch", "CronJob"):
		limit -= jobSuffix
	case k.is("batch", "Job") && !manual:
		blamed = specPath.Child("template", "labels")
	default:
		return nil
	}
	if len(u.GetName()) <= limit {
		return nil
	}
	return field.ErrorList{field.Invalid(blamed, u.GetName(), "the name "+syntax.MaxLenError(limit))}
}

func (k servedKind) finalizerErrors(u *unstructured.Unstructured) (errs field.ErrorList) {
	for i, name := range u.GetFinalizers() {
		standard := isCollectors(name) || name == string(corev1.FinalizerKubernetes)
		if !standard && !strings.Contains(name, "/") && !k.has(anyFinalizer) {
			errs = append(errs, field.Invalid(metadataPath.Child("finalizers").Index(i), name,
				"name is neither a standard finalizer name nor is it fully qualified"))
		}
	}
	return errs
}

// invalidOptions returns the error for the faults, if any, of a request's options, such as "CreateOptions".
func invalidOptions(kind string, errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	return apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: kind}, "", errs)
}
