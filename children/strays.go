package children

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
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
	return s.scope.Strays(ctx, s.ownerKind, s.owners.Live)
}
