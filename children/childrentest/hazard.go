package childrentest

// A Hazard is something that happens in real clusters, and that [TestReconciler] does to a reconciler. Its value is
// the name of its constant.
type Hazard string

// What users do.
const (
	// TakenName puts a user's object at a child's name: before the owner exists, just before the reconciler creates the
	// child, and in place of an existing child.
	TakenName Hazard = "TakenName"

	// CopiedChild copies a child with its labels and annotations, under another name or into another namespace. A copy
	// keeps the child's ownerRefs wherever they are valid.
	CopiedChild Hazard = "CopiedChild"

	// NamesakeOwner creates a copy of the owner in another namespace, and then deletes each of the two in turn. It does
	// not apply to a cluster-scoped owner.
	NamesakeOwner Hazard = "NamesakeOwner"

	// UnwantedChild makes the edit in Scenario.Shrink, and undoes it. It does not apply if Shrink is nil.
	UnwantedChild Hazard = "UnwantedChild"

	// BackgroundDelete deletes the owner as kubectl does by default. Every child must go.
	BackgroundDelete Hazard = "BackgroundDelete"

	// ForegroundDelete deletes the owner with --cascade=foreground. Every child must go.
	ForegroundDelete Hazard = "ForegroundDelete"

	// OrphanDelete deletes the owner with --cascade=orphan. Every child must stay. If a child has an ownerRef to the
	// owner, the garbage collector may finish before the reconciler sees the "orphan" finalizer.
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
	// Crash stops the reconciler after a write, and starts a new one. The owner may be edited or deleted in between.
	Crash Hazard = "Crash"

	// LostReply lets a write succeed, and returns a timeout error for it.
	LostReply Hazard = "LostReply"

	// LaggingCache stops the cache for up to two passes, for every kind or for one.
	LaggingCache Hazard = "LaggingCache"

	// RewoundCache starts a new reconciler whose cache shows an earlier state at first, for every kind or for one.
	// That happens when a controller restarts against an API server that is behind, or when two replicas run.
	RewoundCache Hazard = "RewoundCache"

	// ConcurrentWrite has another controller add its finalizer, label and ownerRef to an object, just before the
	// reconciler writes it and when all is settled. Just before a delete, it also takes control of a child that has no
	// controller.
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
