package hierarchy

import (
	"iter"

	"k8s.io/apimachinery/pkg/util/sets"
)

// tree holds the links between namespaces. A namespace without a parent or a
// child has no entry.
type tree struct {
	parents  map[string]string
	children map[string]sets.Set[string]
}

// move is a change of parent that a check supposes. The zero move changes nothing.
type move struct{ namespace, parent string }

func (t *tree) setParent(namespace, parent string) {
	if old, ok := t.parents[namespace]; ok {
		delete(t.parents, namespace)
		if t.children[old].Delete(namespace).Len() == 0 {
			delete(t.children, old)
		}
	}
	if parent == "" {
		return
	}
	if t.parents == nil {
		t.parents, t.children = map[string]string{}, map[string]sets.Set[string]{}
	}
	if t.children[parent] == nil {
		t.children[parent] = sets.New[string]()
	}
	t.parents[namespace] = parent
	t.children[parent].Insert(namespace)
}

// ancestors yields the namespaces that would be above namespace after m, nearest first.
func (t *tree) ancestors(namespace string, m move) iter.Seq[string] {
	return func(yield func(string) bool) {
		for n := namespace; ; {
			if n == m.namespace {
				n = m.parent
			} else {
				n = t.parents[n]
			}
			if n == "" || !yield(n) {
				return
			}
		}
	}
}

// subtree yields top and every namespace below it, depth first, each with its
// distance from top.
func (t *tree) subtree(top string) iter.Seq2[string, int] {
	type visit struct {
		namespace string
		depth     int
	}
	return func(yield func(string, int) bool) {
		for stack := []visit{{top, 0}}; len(stack) > 0; {
			v := stack[len(stack)-1]
			stack = stack[:len(stack)-1]
			if !yield(v.namespace, v.depth) {
				return
			}
			for child := range t.children[v.namespace] {
				stack = append(stack, visit{child, v.depth + 1})
			}
		}
	}
}

// roots returns the namespaces that have children and no parent.
func (t *tree) roots() []string {
	var roots []string
	for namespace := range t.children {
		if t.parents[namespace] == "" {
			roots = append(roots, namespace)
		}
	}
	return roots
}

// cycle returns the cycle that m would close, from child to parent, or nil.
func (t *tree) cycle(m move) []string {
	// A cycle has no more members than the subtree that moves, so climb one step
	// for each of those. Climbing to the root would make building a chain quadratic.
	path, up := []string{m.namespace}, m.parent
	for range t.subtree(m.namespace) {
		if up == "" {
			break
		}
		if path = append(path, up); up == m.namespace {
			return path
		}
		up = t.parents[up]
	}
	return nil
}
