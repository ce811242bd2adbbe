package children

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/children/internal/outcome"
	"github.com/kinship/kinship/names"
)

// Report says what one call of [Set.Sync] did. Each list is sorted. A Report is
// also returned with an error, for the children that did not fail.
type Report struct {
	Created []names.ID
	// Updated includes a shared child that the owner joined or left.
	Updated []names.ID
	Deleted []names.ID
	// Pending children need a later pass: they are being deleted or replaced, are
	// awaited, or their writing or pruning is held back. With [Set.Watch], that pass comes by itself.
	Pending []names.ID
	// Suspect objects are not wanted and have the owner's marks, but were left
	// alone. They are copies of a child, children that another controller has
	// taken, or objects whose marks prove too little, such as a legacy label. One
	// of the last sort outside the owner's namespace keeps the finalizer on the
	// owner until somebody deletes the object or removes its marks.
	Suspect []names.ID
	// Retained children are not wanted, and were left because they are data.
	Retained []names.ID

	// Problems says what is not yet as it should be, and why: worst first, and then in the
	// order of want. It is nil if all is well.
	Problems []Problem
}

// Problem is one thing that is not as it should be.
type Problem struct {
	// ID is a child, or the owner if the problem is about no single child.
	ID     names.ID
	Reason Reason
	// Message is a sentence for the owner's user, of at most 1,024 bytes. It has no value
	// from a Secret or from env. Advice for the operator's author is in Sync's error.
	Message string
}

// Reason is the sort of a [Problem]. It is valid as a condition's reason. Later releases may add reasons.
type Reason string

// The reasons, worst first. For Lost, Failed, Conflict and Stale, Sync also returns an error.
// The exception is a claim that the server refuses to grow, which is Failed without one.
const (
	// ReasonLost means that a child with [CreateFirst] is missing, and that data which depends on it exists.
	ReasonLost Reason = "Lost"
	// ReasonFailed means that a child or the owner could not be read, built or written, or that Sync was misused.
	ReasonFailed Reason = "Failed"
	// ReasonConflict means that a child's name holds somebody else's object.
	ReasonConflict Reason = "Conflict"
	// ReasonStalled means that an awaited child is not ready, and has a true condition of the type Failed or Stalled.
	ReasonStalled Reason = "Stalled"
	// ReasonSuspect means that an object in Report.Suspect keeps the finalizer on the owner, and so holds up its deletion.
	ReasonSuspect Reason = "Suspect"
	// ReasonNotReady means that an awaited child is not ready. The message adds what the child's conditions say.
	ReasonNotReady Reason = "NotReady"
	// ReasonTerminating means that a child is being deleted or replaced, or waits for the garbage collector.
	// The message names its finalizers.
	ReasonTerminating Reason = "Terminating"
	// ReasonHeldBack means that a child's write or its pruning waits for another child, which the message names.
	ReasonHeldBack Reason = "HeldBack"
	// ReasonStale means that a child or the owner has changed since it was read, or that the pass was cancelled. The retry mends that.
	ReasonStale Reason = "Stale"
)

// Condition returns a condition for the owner's status, to pass to meta.SetStatusCondition.
// It is True with the reason "Synced" if there is no Problem. Otherwise it is False, with the
// first Problem's reason and message, and a count of the others. It has no time, and is the
// same on every pass while nothing changes.
//
// ok is false if the pass met a stale read and no other error. Leave the status alone then.
func (r Report) Condition(conditionType string, generation int64) (c metav1.Condition, ok bool) {
	c = metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, ObservedGeneration: generation, Reason: "Synced"}
	if len(r.Problems) == 0 {
		return c, true
	}
	first := r.Problems[0]
	c.Status, c.Reason, c.Message = metav1.ConditionFalse, string(first.Reason), first.Message
	// Stale reads come and go, so counting them would rewrite the status.
	lasting := len(slices.DeleteFunc(slices.Clone(r.Problems), func(p Problem) bool { return p.Reason == ReasonStale }))
	if lasting > 1 {
		c.Message += fmt.Sprintf(" (and %d more)", lasting-1)
	}
	return c, lasting == len(r.Problems) || slices.Contains([]Reason{ReasonLost, ReasonFailed, ReasonConflict}, first.Reason)
}

func reportOf(out *outcome.List) Report {
	r := Report{
		Created: out.Did(outcome.Created), Updated: out.Did(outcome.Updated), Deleted: out.Did(outcome.Deleted),
		Pending:  out.IDs((*outcome.Child).IsPending),
		Suspect:  out.IDs(func(c *outcome.Child) bool { return c.IsSuspect }),
		Retained: out.IDs(func(c *outcome.Child) bool { return c.IsRetained }),
	}
	for _, c := range out.WorstFirst() {
		if c.Reason != outcome.Fine {
			r.Problems = append(r.Problems, Problem{c.ID, Reason(c.Reason.String()), c.Say(c.Why)})
		}
	}
	return r
}
