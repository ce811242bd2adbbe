package children

import (
	"errors"
	"fmt"
	"slices"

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
}

func (o *outcomes) report() Report {
	did := func(a action) []names.ID { return o.ids(func(c *outcome) bool { return c.did&a != 0 }) }
	are := func(s state) []names.ID { return o.ids(func(c *outcome) bool { return c.state == s }) }
	return Report{
		Created: did(created), Updated: did(updated), Deleted: did(deleted),
		Pending: are(pending), Suspect: are(suspect), Retained: are(retained),
	}
}

func (o *outcomes) err(owner names.ID) error {
	var errs []error
	for _, err := range slices.Backward(o.ownerErrs) {
		errs = append(errs, fmt.Errorf("children: owner %s: %w", owner, err))
	}
	for _, child := range o.all {
		if child.err != nil {
			errs = append(errs, fmt.Errorf("children: child %s of %s: %w", child.id, owner, child.err))
		}
	}
	return errors.Join(errs...)
}
