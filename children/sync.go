package children

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/hashkey"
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

// cleanUp is the pass for an owner that is being deleted.
func (p *pass) cleanUp(ctx context.Context, want []Child) {
	known := p.guard.deletion
	if !p.guard.hasFinalizer() || known.released {
		return // nothing is left to delete, or the children were orphaned
	}
	p.judge.lastWishes = p.set.lastWishes(want)
	switch {
	case known.orphan && len(p.judge.lastWishes) == 0:
		p.out.failOwner(p.guard.removeFinalizer(ctx))
	case known.orphan, known.seen: // otherwise the event handler asks for another reconcile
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
		p.heldBack.Insert(place{w.kind, w.id.Namespace})
	}
	if err != nil && !errors.Is(err, errPending) {
		p.out.fail(w.kind, w.id, p.withUnpruned(err, w, unwanted))
	} else if err != nil || p.waiting {
		p.out.Pending = append(p.out.Pending, w.id)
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
	case w.hold == byRef:
	case !p.set.hasFinalizer():
		return ignore, fmt.Errorf("%w: it has a record, or another owner's stamp too, so no ownerRef can hold it; set Config.Finalizer", hashkey.ErrInvalid)
	default:
		err = p.guard.addFinalizer(ctx)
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

// undoIfOwnerLeft takes back the children that this pass made, if the owner can no
// longer hold them: another replica may have found none and removed the finalizer.
func (p *pass) undoIfOwnerLeft(ctx context.Context) {
	if len(p.made) == 0 {
		return
	}
	left, err := p.guard.hasLeft(ctx)
	p.out.failOwner(err)
	hasRecord := func(obj object) bool { return p.judge.lifeOf(obj.Object) != ordinary }
	// The owner's last pass knows its last policy, and the order in which to delete.
	if !left || p.guard.willRelease() && slices.ContainsFunc(p.made, hasRecord) {
		return
	}
	for _, made := range p.made {
		now, err := get(ctx, p.set.children.live, made.kind, made.id())
		if obj := (object{now, made.kind}); now != nil && now.GetUID() == made.GetUID() {
			if next := p.judge.judgeUnwanted(obj); next == remove || next == leave {
				err = p.drop(ctx, obj, next)
			}
		}
		if err != nil {
			p.out.fail(made.kind, made.id(), err)
		}
	}
}

// leftovers is what a round of pruning leaves to do.
type leftovers struct {
	rest       []object // are as they were
	deleted    []object // may still be terminating
	holdsOwner bool     // one of the rest is held by the finalizer alone
	failed     bool     // a child could not be deleted
}

// prune deletes each of unwanted that is the owner's.
func (p *pass) prune(ctx context.Context, unwanted []object) (left leftovers) {
	othersWait := slices.ContainsFunc(unwanted, p.judge.goesFirst)
	for _, obj := range unwanted {
		next, life := p.judge.judgeUnwanted(obj), p.judge.lifeOfUnwanted(obj)
		var err error
		switch {
		case next == ignore:
			continue
		case next == copied, next == taken:
			p.out.suspect(obj, suspicions[next])
			continue
		case next == unproven, next == illegible:
			p.out.suspect(obj, suspicions[next])
		case next == retain:
			if err = p.retain(ctx, obj); err == nil {
				continue
			}
		case next == postpone, p.waiting, othersWait && life != deletedFirst, p.heldBack.Has(place{obj.kind, obj.GetNamespace()}):
			p.out.Pending = append(p.out.Pending, obj.id())
		default:
			if next, err = p.confirmAndDrop(ctx, obj, next); err == nil {
				if next == remove && life != unretained {
					left.deleted = append(left.deleted, obj)
				}
				continue
			}
		}
		if err != nil {
			left.failed = true
			p.out.fail(obj.kind, obj.id(), err)
		}
		left.rest = append(left.rest, obj)
		left.holdsOwner = left.holdsOwner || p.judge.holdOfStored(obj.Object, life) == byFinalizer
	}
	return left
}

// retain makes sure that an unwanted child has the record of Retain(true), and no ref.
func (p *pass) retain(ctx context.Context, obj object) error {
	if w := (&wanted{Child: Keep(nil, Retain(true)), hold: byNothing}); !p.judge.isMarked(obj.Object, w) {
		if err := p.guard.confirm(ctx); err != nil {
			return err
		}
		if _, err := p.writer.remark(ctx, obj.Object, w); err != nil {
			return fmt.Errorf("can't record that it is retained: %w", err)
		}
		p.out.Updated = append(p.out.Updated, obj.id())
	}
	p.out.Retained = append(p.out.Retained, obj.id())
	return nil
}

// confirmAndDrop drops a child if the owner is as it was given, and returns what it did.
func (p *pass) confirmAndDrop(ctx context.Context, obj object, next action) (action, error) {
	if err := p.guard.confirm(ctx); err != nil {
		return next, err
	}
	if p.judge.shares(obj.Object) {
		// Other owners may be leaving too. If more than that has changed, the server refuses the old version.
		defer p.set.turns.take(ctx, obj.id())()
		now, _ := get(ctx, p.set.children.live, obj.kind, obj.id())
		if now != nil && now.GetUID() == obj.GetUID() && p.judge.shares(now) {
			if again := p.judge.judgeUnwanted(object{now, obj.kind}); again == remove || again == leave {
				obj.Object, next = now, again
			}
		}
	}
	return next, p.drop(ctx, obj, next)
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

// release prunes what live lists show, and removes the finalizer once no child is
// left that needs it. A cache may lack a child that was just created.
func (p *pass) release(ctx context.Context) {
	keep := func(err error) { p.out.failOwner(fmt.Errorf("keeping the finalizer %s: %w", p.set.finalizer, err)) }
	var found []object
	for _, k := range p.set.kinds {
		objs, err := p.reader.listLive(ctx, p.judge, k, slices.Concat(p.out.Deleted, p.out.Updated))
		if err := p.set.unlessAbsent(k, err); err != nil {
			keep(err)
			return
		}
		found = append(found, objs...)
	}
	p.guard.doubt() // the lists may show a child that only a newer owner wants
	p.guard.hasPolicy = len(p.judge.lastWishes) > 0 || slices.ContainsFunc(found, func(obj object) bool { return p.judge.lifeOf(obj.Object) == unretained })

	// A foreground delete also takes the ref from a child that has a second owner.
	known := p.guard.deletion
	orphaning := known.orphan || known.seen && !known.foreground && slices.ContainsFunc(found, p.judge.lostItsRef)
	// Keep's child may be one that the cache lacked.
	if slices.ContainsFunc(found, func(obj object) bool { return p.wanted.Has(obj.id()) && p.judge.needsFinalizer(obj) }) {
		return
	}
	found = slices.DeleteFunc(found, func(obj object) bool {
		// An orphan that has no record gets none, since it may be the only sign for a later pass.
		return p.wanted.Has(obj.id()) || orphaning && (p.judge.judgeUnwanted(obj) != retain || p.judge.lifeOf(obj.Object) == ordinary)
	})
	for range 3 { // those that go first, the others, and the check that all are gone
		p.out.Pending = nil
		left := p.prune(ctx, found)
		if left.failed {
			return
		}
		if len(left.deleted) == 0 {
			if !left.holdsOwner {
				p.out.failOwner(p.guard.removeFinalizer(ctx))
			}
			return
		}
		terminating, err := p.set.reread(ctx, p.judge, left.deleted)
		if err != nil {
			keep(err)
			return
		}
		found = append(left.rest, terminating...)
		p.guard.doubt()
	}
}
