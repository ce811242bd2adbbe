package workloads

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// errWaits ends a set's turn where its controller would wait: for a pod, a claim, or the garbage collector.
var errWaits = errors.New("the StatefulSet waits")

// A statefulSet is one turn of the StatefulSet controller.
type statefulSet struct {
	*world
	set        *appsv1.StatefulSet
	selector   *metav1.LabelSelector
	revision   string              // of the pod template
	first, end int                 // the ordinals that it wants
	members    map[int]*corev1.Pod // the pods that it controls, by ordinal
}

func (w *world) runStatefulSet(ctx context.Context, set *appsv1.StatefulSet) error {
	s := &statefulSet{world: w, set: set, selector: cmp.Or(set.Spec.Selector, &metav1.LabelSelector{}), members: map[int]*corev1.Pod{}}
	selector, err := metav1.LabelSelectorAsSelector(s.selector)
	if accepted := err == nil && selector.Matches(labels.Set(set.Spec.Template.Labels)); !accepted {
		return nil // an API server would have refused the set, and it would let go of each pod that it made
	}
	template, err := set.Spec.Template.Marshal()
	if err != nil {
		return err
	}
	s.revision = fmt.Sprintf("%s-%.5x", set.Name, sha256.Sum256(template))
	if set.Spec.Ordinals != nil {
		s.first = int(set.Spec.Ordinals.Start)
	}
	s.end = s.first + int(ptr.Deref(set.Spec.Replicas, 1))

	for _, step := range []func(context.Context) error{
		func(ctx context.Context) error { return s.findMembers(ctx, selector) }, s.scaleUp, s.scaleDown, s.rollOut,
	} {
		if err = step(ctx); err != nil || set.DeletionTimestamp != nil { // a terminating set only counts its pods
			break
		}
	}
	if err != nil && !errors.Is(err, errWaits) {
		return err
	}
	return setStatus(ctx, s, set, &set.Status, s.status())
}

func (s *statefulSet) wants(ordinal int) bool { return s.first <= ordinal && ordinal < s.end }

func (s *statefulSet) isOrdered() bool {
	return s.set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
}

// waitsFor reports whether the set goes no further until a pod is ready.
func (s *statefulSet) waitsFor(ordinal int) bool {
	return s.isOrdered() && !isHealthy(s.members[ordinal])
}

func (s *statefulSet) scaleUp(ctx context.Context) error {
	var blocked error
	for ordinal := s.first; ordinal < s.end; ordinal++ {
		// A Parallel set makes its pods in batches of 1, 2, 4 and so on, and stops after a batch in which one fails.
		if done := ordinal - s.first; blocked != nil && done&(done+1) == 0 {
			break
		}
		switch err := s.runPod(ctx, ordinal); {
		case errors.Is(err, errWaits) && !s.isOrdered():
			blocked = err
		case err != nil:
			return err
		}
		if s.waitsFor(ordinal) {
			return errWaits
		}
	}
	return blocked
}

func (s *statefulSet) scaleDown(ctx context.Context) error {
	unwanted := slices.DeleteFunc(slices.Sorted(maps.Keys(s.members)), s.wants)
	for _, ordinal := range unwanted {
		if err := s.setClaimRefs(ctx, ordinal); err != nil {
			return err
		}
	}
	for i, ordinal := range slices.Backward(unwanted) {
		if s.waitsFor(ordinal) && slices.ContainsFunc(unwanted[:i], s.waitsFor) {
			return errWaits // of several unready pods, only the lowest may go
		}
		if err := s.deletePod(ctx, ordinal); err != nil {
			return err
		}
		if s.members[ordinal] != nil && s.waitsFor(ordinal) {
			return errWaits
		}
	}
	return nil
}

// rollOut replaces the pods of an earlier template, from the highest ordinal down.
func (s *statefulSet) rollOut(ctx context.Context) error {
	strategy, lowest := s.set.Spec.UpdateStrategy, s.first
	if strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return nil
	}
	if strategy.RollingUpdate != nil {
		lowest += int(ptr.Deref(strategy.RollingUpdate.Partition, 0))
	}
	for ordinal := s.end - 1; ordinal >= lowest; ordinal-- {
		if pod := s.members[ordinal]; pod != nil && revisionOf(pod) != s.revision {
			if err := s.deletePod(ctx, ordinal); err != nil {
				return err
			}
			if err := s.runPod(ctx, ordinal); err != nil {
				return err
			}
		}
		if !isHealthy(s.members[ordinal]) {
			return errWaits
		}
	}
	return nil
}

func (s *statefulSet) status() appsv1.StatefulSetStatus {
	count := func(is func(*corev1.Pod) bool) (n int32) {
		for _, pod := range s.members {
			if is(pod) {
				n++
			}
		}
		return n
	}
	at := func(revision string) int32 {
		return count(func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && revisionOf(pod) == revision })
	}
	status := s.set.Status
	status.ObservedGeneration, status.Replicas = s.set.Generation, int32(len(s.members))
	status.ReadyReplicas = count(isReady)
	status.AvailableReplicas = status.ReadyReplicas
	status.UpdateRevision, status.UpdatedReplicas = s.revision, at(s.revision)
	if status.CurrentRevision == "" || status.UpdatedReplicas == status.Replicas && status.ReadyReplicas == status.Replicas {
		status.CurrentRevision = s.revision
	}
	status.CurrentReplicas = at(status.CurrentRevision)
	return status
}
