package children

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/finalizers"
)

// This file has the requests about the owner itself.

func (s *Set) hasFinalizer() bool { return s.finalizer != finalizers.Finalizer{} }

// confirm checks with a live read that the owner is as the caller gave it. If so,
// want is what the owner wanted after the children were read.
func (p *pass) confirm(ctx context.Context) error {
	if p.confirmed || p.stale != nil {
		return p.stale
	}
	now, err := get(ctx, p.live, p.ownerKind, p.id)
	switch {
	case err != nil:
		p.stale = err
	case now == nil, now.GetUID() != p.owner.GetUID(), now.GetResourceVersion() != p.owner.GetResourceVersion():
		return p.markStale()
	}
	p.confirmed = err == nil
	return p.stale
}

func (p *pass) markStale() error {
	p.stale = apierrors.NewConflict(schema.GroupResource{Group: p.id.Group, Resource: p.id.Kind}, p.id.Name,
		errors.New("the owner has changed or gone since it was read; reconcile it again"))
	return p.stale
}

func (p *pass) addFinalizer(ctx context.Context) error {
	if p.finalizer.In(p.owner) {
		return nil
	}
	if p.stale != nil {
		return p.stale
	}
	err := p.patchFinalizer(ctx, p.finalizer.AddPatch)
	switch {
	case apierrors.IsNotFound(err), apierrors.IsConflict(err):
		return p.markStale()
	case err != nil:
		p.stale = fmt.Errorf("can't add the finalizer %s: %w", p.finalizer, err)
	}
	// The patch holds the UID and resourceVersion, so its success confirms the owner.
	p.confirmed = err == nil
	return p.stale
}

func (p *pass) removeFinalizer(ctx context.Context) {
	if err := p.patchFinalizer(ctx, p.finalizer.RemovePatch); client.IgnoreNotFound(err) != nil {
		p.failOwner(fmt.Errorf("can't remove the finalizer %s: %w", p.finalizer, err))
	}
}

func (p *pass) patchFinalizer(ctx context.Context, newPatch func(metav1.Object) (*finalizers.Patch, error)) error {
	patch, err := newPatch(p.owner)
	if patch == nil {
		return err
	}
	// The reply goes into a copy, since the caller may have changed the owner's status in memory.
	reply := clone(p.owner)
	if err := p.client.Patch(ctx, reply, client.RawPatch(patch.Type, patch.Data)); err != nil {
		return err
	}
	p.owner.SetFinalizers(reply.GetFinalizers())
	p.owner.SetResourceVersion(reply.GetResourceVersion())
	return nil
}

// cleanUp is the pass for an owner that is being deleted.
func (p *pass) cleanUp(ctx context.Context) {
	w := p.watcher.Load()
	switch {
	case !p.finalizer.In(p.owner):
		// Nothing is left to delete, or the children were orphaned.
	case p.isOrphaning(p.owner):
		p.removeFinalizer(ctx)
	case w != nil && !w.deletionOf(p.owner).seen:
		// The cache is ahead of the event handler, which may yet see the orphan
		// finalizer. The handler asks for another reconcile.
	default:
		p.release(ctx)
	}
}

// isOrphaning reports whether owner has, or was seen with, the orphan finalizer.
func (p *pass) isOrphaning(owner client.Object) bool { return p.knownDeletion(owner).orphan }

func (p *pass) knownDeletion(owner client.Object) (known deletion) {
	if w := p.watcher.Load(); w != nil {
		known = w.deletionOf(owner)
	}
	return known.with(owner)
}

// release prunes what live lists show, and removes the finalizer once they show
// no child that needs it. A cache may lack a child that was just created.
func (p *pass) release(ctx context.Context) {
	// A foreground delete also takes the ref from a child that has a second owner.
	known := p.knownDeletion(p.owner)
	mayBeOrphaning := known.seen && !known.foreground
	kinds := p.kinds
	for range 2 { // the second round checks that what was deleted is gone
		var found []object
		for _, k := range kinds {
			objs, err := p.listLive(ctx, k)
			if err != nil {
				p.failOwner(fmt.Errorf("keeping the finalizer %s: %w", p.finalizer, err))
				return
			}
			found = append(found, objs...)
		}
		if mayBeOrphaning && slices.ContainsFunc(found, func(obj object) bool { return p.lostItsRef(obj.Object) }) {
			p.removeFinalizer(ctx)
			return
		}
		left := p.prune(ctx, found)
		if left.holdsOwner || left.failed {
			return
		}
		if kinds = left.pruned; len(kinds) == 0 {
			p.removeFinalizer(ctx)
			return
		}
	}
}
