package children

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/hashkey"
)

// leftovers is what a round of pruning leaves to do.
type leftovers struct {
	holdsOwner bool    // a child is left that only the finalizer holds
	failed     bool    // a child could not be deleted
	pruned     []*kind // the kinds of the children that were deleted or left to other owners
}

// prune deletes each of found that is the owner's and is not wanted.
func (p *pass) prune(ctx context.Context, found []object) (left leftovers) {
	terminating := p.owner.GetDeletionTimestamp() != nil
	for _, obj := range found {
		id := obj.id()
		if p.wanted[id] {
			continue
		}
		if terminating && p.controlOf(obj) == thisOwner {
			continue // the garbage collector's
		}
		remains := true
		switch next := p.judgeUnwanted(obj.Object); {
		case next == ignore:
			remains = false
		case next == copied:
			remains = false
			p.suspect(obj, "it has this owner's marks, but they were copied or are damaged; remove them, or delete it")
		case next == taken:
			remains = false
			p.suspect(obj, "another controller has taken it; remove this owner's label and stamp from it")
		case next == unproven:
			p.suspect(obj, "its marks don't prove that it is a child and not a copy; delete it, or remove the marks")
		case next == postpone, p.heldBack.Has(place{obj.kind, id.Namespace}):
			p.report.Pending = append(p.report.Pending, id)
		default:
			err := p.confirm(ctx)
			if err == nil {
				err = p.drop(ctx, obj, next)
			}
			if remains = err != nil; remains {
				left.failed = true
				p.fail(obj.kind, id, err)
			} else if !slices.Contains(left.pruned, obj.kind) {
				left.pruned = append(left.pruned, obj.kind)
			}
		}
		if remains && !p.getsRef(obj.Object) {
			left.holdsOwner = true
		}
	}
	return left
}

// drop deletes a child, or leaves it to its other owners. The server refuses
// either if the child has changed since it was judged, as when an owner joined it.
func (p *pass) drop(ctx context.Context, obj object, next action) (err error) {
	done := &p.report.Deleted
	if next == leave {
		done = &p.report.Updated
		_, err = p.patch(ctx, obj.Object, func(obj client.Object) error { return p.unmark(obj) })
	} else {
		// By default the server would orphan a Job's pods.
		err = p.client.Delete(ctx, clone(obj.Object), client.Preconditions(hashkey.Preconditions(obj.Object)),
			client.PropagationPolicy(metav1.DeletePropagationBackground))
	}
	if err == nil {
		*done = append(*done, obj.id())
	} else if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("can't prune it: %w", err)
	}
	return nil
}
