// Package children keeps the objects that a controller-runtime reconciler
// creates for an owner. One call to [Set.Sync] creates them, updates them,
// deletes those that are no longer wanted, and cleans up after a deleted owner:
//
//	_, err := set.Sync(ctx, cache,
//		children.Update(config, func() error { config.Data = cache.Spec.Config; return nil }),
//		children.Apply(statefulSet(cache)))
//
// Sync does not overwrite or delete an object that it can't prove is the
// owner's, such as a user's object at a child's name, or a user's copy of a child
// under another name.
//
// # How a child is marked
//
// Every child gets a stamp: an annotation that names both the owner and the
// child, with a label to find it by (see package hashkey). Where Kubernetes
// allows one, a child also gets a controller ownerRef, and the garbage collector
// deletes it with its owner. If a child loses one of the two marks, Sync restores
// it from the other.
//
// No ownerRef can hold a namespaced owner's child in another namespace, its
// cluster-scoped child, a [Shared] child, or a child that has another owner's
// stamp too. Nor does one hold a [Remote] child, or one with [Retain] or
// [DeleteFirst]. While an owner has such a child, Sync keeps a finalizer on the
// owner, and deletes the child itself.
//
// # Children with state
//
// [Retain] keeps a child's data after its owner has gone, and [DeleteFirst] orders
// deletions. [Await] orders writes, and [Into] returns an applied child. [Keep]
// leaves a child as it is, [CreateOnly] does so for one field, and [Replace] makes a
// child anew when a field can't be changed.
//
// # Orphaning deletes
//
// After "kubectl delete --cascade=orphan", Sync deletes no child, and each keeps its
// stamp, so an owner that is created again under the same name gets its children
// back. The garbage collector may still delete a child with an ownerRef that it has
// not seen yet, such as one created in the first minutes after an API server restart.
// Wait before you delete such an owner, or use Retain(true), whose children have no ownerRef.
//
// Kubernetes shows that a delete was an orphaning one for only a moment. A
// controller that runs with [Set.Watch] sees that moment. A controller that was
// down, or had lost its connection, can tell afterwards only because a child has
// lost its ownerRef. Each Set looks only at its own children. If none had an ownerRef,
// the delete looks like an ordinary one, and the children are deleted. To avoid that,
// give each owner an ordinary child in its own namespace, or remove the Set's finalizer
// by hand before you delete the owner.
//
// If a child lacks its ownerRef for another reason when the owner is deleted, as
// just after a restore, Sync also keeps the children. [Set.Strays] lists them.
//
// # Permissions
//
// The controller needs get, list, watch, create, update, patch and delete on
// each kind of child, and get, list, watch and patch on the owners. Where the
// OwnerReferencesPermissionEnforcement admission plugin is on, it also needs
// update on the owners' finalizers subresource. A Set with a finalizer lists
// children in all namespaces, unless Config.Namespaces names some.
package children
