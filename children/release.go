package children

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kinship/kinship/names"
)

// cleanUp is the pass for an owner that is being deleted.
func (p *pass) cleanUp(ctx context.Context, want []Child) {
	p.judge.lastWanted = p.set.retainedIn(want)
	switch known := p.guard.deletion; {
	case !p.guard.hasFinalizer(), known.released:
		p.rescue(ctx)
	case known.orphan, known.seen: // otherwise the event handler asks for another reconcile
		if err := p.askWitness(ctx); err != nil {
			p.keepFinalizer(err)
		} else if p.guard.deletion.orphan && p.judge.remote && len(p.judge.lastWanted) == 0 {
			p.removeFinalizer(ctx) // nothing has to be written there, so the cluster need not be reachable
		} else {
			p.warnOfStrandedPods(ctx, want)
			p.release(ctx)
		}
	}
}

// rescue saves from the garbage collector what it can, for an owner that Sync doesn't hold.
func (p *pass) rescue(ctx context.Context) {
	if !p.guard.deletion.orphan && len(p.judge.lastWanted) == 0 {
		return
	}
	found, _ := p.read(ctx, nil)
	found = p.withLastWanted(ctx, found)
	p.findContainers(found)
	p.keepOnly(ctx, found, p.guard.deletion.orphan)
}

// withLastWanted adds the children with Retain that have only a ref, which no list finds.
func (p *pass) withLastWanted(ctx context.Context, found []object) []object {
	missing := sets.New[names.ID]().Union(p.judge.lastWanted)
	for _, obj := range found {
		missing.Delete(obj.id())
	}
	for _, id := range slices.SortedFunc(maps.Keys(missing), names.ID.Compare) {
		if k := p.set.kindOf(id.GroupKind()); k != nil && id.Name != "" && p.judge.canRef(id.Namespace) {
			if obj, _ := get(ctx, p.reader.cache(), k, id); obj != nil && p.judge.controlOf(obj) == thisOwner {
				found = append(found, object{obj, k})
			}
		}
	}
	return found
}

// keepOnly records the retained children, and after an orphaning delete takes the refs off the others.
// It deletes nothing, and reports whether all went well.
func (p *pass) keepOnly(ctx context.Context, found []object, orphaning bool) bool {
	p.onlyKeeps = true
	var data []object
	failed := false
	for _, obj := range found {
		// After an orphaning delete, a child's missing ownerRef may be the only sign of it. A record would explain
		// the missing ref, so after a restart Sync would delete the other children. Leave such a child unrecorded.
		if p.judge.judgeUnwanted(obj) == retain && (!orphaning || p.judge.lifeOf(obj.Object) != ordinary) {
			data = append(data, obj)
		} else if orphaning {
			if err := p.disown(ctx, obj); err != nil {
				p.out.fail(obj.kind, obj.id(), err)
				failed = true
			}
		}
	}
	return !p.prune(ctx, data).failed && !failed
}

// warnOfStrandedPods tells the user if the owner may have been deleted between the two halves of a replacement.
func (p *pass) warnOfStrandedPods(ctx context.Context, want []Child) {
	for _, child := range want {
		w := wanted{Child: child}
		if w.replace == nil || *w.replace != metav1.DeletePropagationOrphan || p.set.identify(&w) != nil || p.guard.deletion.orphan {
			continue
		}
		// A foreground delete takes a child away too, so its absence shows nothing then.
		obj, err := get(ctx, p.reader.cache(), w.kind, w.id)
		if err == nil && obj == nil && !p.guard.deletion.foreground || obj != nil && slices.Contains(obj.GetFinalizers(), metav1.FinalizerOrphanDependents) {
			p.out.warn(w.kind, w.id, "Orphaned", "if it was being replaced when its owner was deleted, its pods still run with no owner; delete them by hand")
		}
	}
}

// release prunes what live lists show, and removes the finalizer once no child is
// left that needs it. A cache may lack a child that was just created.
func (p *pass) release(ctx context.Context) {
	var found []object
	for _, k := range p.set.kinds {
		objs, err := p.reader.listLive(ctx, p.judge, k, slices.Concat(p.out.Deleted, p.out.Updated))
		if err := p.set.unlessAbsent(k, err); err != nil {
			p.keepFinalizer(err)
			return
		}
		found = append(found, objs...)
	}
	p.guard.doubt() // the lists may show a child that only a newer owner wants
	found = p.withLastWanted(ctx, found)
	p.findContainers(found)

	// A foreground delete also takes the ref from a child that has a second owner.
	known := p.guard.deletion
	if known.orphan || known.seen && !known.foreground && slices.ContainsFunc(found, p.judge.lostItsRef) {
		if p.keepOnly(ctx, found, true) {
			p.removeFinalizer(ctx)
		}
		return
	}
	// The live list can show a child that Keep did not find in the cache. If that child has no ownerRef, it still needs the finalizer.
	if slices.ContainsFunc(found, func(obj object) bool { return p.wanted.Has(obj.id()) && p.judge.needsFinalizer(obj) }) {
		return
	}
	found = slices.DeleteFunc(found, func(obj object) bool { return p.wanted.Has(obj.id()) })
	p.tookOver = known.seen && slices.ContainsFunc(found, p.judge.showsTakeover)
	for range 3 { // those that go first, the others, and the check that all are gone
		p.out.Pending = nil
		left := p.prune(ctx, found)
		if left.failed {
			return
		}
		if len(left.deleted) == 0 {
			if !left.holdsOwner {
				p.removeFinalizer(ctx)
			}
			return
		}
		terminating, err := p.set.reread(ctx, p.judge, left.deleted)
		if err != nil {
			p.keepFinalizer(err)
			return
		}
		found = append(left.rest, terminating...)
		p.guard.doubt()
	}
}

func (p *pass) keepFinalizer(why error) {
	p.out.failOwner(fmt.Errorf("keeping the finalizer %s: %w", p.set.finalizer, why))
}

func (p *pass) removeFinalizer(ctx context.Context) {
	err := p.guard.removeFinalizer(ctx)
	if err == nil {
		p.guard.history.update(func(d *deletion) { d.released = p.judge.owner.GetDeletionTimestamp() != nil })
		err = p.dropWitness(ctx)
	}
	p.out.failOwner(err)
}
