package children

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/names"
)

// OwnersConcerned returns the owners that Watch reconciles when a child is updated.
func OwnersConcerned(s *Set, old, now client.Object) []names.ID {
	return s.scheme.ownersConcerned(old, now)
}

// Remembered counts the entries that s keeps about owners.
func Remembered(s *Set) int {
	w := s.watcher.Load()
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.deletions) + len(w.checked) + len(w.awaited) + len(w.waiters)
}

// SeeOwner does what Watch's event handler does with a new version of an owner.
func SeeOwner(s *Set, owner client.Object) { s.watcher.Load().seeOwner(owner) }

// Age makes it seem that the server first lacked each unserved kind so much earlier.
func Age(s *Set, by time.Duration) {
	for _, k := range s.kinds {
		if !k.deniedSince.IsZero() {
			k.deniedSince = k.deniedSince.Add(-by)
		}
	}
}
