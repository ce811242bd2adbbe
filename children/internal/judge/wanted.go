package judge

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// Wish is what the caller asks for at one name.
type Wish struct {
	ID            names.ID
	Life          marks.Life
	Shared, Adopt bool
	Formers       []names.ID // the owners from which it may be taken
	CreateFirst   bool
	StaysAsIs     bool // it has Keep, or is held back by Await
}

// Lenient returns a wish under which obj counts also if it was restored into another namespace, and so needs Adopt.
func (j *Judge) Lenient(w Wish, obj client.Object) Wish {
	isCopy := obj != nil && j.Marker.Check(obj, j.ID) == hashkey.Cloned
	return Wish{ID: w.ID, Life: w.Life, Adopt: w.Adopt || isCopy, Formers: w.Formers}
}

// Step is what a pass does about a wanted child.
type Step int

// The steps.
const (
	Skip   Step = iota // there is no child, and none is to be made
	Wait               // the object is being deleted, or is about to be collected
	Create             // the name is free
	Update             // it is the owner's; write it if it differs
	Join               // it is a shared child of other owners
	Take               // it becomes the owner's, or gains or loses the ref or a record, which changes who deletes it
)

// Put is the decision about a wanted child.
type Put struct {
	Step Step
	marks.Marking
	Former *marks.Former // the marks that must go, if any
}

// Remark gives obj the marks of the decision, in place of its former owners'.
func (j *Judge) Remark(obj metav1.Object, p Put) error {
	p.Former.Remove(obj)
	return j.Mark(obj, p.Marking)
}

// CanLeak reports whether the step makes the owner a child that the garbage collector won't clean up.
func (p Put) CanLeak() bool { return p.Hold != marks.ByRef && (p.Step == Create || p.Step == Join) }

// markingFor withholds the note from a child with CreateFirst, so that DeleteData is not asked about it
// while the owner lives. If it left want together with its StatefulSet, it would go, and the claims stay.
func (j *Judge) markingFor(w Wish, have client.Object) marks.Marking {
	m := j.Marking(w.ID, have, w.Life, w.Shared)
	m.Noted = m.Noted && !w.CreateFirst
	return m
}

// Wanted decides about the object at a wanted name. have is nil if the name is free.
func (j *Judge) Wanted(w Wish, have client.Object) (Put, error) {
	if w.Life == marks.Ordinary && !w.Shared && j.Containers.Has(w.ID) && (have == nil || !w.StaysAsIs || !j.Shares(have)) {
		w.Life = marks.Retained
	}
	asked := Put{Marking: j.markingFor(w, nil)}
	switch {
	case have == nil && w.StaysAsIs:
		return asked, nil
	case have == nil:
		return Put{Step: Create, Marking: asked.Marking}, nil
	}

	var former *marks.Former
	if !w.StaysAsIs {
		former = j.FormerOn(have, w.Formers)
	}
	if former != nil {
		have = kinds.Clone(have)
		former.Remove(have)
	}
	recorded, control := j.LifeOf(have), j.ControlOf(have)
	if w.StaysAsIs {
		w.Life, w.Shared, w.Adopt = cmp.Or(w.Life, recorded), w.Life == marks.Ordinary && j.Shares(have), false
	}
	step, err := j.right(w, have)
	if err != nil && w.StaysAsIs && !j.Shares(have) && j.Marker.Check(have, j.ID) != hashkey.Unknown {
		return asked, nil // somebody else's
	}
	// The record sticks, also through a restore into another namespace.
	if recorded == marks.Retained || former != nil && former.Retained || step == Take && have.GetAnnotations()[j.RetainedKey] != "" {
		if err == nil && (w.Shared || w.Life == marks.DeletedFirst) {
			return asked, fmt.Errorf("%w: it is retained, so it can't have Shared or DeleteFirst; to change that, remove its record, such as the annotation %s",
				hashkey.ErrInvalid, j.RetainedKey)
		}
		w.Life = marks.Retained
	}
	m := j.markingFor(w, have)
	m.Adopt = w.Adopt
	switch {
	case err != nil:
		step = Skip
	case kinds.IsTerminating(have), control == marks.EarlierOwner && !w.Adopt && recorded == marks.Ordinary:
		step = Wait
	case step != Take && recorded == marks.Unreadable:
		step, err = Skip, fmt.Errorf("%w: %w", explain.ErrIllegible, j.heldBy(have, names.ID{}))
	case step != Update:
	case former != nil, (m.Hold == marks.ByRef) != (control == marks.ThisOwner), control == marks.EarlierOwner, m.Life != recorded, m.Noted && !j.IsNoted(have):
		step = Take
	}
	return Put{step, m, former}, err
}

// right says by what right the owner may have an object: Update, Join or Take.
func (j *Judge) right(w Wish, have client.Object) (Step, error) {
	verdict, control := j.Marker.Check(have, j.ID), j.ControlOf(have)
	switch {
	case verdict == hashkey.Foreign, verdict == hashkey.Unknown, verdict == hashkey.Cloned && !w.Adopt:
		return Skip, j.conflict(have)
	case control == marks.SomebodyElse:
		return Skip, explain.Advise(&ownership.ControlledError{Object: client.ObjectKeyFromObject(have), Controller: *metav1.GetControllerOf(have)},
			"use another name, or have that ownerRef removed")
	case verdict == hashkey.Ours, w.Shared && j.Shares(have):
		return Update, nil
	}

	others := j.OtherStamps(have)
	sharer := slices.IndexFunc(others, j.IsShareStamp)
	otherSet := slices.IndexFunc(others, func(stamp hashkey.StampInfo) bool { return stamp.Owner == j.ID })
	switch {
	case otherSet >= 0:
		return Skip, fmt.Errorf("the owner's Set with the Marker key %s has it, and AdoptFrom would take it: %w", others[otherSet].Key, j.heldBy(have, j.ID))
	case sharer >= 0 && w.Shared:
		return Join, nil
	case sharer >= 0:
		return Skip, j.heldBy(have, others[sharer].Owner)
	case j.Shares(have), verdict != hashkey.Cloned && (control == marks.ThisOwner || j.LifeOf(have) == marks.Retained):
		return Update, nil
	case len(others) > 0:
		return Skip, j.heldBy(have, others[0].Owner)
	case !w.Adopt:
		return Skip, j.conflict(have)
	}
	for _, ref := range have.GetOwnerReferences() {
		if kind := marks.KindOfRef(ref); !j.IsNamedBy(have, ref) {
			return Skip, j.heldBy(have, names.ID{Group: kind.Group, Kind: kind.Kind, Namespace: have.GetNamespace(), Name: ref.Name})
		}
	}
	return Take, nil
}

// conflict returns hashkey's account of why have is not the owner's.
func (j *Judge) conflict(have client.Object) error {
	name := client.ObjectKeyFromObject(have)
	for _, stamp := range hashkey.Stamps(have) {
		if stamp.Verdict == hashkey.Cloned && j.IsShareStamp(stamp) {
			return &hashkey.ConflictError{Verdict: hashkey.Cloned, Object: name, Claimant: j.ID, Holder: stamp.Owner}
		}
	}
	return hashkey.NewPlan(j.Marker, j.ID, []types.NamespacedName{name}, []client.Object{have}).Conflicts[0]
}

func (j *Judge) heldBy(have client.Object, holder names.ID) error {
	conflict := &hashkey.ConflictError{Verdict: hashkey.Foreign, Object: client.ObjectKeyFromObject(have), Claimant: j.ID, Holder: holder}
	if holder == (names.ID{}) {
		conflict.Verdict = hashkey.Damaged
	}
	return conflict
}

// Foresee returns the life that a wanted child will have, for the decisions about its siblings. It reports false if there will be no child.
func (j *Judge) Foresee(w Wish, have client.Object) (_ marks.Life, isChild bool) {
	if have == nil {
		return w.Life, !w.StaysAsIs
	}
	if recorded := j.LifeOf(have); w.StaysAsIs || recorded == marks.Retained {
		w.Life = cmp.Or(w.Life, recorded)
	}
	return w.Life, !w.StaysAsIs || j.IsStamped(have) || j.ControlOf(have) == marks.ThisOwner
}
