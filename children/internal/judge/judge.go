// Package judge decides what happens to each object in a pass. It reads and writes nothing.
package judge

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// Judge has what the decisions about one owner's children depend on, besides the child itself.
type Judge struct {
	*marks.Owner
	// Asks says that the Set has a DeleteData.
	Asks bool
	// InOrder says that a child has DeleteFirst, and that the owner has a witness. No child then gets a ref.
	InOrder bool
	// LastWanted has the children to which a terminating owner's want gives Retain.
	LastWanted sets.Set[names.ID]
	// ScaledDown has the claims whose StatefulSet is wanted with Claims, exists, and excludes their ordinals.
	ScaledDown sets.Set[names.ID]
	// GoLast has the children to which a terminating owner's want gives CreateFirst.
	GoLast sets.Set[names.ID]
	// Containers has each Namespace and CustomResourceDefinition that holds a retained child.
	Containers sets.Set[names.ID]
}

// OwnerLives reports whether the owner is not being deleted.
func (j *Judge) OwnerLives() bool { return !kinds.IsTerminating(j.Object) }

// Marking returns the marks for the child at id. have is nil if its name is free, or not yet read.
func (j *Judge) Marking(id names.ID, have metav1.Object, life marks.Life, shared bool) marks.Marking {
	m := marks.Marking{Life: life, Shared: shared}
	switch {
	case life.IsRetained():
		m.Hold = marks.ByNothing
	case life != marks.Ordinary, shared, j.InOrder, !j.CanRef(id.Namespace), have != nil && j.isCoOwned(have):
		m.Hold = marks.ByFinalizer
	}
	m.Noted = j.Asks && !shared && life != marks.Unretained && (life == marks.Retained || kinds.IsData(id.GroupKind()))
	return m
}

// MayDelete reports whether Sync itself might delete a child that is held so, when the owner is deleted.
func (j *Judge) MayDelete(h marks.Hold) bool {
	return h == marks.ByFinalizer || h == marks.ByNothing && j.Asks
}

// holdOfStored says what should hold a child with the given life, going by its marks.
func (j *Judge) holdOfStored(have metav1.Object, life marks.Life) marks.Hold {
	switch {
	case life.IsRetained():
		return marks.ByNothing
	case life != marks.Ordinary, j.HasWitness() && j.ControlOf(have) == marks.Nobody,
		j.MarkerOn(have) != j.Marker, !j.CanRef(have.GetNamespace()), j.isCoOwned(have):
		return marks.ByFinalizer
	}
	return marks.ByRef
}

// isCoOwned reports whether another Marker has stamped another owner on obj. A ref would delete it with this owner.
func (j *Judge) isCoOwned(obj metav1.Object) bool {
	return slices.ContainsFunc(j.OtherStamps(obj), func(stamp hashkey.StampInfo) bool {
		return stamp.Verdict == hashkey.Ours && stamp.Owner != j.ID
	})
}

// NeedsFinalizer reports whether obj is a child of the owner that is stored with no ownerRef on purpose.
func (j *Judge) NeedsFinalizer(obj kinds.Object) bool {
	return j.IsStamped(obj.Object) && j.holdOfStored(obj.Object, j.LifeOf(obj.Object)) != marks.ByRef
}

// LostItsRef reports whether obj shows that the owner's delete was an orphaning
// one. Sync gave the child a ref, and a background delete never takes that away.
func (j *Judge) LostItsRef(obj kinds.Object) bool {
	have := obj.Object
	owner, _ := j.Marker.Owner(have)
	return owner == j.ID && j.holdOfStored(have, j.LifeOf(have)) == marks.ByRef && j.ControlOf(have) == marks.Nobody
}
