package inspect

import (
	"fmt"
	"io"
	"strings"
)

// maxTreeDepth keeps the indentation of an absurd chain from growing without end.
const maxTreeDepth = 64

// tree prints owners or dependents, each indented below the object that it is linked to.
type tree struct {
	w    io.Writer
	up   bool
	seen map[*object]bool // true while the lines below the object are being printed
}

func (t tree) print(links []*link, depth int) {
	indent := strings.Repeat("  ", depth)
	if len(links) > 0 && depth > maxTreeDepth {
		printLine(t.w, "%s(the tree is cut at %d levels)", indent, maxTreeDepth)
		return
	}
	for _, l := range links {
		name := label(l.dependent)
		switch {
		case !t.up:
		case l.state == sound:
			name = label(l.owner)
		default:
			name = l.ownerID.String()
		}
		line := fmt.Sprintf("%s%s (%s)", indent, name, l.how())
		switch l.state {
		case sound:
			t.descend(l, line, depth)
		case unverified:
			printLine(t.w, "%s: can't tell: %s", line, l.cause)
		default:
			printLine(t.w, "%s: %s", line, l.cause)
		}
	}
}

// descend prints line, and below it what lies beyond l.
func (t tree) descend(l *link, line string, depth int) {
	o, next := l.dependent, l.dependent.dependents
	if t.up {
		o, next = l.owner, l.owner.owners
	}
	switch open, seen := t.seen[o]; {
	case open:
		printLine(t.w, "%s: ownership cycle", line)
	case seen:
		printLine(t.w, "%s: shown above", line)
	default:
		printLine(t.w, "%s", line)
		t.seen[o] = true
		t.print(next, depth+1)
		t.seen[o] = false
	}
}

func label(o *object) string {
	switch {
	case !o.terminating():
		return o.String()
	case len(o.finalizers()) == 0:
		return o.String() + " [terminating]"
	}
	return fmt.Sprintf("%s [terminating, held by %s]", o, some(o.finalizers()))
}
