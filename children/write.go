package children

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/fields"
	"github.com/kinship/kinship/children/internal/judge"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// This file has the requests that several steps send. They write what they are given, so judge first.

// patch sends what edit changes in a copy of have, unless have is out of date. It returns the child as it then is.
func (p *pass) patch(ctx context.Context, have kinds.Object, edit func(client.Object) error) (client.Object, error) {
	obj := kinds.Clone(have.Object)
	if err := edit(obj); err != nil {
		return nil, err
	}
	err := p.sendPatch(ctx, have, obj)
	return have.Kind.WithKind(obj), err
}

// sendPatch sends the difference between have and obj. The server's reply overwrites obj.
func (p *pass) sendPatch(ctx context.Context, have kinds.Object, obj client.Object) error {
	err := p.scope.Client.Patch(ctx, obj, client.MergeFromWithOptions(have.Object, client.MergeFromWithOptimisticLock{}))
	if err == nil {
		logWrite(ctx, have.ID(), have.Object, obj)
	} else if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w: %w", staleChild(have.ID()), errGone)
	}
	return err
}

// logWrite logs the creation of a child, if before is nil, or else the paths that have changed.
func logWrite(ctx context.Context, id names.ID, before, after client.Object) {
	switch log := logr.FromContextOrDiscard(ctx); {
	case before == nil:
		log.Info("Created child", "child", id.String())
	case log.Enabled():
		// The versions can't tell, since a dry run keeps the old one.
		if changed := fields.Changed(before, after); changed != nil || before.GetResourceVersion() != after.GetResourceVersion() {
			log.Info("Updated child", "child", id.String(), "fields", changed)
		}
	}
}

// remark gives a stored child the marks that it lacks, and returns it as it then is.
func (p *pass) remark(ctx context.Context, have kinds.Object, m marks.Marking) (client.Object, error) {
	if p.judge.IsMarked(have.Object, m) {
		return have.Object, nil
	}
	return p.patch(ctx, have, func(obj client.Object) error { return p.judge.Mark(obj, m) })
}

// delete fails if the child has changed since it was judged, as when an owner joined it.
func (p *pass) delete(ctx context.Context, have kinds.Object, policy metav1.DeletionPropagation) error {
	// A background delete that removes a child's last finalizer conflicts with itself.
	switch finalizers := have.GetFinalizers(); {
	case policy != metav1.DeletePropagationBackground:
	case slices.Contains(finalizers, metav1.FinalizerOrphanDependents):
		policy = metav1.DeletePropagationOrphan
	case slices.Contains(finalizers, metav1.FinalizerDeleteDependents):
		policy = metav1.DeletePropagationForeground
	}
	err := p.scope.Client.Delete(ctx, kinds.Clone(have.Object), client.Preconditions(hashkey.Preconditions(have.Object)), client.PropagationPolicy(policy))
	if err == nil {
		logr.FromContextOrDiscard(ctx).Info("Deleted child", "child", have.ID().String(), "policy", policy)
	}
	return err
}

// drop deletes an unwanted child, or leaves it to its other owners.
func (p *pass) drop(ctx context.Context, d judge.Prune) (err error) {
	did := deleted
	if d.Fate == judge.Leave {
		did = updated
		_, err = p.patch(ctx, d.Object, func(obj client.Object) error { return p.judge.Unmark(obj) })
	} else {
		// By default the server would orphan a Job's pods.
		err = p.delete(ctx, d.Object, metav1.DeletePropagationBackground)
	}
	if err == nil {
		p.out.about(d.Object).did |= did
	} else if !apierrors.IsNotFound(err) && !errors.Is(err, errGone) {
		return fmt.Errorf("can't prune it: %w", err)
	}
	return nil
}

// disown takes the owner's ref off a child that the garbage collector must not delete.
func (p *pass) disown(ctx context.Context, obj kinds.Object) error {
	if p.judge.ControlOf(obj.Object) != marks.ThisOwner {
		return nil
	}
	if _, err := p.patch(ctx, obj, func(obj client.Object) error { p.judge.DropRefs(obj); return nil }); err != nil && !errors.Is(err, errGone) {
		return fmt.Errorf("can't remove its ownerRef after an orphaning delete: %w", err)
	}
	p.out.about(obj).did |= updated
	return nil
}

// wrote records a write that has left the owner with a child. before is nil for a new child.
func (p *pass) wrote(before client.Object, now kinds.Object) {
	switch {
	case before == nil:
		p.out.about(now).did |= created
	case now.GetResourceVersion() != before.GetResourceVersion():
		p.out.about(now).did |= updated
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

// sendApply applies obj as the Set's field manager. The server's reply overwrites obj.
func (p *pass) sendApply(ctx context.Context, obj *unstructured.Unstructured, opts ...client.ApplyOption) error {
	opts = append(opts, client.FieldOwner(p.scope.FieldManager), client.ForceOwnership)
	return p.scope.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), opts...)
}
