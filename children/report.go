package children

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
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

// outcome collects what a pass has to tell.
type outcome struct {
	Report
	guard    *guard
	events   events.EventRecorder
	errs     []error
	blockers []names.ID
	warned   sets.Set[names.ID]
}

// fail records why a child is not as it should be.
func (o *outcome) fail(k *kind, id names.ID, err error) {
	if errors.Is(err, o.guard.stale) {
		o.failOwner(err)
		return
	}
	var conflict *hashkey.ConflictError
	var controlled *ownership.ControlledError
	if errors.As(err, &controlled) {
		err = fmt.Errorf("%w; use another name, or have that ownerRef removed", err)
	}
	o.errs = append(o.errs, fmt.Errorf("children: child %s of %s: %w", id, o.guard.owner.id(), err))
	switch {
	case controlled != nil, errors.As(err, &conflict):
		o.blockers = append(o.blockers, id)
		o.warn(k, id, "Conflict", err.Error())
	case !apierrors.IsConflict(err): // the retry mends a stale read
		o.warn(k, id, "Failed", err.Error())
	}
}

// failOwner records an error, if there is one, that is about no single child.
func (o *outcome) failOwner(err error) {
	recorded := func(earlier error) bool { return errors.Is(earlier, err) }
	if err != nil && !slices.ContainsFunc(o.errs, recorded) {
		o.errs = slices.Insert(o.errs, 0, fmt.Errorf("children: owner %s: %w", o.guard.owner.id(), err))
	}
}

func (o *outcome) suspect(obj object, why string) {
	o.Suspect = append(o.Suspect, obj.id())
	o.warn(obj.kind, obj.id(), "Suspect", "it is not wanted, and is left alone: "+why)
}

func (o *outcome) warn(k *kind, id names.ID, reason, why string) {
	if o.events == nil || o.warned.Has(id) {
		return
	}
	o.warned.Insert(id)
	const maxNote = 1024 // the server refuses more
	note := id.String() + ": " + why
	note = strings.ToValidUTF8(note[:min(len(note), maxNote)], "")
	// The recorder merges Events that differ only in their note.
	related := &corev1.ObjectReference{APIVersion: k.GroupVersion().String(), Kind: k.Kind, Namespace: id.Namespace, Name: id.Name}
	o.events.Eventf(o.guard.owner.Object, related, corev1.EventTypeWarning, reason, "Sync", "%s", note)
}

// awaited returns the objects whose change or removal the owner waits for.
func (o *outcome) awaited() []names.ID { return slices.Concat(o.blockers, o.Pending, o.Suspect) }

func (o *outcome) result() (Report, error) {
	for _, ids := range []*[]names.ID{&o.Created, &o.Updated, &o.Deleted, &o.Pending, &o.Suspect, &o.Retained} {
		slices.SortFunc(*ids, names.ID.Compare)
		*ids = slices.Compact(*ids)
	}
	return o.Report, errors.Join(o.errs...)
}
