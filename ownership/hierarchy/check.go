package hierarchy

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/names"
)

// SourceFor returns the source that should be copied to id: of the sources with
// id's kind and name that reach id's namespace, the highest. It reports false if
// there is none.
func (f *Forest) SourceFor(id names.ID) (names.ID, bool) {
	if f == nil {
		return names.ID{}, false
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	v := f.view(id.GroupKind())
	if w := v.winner(v.above(id.Namespace, id.Name), id.Namespace); w != nil {
		return v.id(w.namespace, id.Name), true
	}
	return names.ID{}, false
}

// CheckModes reports what would be overwritten if the given kinds had the given
// modes. Other kinds keep their modes. It changes nothing, and returns nil, a
// [*ConflictError], [ErrUntracked] or [ErrInvalid].
//
// For each kind that changes, it visits every namespace and the kind's sources.
func (f *Forest) CheckModes(modes map[schema.GroupKind]Mode) error {
	if f == nil {
		return errNilForest
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	if err := f.canCheck(modes); err != nil {
		return err
	}
	var conflicts []Conflict
	for kind, mode := range modes {
		before := f.view(kind)
		after := before
		after.mode = mode
		if mode == before.mode || !after.copies() {
			continue
		}
		for _, root := range f.tree.roots() {
			conflicts = append(conflicts, after.overwrites(root, before.reaches)...)
		}
	}
	return conflictError(conflicts)
}

// canCheck refuses unknown modes, and kinds whose sources the Forest doesn't know.
func (f *Forest) canCheck(modes map[schema.GroupKind]Mode) error {
	var unknown, untracked []string
	for kind, mode := range modes {
		if !mode.valid() {
			unknown = append(unknown, fmt.Sprintf("%v for %q", mode, kind))
		}
		if mode.copies() && f.modes[kind] == Ignore {
			untracked = append(untracked, fmt.Sprintf("%q", kind))
		}
	}
	slices.Sort(unknown)
	slices.Sort(untracked)
	if len(unknown) > 0 {
		return fmt.Errorf("hierarchy: %w: %s", ErrInvalid, strings.Join(unknown, ", "))
	}
	if len(untracked) > 0 {
		return fmt.Errorf("hierarchy: %s: %w", strings.Join(untracked, ", "), ErrUntracked)
	}
	return nil
}

// CheckParent reports what [Forest.SetParent] would cause to be overwritten. It
// changes nothing, and returns nil, a [*ConflictError], [ErrCycle] or [ErrInvalid].
//
// It visits the subtree that moves, its new ancestors, and the sources in both.
func (f *Forest) CheckParent(namespace, parent string) error {
	if f == nil {
		return errNilForest
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	m := move{namespace, parent}
	if changes, err := f.checkMove(m); !changes {
		return err
	}
	// A source in an ancestor that the move adds reached nothing in the subtree before.
	added := sets.New(slices.Collect(f.tree.ancestors(namespace, m))...)
	added.Delete(slices.Collect(f.tree.ancestors(namespace, move{}))...)

	isLeaf := len(f.tree.children[namespace]) == 0
	var conflicts []Conflict
	for kind := range f.modes {
		before := f.view(kind)
		nothingToLose := isLeaf && len(before.sources[namespace]) == 0
		if nothingToLose || !before.copies() {
			continue
		}
		after := before
		after.move = m
		conflicts = append(conflicts, after.overwrites(namespace, func(winner *source, to string) bool {
			return !added.Has(winner.namespace) && before.reaches(winner, to)
		})...)
	}
	return conflictError(conflicts)
}

// CheckSource reports what would be overwritten if obj were created or changed:
// the users' objects below it, or obj itself if it is new and a source above
// reaches it. It changes nothing, and returns nil, a [*ConflictError] or
// [ErrInvalid]. A terminating obj has no conflicts, so the check never holds up a
// deletion.
//
// It visits the namespaces above and below obj's.
func (f *Forest) CheckSource(kind schema.GroupKind, obj metav1.Object) error {
	if f == nil {
		return errNilForest
	}
	if err := objmeta.Check(obj); err != nil {
		return malformed(obj, err)
	}
	if err := checkIdentity(kind, obj); err != nil || obj.GetDeletionTimestamp() != nil {
		return err
	}
	if _, err := objmeta.Finalizers(obj); err != nil {
		return malformed(obj, err)
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	v := f.view(kind)
	if !v.copies() {
		return nil
	}
	namespace, name := obj.GetNamespace(), obj.GetName()
	above, before, after := v.above(namespace, name), v.sources[namespace][name], newSource(obj)

	var conflicts []Conflict
	if before == nil {
		if w := v.winner(above, namespace); w != nil {
			conflicts = append(conflicts, v.conflict(name, w.namespace, namespace))
		}
	}
	candidates := append(above, after)
	for below, depth := range f.tree.subtree(namespace) {
		if depth == 0 || v.sources[below][name] == nil || v.winner(candidates, below) != after {
			continue
		}
		if before == nil || !v.reaches(before, below) {
			conflicts = append(conflicts, v.conflict(name, namespace, below))
		}
	}
	return conflictError(conflicts)
}

func malformed(obj metav1.Object, cause error) error {
	return fmt.Errorf("hierarchy: %w: source %s: %w", ErrInvalid, objmeta.Describe(obj), cause)
}
