package inspect

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kinship/kinship/names"
)

// findings is what -check has found.
type findings struct {
	problems   map[*object][]string
	unverified map[*object][]names.ID // its owners and targets that may or may not exist
}

func newFindings() findings { return findings{map[*object][]string{}, map[*object][]names.ID{}} }

func (f findings) add(o *object, problems ...string) {
	if len(problems) > 0 {
		f.problems[o] = append(f.problems[o], problems...)
	}
}

// check writes one line for each problem, sorted by object, and returns their number.
// It warns of the owners and targets that the input can't tell about, and notes retained children.
func check(c *cluster, w io.Writer, warn func(string)) (count int) {
	f := newFindings()
	for _, o := range c.objects {
		f.checkLinks(o)
		f.checkMarks(o)
		f.checkDeletion(c, o)
		f.checkLeftBehind(c, o)
	}
	f.checkCycles(c)
	f.checkPolicies(c)

	for _, o := range c.objects {
		for _, problem := range f.problems[o] {
			printLine(w, "%s: %s", o, problem)
			count++
		}
	}
	f.summariseUnverified(warn)
	noteRetained(c, warn)
	noteWitnesses(c, warn)
	return count
}

// noteRetained names each retained child whose owner is not in the input, since
// only a person will ever delete it, and summarises the others.
func noteRetained(c *cluster, note func(string)) {
	var owned, asked []*object
	for _, o := range c.objects {
		switch l := o.linkWith(retained); {
		case l == nil:
		case l.asked:
			asked = append(asked, o)
		case l.state == sound:
			owned = append(owned, o)
		default:
			note(fmt.Sprintf("%s is retained for %s: %s", o, l.ownerID, l.cause))
		}
	}
	if len(owned) > 0 {
		note("retained, so they will outlive their owners: " + some(owned))
	}
	if len(asked) > 0 {
		note("retained, unless their controller's deletion policy gives them up: " + some(asked))
	}
}

// summariseUnverified warns once for each kind, since the remedy is to add that kind to the input.
func (f findings) summariseUnverified(warn func(string)) {
	ids := slices.Concat(slices.Collect(maps.Values(f.unverified))...)
	slices.SortFunc(ids, names.ID.Compare)
	ids = slices.Compact(ids)
	for len(ids) > 0 {
		n := 1
		for n < len(ids) && ids[n].GroupKind() == ids[0].GroupKind() {
			n++
		}
		warn("can't tell about owners or targets that are not in the input, or have no UID there: " + some(ids[:n]))
		ids = ids[n:]
	}
}

func (f findings) checkDeletion(c *cluster, o *object) {
	if !o.terminating() {
		return // a finalizer holds nothing until its object is deleted
	}
	if holds := c.holds(o); len(holds) > 0 {
		f.add(o, terminatingSince(o)+", held by "+strings.Join(holds, "; "))
	}
}

func (f findings) checkLinks(o *object) {
	for _, l := range o.owners {
		if l.life == retained && l.ref == nil {
			continue // it needs no owner
		}
		switch l.state {
		case unverified:
			f.unverified[o] = append(f.unverified[o], l.ownerID)
		case dangling, unusable, wrongKind:
			f.add(o, fmt.Sprintf("%s names %s: %s", l.how(), l.ownerID, l.cause))
		}
	}
}

// checkMarks finds what is wrong with o's refs and stamps, whatever has become of its owners.
func (f findings) checkMarks(o *object) {
	var controllers []names.ID
	for _, l := range o.owners {
		if l.isController() {
			controllers = append(controllers, l.ownerID)
		}
	}
	if len(controllers) > 1 {
		f.add(o, "it has more than one controller: "+some(controllers))
	}
	f.add(o, stampProblems(o)...)
}

// checkCycles reports each cycle once, at the object where a depth-first walk enters it.
func (f findings) checkCycles(c *cluster) {
	const finished = -1
	position := map[*object]int{} // in path
	var path []*object
	var visit func(*object)
	visit = func(o *object) {
		if at, seen := position[o]; seen {
			if at != finished {
				f.add(o, "ownership cycle: it is its own owner"+through(path[at+1:]))
			}
			return
		}
		position[o], path = len(path), append(path, o)
		for _, l := range o.owners {
			if l.state == sound {
				visit(l.owner)
			}
		}
		position[o], path = finished, path[:len(path)-1]
	}
	for _, o := range c.objects {
		visit(o)
	}
}

func through(others []*object) string {
	if len(others) == 0 {
		return ""
	}
	return ", through " + some(others)
}
