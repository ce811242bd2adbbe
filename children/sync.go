package children

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/names"
)

// Sync makes want the children of owner. It creates and updates the wanted
// children in the order given, and then deletes the owner's other children. Call
// it on every reconcile, also when the owner is being deleted: it then ignores
// want and cleans up. When nothing has changed, it only reads the cache.
//
// The owner must have been read from the server or a cache. Sync may add or
// remove its finalizer, and then updates only owner's finalizers and
// resourceVersion. One call does all that can be done, so the controller may use
// GenerationChangedPredicate.
//
// A child that fails holds up no other, but it does keep Sync from pruning its
// kind in its namespace, since it may be the replacement. The error joins one
// error for each such child. Return it from Reconcile, so that the pass is retried.
// Test it with errors.As and errors.Is:
//
//   - [*hashkey.ConflictError]: a wanted name is held by a user's object, a copy
//     of a child, or another owner's child. See [Adopt].
//   - [*ownership.ControlledError]: another controller's object holds the name.
//   - [hashkey.ErrInvalid]: misuse. A child that has no name, is wanted twice, is
//     not of Config.Kinds or needs a missing Config.Finalizer is reported before
//     anything is written.
//   - an error for which apierrors.IsConflict is true: the owner or a child has
//     changed since it was read. Before it deletes or adopts anything, or creates
//     what the garbage collector won't clean up, Sync checks the owner with a live read.
//
// Sync prunes only what a stamp proves. An unwanted object that has just an
// ownerRef stays until its owner is deleted.
func (s *Set) Sync(ctx context.Context, owner client.Object, want ...Child) (Report, error) {
	p, err := s.newPass(owner)
	if err != nil {
		return Report{}, err
	}
	if owner.GetDeletionTimestamp() != nil {
		p.cleanUp(ctx)
		return p.finish(ctx)
	}
	resolved, err := p.resolve(want)
	if err != nil {
		return Report{}, err
	}
	p.reconcile(ctx, resolved)
	return p.finish(ctx)
}

// pass is one call of Sync.
type pass struct {
	*Set
	claimant
	outcome

	wanted   map[names.ID]bool
	heldBack sets.Set[place]
	// made are the children that this pass created or joined, and that only the finalizer holds.
	made []object

	confirmed bool  // the owner was read live after the children were listed
	stale     error // why the owner failed that check
}

// place is a kind in a namespace.
type place struct {
	kind      *kind
	namespace string
}

func (s *Set) newPass(owner client.Object) (*pass, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	kind, err := kindOfObject(owner, s.client.Scheme())
	switch {
	case err != nil:
		return nil, invalid("the owner: %w", err)
	case kind.GroupKind() != s.ownerKind.GroupKind():
		return nil, invalid("the owner is a %s, and Config.Owner is a %s", kind.GroupKind(), s.ownerKind.GroupKind())
	case owner.GetName() == "", owner.GetUID() == "", owner.GetResourceVersion() == "":
		return nil, invalid("owner %s needs a name, a UID and a resourceVersion; read it from the server, or in a test from a childrentest.Cluster",
			s.ownerKind.idOf(owner))
	}
	p := &pass{Set: s, heldBack: sets.New[place](), outcome: outcome{checked: checked{}, warned: sets.New[names.ID]()}}
	p.claimant, err = newClaimant(&s.scheme, owner)
	return p, err
}

// reconcile is the pass for an owner that is not being deleted.
func (p *pass) reconcile(ctx context.Context, want []wanted) {
	found, unlisted := p.listCached(ctx, want)
	// All reads come first, so that one check of the owner covers them.
	have, errs := p.readWanted(ctx, want, found, unlisted)
	needsFinalizer := false
	for i := range want {
		w := &want[i]
		err := errs[i]
		if err == nil {
			err = p.put(ctx, w, have[i])
		}
		if err != nil {
			p.heldBack.Insert(place{w.kind, w.id.Namespace})
			p.fail(w.kind, w.id, err)
		}
		needsFinalizer = needsFinalizer || p.needsFinalizer(w)
	}
	p.undoIfOwnerLeft(ctx)

	left := p.prune(ctx, found)
	switch {
	case !p.hasFinalizer(), p.stale != nil:
	case left.holdsOwner:
		p.failOwner(p.addFinalizer(ctx))
	case needsFinalizer, p.heldBack.Len() > 0:
		// A child that could not be written may still be shared, though it is not wanted so.
	case p.finalizer.In(p.owner):
		p.release(ctx)
	}
}

// put makes one wanted child exist as it should. have is nil if its name seems free.
func (p *pass) put(ctx context.Context, w *wanted, have client.Object) error {
	err := p.putAsJudged(ctx, w, have)
	nameIsTaken := apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err)
	if have != nil || !nameIsTaken || p.stale != nil {
		return err
	}
	// The cache is behind, or its filter hides the object.
	have, readErr := get(ctx, p.live, w.kind, w.id)
	if readErr != nil {
		return readErr
	}
	if have == nil {
		return err
	}
	return p.putAsJudged(ctx, w, have)
}

func (p *pass) putAsJudged(ctx context.Context, w *wanted, have client.Object) error {
	if have != nil && !w.is(shared) && p.isCoOwned(have) {
		w.flags |= coOwned
	}
	next, err := p.judgeWanted(have, w)
	if err != nil {
		return err
	}
	if next == postpone {
		p.heldBack.Insert(place{w.kind, w.id.Namespace})
		p.report.Pending = append(p.report.Pending, w.id)
		return nil
	}
	unheld := p.needsFinalizer(w)
	if unheld && p.hasFinalizer() {
		if err := p.addFinalizer(ctx); err != nil {
			return err
		}
	}
	isNew := next == create || next == join
	leakable := unheld && isNew
	if next == take {
		// If the owner was orphaned during this pass, a ref to it would get the child collected.
		p.confirmed = false
	}
	if leakable || next == take {
		if err := p.confirm(ctx); err != nil {
			return err
		}
	}

	write := p.update
	if w.body != nil {
		write = p.apply
	}
	now, err := write(ctx, w, have)
	switch {
	case err != nil:
		return fmt.Errorf("can't write it: %w", err)
	case have == nil:
		p.report.Created = append(p.report.Created, w.id)
	case now.GetResourceVersion() != have.GetResourceVersion():
		p.report.Updated = append(p.report.Updated, w.id)
	}
	if leakable {
		p.made = append(p.made, object{now, w.kind})
	}
	return nil
}
