package reader

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// Strays lists the stamped children whose owners, of the given kind and cluster, have all gone.
func (s *Scope) Strays(ctx context.Context, ownerKind *kinds.Kind, ownersLive client.Reader) ([]client.Object, error) {
	var marked []kinds.Object
	for _, k := range s.Kinds {
		objs, err := s.ListIn(ctx, s.Live, k, s.Searched(k, ""), client.MatchingLabelsSelector{Selector: s.SelectorOfAll()})
		if err != nil && !IsUnserved(err) {
			return nil, fmt.Errorf("children: can't list %s: %w", k.GroupKind(), err)
		}
		for _, obj := range objs {
			marked = append(marked, k.With(obj))
		}
	}
	// The owners are read last, so that the child of a new owner is not taken for a stray.
	exists := sets.New[names.ID]()
	namespaces := sets.New[string]()
	for _, obj := range marked {
		for _, owner := range s.OwnersOf(obj.Object) {
			if s.Namespaces == nil {
				namespaces.Insert("")
			} else if s.CoversOwner(owner.Namespace) {
				namespaces.Insert(owner.Namespace)
			}
		}
	}
	for _, namespace := range sets.List(namespaces) {
		owners, err := ownerKind.List(ctx, ownersLive, client.InNamespace(namespace))
		if err != nil {
			return nil, fmt.Errorf("children: can't list %s: %w", ownerKind.GroupKind(), err)
		}
		for _, owner := range owners {
			exists.Insert(ownerKind.IDOf(owner))
		}
	}
	mayExist := func(owner names.ID) bool {
		return exists.Has(owner) || !s.CoversOwner(owner.Namespace)
	}
	slices.SortFunc(marked, func(a, b kinds.Object) int { return a.ID().Compare(b.ID()) })
	var strays []client.Object
	for _, obj := range marked {
		if stamped := s.OwnersOf(obj.Object); len(stamped) > 0 && !slices.ContainsFunc(stamped, mayExist) && !s.mayBeNeeded(obj, stamped[0], mayExist) {
			strays = append(strays, obj.Object)
		}
	}
	return strays, nil
}

// mayBeNeeded reports whether a child whose owner has gone is retained, or is somebody else's too.
func (s *Scope) mayBeNeeded(obj kinds.Object, owner names.ID, mayExist func(names.ID) bool) bool {
	c, err := s.For(owner, nil)
	if err != nil {
		return true
	}
	if life := c.LifeOf(obj.Object); life.IsRetained() || life == marks.Unreadable {
		return true
	}
	if ref := metav1.GetControllerOfNoCopy(obj.Object); ref != nil && !c.IsNamedBy(obj.Object, *ref) {
		return true
	}
	return slices.ContainsFunc(hashkey.Stamps(obj.Object), func(stamp hashkey.StampInfo) bool {
		return stamp.Verdict != hashkey.Cloned && (stamp.Owner.GroupKind() != owner.GroupKind() || mayExist(stamp.Owner))
	})
}
