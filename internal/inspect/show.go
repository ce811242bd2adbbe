package inspect

import (
	"fmt"
	"io"

	"github.com/kinship/kinship/names"
)

// showObject writes the answer to -object.
func showObject(c *cluster, id names.ID, w io.Writer) error {
	o, err := c.lookUp(id)
	if err != nil {
		return err
	}
	heading := func(title string, lines int) {
		if lines == 0 {
			title += " nothing in the input"
		}
		printLine(w, "%s", title)
	}

	printLine(w, "%s", o)
	// The other problems that -check finds appear below, as holds or among the owners.
	found := newFindings()
	found.checkMarks(o)
	found.checkLeftBehind(c, o)
	found.checkPolicies(c)
	for _, problem := range found.problems[o] {
		printLine(w, "  %s", problem)
	}
	for _, target := range found.unverified[o] {
		printLine(w, "  can't tell about its target %s: %v", target, errNotInInput)
	}
	if o.terminating() {
		printLine(w, "It has been %s, held by:", terminatingSince(o))
		holds := c.holds(o)
		for _, hold := range holds {
			printLine(w, "  %s", hold)
		}
		if len(holds) == 0 {
			printLine(w, "  no finalizer; a pod stays until its kubelet has stopped it")
		}
	}
	heading("Owners:", len(o.owners))
	tree{w: w, up: true, seen: map[*object]bool{o: true}}.print(o.owners, 1)
	heading("Dependents:", len(o.dependents))
	tree{w: w, seen: map[*object]bool{o: true}}.print(o.dependents, 1)
	if claims := c.claimsOf(o); len(claims) > 0 {
		printLine(w, "Its claims that have another owner:")
		for _, l := range claims {
			printLine(w, "  %s: a child of %s", l.dependent, l.ownerID)
		}
	}

	taken, left := c.deleting(o)
	heading("Deleting it would take along:", len(taken))
	for _, f := range taken {
		printLine(w, "  %s: %s", f.object, f.why)
	}
	if len(left) > 0 {
		printLine(w, "Other dependents:")
	}
	for _, f := range left {
		printLine(w, "  %s: %s", f.object, f.why)
	}
	return nil
}

// lookUp finds the object that a user means, who may write the kind as for kubectl,
// and leave out the group and the namespace.
func (c *cluster) lookUp(id names.ID) (*object, error) {
	if o := c.byID[id]; o != nil {
		return o, nil
	}
	var namesakes, fits []*object
	for _, o := range c.objects {
		if o.Name != id.Name {
			continue
		}
		namesakes = append(namesakes, o)
		kindFits := isWrittenAs(o.id.GroupKind(), id.Kind)
		groupFits := id.Group == "" || id.Group == o.id.Group
		namespaceFits := id.Namespace == "" || id.Namespace == o.Namespace
		if kindFits && groupFits && namespaceFits {
			fits = append(fits, o)
		}
	}
	switch {
	case len(fits) == 1:
		return fits[0], nil
	case len(fits) > 1:
		return nil, fmt.Errorf("%s is ambiguous; give one of %s", id, some(fits))
	case len(namesakes) > 0:
		return nil, fmt.Errorf("%s is not in the input, which has %s", id, some(namesakes))
	}
	return nil, fmt.Errorf("%s is not in the input", id)
}
