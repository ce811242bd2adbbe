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
// stamp too. Nor does one hold a [Remote] child, a retained child, or any child of an owner
// that uses [DeleteFirst]. While an owner has such a child, Sync keeps a finalizer on the
// owner. When the owner is deleted, Sync itself deletes those that are not retained.
//
// # Data
//
// A child with [Retain] is data: it outlives its owner, and its own removal from want.
// A PersistentVolumeClaim, PersistentVolume, Namespace or CustomResourceDefinition is data
// even without the option. Such a child is not pruned while its owner lives, but it goes with
// its owner. [Claims] makes a StatefulSet's claims retained children, and [CreateFirst] guards a
// password that the data depends on. Only Config.DeleteData makes Sync delete data that it would keep.
//
// # Other options
//
// [Await] orders writes, and [DeleteFirst] orders deletions. [Into] returns an applied
// child. [Keep] leaves a child as it is, [CreateOnly] does so for one field, and [Replace]
// makes a child anew when a field can't be changed. [Adopt], [AdoptFrom] and [TakeFields] take
// over an object that already exists.
//
// # Orphaning deletes
//
// After "kubectl delete --cascade=orphan", Sync deletes no child, and each keeps its
// stamp, so an owner that is created again under the same name gets its children back.
//
// Kubernetes shows that a delete was an orphaning one for only a moment. Afterwards, the
// only sign is that the owner's dependents have lost their ownerRefs. So if Sync would
// delete a child with its owner, and no child has a ref, the owner gets a witness: an empty
// ControllerRevision with a ref to the owner, and an annotation that says so. The witness is
// in the owner's namespace, or in "default" for a cluster-scoped owner. With Config.DeleteData,
// the ref of a StatefulSet with [Claims] doesn't count here, since a user who wants only the
// data may delete that StatefulSet next.
//
// Whoever deletes the witness, or the last child that has lost its ref, removes the sign. An
// orphaning delete is then seen only by a controller that runs at the time.
//
// An owner without a witness keeps its children too if one of them lacks its ref for another
// reason, as just after a restore. An Event says so, and [Set.Strays] lists them.
//
// The garbage collector orphans only the children that it has seen. It may not have seen one that
// was created in the first minutes after an API server restart, and then deletes it with the owner,
// unless Sync removes the ref first. A retained child has no ref, and is always safe.
//
// # Permissions
//
// The controller needs get, list, watch, create, patch and delete on each kind of
// child, and get, list, watch and patch on the owners. A Set with a finalizer needs create,
// get and delete on controllerrevisions.apps, for witnesses. It lists children in all
// namespaces, unless Config.Namespaces names some. Where the
// OwnerReferencesPermissionEnforcement admission plugin is on, the controller also needs
// update on the owners' finalizers subresource. [Claims] and [Replace] name what they need besides.
package children
