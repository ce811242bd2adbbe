package children

import "sigs.k8s.io/controller-runtime/pkg/client"

// hold says what keeps a child from outliving its owner.
type hold int

const (
	byRef       hold = iota // the garbage collector deletes it
	byFinalizer             // Sync deletes it, before it removes the owner's finalizer
)

// holdOfWanted says what is to hold a wanted child. have is nil if its name is free, or not yet read.
func (c *claimant) holdOfWanted(w *wanted, have client.Object) hold {
	// A ref would delete a co-owned child with this owner.
	if w.shared || !c.canRef(w.id.Namespace) || have != nil && c.isCoOwned(have) {
		return byFinalizer
	}
	return byRef
}

// holdOfStored says what should hold a child, going by its marks alone.
func (c *claimant) holdOfStored(have client.Object) hold {
	if c.markerOn(have) == c.share || !c.canRef(have.GetNamespace()) || c.isCoOwned(have) {
		return byFinalizer
	}
	return byRef
}

// canRef reports whether an object in namespace may have an ownerRef to the owner.
func (c *claimant) canRef(namespace string) bool {
	return c.id.Namespace == "" || c.id.Namespace == namespace
}
