package judge

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// Fate is what becomes of an object that is not wanted.
type Fate int

// The fates.
const (
	Ignore  Fate = iota // it is not the owner's
	Collect             // the garbage collector takes it with its terminating owner
	Going               // it is being deleted, or is about to be collected
	Retain              // it is data, and stays unless DeleteData gives it up
	Delete
	Leave   // it has other owners too, so only this owner's marks go
	Suspect // it is left alone, and a person should look at it
)

// Prune is the decision about an object that is not wanted.
type Prune struct {
	kinds.Object
	Fate Fate
	Why  string // what makes it Suspect, and what a person can do
	Life marks.Life

	GoesFirst  bool // it must be gone before the others are pruned
	Holds      bool // the owner needs the finalizer for as long as it is there
	WasWanted  bool // it is data that this very owner has wanted, and not only an earlier one of its name
	MayBeAsked bool // DeleteData is asked about it, if it is data
	IsSole     bool // a stamp proves that it is the owner's child, and nobody else's
	goesLast   bool
}

// Unwanted decides about an object that a list for the owner returned.
func (j *Judge) Unwanted(obj kinds.Object) Prune {
	have, marker := obj.Object, j.MarkerOn(obj.Object)
	plan := hashkey.NewPlan(marker, j.ID, nil, []client.Object{have})
	control, verdict := j.ControlOf(have), marker.Check(have, j.ID)
	p := Prune{Object: obj, Life: j.lifeOfUnwanted(obj), IsSole: plan.Remaining == 1 && len(plan.Suspect) == 0 && len(j.OtherStamps(have)) == 0}
	switch {
	case p.Life.IsRetained() && control != marks.SomebodyElse && !kinds.IsTerminating(have) &&
		(verdict == hashkey.Ours || control == marks.ThisOwner && (verdict == hashkey.Damaged || verdict == hashkey.Unmarked)):
		p.Fate = Retain
	case plan.Remaining == 0 && len(plan.Suspect) == 0:
		return Prune{Object: obj}
	case !j.OwnerLives() && control == marks.ThisOwner && p.Life == marks.Ordinary:
		p.Fate = Collect
		return p
	case plan.Remaining == 0:
		return Prune{Object: obj, Fate: Suspect, Why: "it has this owner's marks, but they were copied or are damaged; remove them, or delete it"}
	case control == marks.SomebodyElse:
		return Prune{Object: obj, Fate: Suspect, Why: "another controller has taken it; remove this owner's label and stamp from it"}
	case kinds.IsTerminating(have), control == marks.EarlierOwner:
		p.Fate = Going
	case p.Life == marks.Unreadable:
		p.Fate, p.Why = Suspect, explain.ErrIllegible.Error()
	case len(plan.Suspect) > 0:
		p.Fate, p.Why = Suspect, "its marks don't prove that it is a child and not a copy; delete it, or remove the marks"
	case !p.IsSole:
		p.Fate = Leave
	case j.OwnerLives() && kinds.IsData(obj.Kind.GroupKind()):
		p.Fate = Retain
	default:
		p.Fate = Delete
	}
	p.GoesFirst = p.Life == marks.DeletedFirst && p.Fate != Retain && p.Fate != Leave
	p.goesLast = j.GoLast.Has(obj.ID())
	p.WasWanted = j.IsNoted(have) || j.LastWanted.Has(obj.ID()) || p.goesLast || j.LifeOf(have) == marks.Unretained || j.Shares(have)
	p.MayBeAsked = p.WasWanted && (!j.OwnerLives() || j.SetOf(have) == "" || j.ScaledDown.Has(obj.ID()))
	p.Holds = j.holdOfStored(have, p.Life) == marks.ByFinalizer || p.Life.IsRetained() && p.Fate == Retain && j.Asks && p.WasWanted
	return p
}

// lifeOfUnwanted returns the life that is recorded on a child, unless the child is now to be retained.
func (j *Judge) lifeOfUnwanted(obj kinds.Object) marks.Life {
	recorded := j.LifeOf(obj.Object)
	switch {
	// An owner of the same name must not take the record of an unretained child for its own.
	case recorded == marks.Unretained && !j.OwnerLives():
	case !j.LastWanted.Has(obj.ID()) && (!j.Containers.Has(obj.ID()) || j.Shares(obj.Object)):
		return recorded
	case recorded == marks.Unreadable, slices.ContainsFunc(j.OtherStamps(obj.Object), j.IsShareStamp):
		return recorded
	}
	return marks.Retained
}

// MarkingOfData returns the marks for an unwanted child that stays.
func (j *Judge) MarkingOfData(p Prune) marks.Marking {
	m := j.Marking(p.ID(), p.Object.Object, p.Life, p.Life == marks.Ordinary && j.Shares(p.Object.Object))
	m.Noted = m.Noted && p.WasWanted && !p.goesLast // as in markingFor
	return m
}

// showsTakeover reports whether the child shows that the owner has made the retained data under its name its own.
func (p Prune) showsTakeover() bool { return p.Life.IsRetained() && p.WasWanted }

// AllBut decides about each of found that is not wanted. If a terminating owner
// has wanted one of its retained children, DeleteData is asked about all of them.
func (j *Judge) AllBut(wanted sets.Set[names.ID], found []kinds.Object) (unwanted []Prune) {
	for _, obj := range found {
		if !wanted.Has(obj.ID()) {
			unwanted = append(unwanted, j.Unwanted(obj))
		}
	}
	if j.Asks && !j.OwnerLives() && slices.ContainsFunc(unwanted, Prune.showsTakeover) {
		for i, p := range unwanted {
			if p.Fate == Retain {
				unwanted[i].MayBeAsked, unwanted[i].Holds = true, true
			}
		}
	}
	return unwanted
}

// NoteContainers adds to Containers those of the listed kinds that hold a retained child among found.
func (j *Judge) NoteContainers(listed kinds.List, found []kinds.Object) {
	for _, obj := range found {
		if containers := listed.ContainersOf(obj.Kind, obj.GetNamespace()); containers != nil {
			if p := j.Unwanted(obj); p.Fate == Retain && p.Life.IsRetained() {
				j.Containers.Insert(containers...)
			}
		}
	}
}

// Lingers reports whether the owner waits for the child to finish terminating.
func (p Prune) Lingers() bool { return p.Fate == Going && p.Holds }

// InTheWay returns those of all that Sync must delete itself, because one of rest lingers. Its finalizer may wait
// for a sibling with a ref, as a volume does for its claim, and the garbage collector would wait for the owner.
func InTheWay(rest, all []Prune) (siblings []Prune) {
	if !slices.ContainsFunc(rest, Prune.Lingers) || slices.ContainsFunc(rest, func(p Prune) bool { return p.GoesFirst }) {
		return nil
	}
	for _, p := range all {
		if p.Fate == Collect && p.IsSole && !kinds.IsTerminating(p.Object) {
			p.Fate = Delete
			siblings = append(siblings, p)
		}
	}
	return siblings
}

// Turn orders the pruning. The children that show a takeover go after the other data,
// so that a pass which is cut off leaves that sign. A child with CreateFirst goes after
// the data that depends on it, and a container after its contents.
func (p Prune) Turn() int {
	switch {
	case kinds.IsContainer(p.Kind.GroupKind()):
		return 3
	case p.goesLast:
		return 2
	case p.showsTakeover():
		return 1
	}
	return 0
}
