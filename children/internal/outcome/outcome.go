// Package outcome keeps what a pass did to each child, and how it left the child. The Report, the error and the Events derive from that.
package outcome

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/names"
)

// Reason is the sort of a child's problem. Package children documents each.
type Reason int

// The reasons, the mildest first.
const (
	Fine Reason = iota
	Stale
	HeldBack
	Terminating
	NotReady
	Suspect
	Stalled
	Conflict
	Failed
	Lost
)

func (r Reason) String() string {
	return [...]string{"", "Stale", "HeldBack", "Terminating", "NotReady", "Suspect", "Stalled", "Conflict", "Failed", "Lost"}[r]
}

// Action is what a pass did to a child. It may have done several.
type Action uint8

// The actions.
const (
	Created Action = 1 << iota
	Updated
	Deleted
)

// Child is the outcome for one child, or one error about the owner.
type Child struct {
	ID                    names.ID
	Did                   Action
	IsRetained, IsSuspect bool

	Reason Reason
	Why    string
	Err    error
	Hinted bool // Err names a child that waits for this one

	// An Event that is about no problem.
	Event, Note string

	kind *kinds.Kind
}

// Is says how the pass leaves the child, in place of what it said before.
func (c *Child) Is(reason Reason, why string) { c.Reason, c.Why, c.Err = reason, why, nil }

// ErrLost is the cause for a child that must not be made again.
var ErrLost = errors.New("it is missing, and a new one would not fit the data; restore it from a backup")

// Wait says what a child waits for. It travels as an error, but is none.
type Wait string

func (w Wait) Error() string { return string(w) }

// Fail says why the child is not as it should be. The error's text begins with subject.
func (c *Child) Fail(err error, subject string) {
	var wait Wait
	switch {
	case errors.As(err, &wait):
		c.Is(HeldBack, wait.Error())
		return
	case errors.Is(err, ErrLost):
		c.Is(Lost, explain.Message(err))
	case explain.IsTaken(err):
		c.Is(Conflict, explain.Message(err))
	case apierrors.IsConflict(err):
		c.Is(Stale, "it has changed since it was read")
	case errors.Is(err, context.Canceled): // the manager is stopping, which is no fault of the owner's
		c.Is(Stale, "the pass was cut short")
	default:
		c.Is(Failed, explain.Message(err))
	}
	c.Err = fmt.Errorf("children: %s: %w", subject, err)
}

// IsPending reports whether the child needs a later pass, and has not failed.
func (c *Child) IsPending() bool {
	return c.Reason >= HeldBack && c.Reason <= Stalled && c.Reason != Suspect
}

// Say puts the child's ID before a text about it.
func (c *Child) Say(text string) string {
	const limit = 1024 // an Event's
	return explain.Cut(c.ID.String()+": "+text, limit)
}

// List has an outcome for each child of which there is something to tell.
type List struct {
	all  []*Child // in the order in which the pass came to them
	byID map[names.ID]*Child
}

// Add starts an outcome that Of doesn't find, since the owner can have several.
func (l *List) Add(k *kinds.Kind, id names.ID) *Child {
	l.all = append(l.all, &Child{ID: id, kind: k})
	return l.all[len(l.all)-1]
}

// Of returns the outcome for a child, and starts it if need be.
func (l *List) Of(k *kinds.Kind, id names.ID) *Child {
	if l.byID == nil {
		l.byID = map[names.ID]*Child{}
	}
	if l.byID[id] == nil {
		l.byID[id] = l.Add(k, id)
	}
	return l.byID[id]
}

// About is Of for an object.
func (l *List) About(obj kinds.Object) *Child { return l.Of(obj.Kind, obj.ID()) }

// IDs returns the children whose outcomes match, sorted.
func (l *List) IDs(match func(*Child) bool) (ids []names.ID) {
	for _, child := range l.all {
		if match(child) {
			ids = append(ids, child.ID)
		}
	}
	slices.SortFunc(ids, names.ID.Compare)
	return ids
}

// Did returns the children to which the pass did any of the actions, sorted.
func (l *List) Did(actions Action) []names.ID {
	return l.IDs(func(c *Child) bool { return c.Did&actions != 0 })
}

// Awaited returns the objects whose change or removal the owner waits for.
func (l *List) Awaited() []names.ID {
	return l.IDs(func(c *Child) bool { return c.Reason == Conflict || c.IsPending() || c.IsSuspect })
}

// WorstFirst returns all outcomes.
func (l *List) WorstFirst() []*Child {
	slices.SortStableFunc(l.all, func(a, b *Child) int { return cmp.Compare(b.Reason, a.Reason) })
	return l.all
}
