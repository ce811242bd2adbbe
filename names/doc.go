// Package names gives objects names that are valid and don't collide.
//
// A name made by joining strings can turn out too long, start with a digit, or
// equal the name made for another parent, as with "red-fox"+"den" and
// "red"+"fox-den". Some names are accepted and fail later: a StatefulSet with a
// name of 54 characters creates no pods.
//
// # Making names
//
// A [Rule] is what the names of some kind must satisfy. [For] returns the rule
// for a kind. A rule checks names with [Rule.Validate], and makes them:
//
//   - [Rule.Child] names an object after its parent object.
//   - [Rule.Join] names an object after any strings.
//   - [Rule.Fit] keeps a name if it is valid, and repairs it otherwise.
//
// The same input gives the same name in every release.
//
// # Identifying objects
//
// An [ID] is an object's group, kind, namespace and name. kinship's other
// packages use IDs to refer to owners.
package names
