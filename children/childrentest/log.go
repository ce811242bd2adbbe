package childrentest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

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
	if !strings.Contains(e.verb, "status") && !reflect.DeepEqual(e.Before.Object["status"], e.After.Object["status"]) {
		paths = append(paths, "status")
	}
	return strings.TrimSuffix(line+": "+list(paths, 1), ": ")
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
	return fmt.Sprintf("%s is %s here, and %s for a new owner when nothing goes wrong", d.path, show(d.got), show(d.want))
}

// shownLines is how many of a trial's last lines a failure lists.
const shownLines = 20

// render returns the end of a log, with each loop shown once. In the log of a trial that never ended, names that differ
// only in their digits count as one, since a loop may make a new object on each turn.
func render(log []entry, endless bool) (lines []string) {
	log = withoutIdleWrites(log)
	shapes := make([]string, len(log))
	for i, e := range log {
		if endless {
			e.Key.Name = strings.Join(strings.FieldsFunc(e.Key.Name, unicode.IsDigit), "")
		}
		shapes[i] = e.String()
	}
	for i := 0; i < len(log); {
		period, length := loopAt(shapes[i:])
		for _, e := range log[i : i+period] {
			lines = append(lines, e.String())
		}
		switch {
		case length == period:
		case period == 1:
			lines = append(lines, fmt.Sprintf("(the last line repeats %d more times)", length-1))
		default:
			lines = append(lines, fmt.Sprintf("(the last %d lines repeat %d more times)", period, length/period-1))
		}
		i += length
	}
	if hidden := len(lines) - shownLines; hidden > 1 {
		lines = slices.Replace(lines, 0, hidden, fmt.Sprintf("(%d earlier lines)", hidden))
	}
	return lines
}

// withoutIdleWrites sums up each run of three or more writes that changed nothing, but for its last.
func withoutIdleWrites(log []entry) (short []entry) {
	for len(log) > 0 {
		n := slices.IndexFunc(log, func(e entry) bool { return e.note != "" || e.err != nil || e.Before != nil || e.After != nil })
		if n < 0 {
			n = len(log)
		}
		if n >= 3 {
			short, log = append(short, entry{note: fmt.Sprintf("%d writes that change nothing", n-1)}), log[n-1:]
		}
		short, log = append(short, log[0]), log[1:]
	}
	return short
}

// loopAt returns the period and length of the loop of three or more turns that lines start with, or 1 and 1.
func loopAt(lines []string) (period, length int) {
	period, length = 1, 1
	for p := 1; 3*p <= len(lines); p++ {
		n := p
		for n < len(lines) && lines[n] == lines[n-p] {
			n++
		}
		if n >= 3*p && n > length {
			period, length = p, n
		}
	}
	return period, length
}
