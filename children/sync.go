package children

import (
	"cmp"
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
// remove its finalizer and its annotation, and then updates only those and the version
// in owner. One call does all that can be done, so the controller may use
// GenerationChangedPredicate.
//
// A child that fails holds up the writing of no other, unless it has [Await]. But it may be
// the workload that still uses an unwanted child. So while a wanted child has failed or is
// Pending, Sync prunes nothing in its namespace, nothing cluster-scoped, and no data. A
// terminating child that Sync is not replacing holds back only data and its own kind.
//
// The error joins one error for each child that failed. Return it from Reconcile, so that
// the pass is retried.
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
	heldBack sets.Set[place] // where nothing is pruned, since a wanted child is not as it should be
	waiting  bool            // an awaited child is not ready, or a child with DeleteFirst may be out of sight

	occupied  sets.Set[names.ID] // the containers that hold a child that stays
	tookOver  bool               // the owner is terminating, and has wanted one of its retained children
	onlyKeeps bool               // the owner is terminating, and its data is not Sync's to delete

	expectsRef, hasRef         bool // a wanted child is to have an ownerRef, and one has
	needsWitness, triedWitness bool

	made          []object // the children that this pass created or joined, and that only the finalizer holds
	born, adopted []object // the new and the older children to which this pass gave a ref
}

// place is a kind in a namespace, or with a nil kind the whole namespace.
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
	g := &guard{cluster: s.owners, owner: object{owner, s.ownerKind}, finalizer: s.finalizer, history: r.historyOf(owner.GetUID())}
	g.deletion = g.history.with(owner)
	return &pass{
		set: s, judge: &c, guard: g, reader: r, heldBack: sets.New[place](), occupied: sets.New[names.ID](),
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
	found, complete := p.read(ctx, want)
	p.findContainers(found)
	unwanted := slices.DeleteFunc(found, func(obj object) bool { return p.wanted.Has(obj.id()) })
	p.prepare(ctx, want, unwanted)

	needsFinalizer := false
	for i := range want {
		w := &want[i]
		p.putAndShow(ctx, w, unwanted)
		needsFinalizer = needsFinalizer || w.hold != byRef
	}
	p.waiting = p.waiting || !complete && p.judge.hasWitness()
	if !p.hasRef && (p.needsWitness || slices.ContainsFunc(unwanted, p.staysWithoutRef)) {
		p.makeWitness(ctx)
	}
	p.undoIfOwnerLeft(ctx)
	left := p.prune(ctx, unwanted)
	p.undoIfOwnerLeft(ctx) // data that stays may have got its ref back

	switch {
	case !p.set.hasFinalizer(), p.guard.stale != nil:
	case left.holdsOwner:
		p.out.failOwner(p.guard.addFinalizer(ctx))
	case needsFinalizer, p.waiting, p.heldBack.Len() > 0:
		// A child that could not be written may still be shared, though it is not wanted so.
	case p.guard.hasFinalizer(), p.judge.hasWitness():
		p.release(ctx)
	}
	return nil
}

// prepare settles what the wanted children mean for each other.
func (p *pass) prepare(ctx context.Context, want []wanted, unwanted []object) {
	goesFirst := slices.ContainsFunc(unwanted, p.judge.goesFirst)
	for i := range want {
		w := &want[i]
		if w.keep && (w.have == nil || !p.judge.isStamped(w.have) && p.judge.controlOf(w.have) != thisOwner) {
			continue
		}
		life := w.life
		if w.have != nil {
			if recorded := p.judge.lifeOf(w.have); w.keep || recorded == retained {
				life = cmp.Or(life, recorded)
			}
		}
		containers := p.set.containersOf(w.kind, w.id.Namespace)
		if p.occupied.Insert(containers...); life.isRetained() {
			p.judge.containers.Insert(containers...)
		}
		goesFirst = goesFirst || life == deletedFirst
		p.expectsRef = p.expectsRef || w.hold == byRef && life == ordinary
	}
	if goesFirst {
		p.makeWitness(ctx)
		p.judge.inOrder = p.judge.hasWitness()
	}
}

// read finds the object at each wanted name, and returns all that may be the owner's children.
func (p *pass) read(ctx context.Context, want []wanted) (found []object, complete bool) {
	complete = true
	unlisted := map[*kind]error{}
	for _, k := range p.set.kinds {
		isWanted := slices.ContainsFunc(want, func(w wanted) bool { return w.kind == k })
		if !isWanted && k.wasUnserved() {
			continue
		}
		objs, err := p.reader.listCached(ctx, p.judge, k)
		k.setUnserved(isUnserved(err))
		complete = complete && (err == nil || isUnserved(err))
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
	return found, complete
}
