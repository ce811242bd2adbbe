package finalizers

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Lists of up to scanLimit names are scanned, so that an idle call allocates
// nothing. Longer lists get a set, so that the cost stays linear.
const scanLimit = 16

// Merge returns current followed by the names in desired that it lacks, in
// order and once each. If it lacks none, Merge returns current itself.
// Otherwise the result shares memory with neither argument.
func Merge(current, desired []string) (merged []string, changed bool) {
	// Skip the names that current has in the same order. Usually that is all of them.
	for _, name := range current {
		if len(desired) > 0 && name == desired[0] {
			desired = desired[1:]
		}
	}
	merged = slices.Clip(current) // so that the first append copies
	if len(desired) <= scanLimit {
		for _, name := range desired {
			if !slices.Contains(merged, name) {
				merged = append(merged, name)
			}
		}
	} else {
		seen := sets.New(current...)
		for _, name := range desired {
			if !seen.Has(name) {
				seen.Insert(name)
				merged = append(merged, name)
			}
		}
	}
	if len(merged) == len(current) {
		return current, false
	}
	return merged, true
}

// Without returns current with every copy of the given names removed, and the
// rest in order. If current has none of them, Without returns current itself.
// Otherwise it returns a new slice, or nil if nothing is left.
func Without(current []string, names ...string) (rest []string, changed bool) {
	drop := func(name string) bool { return slices.Contains(names, name) }
	if len(names) > scanLimit {
		drop = sets.New(names...).Has
	}
	if !slices.ContainsFunc(current, drop) {
		return current, false
	}
	if rest = slices.DeleteFunc(slices.Clone(current), drop); len(rest) == 0 {
		return nil, true
	}
	return rest, true
}
