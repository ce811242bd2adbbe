package hierarchy_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"

	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership/hierarchy"
)

var (
	allNamespaces = []string{"a", "b", "c", "d", "e", "f"}
	allParents    = append([]string{""}, allNamespaces...)
	allKinds      = []schema.GroupKind{secret, role}
	allModes      = []hierarchy.Mode{hierarchy.Propagate, hierarchy.OptIn, hierarchy.Remove, hierarchy.Ignore}

	anyNamespace = rapid.SampledFrom(allNamespaces)
	anyParent    = rapid.SampledFrom(allParents)
	anyKind      = rapid.SampledFrom(allKinds)
	anyMode      = rapid.SampledFrom(slices.Concat(allModes[:3], allModes))
	anyID        = rapid.Custom(func(t *rapid.T) names.ID {
		name := rapid.SampledFrom([]string{"x", "x", "y"}).Draw(t, "name")
		return names.IDOf(anyKind.Draw(t, "kind"), object(anyNamespace.Draw(t, "namespace"), name))
	})
)

func drawSource(t *rapid.T, id names.ID) *metav1.ObjectMeta {
	obj := object(id.Namespace, id.Name)
	switch rapid.IntRange(0, 8).Draw(t, "variety") {
	case 2, 3:
		obj.Labels = map[string]string{"mode": rapid.SampledFrom([]string{"OptIn", "Propagate"}).Draw(t, "skips")}
	case 5:
		obj.Labels = map[string]string{"namespace": anyNamespace.Draw(t, "skips")}
	case 6:
		obj.Labels = map[string]string{"below": anyNamespace.Draw(t, "skips")}
	case 7:
		obj.Finalizers = []string{"example.com/hold"}
	case 8:
		obj.DeletionTimestamp = deleted
	}
	return obj
}

// history makes random changes to a Forest and to a model of its cluster.
type history struct {
	forest *hierarchy.Forest
	now    model
	// checked is given each check's result, and the cluster after the change.
	checked func(t *rapid.T, check string, after model, err error)
}

func (h *history) setParent(t *rapid.T) {
	child, parent := anyNamespace.Draw(t, "child"), anyParent.Draw(t, "parent")
	if child == parent || slices.Contains(h.now.ancestors(parent), child) {
		require.ErrorIs(t, h.forest.CheckParent(child, parent), hierarchy.ErrCycle)
		require.ErrorIs(t, h.forest.SetParent(child, parent), hierarchy.ErrCycle)
		return
	}
	after := h.now.clone()
	after.parents[child] = parent
	h.checked(t, "CheckParent", after, h.forest.CheckParent(child, parent))
	require.NoError(t, h.forest.SetParent(child, parent))
	h.now = after
}

func (h *history) setModes(t *rapid.T) {
	modes, after, untracked := rapid.MapOf(anyKind, anyMode).Draw(t, "modes"), h.now.clone(), false
	for kind, mode := range modes {
		if copying(mode) && h.now.modes[kind] == hierarchy.Ignore {
			untracked = true
		}
		after.setMode(kind, mode)
	}
	if err := h.forest.CheckModes(modes); untracked {
		require.ErrorIs(t, err, hierarchy.ErrUntracked)
	} else {
		h.checked(t, "CheckModes", after, err)
	}
	for kind, mode := range modes {
		h.forest.SetMode(kind, mode)
	}
	h.now = after
}

func (h *history) setSource(t *rapid.T) {
	id, after := anyID.Draw(t, "id"), h.now.clone()
	obj := drawSource(t, id)
	after.sources[id] = obj
	if err := h.forest.CheckSource(id.GroupKind(), obj); obj.DeletionTimestamp != nil {
		require.NoError(t, err)
	} else {
		h.checked(t, "CheckSource", after, err)
	}
	h.forest.SetSource(id.GroupKind(), obj)
	h.now = after
}

func (h *history) delete(t *rapid.T) {
	id := anyID.Draw(t, "id")
	if rapid.Bool().Draw(t, "only the source") {
		h.forest.DeleteSource(id)
		delete(h.now.sources, id)
	} else {
		h.forest.DeleteNamespace(id.Namespace)
		h.now.deleteNamespace(id.Namespace)
	}
}

func (h *history) run(t *rapid.T, invariant func(*rapid.T)) {
	// Start from a cluster that has something to collide with.
	for range 4 {
		for _, change := range []func(*rapid.T){h.setModes, h.setParent, h.setSource, h.setSource, h.setSource} {
			change(t)
		}
	}
	t.Repeat(map[string]func(*rapid.T){
		"parent": h.setParent, "modes": h.setModes, "source": h.setSource, "delete": h.delete, "": invariant,
	})
}

func TestChecksAgreeWithRealPropagation(t *testing.T) {
	conflicts := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		h := &history{forest: newFilteredForest(), now: newModel()}
		h.checked = func(t *rapid.T, check string, after model, err error) {
			require.Empty(t, cmp.Diff(newConflicts(h.now, after), conflictsOf(t, err)), check)
			conflicts[check] += len(conflictsOf(t, err))
		}
		h.run(t, func(t *rapid.T) {
			copies, _ := h.now.propagate()
			for source := range h.now.sources {
				for _, namespace := range allNamespaces {
					id := in(namespace, source)
					want, wantOK := copies[id]
					if got, ok := h.forest.SourceFor(id); got != want || ok != wantOK {
						t.Fatalf("SourceFor(%s) = %s, %t; want %s", id, got, ok, want)
					}
				}
			}
		})
	})
	for _, check := range []string{"CheckParent", "CheckModes", "CheckSource"} {
		require.Greater(t, conflicts[check], 50, "too few conflicts of %s were drawn to prove much", check)
	}
}

func TestAForestAnswersAsARestartedOneWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := &history{forest: newFilteredForest(), now: newModel(), checked: func(*rapid.T, string, model, error) {}}
		h.run(t, func(*rapid.T) {})

		// After a restart, informers list the cluster in any order.
		restarted := newFilteredForest()
		var events []func()
		for _, child := range allNamespaces {
			events = append(events, func() { require.NoError(t, restarted.SetParent(child, h.now.parents[child])) })
		}
		for _, kind := range allKinds {
			if mode := h.now.modes[kind]; mode != hierarchy.Ignore {
				events = append(events, func() { restarted.SetMode(kind, mode) })
			}
		}
		for _, id := range slices.SortedFunc(maps.Keys(h.now.sources), names.ID.Compare) {
			events = append(events, func() { restarted.SetSource(id.GroupKind(), h.now.sources[id]) })
		}
		for _, event := range rapid.Permutation(events).Draw(t, "order") {
			event()
		}
		require.Empty(t, cmp.Diff(answers(restarted), answers(h.forest)))

		// This brings out any source that an ignored kind wrongly kept.
		for _, kind := range allKinds {
			restarted.SetMode(kind, hierarchy.Remove)
			h.forest.SetMode(kind, hierarchy.Remove)
		}
		require.Empty(t, cmp.Diff(answers(restarted), answers(h.forest)))
	})
}

// answers asks f every question about the test's namespaces, kinds and names.
// It leaves out the answers that are nil.
func answers(f *hierarchy.Forest) map[string]string {
	all := map[string]string{}
	add := func(err error, question ...any) {
		if err != nil {
			all[fmt.Sprintln(question...)] = err.Error()
		}
	}
	for _, kind := range allKinds {
		for _, mode := range allModes {
			add(f.CheckModes(map[schema.GroupKind]hierarchy.Mode{kind: mode}), "CheckModes", kind, mode)
		}
	}
	for _, namespace := range allNamespaces {
		for _, parent := range allParents {
			add(f.CheckParent(namespace, parent), "CheckParent", namespace, parent)
		}
		for _, kind := range allKinds {
			for _, obj := range []metav1.Object{object(namespace, "x"), object(namespace, "y")} {
				id := names.IDOf(kind, obj)
				add(f.CheckSource(kind, obj), "CheckSource", id)
				if source, ok := f.SourceFor(id); ok {
					all["SourceFor "+id.String()] = source.String()
				}
			}
		}
	}
	return all
}
