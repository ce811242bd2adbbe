package children

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// hold says what keeps a child from outliving its owner.
type hold int

const (
	byRef       hold = iota // the garbage collector deletes it
	byFinalizer             // Sync deletes it, before it removes the owner's finalizer
	byNothing               // it may outlive the owner
)

// holdOfWanted says what is to hold a wanted child. have is nil if its name is free, or not yet read.
func (c *claimant) holdOfWanted(w *wanted, have client.Object) hold {
	switch {
	case w.life.isRetained():
		return byNothing
	case w.life != ordinary, c.inOrder, w.shared, !c.canRef(w.id.Namespace):
		return byFinalizer
	case have != nil && c.isCoOwned(have):
		return byFinalizer // a ref would delete it with this owner
	}
	return byRef
}

// holdOfStored says what should hold a child with the given life, going by its marks.
func (c *claimant) holdOfStored(have client.Object, l life) hold {
	switch {
	case l.isRetained():
		return byNothing
	case c.hasWitness() && c.controlOf(have) == nobody:
		return byFinalizer
	case l != ordinary, c.markerOn(have) == c.share, !c.canRef(have.GetNamespace()), c.isCoOwned(have):
		return byFinalizer
	}
	return byRef
}

// canRef reports whether an object in namespace may have an ownerRef to the owner.
func (c *claimant) canRef(namespace string) bool {
	return !c.remote && (c.id.Namespace == "" || c.id.Namespace == namespace)
}

// needsFinalizer reports whether obj is a child of the owner that is stored with no ownerRef on purpose.
func (c *claimant) needsFinalizer(obj object) bool {
	return c.isStamped(obj.Object) && c.holdOfStored(obj.Object, c.lifeOf(obj.Object)) != byRef
}

// needsNote reports whether a child is data that DeleteData may later be asked about.
func (c *claimant) needsNote(w *wanted) bool {
	return c.notes && !w.shared && w.life != unretained && (w.life == retained || isDataKind(w.id.GroupKind()))
}

// mayDelete reports whether Sync itself might delete a child that is held so, when the owner is deleted.
func (c *claimant) mayDelete(h hold) bool { return h == byFinalizer || h == byNothing && c.notes }

func (c *claimant) hasWitness() bool {
	value, ok := c.owner.GetAnnotations()[c.witnessKey]
	return ok && value == c.uidKey()
}
