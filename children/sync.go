package children

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/names"
)

// Sync makes want the children of owner. It creates and updates the wanted
// children in the order given, and then deletes the owner's other children. Call
// it on every reconcile, also when the owner is being deleted: it then cleans up,
// and reads from want only the option [Retain]. When nothing has changed, it only reads the cache.
//
// The owner must have been read from the server or a cache. Sync may add or
// remove its finalizer, and then updates only owner's finalizers and
// resourceVersion. One call does all that can be done, so the controller may use
// GenerationChangedPredicate.
//
// A child that fails holds up no other, unless it has [Await]. It does keep Sync from
// pruning its kind in its namespace, since it may be the replacement. The error joins
// one error for each such child. Return it from Reconcile, so that the pass is retried.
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
	defer func() { p.reader.remember(ctx, owner, p.out.awaited(), p.writer.checked) }() // also if a mutate function panics
	if owner.GetDeletionTimestamp() != nil {
		p.cleanUp(ctx, want)
	} else if err := p.reconcile(ctx, want); err != nil {
		return Report{}, err
	}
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
	heldBack sets.Set[place] // where nothing is pruned, since a wanted child there is not as it should be
	waiting  bool            // an awaited child is not ready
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
	g := &guard{cluster: s.owners, owner: object{owner, s.ownerKind}, finalizer: s.finalizer, observed: r.observed, deletion: r.observed(owner)}
	return &pass{
		set: s, judge: &c, guard: g, reader: r, heldBack: sets.New[place](),
		writer: writer{claimant: &c, cluster: s.children, guard: g, reader: r, checked: checked{}},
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
	unwanted := slices.DeleteFunc(p.read(ctx, want), func(obj object) bool { return p.wanted.Has(obj.id()) })

	needsFinalizer := false
	for i := range want {
		w := &want[i]
		p.putAndShow(ctx, w, unwanted)
		needsFinalizer = needsFinalizer || w.hold != byRef
	}
	p.undoIfOwnerLeft(ctx)

	left := p.prune(ctx, unwanted)
	switch {
	case !p.set.hasFinalizer(), p.guard.stale != nil:
	case left.holdsOwner:
		p.out.failOwner(p.guard.addFinalizer(ctx))
	case needsFinalizer, p.waiting, p.heldBack.Len() > 0:
		// A child that could not be written may still be shared, though it is not wanted so.
	case p.guard.hasFinalizer():
		p.release(ctx)
	}
	return nil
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
