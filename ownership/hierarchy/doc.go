// Package hierarchy reports whether a change to a tree of namespaces would
// overwrite a user's object.
//
// It is for a controller that propagates objects: it copies an object that a
// user created, called a source, into every namespace below the source's own.
// If several ancestors have a source of one kind and name, the highest one wins.
// If a user has an object of that name in a lower namespace, the copy
// overwrites it. That is a conflict.
//
// A [Forest] holds the trees and the sources. Informers keep it current, and a
// validating webhook asks it about each change that can cause a conflict:
//
//   - A kind's [Mode] changes: [Forest.CheckModes], later [Forest.SetMode].
//   - A namespace gets a new parent: [Forest.CheckParent], later [Forest.SetParent].
//   - A source is created or changed: [Forest.CheckSource], later [Forest.SetSource].
//
// The webhook can return a check's error as its denial. A check reports only new
// conflicts, so an existing conflict blocks neither unrelated changes nor its
// own repair.
package hierarchy
