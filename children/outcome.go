package children

import (
	"slices"

	"github.com/kinship/kinship/names"
)

// outcome is what a pass did to one child, and how it left the child. The Report and the error derive from it.
type outcome struct {
	id     names.ID
	did    action
	state  state
	err    error
	hinted bool
}

type action uint8

const (
	created action = 1 << iota
	updated
	deleted
)

type state int

const (
	settled state = iota
	pending
	retained
	suspect
	conflict
	failed
)

// outcomes has an outcome for each child of which there is something to tell, in the order in which the pass came to them.
type outcomes struct {
	all       []*outcome
	byID      map[names.ID]*outcome
	ownerErrs []error
}

func (o *outcomes) of(id names.ID) *outcome {
	if o.byID[id] == nil {
		if o.byID == nil {
			o.byID = map[names.ID]*outcome{}
		}
		o.byID[id] = &outcome{id: id}
		o.all = append(o.all, o.byID[id])
	}
	return o.byID[id]
}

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
	return o.ids(func(c *outcome) bool { return c.state == conflict || c.state == pending || c.state == suspect })
}
