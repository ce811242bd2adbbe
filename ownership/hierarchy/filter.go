package hierarchy

import (
	"iter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Option configures a [Forest].
type Option interface{ option() }

type filter func(kind schema.GroupKind, source metav1.Object, to Destination) bool

func (filter) option() {}

// WithFilter limits where sources go: a source is copied to a namespace below it
// only if reaches returns true. If there are several filters, all must return
// true. Each destination is decided separately, so excluding a namespace does not
// exclude the namespaces below it.
//
// A filter is called for kinds in [Propagate] and in [OptIn]. It should read the
// mode from [Destination.Mode] and the tree from [Destination.Ancestors], which
// show the change being checked. No check covers a change to anything else that
// a filter reads, such as a namespace's labels.
//
// The Forest is locked during the call, so reaches must not call its methods.
func WithFilter(reaches func(kind schema.GroupKind, source metav1.Object, to Destination) bool) Option {
	return filter(reaches)
}

// Destination is a namespace that a filter is asked about. A check may ask twice:
// about the namespace as it would be after the change, and, to see whether a
// conflict is new, about the namespace as it is now.
type Destination struct {
	Namespace string

	tree *tree
	move move
	mode Mode
}

// Mode returns the mode that the source's kind has in the state being asked
// about. During a filter's call it is [Propagate] or [OptIn].
func (d Destination) Mode() Mode { return d.mode }

// Ancestors yields the namespaces above d, nearest first. Use it only during
// the filter's call.
func (d Destination) Ancestors() iter.Seq[string] {
	if d.tree == nil {
		return func(func(string) bool) {}
	}
	return d.tree.ancestors(d.Namespace, d.move)
}
