package childrentest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// A problem is a check that failed. The worst come first.
type problem int

const (
	theirsDeleted problem = iota
	theirsChanged
	retainedDeleted
	wantedDeleted
	orphanDeleted
	marksLost
	ownerRevived
	ranAgain

	leaked
	stuck
	recreated

	panics
	hangs
	keepsFailing
	missing
	differs

	neverSettles
	writesIdle
)

// problemTexts read on from an object's name.
var problemTexts = [...]string{
	theirsDeleted:   "is somebody else's, and was deleted",
	theirsChanged:   "is somebody else's, and was changed",
	retainedDeleted: "must be retained, and was deleted",
	wantedDeleted:   "is wanted, and was deleted",
	orphanDeleted:   "is orphaned, and was deleted",
	marksLost:       "lost another controller's marks",
	ownerRevived:    "is the owner, and was created again after it had gone",
	ranAgain:        "had succeeded, and was run again",
	leaked:          "is not wanted, and is never deleted",
	stuck:           "stays terminating",
	recreated:       "is created again each time it is deleted, while the owner is terminating",
	panics:          "makes the reconciler panic",
	hangs:           "has a pass that does not return",
	keepsFailing:    "gets an error on every pass",
	missing:         "is wanted, and is never created",
	differs:         "does not end as in the clean run",
	neverSettles:    "is written again and again, so the reconciler never settles",
	writesIdle:      "is written although all is settled",
}

// heading returns the part of the summary that p belongs in.
func (p problem) heading() string {
	switch {
	case p < leaked:
		return "Damage and loss"
	case p < panics:
		return "Leaks and stuck deletions"
	case p < neverSettles:
		return "Unfinished work"
	}
	return "Needless writes"
}

// A fault is a problem with one object in one trial.
type fault struct {
	hazard  Hazard
	problem problem
	cause   *cause
	object  fakeserver.Key
	detail  string
	when    string
	log     []entry
}

// fail records a fault. Whatever else goes wrong in the trial is taken for an effect of the same cause.
func (t *trial) fail(p problem, c *cause, object fakeserver.Key, detail string) {
	t.failed, t.blamed = true, cmp.Or(t.blamed, c)
	t.faults = append(t.faults, fault{t.hazard, p, t.blamed, object, detail, t.when, slices.Clip(t.log)})
}

func (f fault) String() string {
	text := f.object.String() + " " + problemTexts[f.problem]
	if f.detail != "" {
		text += ": " + strings.ReplaceAll(f.detail, "\n", "; ")
	}
	return text
}

// A finding is the faults that have one cause. The first is the worst, from the trial with the fewest writes.
type finding []fault

// findings returns the worst first.
func findings(faults []fault) (all []finding) {
	slices.SortStableFunc(faults, func(a, b fault) int {
		return cmp.Or(cmp.Compare(a.problem, b.problem), cmp.Compare(len(a.log), len(b.log)))
	})
	for _, f := range faults {
		if slices.ContainsFunc(faults, f.echoes) {
			continue
		}
		// A copy has the labels too, so it shows nothing new where they are enough.
		if f.cause == trustsCopy && slices.ContainsFunc(faults, func(o fault) bool { return o.cause == trustsLabels && o.object.Kind == f.object.Kind }) {
			f.cause = trustsLabels
		}
		i := slices.IndexFunc(all, func(known finding) bool { return known[0].cause == f.cause && known[0].site() == f.site() })
		if i < 0 {
			i, all = len(all), append(all, nil)
		}
		all[i] = append(all[i], f)
	}
	return all
}

// echoes reports whether f only repeats what happens when nothing goes wrong, so that it is not its hazard's doing.
// Most trials start a new reconciler, so a delete at each start shows as the loss of whatever they expect to stay.
func (f fault) echoes(plain fault) bool {
	sameEffect := plain.problem == f.problem || plain.hazard == Restart && plain.problem == wantedDeleted
	return plain.hazard.isPlain() && !f.hazard.isPlain() && plain.object == f.object && sameEffect
}

// site tells one panic from another.
func (f fault) site() string {
	if f.problem != panics {
		return ""
	}
	own, _, _ := strings.Cut(f.detail, calledFrom)
	return own[strings.LastIndex(own, " ")+1:]
}

// report returns a summary, and then a paragraph for each cause. It is nil if there are no faults.
func report(owner fakeserver.Key, faults []fault) error {
	all := findings(faults)
	if len(all) == 0 {
		return nil
	}
	var b strings.Builder
	count := "a fault"
	if len(all) > 1 {
		count = fmt.Sprintf("%d faults", len(all))
	}
	fmt.Fprintf(&b, "The reconciler has %s. Its owner is %s, and its children are the objects that it creates.\n", count, owner)
	if i := slices.IndexFunc(faults, func(f fault) bool { return f.hazard != noHazard }); i >= 0 {
		fmt.Fprintf(&b, "Names such as %s are hazards: see childrentest.Hazard. To accept one, list it in Scenario.Skip.\n", faults[i].hazard)
	} else {
		b.WriteString("It fails in the clean run, in which nothing goes wrong. Mend that first, so that the hazards can be tried.\n")
	}
	if len(all) > 1 {
		summarize(&b, all)
	}
	for i, f := range all {
		fmt.Fprintf(&b, "\n%d. %s\n", i+1, f[0].cause.title)
		f.describe(&b)
	}
	return errors.New(strings.TrimSuffix(b.String(), "\n"))
}

func summarize(b *strings.Builder, all []finding) {
	b.WriteString("\n")
	for i, f := range all {
		if heading := f[0].problem.heading(); i == 0 || heading != all[i-1][0].problem.heading() {
			b.WriteString(heading + "\n")
		}
		fmt.Fprintf(b, "%3d. %s (%s)\n", i+1, f[0].cause.title, list(f.hazards(), 3))
	}
}

// hazards returns those that showed the finding, that of its first fault first.
func (f finding) hazards() (hazards []string) {
	for _, fault := range f {
		if !slices.Contains(hazards, string(fault.hazard)) {
			hazards = append(hazards, string(fault.hazard))
		}
	}
	slices.Sort(hazards[1:])
	return hazards
}

func (f finding) describe(b *strings.Builder) {
	first := f[0]
	fmt.Fprintf(b, "%s: %s\n", first.hazard, first)
	var others []string
	for _, fault := range f {
		if fault.problem == first.problem && fault.object != first.object {
			others = append(others, fault.object.String())
		}
	}
	if slices.Sort(others); len(others) > 0 {
		fmt.Fprintf(b, "  likewise: %s\n", list(slices.Compact(others), 3))
	}
	for _, fault := range slices.CompactFunc(slices.Clone(f), func(a, b fault) bool { return a.problem == b.problem })[1:] {
		fmt.Fprintf(b, "  also: %s\n", fault)
	}
	if hazards := f.hazards(); len(hazards) > 1 {
		fmt.Fprintf(b, "  shown by: %s\n", strings.Join(hazards, ", "))
	}
	fmt.Fprintf(b, "  when: %s\n  writes:\n", first.when)
	for _, line := range render(first.log, first.problem == neverSettles || first.problem == recreated) {
		fmt.Fprintf(b, "    %s\n", line)
	}
	fmt.Fprintf(b, "  what to do: %s\n", strings.ReplaceAll(first.cause.advice, ". ", ".\n    "))
}

// list joins the first few items.
func list(items []string, limit int) string {
	if len(items) > limit+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
	}
	return strings.Join(items, ", ")
}
