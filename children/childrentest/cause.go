package childrentest

// A cause is a mistake in a reconciler. One cause can show as several problems, under several hazards. The texts are
// for a reader who knows controller-runtime, and not this library.
type cause struct {
	title  string // one line of the summary
	advice string
}

// Causes of harm to other people's objects.
var (
	trustsName = &cause{"It takes whatever has a child's name for that child.",
		"Before you update or delete an object, check that it has your ownerRef, or a mark that you set when you created it. " +
			"If it has not, leave it alone and return an error. controllerutil.CreateOrUpdate and an apply make no such check."}
	trustsLabels = &cause{"It takes whatever has its children's labels for a child.",
		"Anybody can set a label, and a copy of a child has its ownerRef too. " +
			"Record each child's own namespace and name in an annotation, and leave alone an object that lacks it or names another."}
	trustsCopy = &cause{"It takes a user's copy of a child for a child.",
		"Labels and ownerRefs are copied with an object. " +
			"Record each child's own namespace and name in an annotation, and leave alone an object whose annotation names another."}
	confusesOwners = &cause{"It mixes up two owners that have the same name in different namespaces.",
		"Put the owner's namespace in the labels by which you find its children. " +
			"Take no child of another owner, and delete a shared child only with its last owner."}
	confusesSiblings = &cause{"It mixes up two owners in one namespace.",
		"Put the owner's whole name in its children's names and labels, and don't find children by the start of a name. " +
			"Take no child of another owner, and delete a shared child only with its last owner."}
	takesClaims = &cause{"It deletes the claims of somebody else's StatefulSet.",
		"A claim gets its name and labels from its StatefulSet, so they don't show whose it is. " +
			"Leave the claims alone if the StatefulSet of that name is not yours."}
	harmsInput = &cause{"It changes or deletes an object that it was only given.",
		"Don't delete an object of Scenario.Objects, or give it an ownerRef, which has it deleted with the owner."}
	writesBlindly = &cause{"It writes or deletes an object that has changed since it was read.",
		"Make such a write fail. Delete with client.Preconditions, and patch with client.MergeFromWithOptimisticLock. " +
			"Put the resourceVersion that you read in an apply, and use Create if you found nothing."}
	assignsMarks = &cause{"It removes other controllers' labels, annotations, finalizers or ownerRefs.",
		"Add and remove your own entries, and don't assign the whole map or list."}
	deletesOwner = &cause{"It deletes its owner.",
		"The owner is the user's. If it deletes itself once it has finished, keep it from finishing in this Scenario."}
	revivesOwner = &cause{"It creates its owner again after the owner has gone.",
		"An apply creates an object that is missing, and a cache can still show an owner that has gone. " +
			"Write the owner with an update or a patch, or put its UID in the apply."}
)

// Causes of lost children.
var (
	deletesWanted = &cause{"It deletes a child that is still wanted.",
		"Update a child in place, and replace it only to change an immutable field. " +
			"While you wait for something else, such as a Job, keep the child among those that you don't prune."}
	deletesWhenStale = &cause{"It loses a child when its cache is out of date.",
		"Before you delete a child or change its ownerRef, read the owner with the manager's GetAPIReader. " +
			"Go on only if its UID and resourceVersion are those that the cache gave."}
	undoesWrite = &cause{"It deletes a child after a pass that was cut short.",
		"A write that returns an error may have happened. Undo nothing: return the error, and let the next pass read what is there."}
	deletesOnRefusal = &cause{"It deletes a child when a write fails.",
		"An API server that is busy or restarting refuses writes that are right. Return the error, and let the next pass try again. " +
			"Replace a child only if the error says that a field is immutable."}
	deletesRestored = &cause{"It deletes a child that was restored from a backup.",
		"UIDs, ownerRefs and status don't survive a restore. " +
			"Mark each child with its owner's namespace and name, and put the ownerRef back on a marked child that has none."}
	wrongRef = &cause{"It gives a child an ownerRef that has the garbage collector delete it.",
		"An ownerRef needs the UID of a live object that is in the child's namespace or is cluster-scoped. " +
			"For a child elsewhere, put a finalizer on the owner instead."}
	deletesOrphans = &cause{"It loses children that the user kept with --cascade=orphan.",
		`Delete no child if the owner has the "orphan" finalizer, or if a child has lost its ownerRef to the terminating owner. ` +
			"Add no ownerRef to a terminating owner. " +
			"If no child has an ownerRef, give the owner an empty object that has one."}
	retainsWithRef = &cause{"It leaves an ownerRef on a child that must outlive the owner.",
		"Never give such a child an ownerRef. " +
			"Removing it in a finalizer is too late: with --cascade=foreground the garbage collector does not wait for finalizers."}
	deletesRetained = &cause{"It deletes a child that must be retained.",
		"Record on the child that it is retained, and check that before every delete."}
	usesOldPolicy = &cause{"It deletes data by a policy that the user has since changed.",
		"Go by the owner as it is when you delete, and not by what an earlier pass recorded. " +
			"An ownerRef is such a record, and so is a StatefulSet's persistentVolumeClaimRetentionPolicy. " +
			"Give the data no ownerRef, leave that policy at Retain, and delete the data yourself, behind a finalizer."}
	leavesToPolicy = &cause{"It lets a StatefulSet's retention policy delete claims that must stay.",
		"With a persistentVolumeClaimRetentionPolicy of Delete, claims go when their StatefulSet is deleted or scaled down, even for a moment. " +
			"Replace such a set only by an orphaning delete, and read the owner with the manager's GetAPIReader before you lower its replicas. " +
			"Or leave that policy at Retain, and delete the claims yourself."}
	rerunsJob = &cause{"It runs a Job again that has already succeeded.",
		"Record the success on the owner before you delete the Job. " +
			"Before you create the Job, read the owner with the manager's GetAPIReader, since the cache may lack that record."}
)

// Causes of leaks, and of work that is never done.
var (
	neverPrunes = &cause{"It keeps a child that the owner no longer wants.",
		"List the owner's children on each pass, and delete those that are no longer wanted. " +
			"If this child stays on purpose, say so with Scenario.Retained."}
	duplicates = &cause{"It creates a child twice, and keeps both.",
		"A cache may lack a child that was just created. Give the child a fixed name, or delete the surplus on a later pass."}
	holdsNothing = &cause{"It has a child that neither an ownerRef nor a finalizer cleans up.",
		"Give the child an ownerRef. Where none is valid, as across namespaces, add a finalizer to the owner before you create the child. " +
			"If this child stays on purpose, say so with Scenario.Retained."}
	releasesEarly = &cause{"It removes its finalizer while a child is left.",
		"Delete each child that has no ownerRef before you remove the finalizer. " +
			"Find the children with a list, since the owner's present spec may not name them all. " +
			"If this child stays on purpose, say so with Scenario.Retained."}
	releasesWhenStale = &cause{"It removes its finalizer too early when its cache is out of date.",
		"A cache may lack a child that was just created. List the children with the manager's GetAPIReader before you remove the finalizer."}
	createsForGone = &cause{"It creates a child for an owner that has been deleted.",
		"Before you create a child that has no ownerRef, read the owner with the manager's GetAPIReader. " +
			"Go on only if it has the same UID and no deletionTimestamp."}
	createsWhileDeleting = &cause{"It creates children while the owner is being deleted.",
		"Create nothing for an owner that has a deletionTimestamp."}
	keepsFinalizer = &cause{"It never lets a deletion finish.",
		"Remove your finalizers from the owner and from its children. " +
			"Don't wait for a child that has an ownerRef: it goes only after the owner. " +
			"If the finalizer is another controller's, remove it in Scenario.Advance."}
	givesUp = &cause{"It never creates a child that is missing.",
		"Decide on each pass from what is in the cluster, and not from the owner's status or from what the process remembers."}
	losesRef = &cause{"It does not take back a child whose ownerRef is missing or out of date.",
		"OwnerRefs don't survive a restore or an orphaning delete, and a new owner of the same name has a new UID. " +
			"Mark each child with its owner's namespace and name, and set the ownerRef on each marked child."}
	neverUpdates = &cause{"It leaves a child out of date.",
		"Compare each child with what is wanted on every pass, and update it. " +
			"If this field is set only at creation, leave it out of the Scenario's edits."}
	lacksSetUp = &cause{"It fails although nothing disturbs it, so the Scenario may lack something.",
		"Put all that the reconciler reads in Scenario.Objects, and its kinds in Scenario.Scheme. " +
			"Give its field indexes in Scenario.Index, and the defaults that it relies on in Scenario.Default. " +
			"Play the controllers that it waits for in Scenario.Advance."}
	neverRecovers = &cause{"It gets into a state in which every pass fails.",
		"Handle this error. A child may exist before you create it, and may be gone before you read or delete it."}
	crashes = &cause{"It panics.",
		"Return an error instead. If the reconciler relies on a schema's or a webhook's defaults, set them in Scenario.Default."}
	waits = &cause{"It waits inside Reconcile.",
		"Return instead, and ask for a requeue. If it waits for another controller, play that one in Scenario.Advance."}
)

// Causes of needless writes.
var (
	loops = &cause{"It changes something on every pass.",
		"Write only when an object differs from what is wanted, and keep counters and the time out of it."}
	alwaysWrites = &cause{"It writes when nothing has changed.",
		"Compare before you write, and send nothing if the object is already as wanted."}
	writesFromMemory = &cause{"It writes after each restart.",
		"Decide whether to write from what is in the cluster, and not from what the process remembers or generates."}
)
