package childrentest

import (
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

const (
	stalePasses = 2  // the second shows what a reconciler does when it can't see its own writes
	staleGets   = 3  // a pass that gets one object more often is waiting for the cache, which then catches up
	staleLists  = 20 // likewise for lists of one kind
)

// A lag is a cache that shows an earlier state.
type lag struct {
	from   int              // the first change that it lacks
	only   schema.GroupKind // zero if every kind is behind; each kind has its own informer
	passes int
	read   bool // the reconciler has read from it
}

func (l *lag) subject() string {
	if l.only.Empty() {
		return "the cache"
	}
	return "the cache of " + l.only.String()
}

func (t *trial) stale() bool { return t.lag != nil && len(t.history) > t.lag.from }

// misled reports whether the reconciler has read from a cache that is still behind.
func (t *trial) misled() bool { return t.lag != nil && t.lag.read }

// cache returns the state that a cached read sees. A List's key has no name.
func (p *process) cache(key fakeserver.Key) fakeserver.State {
	state := p.lagged(key)
	if p.trial.Cached != nil {
		state.Objects = maps.Clone(state.Objects)
		maps.DeleteFunc(state.Objects, func(k fakeserver.Key, u *unstructured.Unstructured) bool {
			return k.Kind != key.Kind || !p.trial.isCached(u)
		})
	}
	return state
}

func (h *harness) isCached(u *unstructured.Unstructured) bool {
	if _, known := h.inCache[u]; !known {
		h.inCache[u] = h.ask("Cached", h.Cached, u)
	}
	return h.inCache[u]
}

func (p *process) lagged(key fakeserver.Key) fakeserver.State {
	t := p.trial
	if !t.stale() {
		return t.now
	}
	if !t.lag.only.Empty() && t.lag.only != key.Kind {
		return t.now
	}
	if p.gets[key]++; key.Name != "" && p.gets[key] > staleGets || p.gets[key] > staleLists {
		t.catchUp()
		return t.now
	}
	missed := t.history[t.lag.from]
	if !t.lag.read {
		t.lag.read = true
		t.note(fmt.Sprintf("%s shows the state before this write: %s", t.lag.subject(), missed.summary()))
	}
	return missed.state
}

func (t *trial) catchUp() {
	if t.lag.read {
		t.note("the cache catches up")
	}
	t.lag, t.stirred = nil, true
}

// stoppable reports whether it is worth stopping the whole cache before the ith change. Amid one actor's writes to
// children it is not: the whole cache is stopped before the first of them, and that of one kind before each.
func (t *trial) stoppable(i int) bool {
	m := t.history[i]
	return i == 0 || m.Key == t.ownerKey || t.history[i-1].Key == t.ownerKey || t.history[i-1].actor != m.actor
}

// rewind goes on from the end of t with a cache at each earlier state, from that before the first change given.
func (t *trial) rewind(first int) {
	for i := first; i < len(t.history); i++ {
		for _, only := range []schema.GroupKind{{}, t.history[i].Key.Kind} {
			if !t.tries(RewoundCache) {
				return
			}
			if only.Empty() && !t.stoppable(i) {
				continue
			}
			l := &lag{from: i, only: only}
			f := t.fork(RewoundCache, t.when+", and then "+l.subject()+" goes back")
			f.lag = l
			f.restart()
			f.finish()
		}
	}
}
