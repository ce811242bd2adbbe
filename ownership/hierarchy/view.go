package hierarchy

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/names"
)

// view works out where the sources of one kind are copied. A check compares the
// view of the Forest as it stands with a copy that has another mode or a move.
type view struct {
	forest  *Forest
	kind    schema.GroupKind
	sources sourceSet
	mode    Mode
	move    move
}

func (f *Forest) view(kind schema.GroupKind) view {
	return view{forest: f, kind: kind, sources: f.sources[kind], mode: f.modes[kind]}
}

// copies reports whether any source could be copied.
func (v *view) copies() bool {
	if v.mode == OptIn {
		return len(v.forest.filters) > 0
	}
	return v.mode == Propagate
}

// reaches reports whether s would be copied to a namespace below it, if no
// higher source were.
func (v *view) reaches(s *source, namespace string) bool {
	if !v.copies() || !s.propagates {
		return false
	}
	to := Destination{Namespace: namespace, tree: &v.forest.tree, move: v.move, mode: v.mode}
	for _, reaches := range v.forest.filters {
		if !reaches(v.kind, s.obj, to) {
			return false
		}
	}
	return true
}

// winner returns the first of candidates that reaches namespace, or nil.
func (v *view) winner(candidates []*source, namespace string) *source {
	for _, s := range candidates {
		if v.reaches(s, namespace) {
			return s
		}
	}
	return nil
}

// ancestors returns the namespaces above namespace, highest first.
func (v *view) ancestors(namespace string) []string {
	ancestors := slices.Collect(v.forest.tree.ancestors(namespace, v.move))
	slices.Reverse(ancestors)
	return ancestors
}

// above returns the propagating sources of one name above namespace, highest first.
func (v *view) above(namespace, name string) []*source {
	var found []*source
	for ancestor := range v.forest.tree.ancestors(namespace, v.move) {
		if s := v.sources[ancestor][name]; s != nil && s.propagates {
			found = append(found, s)
		}
	}
	slices.Reverse(found)
	return found
}

// overwrites returns the conflicts in top's subtree, except those whose winning
// source reached the same namespace before the change.
func (v *view) overwrites(top string, reachedBefore func(winner *source, namespace string) bool) []Conflict {
	path := lineage{sources: v.sources, candidates: map[string][]*source{}}
	ancestors := v.ancestors(top)
	for _, ancestor := range ancestors {
		path.push(ancestor)
	}
	var conflicts []Conflict
	for namespace, depth := range v.forest.tree.subtree(top) {
		path.truncate(len(ancestors) + depth)
		for name := range v.sources[namespace] {
			if w := v.winner(path.candidates[name], namespace); w != nil && !reachedBefore(w, namespace) {
				conflicts = append(conflicts, v.conflict(name, w.namespace, namespace))
			}
		}
		if len(v.forest.tree.children[namespace]) > 0 {
			path.push(namespace)
		}
	}
	return conflicts
}

func (v *view) conflict(name, from, to string) Conflict {
	return Conflict{Source: v.id(from, name), Overwritten: v.id(to, name)}
}

func (v *view) id(namespace, name string) names.ID {
	return names.ID{Group: v.kind.Group, Kind: v.kind.Kind, Namespace: namespace, Name: name}
}

// lineage is the namespaces above the one that a depth-first walk has reached.
type lineage struct {
	sources    sourceSet
	namespaces []string
	candidates map[string][]*source // their propagating sources by name, highest first
}

func (l *lineage) push(namespace string) {
	l.namespaces = append(l.namespaces, namespace)
	for name, s := range l.sources[namespace] {
		if s.propagates {
			l.candidates[name] = append(l.candidates[name], s)
		}
	}
}

// truncate keeps the n highest namespaces.
func (l *lineage) truncate(n int) {
	for _, namespace := range l.namespaces[n:] {
		for name, s := range l.sources[namespace] {
			if s.propagates {
				l.candidates[name] = l.candidates[name][:len(l.candidates[name])-1]
			}
		}
	}
	l.namespaces = l.namespaces[:n]
}
