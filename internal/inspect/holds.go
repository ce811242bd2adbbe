package inspect

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

func terminatingSince(o *object) string {
	// The deletionTimestamp is the end of the grace period.
	since := o.DeletionTimestamp.Time
	if grace := o.DeletionGracePeriodSeconds; grace != nil {
		since = since.Add(-time.Duration(*grace) * time.Second)
	}
	return "terminating since " + since.UTC().Format(time.RFC3339)
}

// patience is how long after its grace period an object may take to go. It allows for a slow kubelet and a wrong clock.
const patience = 5 * time.Minute

// holds describes what keeps a terminating object, as far as the input shows.
// It is empty for an object that has no finalizer and is not overdue.
func (c *cluster) holds(o *object) []string {
	holds := c.finalizerHolds(o)
	if c.savedBy.Sub(o.DeletionTimestamp.Time) <= patience {
		return holds
	}
	// A kubelet that has stopped a pod sets its grace period to zero.
	inGrace := ptr.Deref(o.DeletionGracePeriodSeconds, 0) > 0
	switch {
	case o.id.GroupKind() == podKind && (inGrace || len(holds) == 0):
		node := "its node"
		if o.spec.NodeName != "" {
			node = "Node/" + o.spec.NodeName
		}
		return append(holds, "its kubelet, long after the grace period: check "+node)
	case len(holds) == 0:
		return []string{"no finalizer, so the deletion did not finish: delete it again"}
	}
	return holds
}

// finalizerHolds describes each of o's finalizers, with what it waits for.
func (c *cluster) finalizerHolds(o *object) (holds []string) {
	var blocking, withoutRef []*object
	for _, l := range o.dependents {
		switch {
		case l.life == retained && (!l.asked || l.dependent.terminating()), l.witness:
		case l.ref == nil:
			withoutRef = append(withoutRef, l.dependent)
		case l.ref.UID == o.UID && isTrue(l.ref.BlockOwnerDeletion):
			blocking = append(blocking, l.dependent)
		}
	}
	waitingFor := func(verb string, objects []*object) string {
		if len(objects) == 0 {
			return ""
		}
		return ", which " + verb + " for " + some(objects)
	}
	for _, name := range o.finalizers() {
		hold := "finalizer " + name
		switch name {
		case metav1.FinalizerOrphanDependents:
			hold += ", which waits for the garbage collector to remove its dependents' refs"
		case metav1.FinalizerDeleteDependents:
			hold += waitingFor("waits", blocking)
		case "kubernetes", "customresourcecleanup.apiextensions.k8s.io":
			hold += waitingFor("waits", c.contents(o))
		default:
			// The input does not say which finalizer goes with which stamp.
			hold += waitingFor("may be waiting", withoutRef)
		}
		holds = append(holds, hold)
	}
	return holds
}

// contents returns the objects in a Namespace, or those of a CustomResourceDefinition's kind.
func (c *cluster) contents(o *object) []*object {
	switch o.id.GroupKind() {
	case namespaceKind:
		return c.byNamespace[o.Name]
	case crdKind:
		return c.byKind[schema.GroupKind{Group: o.spec.Group, Kind: o.spec.Names.Kind}]
	}
	return nil
}
