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
	root  *object
	taken []fate // in the order that they go, starting with root
	gone  map[*object]bool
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

// whySpared says why no controller deletes o, whichever owners are gone. It returns "" if one may.
func whySpared(o *object) string {
	switch {
	case o.linkWith(retained) != nil:
		return "it is retained"
	case o.linkWith(unreadable) != nil:
		return "its record can't be read"
	case hasUnreadableStamp(o):
		return "it has a stamp that can't be read, which may be another owner's"
	}
	return ""
}

// deleting returns the objects that would go with root, and the dependents of all those that would not.
func (c *cluster) deleting(root *object) (taken, left []fate) {
	d := &deletion{root: root, gone: map[*object]bool{}, refsLeft: map[*object]int{}, claimsLeft: map[*object]int{}}
	for _, o := range c.objects {
		for _, l := range o.owners {
			if l.keepsFromCollector() {
				d.refsLeft[o]++
			}
			if l.keepsFromController() {
				d.claimsLeft[o]++
			}
		}
		if whySpared(o) != "" {
			d.claimsLeft[o]++
		}
	}
	d.take(root, "")
	for i := 0; i < len(d.taken); i++ {
		owner := d.taken[i].object
		for _, o := range c.contents(owner) {
			d.take(o, "deleted with "+owner.String())
		}
		if !d.orphans(owner) {
			for _, l := range owner.dependents {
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

// orphans reports whether o's dependents outlive it. A new "kubectl delete" overrides the finalizer that asks for that.
func (d *deletion) orphans(o *object) bool {
	if o == d.root && !o.terminating() {
		return false
	}
	return slices.Contains(o.Finalizers, metav1.FinalizerOrphanDependents)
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
	if d.orphans(l.owner) {
		return fmt.Sprintf("stays: %s orphans its dependents", l.owner)
	}
	if l.state != sound {
		return unsound(l)
	}
	keeps := (*link).keepsFromCollector
	if l.ref == nil {
		if why := whySpared(l.dependent); why != "" {
			return "stays: " + why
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
