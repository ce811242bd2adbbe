package hierarchy_test

import (
	"errors"
	"maps"
	"slices"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership/hierarchy"
)

// model is a cluster in plain maps, in which objects really are copied down.
type model struct {
	parents map[string]string
	modes   map[schema.GroupKind]hierarchy.Mode
	sources map[names.ID]*metav1.ObjectMeta
}

func newModel() model {
	return model{map[string]string{}, map[schema.GroupKind]hierarchy.Mode{}, map[names.ID]*metav1.ObjectMeta{}}
}

func (m model) setMode(kind schema.GroupKind, mode hierarchy.Mode) {
	if m.modes[kind] = mode; mode == hierarchy.Ignore {
		maps.DeleteFunc(m.sources, func(id names.ID, _ *metav1.ObjectMeta) bool { return id.GroupKind() == kind })
	}
}

// deleteNamespace deletes what is stored in a namespace. A child's parent is stored in the child.
func (m model) deleteNamespace(namespace string) {
	delete(m.parents, namespace)
	maps.DeleteFunc(m.sources, func(id names.ID, _ *metav1.ObjectMeta) bool { return id.Namespace == namespace })
}

func (m model) clone() model {
	return model{maps.Clone(m.parents), maps.Clone(m.modes), maps.Clone(m.sources)}
}

func (m model) ancestors(namespace string) (all []string) {
	for p := m.parents[namespace]; p != ""; p = m.parents[p] {
		all = append(all, p)
	}
	return all
}

// selects is the filter. A source can skip one namespace, the subtree below
// another, or one mode.
func selects(source metav1.Object, mode hierarchy.Mode, namespace string, ancestors []string) bool {
	skip := source.GetLabels()
	return skip["namespace"] != namespace && skip["mode"] != mode.String() && !slices.Contains(ancestors, skip["below"])
}

func newFilteredForest() *hierarchy.Forest {
	return hierarchy.New(hierarchy.WithFilter(func(_ schema.GroupKind, source metav1.Object, to hierarchy.Destination) bool {
		return selects(source, to.Mode(), to.Namespace, slices.Collect(to.Ancestors()))
	}))
}

func copying(mode hierarchy.Mode) bool { return mode == hierarchy.Propagate || mode == hierarchy.OptIn }

// propagate copies each source down, the deepest first, so that the highest
// one's copy remains. It returns where each copy is from, and every write.
func (m model) propagate() (copies map[names.ID]names.ID, writes map[hierarchy.Conflict]bool) {
	copies, writes = map[names.ID]names.ID{}, map[hierarchy.Conflict]bool{}
	var copyDown func(source names.ID, from string)
	copyDown = func(source names.ID, from string) {
		for child, parent := range m.parents {
			if parent != from {
				continue
			}
			if to := in(child, source); selects(m.sources[source], m.modes[source.GroupKind()], child, m.ancestors(child)) {
				copies[to], writes[hierarchy.Conflict{Source: source, Overwritten: to}] = source, true
			}
			copyDown(source, child)
		}
	}
	deepestFirst := func(a, b names.ID) int { return len(m.ancestors(b.Namespace)) - len(m.ancestors(a.Namespace)) }
	for _, id := range slices.SortedFunc(maps.Keys(m.sources), deepestFirst) {
		if obj := m.sources[id]; copying(m.modes[id.GroupKind()]) && obj.Finalizers == nil && obj.DeletionTimestamp == nil {
			copyDown(id, id.Namespace)
		}
	}
	return copies, writes
}

// newConflicts lists users' objects that end up overwritten by a source that did not write there before.
func newConflicts(before, after model) (conflicts []hierarchy.Conflict) {
	_, wrote := before.propagate()
	copies, _ := after.propagate()
	for to, from := range copies {
		c := hierarchy.Conflict{Source: from, Overwritten: to}
		if stood := before.sources[to] != nil && wrote[c]; after.sources[to] != nil && !stood {
			conflicts = append(conflicts, c)
		}
	}
	slices.SortFunc(conflicts, func(a, b hierarchy.Conflict) int { return a.Overwritten.Compare(b.Overwritten) })
	slices.SortStableFunc(conflicts, func(a, b hierarchy.Conflict) int { return a.Source.Compare(b.Source) })
	return conflicts
}

func conflictsOf(t require.TestingT, err error) []hierarchy.Conflict {
	var conflict *hierarchy.ConflictError
	if errors.As(err, &conflict) {
		return conflict.Conflicts
	}
	require.NoError(t, err)
	return nil
}
