package children

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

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
	// Pending children need a later pass: they are being deleted, or their pruning
	// is held back. With [Set.Watch], that pass comes by itself.
	Pending []names.ID
	// Suspect objects are not wanted and have the owner's marks, but were left
	// alone. They are copies of a child, children that another controller has
	// taken, or objects whose marks prove too little, such as a legacy label. One
	// of the last sort outside the owner's namespace keeps the finalizer on the
	// owner until somebody deletes the object or removes its marks.
	Suspect []names.ID
}

// outcome collects what a pass has to tell.
type outcome struct {
	report   Report
	errs     []error
	blockers []names.ID
	checked  checked
	warned   sets.Set[names.ID]
}

// fail records why a child is not as it should be.
func (p *pass) fail(k *kind, id names.ID, err error) {
	if errors.Is(err, p.stale) {
		p.failOwner(err)
		return
	}
	var conflict *hashkey.ConflictError
	var controlled *ownership.ControlledError
	if errors.As(err, &controlled) {
		err = fmt.Errorf("%w; use another name, or have that ownerRef removed", err)
	}
	p.errs = append(p.errs, fmt.Errorf("children: child %s of %s: %w", id, p.id, err))
	switch {
	case controlled != nil, errors.As(err, &conflict):
		p.blockers = append(p.blockers, id)
		p.warn(k, id, "Conflict", err.Error())
	case !apierrors.IsConflict(err): // the retry mends a stale read
		p.warn(k, id, "Failed", err.Error())
	}
}

// failOwner records an error, if there is one, that is about no single child.
func (p *pass) failOwner(err error) {
	recorded := func(earlier error) bool { return errors.Is(earlier, err) }
	if err != nil && !slices.ContainsFunc(p.errs, recorded) {
		p.errs = slices.Insert(p.errs, 0, fmt.Errorf("children: owner %s: %w", p.id, err))
	}
}

func (p *pass) suspect(obj object, why string) {
	p.report.Suspect = append(p.report.Suspect, obj.id())
	p.warn(obj.kind, obj.id(), "Suspect", "it is not wanted, and is left alone: "+why)
}

func (p *pass) warn(k *kind, id names.ID, reason, why string) {
	if p.events == nil || p.warned.Has(id) {
		return
	}
	p.warned.Insert(id)
	const maxNote = 1024 // the server refuses more
	note := id.String() + ": " + why
	note = strings.ToValidUTF8(note[:min(len(note), maxNote)], "")
	// The recorder merges Events that differ only in their note.
	related := &corev1.ObjectReference{APIVersion: k.GroupVersion().String(), Kind: k.Kind, Namespace: id.Namespace, Name: id.Name}
	p.events.Eventf(p.owner, related, corev1.EventTypeWarning, reason, "Sync", "%s", note)
}

func (p *pass) finish(ctx context.Context) (Report, error) {
	r := &p.report
	for _, ids := range []*[]names.ID{&r.Created, &r.Updated, &r.Deleted, &r.Pending, &r.Suspect} {
		slices.SortFunc(*ids, names.ID.Compare)
		*ids = slices.Compact(*ids)
	}
	if w := p.watcher.Load(); w != nil {
		w.remember(ctx, p.owner, slices.Concat(p.blockers, r.Pending, r.Suspect), p.checked)
	}
	return *r, errors.Join(p.errs...)
}
