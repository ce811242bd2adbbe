// Package labels changes a controller's labels and annotations without
// disturbing anyone else's. No function writes to a map that it was given.
//
// Import it as kinlabels in a file that also uses apimachinery's labels package.
//
// # Keys that come and go
//
// A controller that replaces an object's labels erases other writers' keys, and
// they write them back for ever. One that merges keeps those keys, but never
// removes a key that it no longer wants. A [Tracker] records which keys it set,
// and updates and removes only those. For a pod template, add [RecordOn].
//
// # Keys that never go
//
// [Merge] and [Without] edit a map, and [MergeInto] edits an object. They keep
// no record.
//
// # Keys from a parent
//
// Copying a parent's labels to a child also copies the keys by which tools such
// as Helm and Argo CD decide what to prune. [Inherit] leaves those out.
//
// # Stamps
//
// A stamp is the annotation in which package hashkey names an object's owner. It
// comes with a label of the same key. Stamps and records describe one particular
// object, so Inherit, MergeInto and a Tracker never copy or overwrite them.
package labels
