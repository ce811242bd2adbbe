// Package hashkey ties children to an owner where an ownerRef can't: across
// namespaces, scopes and clusters.
//
// The usual way is a label that holds a hash of the owner's name. When two hashes
// collide, each owner's reconcile deletes the other's children. When a user
// copies a child with its labels, the controller deletes the copy as an orphan.
//
// A [Marker] uses such a label only to list candidates. An annotation, called
// the stamp, decides which of them are children. The stamp holds the owner's
// full ID and the child's own namespace and name. Together, the label and the
// stamp are an object's marks.
//
// # Reconciling
//
//  1. [Gather] reads what exists.
//  2. [NewPlan] sorts it into what to create, keep, delete, leave and report.
//  3. [Marker.Stamp] marks each child that you create or keep.
//
// The children module does all three for controller-runtime.
//
// # Reading marks
//
// [Marker.Check] says whether an object is an owner's child, and [Find] returns
// all of an owner's children. [Marker.Owner] goes from a child to its owner, and
// [Stamps] lists the stamps of every Marker.
//
// A stamp guards against accidents. It does not authorise anything: whoever can
// edit an object can forge its stamp.
//
// A stamp holds no UID, so that it survives a restore from backup. So if a user
// saves a child and later creates it again under the same name, the new object
// passes for the child, and can be updated or deleted. To keep such an object,
// give it another name, or remove the Marker's label and annotation from it.
//
// # Migrating
//
// [WithLegacy] moves a running controller from an earlier labelling scheme to a
// Marker. Package karmada, below this one, has Karmada's schemes.
//
// # Hashing a spec
//
// [Content] hashes a spec, so that a controller can tell when to roll out.
package hashkey
