package hashkey

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/kinship/kinship/names"
)

// Selector selects the objects whose label holds owner's key. They are only
// candidates, so pass each to [Marker.Check]. [Find] does both steps, and also
// looks under [Legacy] labels.
//
// For a bad Marker or owner, the selector matches nothing. Unlike
// labels.Nothing, it still matches nothing when it is sent to an API server.
func (m *Marker) Selector(owner names.ID) labels.Selector {
	if m.usable(owner) == nil {
		if s, err := selectValue(m.key, m.keyOf(owner)); err == nil {
			return s
		}
	}
	return selectWithout("kinship", "kinship")
}

// selectors returns the selectors that together find all of owner's children.
// The Marker's own label comes last, so that a child that moves to it between
// two lists is in one of them.
func (m *Marker) selectors(owner names.ID) ([]labels.Selector, error) {
	var all []labels.Selector
	seen := map[string]bool{}
	for _, old := range m.legacy {
		s, err := m.legacySelector(old, owner)
		if err != nil {
			return nil, err
		}
		if !seen[s.String()] {
			seen[s.String()] = true
			all = append(all, s)
		}
	}
	s, err := selectValue(m.key, m.keyOf(owner))
	return append(all, s), err
}

func (m *Marker) legacySelector(old Legacy, owner names.ID) (labels.Selector, error) {
	value := old.Hash(owner)
	if value == UnknownHash {
		// Stamped objects are left to the Marker's own label, so this list shrinks as a migration goes on.
		return selectWithout(old.Label, m.key), nil
	}
	return selectValue(old.Label, value)
}

func selectValue(label, value string) (labels.Selector, error) {
	if err := checkHash(label, value); err != nil {
		return nil, err
	}
	return labels.SelectorFromValidatedSet(labels.Set{label: value}), nil
}

// selectWithout selects the objects that have one label and lack another.
func selectWithout(present, absent string) labels.Selector {
	// These can't fail, because the callers' keys are valid.
	has, _ := labels.NewRequirement(present, selection.Exists, nil)
	lacks, _ := labels.NewRequirement(absent, selection.DoesNotExist, nil)
	return labels.NewSelector().Add(*has, *lacks)
}
