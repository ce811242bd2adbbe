package children

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/judge"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/hashkey"
)

// This file has the requests that several steps send. They write what they are given, so judge first.

// patch sends what edit changes in a copy of have, unless have is out of date. It returns the child as it then is.
func (p *pass) patch(ctx context.Context, have kinds.Object, edit func(client.Object) error) (client.Object, error) {
	obj := kinds.Clone(have.Object)
	if err := edit(obj); err != nil {
		return nil, err
	}
	err := p.scope.Client.Patch(ctx, obj, client.MergeFromWithOptions(have.Object, client.MergeFromWithOptimisticLock{}))
	return have.Kind.WithKind(obj), err
}

// remark gives a stored child the marks that it lacks, and returns it as it then is.
func (p *pass) remark(ctx context.Context, have kinds.Object, m marks.Marking) (client.Object, error) {
	if p.judge.IsMarked(have.Object, m) {
		return have.Object, nil
	}
	return p.patch(ctx, have, func(obj client.Object) error { return p.judge.Mark(obj, m) })
}

// delete fails if the child has changed since it was judged, as when an owner joined it.
func (p *pass) delete(ctx context.Context, have client.Object, policy metav1.DeletionPropagation) error {
	// A background delete that removes a child's last finalizer conflicts with itself.
	switch finalizers := have.GetFinalizers(); {
	case policy != metav1.DeletePropagationBackground:
	case slices.Contains(finalizers, metav1.FinalizerOrphanDependents):
		policy = metav1.DeletePropagationOrphan
	case slices.Contains(finalizers, metav1.FinalizerDeleteDependents):
		policy = metav1.DeletePropagationForeground
	}
	return p.scope.Client.Delete(ctx, kinds.Clone(have), client.Preconditions(hashkey.Preconditions(have)), client.PropagationPolicy(policy))
}

// drop deletes an unwanted child, or leaves it to its other owners.
func (p *pass) drop(ctx context.Context, d judge.Prune) (err error) {
	did := deleted
	if d.Fate == judge.Leave {
		did = updated
		_, err = p.patch(ctx, d.Object, func(obj client.Object) error { return p.judge.Unmark(obj) })
	} else {
		// By default the server would orphan a Job's pods.
		err = p.delete(ctx, d.Object.Object, metav1.DeletePropagationBackground)
	}
	if err == nil {
		p.out.of(d.ID()).did |= did
	} else if !apierrors.IsNotFound(err) {
		return fmt.Errorf("can't prune it: %w", err)
	}
	return nil
}

// disown takes the owner's ref off a child that the garbage collector must not delete.
func (p *pass) disown(ctx context.Context, obj kinds.Object) error {
	if p.judge.ControlOf(obj.Object) != marks.ThisOwner {
		return nil
	}
	if _, err := p.patch(ctx, obj, func(obj client.Object) error { p.judge.DropRefs(obj); return nil }); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("can't remove its ownerRef after an orphaning delete: %w", err)
	}
	p.out.of(obj.ID()).did |= updated
	return nil
}

// wrote records a write that has left the owner with a child. before is nil for a new child.
func (p *pass) wrote(before client.Object, now kinds.Object) {
	switch {
	case before == nil:
		p.out.of(now.ID()).did |= created
	case now.GetResourceVersion() != before.GetResourceVersion():
		p.out.of(now.ID()).did |= updated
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
