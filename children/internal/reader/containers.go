package reader

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/names"
)

// HoldsRetained reads live whether a Namespace or CustomResourceDefinition holds a retained child of any of the Set's owners.
func (s *Scope) HoldsRetained(ctx context.Context, id names.ID) (bool, error) {
	stays := func(obj client.Object) bool { return !kinds.IsTerminating(obj) && s.HasRetainedRecord(obj) }
	for _, k := range s.Kinds {
		namespaces := s.Searched(k, "")
		switch {
		case id.GroupKind() == kinds.Namespace && k.Scope() != meta.RESTScopeNameRoot:
			namespaces = []string{id.Name}
		case !slices.Contains(s.Kinds.ContainersOf(k, ""), id):
			continue
		}
		objs, err := s.ListIn(ctx, s.Live, k, namespaces, client.MatchingLabelsSelector{Selector: s.SelectorOfAll()})
		if err != nil && !IsUnserved(err) {
			return false, fmt.Errorf("can't tell whether it holds retained data: %w", err)
		}
		if slices.ContainsFunc(objs, stays) {
			return true, nil
		}
	}
	return false, nil
}
