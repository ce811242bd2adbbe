package children

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/children/internal/fields"
	"github.com/kinship/kinship/children/internal/guard"
	"github.com/kinship/kinship/children/internal/immutable"
	"github.com/kinship/kinship/children/internal/kinds"
)

// errReplacing is what a write returns if it has deleted the child, or found it deleted, for a later pass to create.
var errReplacing = errors.New("it is being replaced")

// replace deletes a child whose apply was refused as Invalid, if that is asked for and safe. It then returns errReplacing.
func (p *pass) replace(ctx context.Context, w *wanted, have client.Object, config fields.Marked, refusal error) error {
	obstacle := config.ObstacleToReplacing(have, w.replace)
	if w.replaceable == nil {
		if obstacle == nil && w.checkReplaceable() == nil {
			return explain.Advise(refusal, "if the field can't be changed, see the option children.Replace")
		}
		return refusal
	}
	if obstacle == nil {
		obstacle = p.tryReplacing(ctx, w, have, config)
	}
	switch {
	case errors.Is(obstacle, errReplacing), apierrors.IsConflict(obstacle):
		return obstacle
	case obstacle != nil:
		return fmt.Errorf("%w; it is not replaced, because %w", refusal, obstacle)
	}
	orphans := w.replace == metav1.DeletePropagationOrphan
	err := p.guard.Allow(ctx, guard.Lasting)
	if err == nil && orphans && p.scope.HasFinalizer() {
		err = p.guard.AddFinalizer(ctx) // for a last pass, which tells of the pods
	}
	if err == nil {
		have, err = p.disarm(ctx, w, have) // a takeover has not done that yet
	}
	if err != nil {
		return err
	}
	if err := p.writer.Delete(ctx, w.kind.With(have), w.replace); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("can't delete it to replace it: %w", err)
	}
	if orphans {
		p.warn(ctx, p.out.Of(w.kind, w.id), "Replacing", "it is being replaced, and its pods have no owner until the new one is there")
	}
	return errReplacing
}

// tryReplacing asks the server whether a replacement is needed, and would work.
func (p *pass) tryReplacing(ctx context.Context, w *wanted, have client.Object, config fields.Marked) error {
	stored, err := p.writer.ReadWhole(ctx, w.kind.With(have))
	if err != nil {
		return err
	}
	if err := p.writer.Apply(ctx, config.Keeping(stored, w.replaceable), client.DryRunAll); err != nil {
		return fmt.Errorf("the server also refuses it for another cause than an immutable field: %w", err)
	}
	// The server validates an object before it finds that the name is taken.
	switch err := p.scope.Client.Create(ctx, config.Object.DeepCopy(), client.DryRunAll, client.FieldOwner(p.scope.FieldManager)); {
	case err == nil:
		return errReplacing // somebody else has deleted it
	case !apierrors.IsAlreadyExists(err):
		return fmt.Errorf("the new one could not be created: %w", err)
	}
	if w.id.GroupKind() != kinds.StatefulSet || w.replace == metav1.DeletePropagationOrphan || len(immutable.ClaimTemplates(stored.Object)) == 0 {
		return nil
	}
	return p.scope.CheckNoClaimGoesWith(ctx, have)
}

// isBeingReplaced reports whether a terminating child may have been deleted to be replaced.
func (p *pass) isBeingReplaced(w *wanted) bool {
	if w.replaceable == nil {
		return false
	}
	config, err := w.body.Mark(p.judge.Owner, w.Marking, w.have)
	return err != nil || !config.Wrote(w.have)
}

// warnOfStrandedPods tells the user if the owner may have been deleted between the two halves of a replacement.
func (p *pass) warnOfStrandedPods(ctx context.Context, w *wanted) {
	if w.replace != metav1.DeletePropagationOrphan {
		return
	}
	// A foreground delete takes a child away too, so its absence shows nothing then.
	obj, err := w.kind.Get(ctx, p.scope.Live, w.id)
	if err == nil && obj == nil && !p.guard.Deletion.Foreground || obj != nil && slices.Contains(obj.GetFinalizers(), metav1.FinalizerOrphanDependents) {
		p.warn(ctx, p.out.Of(w.kind, w.id), "Orphaned", "if it was being replaced when its owner was deleted, its pods still run with no owner; delete them by hand")
	}
}
