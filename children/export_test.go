package children

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/names"
)

// OwnersConcerned returns the owners that Watch reconciles when a child is updated.
func OwnersConcerned(s *Set, old, now client.Object) []names.ID {
	return s.scope.OwnersConcerned(old, now)
}

// Remembered counts the entries that s keeps about owners.
func Remembered(s *Set) int { return s.watcher.Load().Len() }

// SeeOwner does what Watch's event handler does with a new version of an owner.
func SeeOwner(s *Set, owner client.Object) { s.watcher.Load().SeeOwner(owner) }

// Age makes it seem that the server first lacked each kind so long ago.
func Age(s *Set, by time.Duration) {
	for _, k := range s.scope.Kinds {
		_ = s.scope.UnlessAbsent(k, nil, time.Now())
		_ = s.scope.UnlessAbsent(k, &meta.NoKindMatchError{}, time.Now().Add(-by))
	}
}

// Index makes a watched Set index its cache, as its first pass would.
func Index(ctx context.Context, s *Set) {
	owner, _ := s.scope.For(names.ID{Group: s.ownerKind.Group, Kind: s.ownerKind.Kind, Name: "any"}, nil)
	for _, k := range s.scope.Kinds {
		_, _ = s.watcher.Load().ListCached(ctx, owner, k)
	}
}
