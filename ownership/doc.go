// Package ownership reads and writes ownerReferences, or "refs" for short.
//
// Only a ref says who owns an object. Labels don't, because selectors overlap
// and an orphan keeps its labels. Names don't either, because an owner can be
// deleted and created again. So this package compares UIDs, and reports a
// failed lookup as an error, never as "not owned".
//
// # Setting an owner
//
// [SetController], [AddOwner] and [RemoveOwner] edit an object's refs in
// memory. They refuse a ref that the garbage collector would misread, and do
// not take over an existing object unless given [Adopt]. [RefsPatch] turns the
// edit into a patch, and [ControlledBy] tests a ref.
//
// A ref can't point to another namespace or cluster. For such an owner, use
// package hashkey.
//
// # Adopting by selector
//
// [Claim] decides, as the ReplicaSet controller does, whether an owner should
// keep, take or release an object. Before taking one, call [Confirm] to check
// that the owner still exists.
//
// # Finding an object's owners
//
// An object's chain is its controller, that controller's controller, and so on:
// for a typical pod, a ReplicaSet and then a Deployment. A [Resolver] walks the
// chain. It reads each owner through a [Getter], which [FromReader],
// [FromStore] and [FromLister] make from a client or a cache. Package
// ownershiptest has a Getter for unit tests.
//
// # Matching policies
//
// A policy is an object, such as an autoscaler, whose targetRef names a
// workload. [ParseTarget] reads a targetRef, and an [Index] finds the policy
// whose target is in a pod's chain.
package ownership
