package children

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/children/internal/reader"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// Strays lists the stamped children whose owner does not exist, sorted by kind,
// namespace and name. A shared child is listed once none of its owners exists.
// A child is left out if it is retained, has a record that can't be read, or may still
// be used by another Marker's owner or another controller.
// Strays reads live, in Config.Namespaces or else in all namespaces. It finds
// children by their label, so it misses one whose label was removed.
//
// A stray is left by an orphaning delete, by a finalizer that was removed by
// hand, by a crash just after a child was created for an owner that was going, or by
// a second replica that released the owner while the first was adopting a child,
// or writing one with [Retain] or [DeleteFirst].
// Strays deletes nothing, because an orphan is kept on purpose, and a restore may
// create children before their owner.
func (s *Set) Strays(ctx context.Context) ([]client.Object, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	var marked []kinds.Object
	for _, k := range s.scope.Kinds {
		objs, err := s.scope.ListIn(ctx, s.scope.Live, k, s.scope.Searched(k, ""), client.MatchingLabelsSelector{Selector: s.scope.SelectorOfAll()})
		if err != nil && !reader.IsUnserved(err) {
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
		for _, owner := range s.scope.OwnersOf(obj.Object) {
			if s.scope.Namespaces == nil {
				namespaces.Insert("")
			} else if s.scope.CoversOwner(owner.Namespace) {
				namespaces.Insert(owner.Namespace)
			}
		}
	}
	for _, namespace := range sets.List(namespaces) {
		owners, err := s.ownerKind.List(ctx, s.owners.Live, client.InNamespace(namespace))
		if err != nil {
			return nil, fmt.Errorf("children: can't list %s: %w", s.ownerKind.GroupKind(), err)
		}
		for _, owner := range owners {
			exists.Insert(s.ownerKind.IDOf(owner))
		}
	}
	mayExist := func(owner names.ID) bool {
		return exists.Has(owner) || !s.scope.CoversOwner(owner.Namespace)
	}
	slices.SortFunc(marked, func(a, b kinds.Object) int { return a.ID().Compare(b.ID()) })
	var strays []client.Object
	for _, obj := range marked {
		if stamped := s.scope.OwnersOf(obj.Object); len(stamped) > 0 && !slices.ContainsFunc(stamped, mayExist) && !s.mayBeNeeded(obj, stamped[0], mayExist) {
			strays = append(strays, obj.Object)
		}
	}
	return strays, nil
}

// mayBeNeeded reports whether a child whose owner has gone is retained, or is somebody else's too.
func (s *Set) mayBeNeeded(obj kinds.Object, owner names.ID, mayExist func(names.ID) bool) bool {
	c, err := s.scope.For(owner, nil)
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
