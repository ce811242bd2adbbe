package children

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/hashkey"
)

// putAndShow puts one wanted child, and reports it to the caller.
func (p *pass) putAndShow(ctx context.Context, w *wanted, unwanted []object) {
	if w.heldBack = p.waiting; w.keep {
		w.obj.SetUID("")
	} else if w.body != nil { // what is known of it outlasts a pass that doesn't write it
		p.writer.checked[w.id] = p.reader.lastChecked(p.judge.owner.GetUID(), w.id)
	}
	now, err := p.put(ctx, w)
	ready, showErr := w.show(now)
	p.waiting = p.waiting || !ready
	if err = cmp.Or(err, showErr); err != nil {
		p.holdBackPruning(w)
	}
	if errors.Is(err, errReplacing) && *w.replace == metav1.DeletePropagationOrphan {
		p.out.warn(w.kind, w.id, "Replacing", "it is being replaced, and its pods have no owner until the new one is there")
	}
	if stored := cmp.Or(now, w.have); stored != nil && stored.GetDeletionTimestamp() == nil && !errors.Is(err, errReplacing) {
		p.hasRef = p.hasRef || p.judge.controlOf(stored) == thisOwner && p.judge.isStamped(stored)
		p.needsWitness = p.needsWitness || p.judge.mayDelete(w.hold) && p.judge.isStamped(stored)
	}
	if err != nil && !errors.Is(err, errPending) {
		p.out.fail(w.kind, w.id, p.withUnpruned(err, w, unwanted))
	} else if err != nil || p.waiting {
		p.out.Pending = append(p.out.Pending, w.id)
	}
}

// holdBackPruning keeps what a wanted child that is not as it should be may still use.
func (p *pass) holdBackPruning(w *wanted) {
	if w.have != nil && w.have.GetDeletionTimestamp() != nil && !p.judge.isBeingReplaced(w) {
		p.heldBack.Insert(place{w.kind, w.id.Namespace}) // it may be waiting for an unwanted workload
	} else {
		p.heldBack.Insert(place{nil, w.id.Namespace}, place{})
	}
}

// put makes one wanted child exist as it should. It returns the child if it then does.
func (p *pass) put(ctx context.Context, w *wanted) (client.Object, error) {
	next, err := p.permit(ctx, w)
	if err != nil || next == ignore {
		return nil, err
	}
	if next != join {
		var now client.Object
		now, err = p.write(ctx, w, next)
		if nameIsTaken := apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err); next != create || !nameIsTaken {
			return now, err
		}
	}
	// The cache is behind or its filter hides the object, or other owners may be joining too.
	defer p.set.turns.take(ctx, w.id)()
	if w.have, w.unread = get(ctx, p.set.children.live, w.kind, w.id); w.have == nil && err != nil {
		return nil, cmp.Or(w.unread, err)
	}
	if next, err = p.permit(ctx, w); err != nil {
		return nil, err
	}
	return p.write(ctx, w, next)
}

// permit decides about a wanted child, and makes sure that the owner is fit for that.
func (p *pass) permit(ctx context.Context, w *wanted) (action, error) {
	if w.unread != nil {
		return ignore, w.unread
	}
	next, err := p.judge.judgeWanted(w)
	switch {
	case err != nil, next == ignore:
		return next, err
	case next == postpone:
		return next, errPending
	case next == create && p.guard.history.get().seen:
		return ignore, p.guard.markStale()
	case w.hold == byRef:
	case !p.set.hasFinalizer():
		return ignore, fmt.Errorf("%w: it has a record, or another owner's stamp too, so no ownerRef can hold it; set Config.Finalizer", hashkey.ErrInvalid)
	default:
		if err = p.guard.addFinalizer(ctx); !p.expectsRef && p.judge.mayDelete(w.hold) {
			p.makeWitness(ctx)
		}
	}
	if next == take {
		// If the owner was orphaned during this pass, a ref to it would get the child collected.
		p.guard.doubt()
	}
	if err == nil && (next == take || w.canLeak(next) || next == create && w.awaited) {
		err = p.guard.confirm(ctx)
	}
	return next, err
}

func (p *pass) write(ctx context.Context, w *wanted, next action) (client.Object, error) {
	now, err := p.writer.write(ctx, w, next)
	switch {
	case err != nil:
		return nil, fmt.Errorf("can't write it: %w", err)
	case w.have == nil:
		p.out.Created = append(p.out.Created, w.id)
	case now.GetResourceVersion() != w.have.GetResourceVersion():
		p.out.Updated = append(p.out.Updated, w.id)
	}
	p.noteRef(w.have, object{now, w.kind})
	if w.canLeak(next) && w.hold == byFinalizer {
		p.made = append(p.made, object{now, w.kind})
	}
	return now, nil
}

// withUnpruned adds to a child's error the child that it keeps from being pruned, which may be its cause.
func (p *pass) withUnpruned(err error, w *wanted, unwanted []object) error {
	for _, obj := range unwanted {
		if obj.kind == w.kind && obj.GetNamespace() == w.id.Namespace && !errors.Is(err, p.guard.stale) && p.judge.judgeUnwanted(obj) == remove {
			return fmt.Errorf("%w; until it is written, %s is not pruned: if that holds a quota or a port that it needs, delete that by hand", err, obj.id())
		}
	}
	return err
}
