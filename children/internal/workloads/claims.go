package workloads

import (
	"context"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const protection = "kubernetes.io/pvc-protection"

func (s *statefulSet) claimKey(template string, ordinal int) client.ObjectKey {
	return client.ObjectKey{Namespace: s.set.Namespace, Name: template + "-" + s.podKey(ordinal).Name}
}

// claimsOf returns those of an ordinal's claims that exist.
func (s *statefulSet) claimsOf(ordinal int) []*corev1.PersistentVolumeClaim {
	var found []*corev1.PersistentVolumeClaim
	for _, template := range s.set.Spec.VolumeClaimTemplates {
		if claim := s.claims[s.claimKey(template.Name, ordinal)]; claim != nil {
			found = append(found, claim)
		}
	}
	return found
}

func (s *statefulSet) deletesClaims() (whenScaled, whenDeleted bool) {
	const deletes = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	policy := s.set.Spec.PersistentVolumeClaimRetentionPolicy
	return policy != nil && policy.WhenScaled == deletes, policy != nil && policy.WhenDeleted == deletes
}

// createClaims uses any claim that has the right name, and waits for one that is terminating.
func (s *statefulSet) createClaims(ctx context.Context, ordinal int) error {
	var blocked error
	for _, template := range s.set.Spec.VolumeClaimTemplates {
		key := s.claimKey(template.Name, ordinal)
		switch claim := s.claims[key]; {
		case claim == nil:
			claim = template.DeepCopy()
			claim.Namespace, claim.Name, claim.Labels = key.Namespace, key.Name, labels.Merge(claim.Labels, s.selector.MatchLabels)
			if err := s.Create(ctx, claim); err != nil {
				return err
			}
			s.claims[key] = claim
		case claim.DeletionTimestamp != nil:
			blocked = errWaits
		}
	}
	return blocked
}

// awaitsCollector reports whether an ordinal that has no pod still has a claim that a scale-down gave to its last pod.
func (s *statefulSet) awaitsCollector(ordinal int) bool {
	whenScaled, _ := s.deletesClaims()
	return whenScaled && slices.ContainsFunc(s.claimsOf(ordinal), func(claim *corev1.PersistentVolumeClaim) bool {
		return slices.ContainsFunc(claim.OwnerReferences, func(ref metav1.OwnerReference) bool {
			return ref.Kind == "Pod" && ref.Name == s.podKey(ordinal).Name
		})
	})
}

// setClaimRefs gives a member's claims the ref by which the garbage collector carries out the retention policy.
func (s *statefulSet) setClaimRefs(ctx context.Context, ordinal int) error {
	toSet, toPod := s.ref(), *metav1.NewControllerRef(s.members[ordinal], corev1.SchemeGroupVersion.WithKind("Pod"))
	var want []metav1.OwnerReference
	switch whenScaled, whenDeleted := s.deletesClaims(); {
	case whenScaled && !s.wants(ordinal):
		want = append(want, toPod)
	case whenDeleted:
		want = append(want, toSet)
	}
	for _, claim := range s.claimsOf(ordinal) {
		var ours, others []metav1.OwnerReference
		for _, ref := range claim.OwnerReferences {
			if ref.Kind == toSet.Kind && ref.Name == toSet.Name || ref.Kind == toPod.Kind && ref.Name == toPod.Name {
				ours = append(ours, ref)
			} else {
				others = append(others, ref)
			}
		}
		want := want
		if slices.ContainsFunc(others, func(ref metav1.OwnerReference) bool { return ptr.Deref(ref.Controller, false) }) {
			want = nil
		}
		// A claim with a ref to an earlier set or pod of the same name is left to the garbage collector.
		stale := slices.ContainsFunc(ours, func(ref metav1.OwnerReference) bool { return ref.UID != toSet.UID && ref.UID != toPod.UID })
		if stale || reflect.DeepEqual(ours, want) {
			continue
		}
		claim.OwnerReferences = slices.Concat(others, want)
		if err := s.Update(ctx, claim); err != nil {
			return err
		}
	}
	return nil
}

// unprotect removes the protecting finalizer from a terminating claim that no pod uses.
func (w *world) unprotect(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	if claim.DeletionTimestamp == nil || w.isUsed(claim) || !controllerutil.RemoveFinalizer(claim, protection) {
		return nil
	}
	if err := w.Update(ctx, claim); err != nil {
		return err
	}
	if len(claim.Finalizers) == 0 {
		delete(w.claims, client.ObjectKeyFromObject(claim))
	}
	return nil
}

func (w *world) isUsed(claim *corev1.PersistentVolumeClaim) bool {
	for _, pod := range w.pods {
		if pod.Namespace == claim.Namespace && mounts(pod, claim.Name) {
			return true
		}
	}
	return false
}
