package workloads

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/claims"
)

func (s *statefulSet) podKey(ordinal int) client.ObjectKey {
	return client.ObjectKey{Namespace: s.set.Namespace, Name: s.set.Name + "-" + strconv.Itoa(ordinal)}
}

func (s *statefulSet) ref() metav1.OwnerReference {
	return *metav1.NewControllerRef(s.set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))
}

// findMembers fills in s.members. It adopts the orphans that have the set's name and labels, and lets go of the pods
// that have lost the labels.
func (s *statefulSet) findMembers(ctx context.Context, selector labels.Selector) error {
	named := map[int]*corev1.Pod{}
	for key, pod := range s.pods {
		if _, ordinal, ok := claims.Split(key.Name); ok && key == s.podKey(ordinal) {
			named[ordinal] = pod
		}
	}
	for _, ordinal := range slices.Sorted(maps.Keys(named)) {
		pod := named[ordinal]
		matches, controlled := selector.Matches(labels.Set(pod.Labels)), metav1.IsControlledBy(pod, s.set)
		adopts := matches && metav1.GetControllerOfNoCopy(pod) == nil && pod.DeletionTimestamp == nil
		if s.set.DeletionTimestamp == nil && (adopts || controlled && !matches) {
			pod.OwnerReferences = slices.DeleteFunc(pod.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == s.set.UID })
			if adopts {
				pod.OwnerReferences = append(pod.OwnerReferences, s.ref())
			}
			if err := s.Update(ctx, pod); err != nil {
				return err
			}
		}
		if matches && metav1.IsControlledBy(pod, s.set) {
			s.members[ordinal] = pod
		}
	}
	return nil
}

// runPod sees to it that a wanted ordinal has a running pod, with its claims.
func (s *statefulSet) runPod(ctx context.Context, ordinal int) error {
	if pod := s.members[ordinal]; pod != nil && hasEnded(pod) {
		if err := s.deletePod(ctx, ordinal); err != nil {
			return err
		}
	}
	pod := s.members[ordinal]
	if pod == nil && s.awaitsCollector(ordinal) {
		return nil
	}
	starts := pod == nil || isPending(pod) && pod.DeletionTimestamp == nil
	if starts {
		if err := s.createClaims(ctx, ordinal); err != nil {
			return err
		}
	}
	if pod == nil {
		if s.pods[s.podKey(ordinal)] != nil {
			return errWaits // somebody else's pod has the name
		}
		pod = s.newPod(ordinal)
		if err := s.Create(ctx, pod); err != nil {
			return err
		}
		s.pods[s.podKey(ordinal)], s.members[ordinal] = pod, pod
	}
	if starts {
		if err := setStatus(ctx, s, pod, &pod.Status, running(pod)); err != nil {
			return err
		}
	}
	if s.waitsFor(ordinal) {
		return nil
	}
	if s.mountsClaims(pod, ordinal) {
		return s.setClaimRefs(ctx, ordinal)
	}
	// The pod was adopted from a set with fewer claim templates. The controller makes the claims, and tries to add them
	// to the pod. A pod's volumes are immutable, so the set is stuck until somebody deletes that pod.
	if err := s.createClaims(ctx, ordinal); err != nil {
		return err
	}
	return cmp.Or(s.setClaimRefs(ctx, ordinal), errWaits)
}

func (s *statefulSet) mountsClaims(pod *corev1.Pod, ordinal int) bool {
	return !slices.ContainsFunc(s.set.Spec.VolumeClaimTemplates, func(template corev1.PersistentVolumeClaim) bool {
		return !mounts(pod, s.claimKey(template.Name, ordinal).Name)
	})
}

func mounts(pod *corev1.Pod, claim string) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim
	})
}

func (s *statefulSet) newPod(ordinal int) *corev1.Pod {
	template, name := s.set.Spec.Template.DeepCopy(), s.podKey(ordinal).Name
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: s.set.Namespace, Name: name, GenerateName: s.set.Name + "-",
		Annotations: template.Annotations, Finalizers: template.Finalizers, OwnerReferences: []metav1.OwnerReference{s.ref()},
		Labels: labels.Merge(template.Labels, labels.Set{
			appsv1.StatefulSetPodNameLabel: name, appsv1.PodIndexLabel: strconv.Itoa(ordinal), appsv1.StatefulSetRevisionLabel: s.revision,
		}),
	}}
	pod.Spec.Hostname, pod.Spec.Subdomain = name, s.set.Spec.ServiceName
	for _, claim := range s.set.Spec.VolumeClaimTemplates {
		others := slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name })
		pod.Spec.Volumes = slices.Insert(others, 0, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: s.claimKey(claim.Name, ordinal).Name},
		}})
	}
	return pod
}

// deletePod leaves the pod among the members if a finalizer holds it.
func (s *statefulSet) deletePod(ctx context.Context, ordinal int) error {
	pod := s.members[ordinal]
	if pod.DeletionTimestamp != nil {
		return nil
	}
	if err := s.Delete(ctx, pod); err != nil {
		return err
	}
	err := s.Get(ctx, s.podKey(ordinal), pod)
	if apierrors.IsNotFound(err) {
		delete(s.members, ordinal)
		delete(s.pods, s.podKey(ordinal))
	}
	return client.IgnoreNotFound(err)
}

func running(pod *corev1.Pod) corev1.PodStatus {
	return corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{
		{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: pod.CreationTimestamp},
	}}
}

func revisionOf(pod *corev1.Pod) string { return pod.Labels[appsv1.StatefulSetRevisionLabel] }

func isPending(pod *corev1.Pod) bool {
	return pod.Status.Phase == "" || pod.Status.Phase == corev1.PodPending
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

func isReady(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func isHealthy(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && isReady(pod)
}
