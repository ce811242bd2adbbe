package children

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/claims"
	"github.com/kinship/kinship/children/internal/guard"
	"github.com/kinship/kinship/children/internal/judge"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/children/internal/outcome"
	"github.com/kinship/kinship/children/internal/writer"
)

// This file has the writes that several steps make.

// remark gives a stored child the marks that it lacks, and returns it as it then is.
func (p *pass) remark(ctx context.Context, have kinds.Object, m marks.Marking) (client.Object, error) {
	if p.judge.IsMarked(have.Object, m) {
		return have.Object, nil
	}
	return p.writer.Patch(ctx, have, func(obj client.Object) error { return p.judge.Mark(obj, m) })
}

// allowEdit checks the owner before a change to a StatefulSet whose retention policy has Kubernetes delete
// claims. An old version of the owner may have fewer replicas, and no later pass could bring those claims back.
func (p *pass) allowEdit(ctx context.Context, w *wanted, have client.Object) error {
	if have == nil || w.id.GroupKind() != kinds.StatefulSet || !claims.Of(have).DeletesClaims && !claims.Of(w.content()).DeletesClaims {
		return nil
	}
	return p.guard.Allow(ctx, guard.Grave)
}

// drop deletes an unwanted child, or leaves it to its other owners.
func (p *pass) drop(ctx context.Context, d judge.Prune) (err error) {
	did := outcome.Deleted
	if d.Fate == judge.Leave {
		did = outcome.Updated
		_, err = p.writer.Patch(ctx, d.Object, func(obj client.Object) error { return p.judge.Unmark(obj) })
	} else {
		// By default the server would orphan a Job's pods.
		err = p.writer.Delete(ctx, d.Object, metav1.DeletePropagationBackground)
	}
	switch {
	case err == nil:
		p.out.About(d.Object).Did |= did
	case apierrors.IsNotFound(err), errors.Is(err, writer.ErrGone):
		p.history.NoteGone(d.GetUID())
	default:
		return fmt.Errorf("can't prune it: %w", err)
	}
	return nil
}

// disown takes the owner's ref off a child that the garbage collector must not delete.
func (p *pass) disown(ctx context.Context, obj kinds.Object) error {
	if !p.judge.Controls(obj.Object) {
		return nil
	}
	if _, err := p.writer.Patch(ctx, obj, func(obj client.Object) error { p.judge.DropRefs(obj); return nil }); err != nil && !errors.Is(err, writer.ErrGone) {
		return fmt.Errorf("can't remove its ownerRef after an orphaning delete: %w", err)
	}
	p.out.About(obj).Did |= outcome.Updated
	return nil
}

// wrote records a write that has left the owner with a child. before is nil for a new child.
func (p *pass) wrote(before client.Object, now kinds.Object) {
	switch {
	case before == nil:
		p.out.About(now).Did |= outcome.Created
	case now.GetResourceVersion() != before.GetResourceVersion():
		p.out.About(now).Did |= outcome.Updated
	default:
		return
	}
	switch {
	case p.judge.ControlOf(now.Object) != marks.ThisOwner:
	case before == nil:
		p.born = append(p.born, now)
	case p.judge.ControlOf(before) != marks.ThisOwner:
		p.adopted = append(p.adopted, now)
	}
}
