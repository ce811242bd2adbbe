package children

import (
	"cmp"
	"context"
	"fmt"
	"slices"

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
	} else if err := p.reconcile(ctx, want); err != nil {
		return Report{}, err
	}
	p.reader.remember(ctx, owner, p.out.awaited(), p.writer.checked)
	return p.out.result()
}

// pass is one call of Sync. This file has its steps in order: check what is wanted,
// read, decide and write, prune, release. The types of its fields do the work.
type pass struct {
	set    *Set
	judge  *claimant
	guard  *guard
	reader reader
	writer writer
	out    outcome

	wanted   sets.Set[names.ID]
	heldBack sets.Set[place]
	// made are the children that this pass created or joined, and that only the finalizer holds.
	made []object
}

// place is a kind in a namespace.
type place struct {
	kind      *kind
	namespace string
}

func (s *Set) newPass(owner client.Object) (*pass, error) {
	if err := s.checkOwner(owner); err != nil {
		return nil, err
	}
	c, err := newClaimant(&s.scheme, owner)
	r := s.reader()
	g := &guard{cluster: s.owners, owner: object{owner, s.ownerKind}, finalizer: s.finalizer, observed: r.observed}
	return &pass{
		set: s, judge: &c, guard: g, reader: r, heldBack: sets.New[place](),
		writer: writer{claimant: &c, client: s.children.client, reader: r, checked: checked{}},
		out:    outcome{guard: g, events: s.events, warned: sets.New[names.ID]()},
	}, err
}

// reconcile is the pass for an owner that is not being deleted. It returns only misuse.
func (p *pass) reconcile(ctx context.Context, children []Child) error {
	want, ids, err := p.set.resolve(p.judge, children)
	if err != nil {
		return err
	}
	p.wanted = ids
	// All reads come first, so that one check of the owner covers them.
	found := p.read(ctx, want)

	needsFinalizer := false
	for i := range want {
		w := &want[i]
		if err := p.put(ctx, w); err != nil {
			p.heldBack.Insert(place{w.kind, w.id.Namespace})
			p.out.fail(w.kind, w.id, err)
		}
		needsFinalizer = needsFinalizer || w.hold != byRef
	}
	p.undoIfOwnerLeft(ctx)

	left := p.prune(ctx, found)
	switch {
	case !p.set.hasFinalizer(), p.guard.stale != nil:
	case left.holdsOwner:
		p.out.failOwner(p.guard.addFinalizer(ctx))
	case needsFinalizer, p.heldBack.Len() > 0:
		// A child that could not be written may still be shared, though it is not wanted so.
	case p.guard.hasFinalizer():
		p.release(ctx)
	}
	return nil
}

// cleanUp is the pass for an owner that is being deleted.
func (p *pass) cleanUp(ctx context.Context) {
	switch known := p.guard.deletion(); {
	case !p.guard.hasFinalizer():
		// Nothing is left to delete, or the children were orphaned.
	case known.orphan:
		p.out.failOwner(p.guard.removeFinalizer(ctx))
	case !known.seen:
		// The event handler asks for another reconcile.
	default:
		p.release(ctx)
	}
}

// read finds the object at each wanted name, and returns all that may be the owner's children.
func (p *pass) read(ctx context.Context, want []wanted) (found []object) {
	unlisted := map[*kind]error{}
	for _, k := range p.set.kinds {
		isWanted := slices.ContainsFunc(want, func(w wanted) bool { return w.kind == k })
		if !isWanted && k.wasUnserved() {
			continue
		}
		objs, err := p.reader.listCached(ctx, p.judge, k)
		k.setUnserved(isUnserved(err))
		switch {
		case err == nil:
			found = append(found, objs...)
		case isUnserved(err):
			unlisted[k] = fmt.Errorf("the server doesn't serve its kind; install the kind, or don't want this child: %w", err)
		case isWanted:
			unlisted[k] = err
		default:
			p.out.failOwner(err)
		}
	}
	byID := make(map[names.ID]client.Object, len(found))
	for _, obj := range found {
		byID[obj.id()] = obj.Object
	}
	for i := range want {
		w := &want[i]
		if w.have, w.unread = byID[w.id], unlisted[w.kind]; w.have == nil && w.unread == nil {
			w.have, w.unread = get(ctx, p.reader.cache(), w.kind, w.id)
		}
	}
	return found
}

// put makes one wanted child exist as it should.
func (p *pass) put(ctx context.Context, w *wanted) error {
	if w.unread != nil {
		return w.unread
	}
	err := p.putAsJudged(ctx, w)
	nameIsTaken := apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err)
	if w.have != nil || !nameIsTaken || p.guard.stale != nil {
		return err
	}
	// The cache is behind, or its filter hides the object.
	if w.have, w.unread = get(ctx, p.set.children.live, w.kind, w.id); w.have == nil {
		return cmp.Or(w.unread, err)
	}
	return p.putAsJudged(ctx, w)
}

func (p *pass) putAsJudged(ctx context.Context, w *wanted) error {
	have := w.have
	w.hold = p.judge.holdOfWanted(w, have)
	next, err := p.judge.judgeWanted(have, w)
	if err != nil {
		return err
	}
	if next == postpone {
		p.heldBack.Insert(place{w.kind, w.id.Namespace})
		p.out.Pending = append(p.out.Pending, w.id)
		return nil
	}
	if w.hold != byRef && p.set.hasFinalizer() {
		if err := p.guard.addFinalizer(ctx); err != nil {
			return err
		}
	}
	leakable := w.hold != byRef && (next == create || next == join)
	if next == take {
		// If the owner was orphaned during this pass, a ref to it would get the child collected.
		p.guard.doubt()
	}
	if leakable || next == take {
		if err := p.guard.confirm(ctx); err != nil {
			return err
		}
	}

	now, err := p.writer.write(ctx, w, have)
	switch {
	case err != nil:
		return fmt.Errorf("can't write it: %w", err)
	case have == nil:
		p.out.Created = append(p.out.Created, w.id)
	case now.GetResourceVersion() != have.GetResourceVersion():
		p.out.Updated = append(p.out.Updated, w.id)
	}
	if leakable {
		p.made = append(p.made, object{now, w.kind})
	}
	return nil
}

// undoIfOwnerLeft takes back the children that this pass made, if the owner can no
// longer hold them: another replica may have found none and removed the finalizer.
func (p *pass) undoIfOwnerLeft(ctx context.Context) {
	if len(p.made) == 0 {
		return
	}
	left, err := p.guard.hasLeft(ctx)
	p.out.failOwner(err)
	if !left {
		return
	}
	for _, made := range p.made {
		obj, err := get(ctx, p.set.children.live, made.kind, made.id())
		if obj != nil && obj.GetUID() == made.GetUID() {
			if next := p.judge.judgeUnwanted(obj); next == remove || next == leave {
				err = p.drop(ctx, object{obj, made.kind}, next)
			}
		}
		if err != nil {
			p.out.fail(made.kind, made.id(), err)
		}
	}
}

// leftovers is what a round of pruning leaves to do.
type leftovers struct {
	holdsOwner bool    // a child is left that only the finalizer holds
	failed     bool    // a child could not be deleted
	pruned     []*kind // the kinds of the children that were deleted or left to other owners
}

// prune deletes each of found that is the owner's and is not wanted.
func (p *pass) prune(ctx context.Context, found []object) (left leftovers) {
	for _, obj := range found {
		id := obj.id()
		if p.wanted.Has(id) {
			continue
		}
		remains := true
		switch next := p.judge.judgeUnwanted(obj.Object); {
		case next == ignore, p.judge.isCollected(obj):
			remains = false
		case next == copied:
			remains = false
			p.out.suspect(obj, "it has this owner's marks, but they were copied or are damaged; remove them, or delete it")
		case next == taken:
			remains = false
			p.out.suspect(obj, "another controller has taken it; remove this owner's label and stamp from it")
		case next == unproven:
			p.out.suspect(obj, "its marks don't prove that it is a child and not a copy; delete it, or remove the marks")
		case next == postpone, p.heldBack.Has(place{obj.kind, id.Namespace}):
			p.out.Pending = append(p.out.Pending, id)
		default:
			err := p.guard.confirm(ctx)
			if err == nil {
				err = p.drop(ctx, obj, next)
			}
			if remains = err != nil; remains {
				left.failed = true
				p.out.fail(obj.kind, id, err)
			} else if !slices.Contains(left.pruned, obj.kind) {
				left.pruned = append(left.pruned, obj.kind)
			}
		}
		if remains && p.judge.holdOfStored(obj.Object) == byFinalizer {
			left.holdsOwner = true
		}
	}
	return left
}

func (p *pass) drop(ctx context.Context, obj object, next action) error {
	switch err := p.writer.drop(ctx, obj.Object, next); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return fmt.Errorf("can't prune it: %w", err)
	case next == leave:
		p.out.Updated = append(p.out.Updated, obj.id())
	default:
		p.out.Deleted = append(p.out.Deleted, obj.id())
	}
	return nil
}

// release prunes what live lists show, and removes the finalizer once they show
// no child that needs it. A cache may lack a child that was just created.
func (p *pass) release(ctx context.Context) {
	// A foreground delete also takes the ref from a child that has a second owner.
	known := p.guard.deletion()
	mayBeOrphaning := known.seen && !known.foreground
	kinds := p.set.kinds
	for range 2 { // the second round checks that what was deleted is gone
		var found []object
		for _, k := range kinds {
			objs, err := p.reader.listLive(ctx, p.judge, k, p.out.Deleted)
			if err != nil && !isUnserved(err) {
				p.out.failOwner(fmt.Errorf("keeping the finalizer %s: %w", p.set.finalizer, err))
				return
			}
			found = append(found, objs...)
		}
		p.guard.doubt() // the lists may show a child that only a newer owner wants
		if mayBeOrphaning && slices.ContainsFunc(found, func(obj object) bool { return p.judge.lostItsRef(obj.Object) }) {
			p.out.failOwner(p.guard.removeFinalizer(ctx))
			return
		}
		left := p.prune(ctx, found)
		if left.holdsOwner || left.failed {
			return
		}
		if kinds = left.pruned; len(kinds) == 0 {
			p.out.failOwner(p.guard.removeFinalizer(ctx))
			return
		}
	}
}
