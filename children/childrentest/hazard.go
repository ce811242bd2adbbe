package childrentest

import "slices"

// A Hazard is something that happens in real clusters, and that [TestReconciler] does to a reconciler. Its value is
// the name of its constant.
type Hazard string

// What users do.
const (
	// TakenName puts a user's object at a child's name: before the owner exists, just before the reconciler creates the
	// child, and in place of an existing child. The object has none of the child's labels. It is tried
	// with the child's content, and with other content. An empty object is put at each name that the reconciler gets or
	// deletes and never creates; that one may be changed, but not deleted. If a user's StatefulSet takes over the claims,
	// nothing that is left for it counts as leaked.
	TakenName Hazard = "TakenName"

	// CopiedChild copies a child with its labels and annotations, under another name or into another namespace. A copy
	// keeps the child's ownerRefs wherever they are valid. Of children with generated names, one of each sort is copied.
	CopiedChild Hazard = "CopiedChild"

	// Bystander creates a user's object that has a child's kind and labels, and no other mark: one beside the child, and
	// one in another namespace. A label that holds the owner's UID has another value.
	Bystander Hazard = "Bystander"

	// NamesakeOwner creates a copy of the owner in another namespace, and then deletes each of the two in turn. It does
	// not apply to a cluster-scoped owner. With Scenario.Protect, it is also tried with only one of the two protected.
	NamesakeOwner Hazard = "NamesakeOwner"

	// SiblingOwner is like NamesakeOwner, but the second owner is in the same namespace, or is cluster-scoped too. The
	// name of one starts with the name of the other, as with "web" and "web-2".
	SiblingOwner Hazard = "SiblingOwner"

	// UnwantedChild makes the edit in Scenario.Shrink, and undoes it. It does not apply if Shrink is nil.
	UnwantedChild Hazard = "UnwantedChild"

	// EditedOwner makes the edit in Scenario.Edit. A child that is there before and after must keep its UID, unless it
	// is a Pod or the edit changes a field that [Cluster] knows to be immutable. One that the edit renames must not stay
	// under its old name. It does not apply if Edit is nil.
	EditedOwner Hazard = "EditedOwner"

	// LatePolicy makes the edit in Scenario.Protect. Before the next pass, it deletes the owner or makes the edit in
	// Scenario.Shrink. The garbage collector or Scenario.Advance may then act before the reconciler has caught up. It
	// also tries Protect after Shrink, and then a delete. Every retained child must stay. It does not apply if Protect is nil.
	LatePolicy Hazard = "LatePolicy"

	// BackgroundDelete deletes the owner as kubectl does by default, also after Shrink and after Edit. Every child must
	// go, unless it is retained.
	BackgroundDelete Hazard = "BackgroundDelete"

	// ForegroundDelete deletes the owner with --cascade=foreground. Every child must go, unless it is retained.
	ForegroundDelete Hazard = "ForegroundDelete"

	// OrphanDelete deletes the owner with --cascade=orphan. Every child must stay, even if the garbage collector
	// finishes before the reconciler sees the "orphan" finalizer.
	OrphanDelete Hazard = "OrphanDelete"

	// RecreatedOwner deletes the owner and creates it again, before and after its children have been collected.
	RecreatedOwner Hazard = "RecreatedOwner"

	// Restore gives a new owner children that have no ownerRefs: from a backup, which changes every UID and holds no
	// status, and after an orphaning delete. The reconciler must keep them and make them the owner's again.
	Restore Hazard = "Restore"
)

// What goes wrong meanwhile. Each is tried at every write, while the owner is created, edited, deleted, re-created and
// restored.
const (
	// Crash stops the reconciler after a write, and starts a new one. A new owner may be edited or deleted in between.
	Crash Hazard = "Crash"

	// LostReply lets a write succeed, and returns a timeout error for it.
	LostReply Hazard = "LostReply"

	// RefusedWrite answers a write with a 503, and the write does not happen. It is refused once, and then in another
	// trial for three passes, unless it writes only a status.
	RefusedWrite Hazard = "RefusedWrite"

	// LaggingCache stops the cache for up to two passes, for every kind or for one.
	LaggingCache Hazard = "LaggingCache"

	// RewoundCache starts a new reconciler whose cache shows an earlier state at first, for every kind or for one.
	// That happens when a controller restarts against an API server that is behind, or when two replicas run.
	RewoundCache Hazard = "RewoundCache"

	// ConcurrentWrite has another controller add its finalizer, label, annotation and ownerRef to an object: just
	// before the reconciler writes it, when all is settled, and before Shrink and Edit. Just before a delete, it also
	// takes control of a child that has no controller.
	ConcurrentWrite Hazard = "ConcurrentWrite"
)

// What happens when all is settled. The reconciler must send no write, even one that changes nothing. Events, dry runs
// and refused requests don't count.
const (
	// Resync runs a further pass.
	Resync Hazard = "Resync"

	// Restart starts a new reconciler.
	Restart Hazard = "Restart"
)

// noHazard marks the clean run.
const noHazard Hazard = "clean run"

// allHazards returns every Hazard, by name.
func allHazards() []Hazard {
	return []Hazard{
		BackgroundDelete, Bystander, ConcurrentWrite, CopiedChild, Crash, EditedOwner, ForegroundDelete, LaggingCache, LatePolicy,
		LostReply, NamesakeOwner, OrphanDelete, RecreatedOwner, RefusedWrite, Restart, Restore, Resync, RewoundCache, SiblingOwner,
		TakenName, UnwantedChild,
	}
}

// Untried returns the hazards that [TestReconciler] leaves out for s, by name: those in Skip, and those that don't
// apply, such as [EditedOwner] without Edit. A test can log them, or require that there are none.
func (s Scenario) Untried() []Hazard { return slices.DeleteFunc(allHazards(), s.includes) }

func (s Scenario) includes(hazard Hazard) bool {
	switch {
	case hazard == UnwantedChild && s.Shrink == nil,
		hazard == EditedOwner && s.Edit == nil,
		hazard == LatePolicy && s.Protect == nil,
		hazard == NamesakeOwner && s.Owner != nil && s.Owner.GetNamespace() == "":
		return false
	}
	return !slices.Contains(s.Skip, hazard)
}

// isPlain reports whether the hazard's trials have only the owner and its children, and nothing goes wrong in them.
func (h Hazard) isPlain() bool {
	return slices.Contains([]Hazard{noHazard, UnwantedChild, EditedOwner, BackgroundDelete, ForegroundDelete, Resync, Restart}, h)
}
