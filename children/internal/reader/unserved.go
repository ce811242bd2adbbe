package reader

import (
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kinship/kinship/children/internal/kinds"
)

// IsUnserved reports whether the error of a list means that the server has no
// such kind. A client whose mapper still knows a removed kind gets a 404.
func IsUnserved(err error) bool { return meta.IsNoMatchError(err) || apierrors.IsNotFound(err) }

// absences remembers when the server said that it doesn't serve a kind.
type absences struct {
	lastDenied  sync.Map // by kind: when a list from the cache last said so
	firstDenied sync.Map // by kind: when live lists began to say so
}

// unservedFor is how long a kind is taken to stay unserved while no child of it is
// wanted. Asking again costs a discovery request.
const unservedFor = time.Minute

// WasUnserved reports whether the server has lacked the kind of late.
func (a *absences) WasUnserved(k *kinds.Kind) bool {
	at, ok := a.lastDenied.Load(k)
	return ok && time.Since(at.(time.Time)) < unservedFor
}

// SetUnserved notes the answer of a list from the cache.
func (a *absences) SetUnserved(k *kinds.Kind, unserved bool) {
	if unserved {
		a.lastDenied.Store(k, time.Now())
	} else {
		a.lastDenied.Delete(k)
	}
}
