package fakeserver

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Collect runs the garbage collector until it has nothing left to do.
func (s *Server) Collect(ctx context.Context) error {
	for {
		if wrote, err := s.sweep(ctx, math.MaxInt); err != nil || !wrote {
			return err
		}
	}
}

// CollectOne makes the collector's next write, and reports whether there was one to make. An orphaning delete takes
// one call for each dependent, and then one for the finalizer.
func (s *Server) CollectOne(ctx context.Context) (wrote bool, err error) {
	return s.sweep(ctx, 1)
}

// sweep visits each object once, and makes at most limit writes.
func (s *Server) sweep(ctx context.Context, limit int) (wrote bool, err error) {
	if err := s.ready(ctx); err != nil {
		return false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	objs := s.Sorted()
	gc := collector{Server: s, referrers: map[types.UID][]Key{}, start: s.Version, limit: limit}
	for _, u := range objs {
		for _, ref := range u.GetOwnerReferences() {
			gc.referrers[ref.UID] = append(gc.referrers[ref.UID], KeyOf(u))
		}
	}
	for _, u := range objs {
		if u = s.Objects[KeyOf(u)]; u != nil && err == nil {
			err = gc.visit(u)
		}
	}
	if errors.Is(err, errSweepOver) {
		err = nil
	}
	return s.Version != gc.start, err
}

var errSweepOver = errors.New("the sweep has made all its writes")

// A collector makes one sweep by the rules of kube-controller-manager's garbage collector.
type collector struct {
	*Server
	referrers    map[types.UID][]Key // by the UID in a ref, when the sweep began
	start, limit int                 // the version when it began, and how many writes it may make
}

// dependents yields the objects that have a ref with owner's UID, whatever else the ref says.
func (gc collector) dependents(owner *unstructured.Unstructured) iter.Seq[*unstructured.Unstructured] {
	uid := owner.GetUID()
	refers := func(ref metav1.OwnerReference) bool { return ref.UID == uid }
	return func(yield func(*unstructured.Unstructured) bool) {
		for _, key := range gc.referrers[uid] {
			if u := gc.Objects[key]; u != nil && slices.ContainsFunc(u.GetOwnerReferences(), refers) && !yield(u) {
				return
			}
		}
	}
}

func (gc collector) visit(u *unstructured.Unstructured) error {
	switch {
	case HeldBy(u, metav1.FinalizerOrphanDependents):
		for d := range gc.dependents(u) {
			if err := gc.dropRefs(d, u.GetUID()); err != nil {
				return err
			}
		}
	case HeldBy(u, metav1.FinalizerDeleteDependents):
		// Dependents that don't block must be judged while the owner still waits, or they'd go in the background.
		for d := range gc.dependents(u) {
			if err := gc.judge(d); err != nil {
				return err
			}
		}
		for d := range gc.dependents(u) {
			if blocks(d, u.GetUID()) {
				return nil
			}
		}
	default:
		return gc.judge(u)
	}
	return gc.release(gc.Objects[KeyOf(u)]) // u has changed if it was its own dependent
}

// judge deletes u if it has refs and none is to an owner that stays. Otherwise it removes the refs to the others.
func (gc collector) judge(u *unstructured.Unstructured) error {
	if u.GetDeletionTimestamp() != nil {
		return nil
	}
	var lost []types.UID
	var kept, awaited bool
	for _, ref := range u.GetOwnerReferences() {
		k, served := gc.Kinds.byKind[schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)]
		outOfReach := u.GetNamespace() == "" && !k.clusterWide
		if !served || outOfReach {
			return nil
		}
		switch owner := gc.Objects[k.request(u.GetNamespace(), ref.Name).key]; {
		case owner == nil || owner.GetUID() != ref.UID:
			lost = append(lost, ref.UID)
		case HeldBy(owner, metav1.FinalizerDeleteDependents):
			lost, awaited = append(lost, ref.UID), true
		default:
			kept = true
		}
	}
	dependents := slices.Collect(gc.dependents(u))
	switch {
	case len(lost) == 0:
		return nil
	case kept:
		return gc.dropRefs(u, lost...)
	case awaited && len(dependents) > 0:
		// A dependent that is itself waiting may be waiting for u, in a cycle.
		waits := func(d *unstructured.Unstructured) bool { return HeldBy(d, metav1.FinalizerDeleteDependents) }
		if slices.ContainsFunc(dependents, waits) && slices.ContainsFunc(u.GetOwnerReferences(), isBlocking) {
			return gc.unblock(u)
		}
		return gc.remove(u, ptr.To(metav1.DeletePropagationForeground))
	case slices.ContainsFunc(u.GetFinalizers(), isCollectors):
		return gc.remove(u, nil)
	}
	return gc.remove(u, ptr.To(metav1.DeletePropagationBackground))
}

func (gc collector) dropRefs(u *unstructured.Unstructured, owners ...types.UID) error {
	u = u.DeepCopy()
	u.SetOwnerReferences(slices.DeleteFunc(u.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		return slices.Contains(owners, ref.UID)
	}))
	return gc.write(u)
}

func (gc collector) unblock(u *unstructured.Unstructured) error {
	refs := u.GetOwnerReferences()
	for i := range refs {
		if isBlocking(refs[i]) {
			refs[i].BlockOwnerDeletion = ptr.To(false)
		}
	}
	u = u.DeepCopy()
	u.SetOwnerReferences(refs)
	if err := gc.write(u); err != nil {
		return err
	}
	return gc.judge(gc.Objects[KeyOf(u)])
}

func (gc collector) release(u *unstructured.Unstructured) error {
	u = u.DeepCopy()
	u.SetFinalizers(slices.DeleteFunc(u.GetFinalizers(), isCollectors))
	return gc.write(u)
}

func (gc collector) write(u *unstructured.Unstructured) error {
	_, err := gc.put(gc.request(u), u)
	return cmp.Or(err, gc.checkLimit())
}

func (gc collector) remove(u *unstructured.Unstructured, policy *metav1.DeletionPropagation) error {
	err := gc.delete(gc.request(u), &metav1.DeleteOptions{PropagationPolicy: policy})
	return cmp.Or(err, gc.checkLimit())
}

func (gc collector) checkLimit() error {
	if gc.Version-gc.start >= gc.limit {
		return errSweepOver
	}
	return nil
}

func (gc collector) request(u *unstructured.Unstructured) request {
	r := gc.Kinds.byKind[u.GroupVersionKind()].request(u.GetNamespace(), u.GetName())
	r.manager, r.collector = "kube-controller-manager", true
	return r
}

// HeldBy reports whether u is terminating and has the finalizer.
func HeldBy(u *unstructured.Unstructured, finalizer string) bool {
	return u.GetDeletionTimestamp() != nil && slices.Contains(u.GetFinalizers(), finalizer)
}

func isBlocking(ref metav1.OwnerReference) bool { return ptr.Deref(ref.BlockOwnerDeletion, false) }

func blocks(u *unstructured.Unstructured, owner types.UID) bool {
	return slices.ContainsFunc(u.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		return ref.UID == owner && isBlocking(ref)
	})
}
