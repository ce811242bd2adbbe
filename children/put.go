package children

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/children/internal/guard"
	"github.com/kinship/kinship/children/internal/judge"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/children/internal/outcome"
	"github.com/kinship/kinship/hashkey"
)

// put makes one wanted child exist as it should. It returns the child if it then does.
func (p *pass) put(ctx context.Context, w *wanted) (client.Object, error) {
	if w.heldBack = p.unready != nil; w.keep {
		w.obj.SetUID("")
	} else if w.body != nil { // what is known of it outlasts a pass that doesn't write it
		p.checks[w.id] = p.reader.LastCheck(p.judge.Object.GetUID(), w.id)
	}
	if w.createFirst && w.have == nil && w.unread == nil && !w.heldBack {
		w.unread = p.checkNotLost(ctx, w)
	}
	err := p.decide(ctx, w)
	if err != nil {
		return nil, err
	}
	if w.Step != judge.Join {
		var now client.Object
		now, err = p.write(ctx, w)
		if nameIsTaken := apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err); w.Step != judge.Create || !nameIsTaken {
			return now, err
		}
	}
	// The cache is behind or its filter hides the object, or other owners may be joining too.
	defer p.scope.Take(ctx, w.id)()
	if w.have, w.unread = w.kind.Get(ctx, p.scope.Live, w.id); w.have == nil && err != nil {
		return nil, cmp.Or(w.unread, err)
	}
	if err := p.decide(ctx, w); err != nil {
		return nil, err
	}
	return p.write(ctx, w)
}

// decide sets w.Put, and makes sure that the owner is fit for that.
func (p *pass) decide(ctx context.Context, w *wanted) (err error) {
	if w.unread != nil {
		return w.unread
	}
	if w.Put, err = p.judge.Wanted(w.wish(), w.have); err != nil || w.Step == judge.Skip || w.Step == judge.Wait {
		return err
	}
	if err := p.checkFormers(ctx, w.Former); err != nil {
		return err
	}
	if w.Hold != marks.ByRef || w.claims {
		if !p.scope.HasFinalizer() {
			return fmt.Errorf("%w: it has a record, or another owner's stamp too, so no ownerRef can hold it; set Config.Finalizer", hashkey.ErrInvalid)
		}
		if err := p.guard.AddFinalizer(ctx); err != nil {
			return err
		}
		if !p.expectsRef && p.judge.MayDelete(w.Hold) {
			p.makeWitness(ctx)
		}
	}
	switch {
	case w.Step == judge.Take:
		return p.guard.Allow(ctx, guard.Grave)
	case w.CanLeak(), w.Step == judge.Create && (w.awaited || w.createFirst):
		return p.guard.Allow(ctx, guard.Lasting)
	case w.Step == judge.Create:
		return p.guard.Allow(ctx, guard.Mendable)
	}
	return nil
}

// write carries out the decision about a wanted child, and returns the child as it then is.
func (p *pass) write(ctx context.Context, w *wanted) (now client.Object, err error) {
	if w.Step == judge.Skip || w.Step == judge.Wait {
		return nil, nil
	}
	now, staysAsIs := w.have, w.wish().StaysAsIs
	switch {
	case !w.claims, p.isTakenOver(w) && !p.judge.Controls(now): // a set with the ref would take its claims with the owner
	case now != nil:
		now, err = p.disarm(ctx, w, now)
	case w.body == nil || !w.body.Decides("spec", "replicas"):
		err = p.setClaimsAside(ctx, w)
	}
	// A record must not wait for content that may fail.
	if err == nil && (staysAsIs || w.Step == judge.Take && w.Life != marks.Ordinary && !p.isTakenOver(w)) {
		now, err = p.remark(ctx, w.kind.With(now), w.Marking)
	}
	switch {
	case err != nil, staysAsIs:
	case w.body == nil:
		now, err = p.update(ctx, w, now)
	default:
		now, err = p.apply(ctx, w, now)
	}
	if err != nil {
		return nil, fmt.Errorf("can't write it: %w", err)
	}
	if p.wrote(w.have, w.kind.With(now)); w.CanLeak() && w.Hold == marks.ByFinalizer {
		p.made = append(p.made, w.kind.With(now))
	}
	return now, nil
}

// settle shows the result of a put to the caller, and records the child's outcome and what now waits for the child.
func (p *pass) settle(w *wanted, now client.Object, err error) {
	ready, showErr := w.show(now)
	if w.createFirst && now == nil && (w.have == nil || kinds.IsTerminating(w.have) || !p.judge.IsChild(w.have)) {
		ready = false
	}
	if !ready && p.unready == nil {
		p.unready = p.out.Of(w.kind, w.id)
	}
	switch err = cmp.Or(err, showErr); {
	case errors.Is(err, errReplacing):
		p.block(w).Is(outcome.Terminating, errReplacing.Error())
	case err != nil:
		p.block(w)
		p.fail(w.kind, w.id, err, w.have, w.content())
	case w.Step == judge.Wait:
		p.block(w).Is(outcome.Terminating, explain.Going(w.have))
	case w.heldBack:
		p.out.Of(w.kind, w.id).Is(outcome.HeldBack, "it waits for "+p.unready.ID.String())
	case !ready && now == nil:
		p.unready.Is(outcome.NotReady, "it does not exist")
	case !ready:
		why, stalled := explain.Readiness(now)
		if p.unready.Is(outcome.NotReady, why); stalled {
			p.unready.Reason = outcome.Stalled
		}
	}
}

// show passes the child to those who asked for it, and reports whether later
// children may go ahead. now is nil if the child is not as it is wanted.
func (w *wanted) show(now client.Object) (ready bool, _ error) {
	if now == nil {
		return !w.awaited, nil
	}
	viewers := w.viewers
	if w.heldBack {
		viewers = nil
	}
	if w.keep {
		viewers = append([]viewer{into(w.obj)}, viewers...)
	}
	ready = true
	for _, v := range viewers {
		child, err := kinds.Convert(w.kind.WithKind(now), v.like)
		if err != nil {
			return !w.awaited, fmt.Errorf("%w: can't convert it to a %T: %w", hashkey.ErrInvalid, v.like, err)
		}
		ready = v.see(child) && ready
	}
	return ready, nil
}
