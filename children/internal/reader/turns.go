package reader

import (
	"context"
	"sync"
	"time"

	"github.com/kinship/kinship/names"
)

// turns lets a Set's passes take turns at one thing, such as a shared child.
// That saves requests. Safety never rests on it, since there may be other processes.
type turns struct {
	mu    sync.Mutex
	taken map[names.ID]chan struct{}
}

// patience is how long a pass waits for another's turn to end.
const patience = 5 * time.Second

// Take waits for a turn at id, and returns the function that ends it.
func (t *turns) Take(ctx context.Context, id names.ID) (end func()) {
	for {
		ended, isOurs := t.tryToTake(id)
		if isOurs {
			return func() {
				t.mu.Lock()
				defer t.mu.Unlock()
				delete(t.taken, id)
				close(ended)
			}
		}
		select {
		case <-ended:
			continue
		case <-ctx.Done():
		case <-time.After(patience):
		}
		return func() {}
	}
}

func (t *turns) tryToTake(id names.ID) (ended chan struct{}, isOurs bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if ended, ok := t.taken[id]; ok {
		return ended, false
	}
	if t.taken == nil {
		t.taken = map[names.ID]chan struct{}{}
	}
	t.taken[id] = make(chan struct{})
	return t.taken[id], true
}
