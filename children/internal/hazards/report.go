package hazards

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// A problem is a check that failed. It reads on from an object's name.
type problem string

const (
	theirsChanged problem = "is somebody else's, and was changed"
	theirsDeleted problem = "is somebody else's, and was deleted"
	marksLost     problem = "lost another controller's marks"
	wantedDeleted problem = "is wanted, and was deleted"
	orphanDeleted problem = "is orphaned, and was deleted"
	leaked        problem = "is not wanted, and is never deleted"
	stuck         problem = "stays terminating"
	missing       problem = "is wanted, and is never created"
	differs       problem = "does not end as in the clean run"
	writesIdle    problem = "is written although all is settled"
	neverSettles  problem = "is written again and again, so the reconciler never settles"
	keepsFailing  problem = "gets an error on every pass"
	panics        problem = "makes the reconciler panic"
	hangs         problem = "has a pass that does not return"
)

// ownAdvice is for the problems that no hazard's advice covers.
var ownAdvice = map[problem]string{
	neverSettles: "Write only when an object differs from what is wanted, and keep counters and the time out of it.",
	panics:       "Return an error instead.",
	hangs:        "Don't wait inside Reconcile: return, and ask for a requeue.",
}

// A fault is a problem with one object in one trial.
type fault struct {
	hazard  Hazard
	problem problem
	object  fakeserver.Key
	detail  string
	when    string
	log     []entry
}

func (t *trial) fail(p problem, object fakeserver.Key, detail string) {
	t.failed = true
	t.faults = append(t.faults, fault{t.hazard, p, object, detail, t.when, slices.Clip(t.log)})
}

// report returns an error for each hazard and problem. It shows the trial with the fewest writes, and names the
// objects of the others.
func (h *harness) report() []error {
	slices.SortStableFunc(h.faults, func(a, b fault) int {
		return cmp.Or(cmp.Compare(a.hazard, b.hazard), cmp.Compare(a.problem, b.problem), cmp.Compare(len(a.log), len(b.log)))
	})
	var errs []error
	for rest := h.faults; len(rest) > 0; {
		first := rest[0]
		var others []string
		for ; len(rest) > 0 && rest[0].hazard == first.hazard && rest[0].problem == first.problem; rest = rest[1:] {
			if rest[0].object != first.object {
				others = append(others, rest[0].object.String())
			}
		}
		slices.Sort(others)
		errs = append(errs, errors.New(first.describe(slices.Compact(others))))
	}
	return errs
}

// shownWrites is how many of a trial's last writes a failure lists.
const shownWrites = 30

func (f fault) describe(others []string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s %s", f.hazard, f.object.String(), f.problem)
	if f.detail != "" {
		fmt.Fprintf(&b, ": %s", strings.ReplaceAll(f.detail, "\n", "; "))
	}
	if len(others) > 0 {
		fmt.Fprintf(&b, "\n  likewise: %s", strings.Join(others, ", "))
	}
	fmt.Fprintf(&b, "\n  when: %s\n  writes:", f.when)
	hidden := max(0, len(f.log)-shownWrites)
	if hidden > 0 {
		fmt.Fprintf(&b, "\n    (%d earlier lines)", hidden)
	}
	for _, e := range f.log[hidden:] {
		fmt.Fprintf(&b, "\n    %s", e)
	}
	todo := strings.TrimSpace(ownAdvice[f.problem] + " " + advice[f.hazard])
	fmt.Fprintf(&b, "\n  what to do: %s", strings.ReplaceAll(todo, ". ", ".\n    "))
	return b.String()
}

// An entry is a line of a trial's log: a write or a note.
type entry struct {
	actor             actor
	verb              string
	fakeserver.Change // only a key if nothing changed
	err               error
	note              string
}

func (t *trial) note(text string) { t.log = append(t.log, entry{note: text}) }

func (e entry) String() string {
	if e.note != "" {
		return "(" + e.note + ")"
	}
	line := fmt.Sprintf("%s: %s %s", e.actor, cmp.Or(e.verb, verbOf(e.Change)), e.Key.String())
	switch {
	case e.err != nil:
		return fmt.Sprintf("%s: refused (%s)", line, cmp.Or(string(apierrors.ReasonForError(e.err)), e.err.Error()))
	case e.Before == nil && e.After == nil:
		return line + ": no change"
	case e.Before == nil:
		return line
	case e.After == nil && e.Deletes():
		return line
	case e.After == nil:
		return line + ": now gone"
	case e.Deletes():
		return line + ": now terminating"
	}
	var paths []string
	for _, d := range differences(manifest(e.After).Object, manifest(e.Before).Object) {
		paths = append(paths, d.path)
	}
	if len(paths) > 4 {
		paths = append(paths[:3], "and more")
	}
	return strings.TrimSuffix(line+": "+strings.Join(paths, ", "), ": ")
}

func verbOf(c fakeserver.Change) string {
	switch {
	case c.Before == nil:
		return "create"
	case c.Deletes():
		return "delete"
	}
	return "update"
}

func (m moment) summary() string {
	return entry{actor: m.actor, Change: m.Change}.String()
}

func (d difference) String() string {
	show := func(value any) string {
		if value == nil {
			return "absent"
		}
		data, _ := json.Marshal(value) // it was decoded from JSON
		return fmt.Sprintf("%.200s", data)
	}
	return fmt.Sprintf("%s is %s, and was %s", d.path, show(d.got), show(d.want))
}
