package hierarchy

import "strconv"

// Mode is what the controller does with the objects of one kind. Every kind
// starts as Ignore.
type Mode int

const (
	// Ignore means that the kind is not watched. Since its objects are unknown,
	// a change from Ignore to Propagate or OptIn can't be checked: go through Remove.
	Ignore Mode = iota
	// Remove means that sources are watched, and that nothing is copied.
	Remove
	// Propagate means that a source is copied to every namespace below it,
	// unless a filter says no.
	Propagate
	// OptIn means that a source is copied only where a filter says yes, like
	// AllowPropagate in the Hierarchical Namespace Controller. A Forest without a
	// filter copies it nowhere. A filter tells the two modes apart by [Destination.Mode].
	OptIn
)

// String returns the name of the constant.
func (m Mode) String() string {
	if !m.valid() {
		return "Mode(" + strconv.Itoa(int(m)) + ")"
	}
	return [...]string{"Ignore", "Remove", "Propagate", "OptIn"}[m]
}

func (m Mode) valid() bool { return Ignore <= m && m <= OptIn }

func (m Mode) copies() bool { return m == Propagate || m == OptIn }
