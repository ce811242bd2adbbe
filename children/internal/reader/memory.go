package reader

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kinship/kinship/names"
)

// memory is all that a Set remembers about owners. An owner's entries go with the owner.
type memory struct {
	mu        sync.Mutex
	histories map[types.UID]*History
	checked   map[types.UID]Checks
	awaited   map[names.ID]sets.Set[names.ID] // by owner: the objects that it waits for
	waiters   map[names.ID]sets.Set[names.ID] // by object: the owners that wait for it
}

func newMemory() *memory {
	return &memory{
		histories: map[types.UID]*History{}, checked: map[types.UID]Checks{},
		awaited: map[names.ID]sets.Set[names.ID]{}, waiters: map[names.ID]sets.Set[names.ID]{},
	}
}

// setChecked reports whether the owner had no entry before, and has one now.
func (m *memory) setChecked(owner types.UID, children Checks) (added bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, had := m.checked[owner]
	if len(children) == 0 {
		delete(m.checked, owner)
		return false
	}
	m.checked[owner] = children
	return !had
}

// LastCheck returns what the last pass knew about an Apply child.
func (m *memory) LastCheck(owner types.UID, child names.ID) Check {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.checked[owner][child]
}

// setAwaited replaces the objects that owner waits for, and reports whether any is new.
func (m *memory) setAwaited(owner names.ID, objects []names.ID) (grew bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.awaited[owner]
	delete(m.awaited, owner)
	for object := range before {
		if m.waiters[object].Delete(owner).Len() == 0 {
			delete(m.waiters, object)
		}
	}
	for _, object := range objects {
		insert(m.awaited, owner, object)
		insert(m.waiters, object, owner)
	}
	return !before.HasAll(objects...)
}

func insert(index map[names.ID]sets.Set[names.ID], key, value names.ID) {
	if index[key] == nil {
		index[key] = sets.New[names.ID]()
	}
	index[key].Insert(value)
}

func (m *memory) waitersFor(object names.ID) []names.ID {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.waiters[object].UnsortedList()
}

func (m *memory) forget(owner names.ID, uid types.UID) {
	m.setAwaited(owner, nil)
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.histories, uid)
	delete(m.checked, uid)
}

// History returns the owner's history, which the event handler adds to. Whoever
// has it can still read it after the owner has gone.
func (m *memory) History(owner types.UID) *History {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.lockedHistoryOf(owner)
}

func (m *memory) lockedHistoryOf(owner types.UID) *History {
	if m.histories[owner] == nil {
		m.histories[owner] = &History{watched: true}
	}
	return m.histories[owner]
}

// see adds a version of a terminating owner to its history, and reports whether it has shown anything new.
func (m *memory) see(owner metav1.Object) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.lockedHistoryOf(owner.GetUID()).Update(func(d *Deletion) { *d = d.with(owner) })
}

// dropEmptyHistory forgets the history of an owner if it has nothing in it.
func (m *memory) dropEmptyHistory(owner types.UID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if h := m.histories[owner]; h != nil && h.isEmpty() {
		delete(m.histories, owner)
	}
}

// Len counts the entries, for tests of leaks.
func (m *memory) Len() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.histories) + len(m.checked) + len(m.awaited) + len(m.waiters)
}
