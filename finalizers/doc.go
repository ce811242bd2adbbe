// Package finalizers adds and removes a controller's finalizer without
// disturbing anyone else's.
//
// An object's finalizers are one list that many controllers write. Assigning to
// the list drops their entries, and reordering it causes a write on every
// restart. A merge patch made from a stale read undoes the changes made since.
//
// # On an object
//
// [Finalizer.Phase] says what a reconcile should do next. [Finalizer.AddPatch]
// and [Finalizer.RemovePatch] make a [Patch] that the API server refuses if the
// object has changed. [Finalizer.Add] and [Finalizer.Remove] change an object
// in memory. [Formerly] renames a finalizer safely.
//
// # On a list
//
// [Merge] and [Without] work on plain lists of names.
//
// Nothing here writes to a slice that it was given, so an object may share its
// finalizers with an informer's cache.
package finalizers
