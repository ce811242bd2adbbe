// Package claims says which PersistentVolumeClaims are a StatefulSet's, as Kubernetes' own controller would.
package claims

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/names"
)

// Set is what a StatefulSet means for its claims.
type Set struct {
	Namespace, Name string
	// Labels are the selector's, which the controller gives to each claim.
	Labels map[string]string
	// Sizes has the size of each template, by the stem of its claims' names.
	Sizes map[string]resource.Quantity
	// DeletesClaims says that its retention policy has Kubernetes delete claims.
	DeletesClaims bool

	first, end int // the ordinals that it uses
	expected   int // how many of the claims that it uses must exist, going by the pods that it last reported
}

// Of reads a StatefulSet of any Go type. A nil one has no claims.
func Of(obj client.Object) Set {
	if obj == nil {
		return Set{}
	}
	converted, _ := kinds.Convert(obj, &appsv1.StatefulSet{})
	set, ok := converted.(*appsv1.StatefulSet)
	if !ok {
		return Set{} // the server refuses such a config
	}
	s := Set{Namespace: set.Namespace, Name: set.Name, Sizes: map[string]resource.Quantity{}}
	if set.Spec.Selector != nil {
		s.Labels = set.Spec.Selector.MatchLabels
	}
	if set.Spec.Ordinals != nil {
		s.first = int(set.Spec.Ordinals.Start)
	}
	s.end = s.first + int(ptr.Deref(set.Spec.Replicas, 1))
	for _, template := range set.Spec.VolumeClaimTemplates {
		s.Sizes[template.Name+"-"+set.Name] = template.Spec.Resources.Requests[corev1.ResourceStorage]
	}
	s.expected = min(int(set.Status.Replicas), s.end-s.first) * len(s.Sizes)
	if policy := set.Spec.PersistentVolumeClaimRetentionPolicy; policy != nil {
		const deletes = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
		s.DeletesClaims = policy.WhenDeleted == deletes || policy.WhenScaled == deletes
	}
	return s
}

// Disarm makes the retention policy of a StatefulSet say Retain, if it says Delete.
func Disarm(set client.Object) error {
	if !Of(set).DeletesClaims {
		return nil
	}
	const policy = "persistentVolumeClaimRetentionPolicy"
	return errors.Join(kinds.SetField(set, "Retain", "spec", policy, "whenDeleted"), kinds.SetField(set, "Retain", "spec", policy, "whenScaled"))
}

// Like returns what one claim shows of a set that has gone: the others have its stem, and its labels.
func Like(claim client.Object, set string, labels map[string]string) Set {
	stem, _, _ := Split(claim.GetName())
	return Set{Namespace: claim.GetNamespace(), Name: set, Labels: labels, Sizes: map[string]resource.Quantity{stem: {}}}
}

// Split cuts the name of a StatefulSet's claim before its ordinal.
func Split(name string) (stem string, ordinal int, ok bool) {
	i := strings.LastIndexByte(name, '-')
	ordinal, err := strconv.Atoi(name[i+1:])
	if i < 0 || err != nil || strconv.Itoa(ordinal) != name[i+1:] {
		return "", 0, false
	}
	return name[:i], ordinal, true
}

// StemOf returns the ID that stands for all the claims of one claim's stem. No object has it.
func StemOf(claim names.ID) (_ names.ID, ok bool) {
	if claim.GroupKind() != kinds.Claim {
		return names.ID{}, false
	}
	stem, _, ok := Split(claim.Name)
	claim.Name = stem + "-"
	return claim, ok
}

// StemIDs returns what StemOf does for the set's claims.
func (s Set) StemIDs() (ids []names.ID) {
	for stem := range s.Sizes {
		ids = append(ids, names.ID{Kind: kinds.Claim.Kind, Namespace: s.Namespace, Name: stem + "-"})
	}
	return ids
}

// Stems returns the stems of the set's claims, sorted.
func (s Set) Stems() []string { return slices.Sorted(maps.Keys(s.Sizes)) }

// Names reports whether the set would give one of its claims that name.
func (s Set) Names(claim string) bool {
	stem, _, _ := Split(claim)
	_, ok := s.Sizes[stem]
	return ok
}

// Uses reports whether a claim of that name is for one of the set's present ordinals.
func (s Set) Uses(claim string) bool {
	_, ordinal, _ := Split(claim)
	return s.Names(claim) && s.first <= ordinal && ordinal < s.end
}

// HasAllIn reports whether found has as many of the claims that the set uses as its last reported pods need.
func (s Set) HasAllIn(found []kinds.Object) bool {
	inUse := 0
	for _, claim := range found {
		if s.Uses(claim.GetName()) {
			inUse++
		}
	}
	return inUse >= s.expected
}

// Labelled reports whether a claim has the labels that the set gives to its claims. If it gives none, only its use can tell.
func (s Set) Labelled(claim metav1.Object) bool {
	if len(s.Labels) == 0 {
		return s.Uses(claim.GetName())
	}
	return labels.SelectorFromValidatedSet(s.Labels).Matches(labels.Set(claim.GetLabels()))
}

// PodOf returns the name of the pod that uses a claim.
func (s Set) PodOf(claim string) string {
	_, ordinal, _ := Split(claim)
	return s.Name + "-" + strconv.Itoa(ordinal)
}

// Unref returns a claim without its refs to any set or pod of the set's names. It copies the claim only if it has one.
func (s Set) Unref(claim client.Object) client.Object {
	isSets := func(ref metav1.OwnerReference) bool {
		kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
		return kind == kinds.StatefulSet && ref.Name == s.Name || kind == kinds.Pod && ref.Name == s.PodOf(claim.GetName())
	}
	if slices.ContainsFunc(claim.GetOwnerReferences(), isSets) {
		claim = kinds.Clone(claim)
		claim.SetOwnerReferences(slices.DeleteFunc(claim.GetOwnerReferences(), isSets))
	}
	return claim
}

// Growth returns the size of a claim's template, if the claim asks for less.
func (s Set) Growth(claim client.Object) (size resource.Quantity, grows bool) {
	stem, _, _ := Split(claim.GetName())
	converted, _ := kinds.Convert(claim, &corev1.PersistentVolumeClaim{})
	typed, ok := converted.(*corev1.PersistentVolumeClaim)
	size = s.Sizes[stem]
	return size, ok && typed.Spec.Resources.Requests.Storage().Cmp(size) < 0
}
