package children

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/names"
)

// outcome is what a pass did to one child, and how it left the child. The Report, the error and the Events derive from it.
type outcome struct {
	id   names.ID
	kind *kinds.Kind
	did  action

	retained, suspect bool
	reason            Reason // of its Problem, if it has one
	why               string
	err               error
	hinted            bool // err names a child that waits for this one

	// An Event that is about no Problem.
	event, note string
}

type action uint8

const (
	created action = 1 << iota
	updated
	deleted
)

// is says how the pass leaves the child, in place of what it said before.
func (o *outcome) is(reason Reason, why string) { o.reason, o.why, o.err = reason, why, nil }

func (o *outcome) fail(err error, subject string) {
	switch {
	case errors.Is(err, errLost):
		o.is(ReasonLost, explain.Message(err))
	case explain.IsTaken(err):
		o.is(ReasonConflict, explain.Message(err))
	case apierrors.IsConflict(err):
		o.is(ReasonStale, "it has changed since it was read")
	case errors.Is(err, context.Canceled): // the manager is stopping, which is no fault of the owner's
		o.is(ReasonStale, "the pass was cut short")
	default:
		o.is(ReasonFailed, explain.Message(err))
	}
	o.err = fmt.Errorf("children: %s: %w", subject, err)
}

func (o *outcome) isPending() bool {
	return o.reason == ReasonStalled || o.reason == ReasonNotReady || o.reason == ReasonTerminating || o.reason == ReasonHeldBack
}

// say puts the child's ID before a text about it.
func (o *outcome) say(text string) string {
	const limit = 1024 // an Event's
	return explain.Cut(o.id.String()+": "+text, limit)
}

// outcomes has an outcome for each child of which there is something to tell, and for each error about the owner.
type outcomes struct {
	all  []*outcome // in the order in which the pass came to them
	byID map[names.ID]*outcome
}

func (o *outcomes) add(k *kinds.Kind, id names.ID) *outcome {
	o.all = append(o.all, &outcome{id: id, kind: k})
	return o.all[len(o.all)-1]
}

func (o *outcomes) of(k *kinds.Kind, id names.ID) *outcome {
	if o.byID == nil {
		o.byID = map[names.ID]*outcome{}
	}
	if o.byID[id] == nil {
		o.byID[id] = o.add(k, id)
	}
	return o.byID[id]
}

func (o *outcomes) about(obj kinds.Object) *outcome { return o.of(obj.Kind, obj.ID()) }

// ids returns the children whose outcomes match, sorted.
func (o *outcomes) ids(match func(*outcome) bool) (ids []names.ID) {
	for _, child := range o.all {
		if match(child) {
			ids = append(ids, child.id)
		}
	}
	slices.SortFunc(ids, names.ID.Compare)
	return ids
}

// awaited returns the objects whose change or removal the owner waits for.
func (o *outcomes) awaited() []names.ID {
	return o.ids(func(c *outcome) bool { return c.reason == ReasonConflict || c.isPending() || c.suspect })
}

// sort puts the outcomes in the order of Report.Problems.
func (o *outcomes) sort() {
	slices.SortStableFunc(o.all, func(a, b *outcome) int { return cmp.Compare(a.reason.rank(), b.reason.rank()) })
}

func (o *outcomes) result() (Report, error) {
	did := func(a action) []names.ID { return o.ids(func(c *outcome) bool { return c.did&a != 0 }) }
	report := Report{
		Created: did(created), Updated: did(updated), Deleted: did(deleted), Pending: o.ids((*outcome).isPending),
		Suspect: o.ids(func(c *outcome) bool { return c.suspect }), Retained: o.ids(func(c *outcome) bool { return c.retained }),
	}
	var errs passError
	for _, c := range o.all {
		if c.reason != "" {
			report.Problems = append(report.Problems, Problem{c.id, c.reason, c.say(c.why)})
		}
		if c.err != nil {
			errs = append(errs, c.err)
		}
	}
	if errs == nil {
		return report, nil
	}
	return report, errs
}

// record records a few Warning Events on the owner, and a count of the others.
func (o *outcomes) record(recorder events.EventRecorder, owner client.Object) {
	count := 0
	warn := func(c *outcome, reason, text string) {
		if count++; count > few {
			return
		}
		// The recorder merges Events that differ only in their note.
		related := &corev1.ObjectReference{APIVersion: c.kind.GroupVersion().String(), Kind: c.kind.Kind, Namespace: c.id.Namespace, Name: c.id.Name}
		recorder.Eventf(owner, related, corev1.EventTypeWarning, reason, "Sync", "%s", c.say(text))
	}
	for _, c := range o.all {
		if c.event != "" {
			warn(c, c.event, c.note)
		}
		if c.suspect {
			warn(c, string(ReasonSuspect), c.why)
		} else if c.reason.rank() <= ReasonStalled.rank() {
			warn(c, string(c.reason), c.why)
		}
	}
	if count > few {
		recorder.Eventf(owner, nil, corev1.EventTypeWarning, "MoreWarnings", "Sync", "%d more warnings are not shown", count-few)
	}
}
