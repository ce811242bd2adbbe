package reader

import (
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/names"
)

// listings lets terminating owners share live lists, for each of which the server
// scans a whole kind. A list serves an owner only if it began after the owner was
// seen terminating, after the owner's last pass, and after the last event about its
// children. Each of these gives the owner a new, empty listing, so that a list that
// is under way fills in one that nobody reads.
type listings struct {
	mu      sync.Mutex
	byOwner map[names.ID]listing
}

// listing is what live lists have shown of one owner's children.
type listing map[*kinds.Kind]listed

type listed struct {
	objs []client.Object
	err  error // the kind is not served
}

func (l *listings) open(owner names.ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byOwner[owner] = listing{}
}

// renew empties the listing of an owner that has one.
func (l *listings) renew(owner names.ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, ok := l.byOwner[owner]; ok {
		l.byOwner[owner] = listing{}
	}
}

func (l *listings) close(owner names.ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.byOwner, owner)
}

// lookUp returns what owner's listing has for a kind. If it has nothing, lookUp
// returns the listings that a list which begins now can fill in, and one for owner.
func (l *listings) lookUp(owner names.ID, k *kinds.Kind) (_ listed, unfilled map[names.ID]listing) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if got, ok := l.byOwner[owner][k]; ok {
		return got, nil
	}
	unfilled = map[names.ID]listing{owner: {}}
	for other, listing := range l.byOwner {
		if _, ok := listing[k]; !ok {
			unfilled[other] = listing
		}
	}
	return listed{}, unfilled
}

func (l *listings) fill(into listing, k *kinds.Kind, with listed) {
	l.mu.Lock()
	defer l.mu.Unlock()
	into[k] = with
}
