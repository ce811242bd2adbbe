package children

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// This file decides what happens to each object. It reads and writes nothing.

type action int

const (
	ignore   action = iota // not the owner's
	postpone               // being deleted, or about to be collected

	create // the wanted name is free
	keep   // the owner's: update it if it differs
	join   // a shared child of other owners
	take   // may become the owner's, or get its ownerRef back

	retain    // unwanted, and data
	remove    // unwanted and proven the owner's
	leave     // the same, but it has other owners too
	taken     // the same, but another controller has it now
	unproven  // unwanted, and may be the owner's
	illegible // unwanted, with a record that can't be read
	copied    // unwanted, and has the owner's marks without being its child
)

// suspicions says why an object is left alone, and what a person can do.
var suspicions = [...]string{
	taken:     "another controller has taken it; remove this owner's label and stamp from it",
	unproven:  "its marks don't prove that it is a child and not a copy; delete it, or remove the marks",
	illegible: "its record of Retain or DeleteFirst can't be read; remove the annotation that ends in .retained, .unretained or .delete-first",
	copied:    "it has this owner's marks, but they were copied or are damaged; remove them, or delete it",
}

// control says whose controller ref an object has.
type control int

const (
	nobody control = iota
	thisOwner
	earlierOwner // one of the same name, with another UID
	somebodyElse
)

func (c *claimant) controlOf(obj metav1.Object) control {
	ref := metav1.GetControllerOfNoCopy(obj)
	switch {
	case ref == nil:
		return nobody
	case !c.remote && ownership.ControlledBy(obj, c.owner):
		return thisOwner
	case c.isNamedBy(obj, *ref):
		return earlierOwner
	}
	return somebodyElse
}

// judgeWanted decides about the object at a wanted name, and sets how it is to be held.
func (c *claimant) judgeWanted(w *wanted) (action, error) {
	have := w.have
	if w.life == ordinary && !w.shared && c.containers.Has(w.id) && (have == nil || !w.staysAsIs() || !c.shares(have)) {
		w.life = retained
	}
	if have == nil {
		w.hold = c.holdOfWanted(w, nil)
		if w.noted = c.needsNote(w); w.staysAsIs() {
			return ignore, nil
		}
		return create, nil
	}
	recorded, control, asked := c.lifeOf(have), c.controlOf(have), w.marking
	if w.staysAsIs() {
		w.marking = marking{life: cmp.Or(w.life, recorded), shared: w.life == ordinary && c.shares(have)}
	}
	next, err := c.claim(have, w)
	if err != nil && w.staysAsIs() && !c.shares(have) && c.marker.Check(have, c.id) != hashkey.Unknown {
		w.marking = asked
		return ignore, nil // somebody else's
	}
	// The record sticks, also through a restore into another namespace.
	if recorded == retained || next == take && have.GetAnnotations()[c.recordKeys[retained]] != "" {
		if err == nil && (w.shared || w.life == deletedFirst) {
			return ignore, fmt.Errorf("%w: it is retained, so it can't have Shared or DeleteFirst; to change that, remove its annotation %s",
				hashkey.ErrInvalid, c.recordKeys[retained])
		}
		w.life = retained
	}
	w.hold = c.holdOfWanted(w, have)
	w.noted = c.needsNote(w)
	switch {
	case err != nil:
		return ignore, err
	case have.GetDeletionTimestamp() != nil, control == earlierOwner && !w.adopt && recorded == ordinary:
		return postpone, nil
	case next != take && recorded == unreadable:
		return ignore, fmt.Errorf("%s: %w", suspicions[illegible], c.heldBy(have, names.ID{}))
	case next == keep && ((w.hold != byRef) == (control == thisOwner) || control == earlierOwner || w.life != recorded ||
		w.noted && have.GetAnnotations()[c.wantedByKey] != c.uidKey()):
		return take, nil // it gains or loses the ref or a record, which changes who deletes it
	}
	return next, nil
}

// claim says by what right the owner may have an object: keep, join or take.
func (c *claimant) claim(have client.Object, w *wanted) (action, error) {
	verdict, control := c.marker.Check(have, c.id), c.controlOf(have)
	switch {
	case verdict == hashkey.Foreign, verdict == hashkey.Unknown:
		return ignore, c.conflict(have)
	case verdict == hashkey.Cloned && !w.adopt:
		return ignore, c.conflict(have)
	case control == somebodyElse:
		return ignore, &ownership.ControlledError{Object: client.ObjectKeyFromObject(have), Controller: *metav1.GetControllerOf(have)}
	case verdict == hashkey.Ours, w.shared && c.shares(have):
		return keep, nil
	}

	others := c.otherStamps(have)
	sharer := slices.IndexFunc(others, c.isShareStamp)
	otherSet := slices.IndexFunc(others, func(stamp hashkey.StampInfo) bool { return stamp.Owner == c.id })
	switch {
	case otherSet >= 0:
		return ignore, fmt.Errorf("the owner's Set with the Marker key %s has it: %w", others[otherSet].Key, c.heldBy(have, c.id))
	case sharer >= 0 && w.shared:
		return join, nil
	case sharer >= 0:
		return ignore, c.heldBy(have, others[sharer].Owner)
	case c.shares(have), verdict != hashkey.Cloned && (control == thisOwner || c.lifeOf(have) == retained):
		return keep, nil
	case len(others) > 0:
		return ignore, c.heldBy(have, others[0].Owner)
	case !w.adopt:
		return ignore, c.conflict(have)
	}
	for _, ref := range have.GetOwnerReferences() {
		if kind := kindOfRef(ref); !c.isNamedBy(have, ref) {
			return ignore, c.heldBy(have, names.ID{Group: kind.Group, Kind: kind.Kind, Namespace: have.GetNamespace(), Name: ref.Name})
		}
	}
	return take, nil
}

// judgeUnwanted decides about an object that a list for the owner returned.
func (c *claimant) judgeUnwanted(obj object) action {
	have, marker := obj.Object, c.markerOn(obj.Object)
	plan := hashkey.NewPlan(marker, c.id, nil, []client.Object{have})
	control, life := c.controlOf(have), c.lifeOfUnwanted(obj)
	verdict, ownerLives := marker.Check(have, c.id), c.owner.GetDeletionTimestamp() == nil
	switch {
	case life.isRetained() && control != somebodyElse && have.GetDeletionTimestamp() == nil &&
		(verdict == hashkey.Ours || control == thisOwner && (verdict == hashkey.Damaged || verdict == hashkey.Unmarked)):
		return retain
	case plan.Remaining == 0 && len(plan.Suspect) == 0:
		return ignore
	case !ownerLives && control == thisOwner && life == ordinary:
		return ignore // the garbage collector's
	case plan.Remaining == 0:
		return copied
	case control == somebodyElse:
		return taken
	case have.GetDeletionTimestamp() != nil, control == earlierOwner:
		return postpone
	case life == unreadable:
		return illegible
	case len(plan.Suspect) > 0:
		return unproven
	case len(c.otherStamps(have)) > 0:
		return leave
	case ownerLives && isDataKind(obj.kind.GroupKind()):
		return retain
	}
	return remove
}

// isSoleOwner reports whether a stamp proves that obj is the owner's child, and nobody else's.
func (c *claimant) isSoleOwner(obj client.Object) bool {
	plan := hashkey.NewPlan(c.markerOn(obj), c.id, nil, []client.Object{obj})
	return plan.Remaining == 1 && len(plan.Suspect) == 0 && len(c.otherStamps(obj)) == 0
}

// goesFirst reports whether obj is an unwanted child that must be gone before the others are pruned.
func (c *claimant) goesFirst(obj object) bool {
	return c.lifeOfUnwanted(obj) == deletedFirst && slices.Contains([]action{remove, postpone, unproven}, c.judgeUnwanted(obj))
}

// lostItsRef reports whether obj shows that the owner's delete was an orphaning
// one. Sync gave the child a ref, and a background delete never takes that away.
func (c *claimant) lostItsRef(obj object) bool {
	have := obj.Object
	owner, _ := c.marker.Owner(have)
	return owner == c.id && c.holdOfStored(have, c.lifeOf(have)) == byRef && c.controlOf(have) == nobody
}

// isCoOwned reports whether another Marker has stamped another owner on obj.
func (c *claimant) isCoOwned(obj metav1.Object) bool {
	return slices.ContainsFunc(c.otherStamps(obj), func(stamp hashkey.StampInfo) bool {
		return stamp.Verdict == hashkey.Ours && stamp.Owner != c.id
	})
}

// otherStamps returns the stamps of obj's other owners, whichever Marker wrote
// them. A stamp that can't be read counts as one. A copied stamp does not, nor
// does the record of a retained child.
func (c *claimant) otherStamps(obj metav1.Object) []hashkey.StampInfo {
	return slices.DeleteFunc(hashkey.Stamps(obj), func(stamp hashkey.StampInfo) bool {
		return stamp.Verdict == hashkey.Cloned || stamp.Key == c.marker.Key() || stamp.Key == c.share.Key() ||
			stamp.Key == c.retainer.Key() && stamp.Owner == c.retainedID()
	})
}

// conflict returns hashkey's account of why have is not the owner's.
func (c *claimant) conflict(have client.Object) error {
	name := client.ObjectKeyFromObject(have)
	for _, stamp := range hashkey.Stamps(have) {
		if stamp.Verdict == hashkey.Cloned && c.isShareStamp(stamp) {
			return &hashkey.ConflictError{Verdict: hashkey.Cloned, Object: name, Claimant: c.id, Holder: stamp.Owner}
		}
	}
	return hashkey.NewPlan(c.marker, c.id, []types.NamespacedName{name}, []client.Object{have}).Conflicts[0]
}

func (c *claimant) heldBy(have client.Object, holder names.ID) error {
	conflict := &hashkey.ConflictError{Verdict: hashkey.Foreign, Object: client.ObjectKeyFromObject(have), Claimant: c.id, Holder: holder}
	if holder == (names.ID{}) {
		conflict.Verdict = hashkey.Damaged
	}
	return conflict
}
