package hazards

import (
	"maps"
	"slices"
)

// A Hazard is a childrentest.Hazard, where each is described.
type Hazard string

// The hazards.
const (
	TakenName        Hazard = "TakenName"
	CopiedChild      Hazard = "CopiedChild"
	NamesakeOwner    Hazard = "NamesakeOwner"
	UnwantedChild    Hazard = "UnwantedChild"
	BackgroundDelete Hazard = "BackgroundDelete"
	ForegroundDelete Hazard = "ForegroundDelete"
	OrphanDelete     Hazard = "OrphanDelete"
	RecreatedOwner   Hazard = "RecreatedOwner"
	Restore          Hazard = "Restore"
	Crash            Hazard = "Crash"
	LostReply        Hazard = "LostReply"
	LaggingCache     Hazard = "LaggingCache"
	RewoundCache     Hazard = "RewoundCache"
	ConcurrentWrite  Hazard = "ConcurrentWrite"
	Resync           Hazard = "Resync"
	Restart          Hazard = "Restart"
)

// noHazard marks the clean run.
const noHazard Hazard = "clean run"

// All returns every Hazard, by name.
func All() []Hazard {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(advice)), func(h Hazard) bool { return h == noHazard })
}

// advice says what to do about a failure of each hazard.
var advice = map[Hazard]string{
	noHazard: "Make the reconciler settle without an error when nothing disturbs it. Scenario.Objects must hold " +
		"all that it reads.",
	TakenName: "Mark each child when you create it, and update or delete only an object that has the mark. Create in " +
		"a way that fails if the name is taken.",
	CopiedChild: "Labels and ownerRefs are copied with an object. Record each child's own namespace and name on it, " +
		"and leave alone an object whose record names another.",
	NamesakeOwner: "Put the owner's namespace in the marks on its children. Take no child that is marked for another " +
		"owner, and delete a shared child only with its last owner.",
	UnwantedChild: "List the owner's children on each pass. Delete those that are no longer wanted, and bring the " +
		"others up to date.",
	BackgroundDelete: "Give each child an ownerRef. Where none is valid, as across namespaces, put a finalizer on the " +
		"owner, delete the child, and then remove the finalizer.",
	ForegroundDelete: "Create nothing for an owner that has a deletionTimestamp, and remove your finalizers from it " +
		"and from its children.",
	OrphanDelete: `Delete no child if the owner has the "orphan" finalizer, or if a child has lost its ownerRef to ` +
		"the terminating owner. Add no ownerRef to a terminating owner.",
	RecreatedOwner: "An owner of the same name is a new owner if its UID differs. Keep what you remember by UID, and " +
		"replace or adopt the children of the old owner.",
	Restore: "UIDs, ownerRefs and status don't survive a restore. Mark children with the owner's namespace and name, " +
		"and put the ownerRef back on a marked child that has none.",
	Crash: "Order the writes so that each is safe as the last: add the finalizer before the child that needs it, and " +
		"mark a child in the write that creates it.",
	LostReply: "A write that returns an error may have happened. Undo nothing: return the error, and let the next " +
		"pass read what is there.",
	LaggingCache: "Send the UID and resourceVersion that you read with each write. Read the owner live before you " +
		"delete or adopt, and list children live before you remove the finalizer.",
	RewoundCache: "Before you delete or adopt a child, or create one that has no ownerRef, read the owner live and " +
		"check that its UID and resourceVersion are those in the cache.",
	ConcurrentWrite: "Change only your own finalizers, labels and ownerRefs. Send the resourceVersion that you read " +
		"with each update, patch and delete, so that the write fails if the object has changed.",
	Resync:  "Compare before you write, and send nothing if the object is already as wanted.",
	Restart: "Decide whether to write from what is in the cluster, not from what the process remembers or generates.",
}
