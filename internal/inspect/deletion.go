package inspect

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// fate is what a deletion does to one object, and why.
type fate struct {
	*object
	why string
}

// deletion works out what "kubectl delete" of root would do, once every finalizer has been removed.
type deletion struct {
	*cluster
	root  *object
	taken []fate // in the order that they go, starting with root
	gone  map[*object]bool

	orphaning map[*object]orphaning // of each that is taken
	// The links that still keep each object from the garbage collector, and from its controller.
	refsLeft, claimsLeft map[*object]int
}

// keepsFromCollector reports whether the garbage collector spares l's dependent while l's owner exists.
func (l *link) keepsFromCollector() bool { return l.ref != nil && l.state != dangling }

// keepsFromController is the same for a controller that deletes by stamp. That controller
// spares a child that has another owner's stamp, or that another controller has taken.
func (l *link) keepsFromController() bool {
	if len(l.stampKeys) > 0 {
		return true
	}
	return l.isController() && l.state != dangling
}

// whySpared says what becomes of o if its controller does not simply delete it with its owners. Otherwise it returns "".
func (c *cluster) whySpared(o *object) string {
	switch l := o.linkWith(retained); {
	case l != nil && l.asked:
		return "can't tell: it is retained, unless its controller's deletion policy gives it up"
	case l != nil:
		return "stays: it is retained"
	case o.linkWith(unreadable) != nil:
		return "stays: its record can't be read"
	case hasUnreadableStamp(o):
		return "stays: it has a stamp that can't be read, which may be another owner's"
	}
	for _, held := range c.contents(o) {
		if l := held.linkWith(retained); l != nil && !held.terminating() && slices.ContainsFunc(o.owners, l.hasSameMarker) {
			return fmt.Sprintf("stays for as long as it holds %s, which is retained", held)
		}
	}
	return ""
}

func (l *link) hasSameMarker(other *link) bool {
	return slices.ContainsFunc(l.stampKeys, func(key string) bool { return slices.Contains(other.stampKeys, key) })
}

// deleting returns the objects that would go with root, and the dependents of all those that would not.
func (c *cluster) deleting(root *object) (taken, left []fate) {
	d := &deletion{
		cluster: c, root: root, gone: map[*object]bool{},
		orphaning: map[*object]orphaning{}, refsLeft: map[*object]int{}, claimsLeft: map[*object]int{},
	}
	for _, o := range c.objects {
		for _, l := range o.owners {
			if l.keepsFromCollector() {
				d.refsLeft[o]++
			}
			if l.keepsFromController() {
				d.claimsLeft[o]++
			}
		}
		if c.whySpared(o) != "" {
			d.claimsLeft[o]++
		}
	}
	d.take(root, "")
	for i := 0; i < len(d.taken); i++ {
		owner := d.taken[i].object
		for _, o := range c.contents(owner) {
			d.take(o, "deleted with "+owner.String())
		}
		d.orphaning[owner] = d.howOrphaning(owner)
		for _, l := range owner.dependents {
			if l.witness && (l.ref == nil || d.orphans(l)) {
				d.take(l.dependent, "deleted by its owner's controller, since it is only a witness")
			} else if !d.orphans(l) {
				d.release(l)
			}
		}
	}

	listed := map[*object]bool{}
	for _, owner := range d.taken {
		for _, l := range owner.dependents {
			if o := l.dependent; !d.gone[o] && !listed[o] {
				listed[o], left = true, append(left, fate{o, d.whyLeft(l)})
			}
		}
	}
	return d.taken[1:], left
}

// orphaning is what the input shows about whether an owner's delete is an orphaning one.
type orphaning int

const (
	notOrphaning   orphaning = iota
	maybeOrphaning           // the garbage collector may have removed the refs, and its finalizer, already
	byWitness                // the controller takes it for one
	byFinalizer              // so does the garbage collector
)

func (d *deletion) howOrphaning(o *object) orphaning {
	keptItsRef := func(l *link) bool { return l.ref != nil && l.state == sound }
	switch {
	// A new "kubectl delete" overrides the finalizer that asks for an orphaning.
	case slices.Contains(o.Finalizers, metav1.FinalizerOrphanDependents) && (o != d.root || o.terminating()):
		return byFinalizer
	case o.hasOrphanedWitness():
		return byWitness
	case o.terminating() && !slices.Contains(o.Finalizers, metav1.FinalizerDeleteDependents) && !slices.ContainsFunc(o.dependents, keptItsRef):
		return maybeOrphaning
	}
	return notOrphaning
}

// orphans reports whether l's owner leaves l's dependent behind.
func (d *deletion) orphans(l *link) bool {
	how := d.orphaning[l.owner]
	return how == byFinalizer || how == byWitness && l.ref == nil
}

// release records that l's owner is gone.
func (d *deletion) release(l *link) {
	if l.state != sound {
		return
	}
	o := l.dependent
	if l.keepsFromCollector() {
		if d.refsLeft[o]--; d.refsLeft[o] == 0 {
			d.take(o, "deleted by the garbage collector")
		}
	}
	if l.keepsFromController() {
		d.claimsLeft[o]--
		// A child with a ref to this owner is left to the garbage collector.
		if d.claimsLeft[o] == 0 && l.ref == nil {
			why := "deleted by its controller, not by the garbage collector"
			if len(l.owner.Finalizers) == 0 {
				why += fmt.Sprintf(" (%s has no finalizer to wait for that)", l.owner)
			} else if d.orphaning[l.owner] == maybeOrphaning {
				why += fmt.Sprintf(" (unless %s was deleted with --cascade=orphan)", l.owner)
			}
			d.take(o, why)
		}
	}
}

func (d *deletion) take(o *object, why string) {
	if d.gone[o] {
		return
	}
	if len(o.Finalizers) > 0 {
		why += "; held until these finalizers are removed: " + some(o.Finalizers)
	}
	d.gone[o], d.taken = true, append(d.taken, fate{o, why})
}

// whyLeft says why l's dependent outlives l's owner.
func (d *deletion) whyLeft(l *link) string {
	if d.orphans(l) {
		return fmt.Sprintf("stays: %s orphans its dependents", l.owner)
	}
	if l.state != sound {
		return unsound(l)
	}
	keeps := (*link).keepsFromCollector
	if l.ref == nil {
		if why := d.whySpared(l.dependent); why != "" {
			return why
		}
		keeps = (*link).keepsFromController
	}
	why := "can't tell: it depends on the order in which its owners go"
	for _, other := range l.dependent.owners {
		switch {
		case !keeps(other):
		case other.state != sound:
			why = unsound(other)
		case !d.gone[other.owner]:
			return fmt.Sprintf("stays: it also belongs to %s (%s)", other.owner, other.how())
		}
	}
	return why
}

// unsound says what becomes of an object that hangs on l, which is not sound.
func unsound(l *link) string {
	verdict := "can't tell"
	switch {
	case l.state == dangling && l.ref != nil:
		verdict = "not affected"
	case l.state == dangling, l.state == unusable:
		verdict = "stays" // a controller respects another owner's stamp, even after that owner has gone
	}
	return fmt.Sprintf("%s: its %s names %s: %s", verdict, l.how(), l.ownerID, l.cause)
}
