package children

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/names"
)

// This file decides whether a child that is data stays or goes.

var (
	claimKind      = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	namespaceKind  = schema.GroupKind{Kind: "Namespace"}
	definitionKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// isContainer reports whether deleting an object of the kind deletes the objects that it holds.
func isContainer(kind schema.GroupKind) bool { return kind == namespaceKind || kind == definitionKind }

// isDataKind reports whether objects of the kind are data even without Retain.
func isDataKind(kind schema.GroupKind) bool {
	return kind == claimKind || kind == schema.GroupKind{Kind: "PersistentVolume"} || isContainer(kind)
}

// containersOf returns the Namespace and the CustomResourceDefinition that would hold a child, if they can be children.
func (s *Set) containersOf(k *kind, namespace string) (ids []names.ID) {
	if s.kindOf(namespaceKind) != nil && namespace != "" {
		ids = append(ids, names.ID{Kind: namespaceKind.Kind, Name: namespace})
	}
	if s.kindOf(definitionKind) != nil {
		if mapping := k.mappingIn(s.children.client.RESTMapper()); mapping != nil {
			ids = append(ids, names.ID{Group: definitionKind.Group, Kind: definitionKind.Kind, Name: mapping.Resource.GroupResource().String()})
		}
	}
	return ids
}

// findContainers notes the containers of the retained children among found.
func (p *pass) findContainers(found []object) {
	if p.set.kindOf(namespaceKind) == nil && p.set.kindOf(definitionKind) == nil {
		return
	}
	for _, obj := range found {
		if p.judge.judgeUnwanted(obj) == retain && p.judge.lifeOfUnwanted(obj).isRetained() {
			p.judge.containers.Insert(p.set.containersOf(obj.kind, obj.GetNamespace())...)
		}
	}
}

// wasWanted reports whether this very owner has wanted a child, and not only an earlier one of its name.
func (c *claimant) wasWanted(obj object) bool {
	return obj.GetAnnotations()[c.wantedByKey] == c.uidKey() || c.lastWanted.Has(obj.id()) ||
		c.lifeOf(obj.Object) == unretained || c.shares(obj.Object)
}

// showsTakeover reports whether obj shows that the owner has made the retained data under its name its own.
func (c *claimant) showsTakeover(obj object) bool {
	return c.lifeOfUnwanted(obj).isRetained() && c.isStamped(obj.Object) && c.wasWanted(obj)
}

// isGivenUp asks DeleteData about a child that Sync would keep, if it may be asked.
func (p *pass) isGivenUp(owner client.Object, obj object) bool {
	if p.set.deleteData == nil || p.onlyKeeps || !p.tookOver && !p.judge.wasWanted(obj) || !p.judge.isSoleOwner(obj.Object) || p.occupied.Has(obj.id()) {
		return false
	}
	owner, err := convert(p.set.ownerKind.withKind(owner), p.set.ownerKind.object)
	return err == nil && p.set.deleteData(owner, obj.Object)
}

// deleteData deletes a child that DeleteData has given up, if it also does so for the owner as it is right now.
func (p *pass) deleteData(ctx context.Context, obj object) (deleted bool, _ error) {
	if occupied, err := p.isOccupied(ctx, obj); occupied || err != nil {
		return false, err
	}
	p.guard.doubt()
	if err := p.guard.confirm(ctx); err != nil || !p.isGivenUp(p.guard.latest, obj) {
		return false, err
	}
	err := p.drop(ctx, obj, remove)
	return err == nil, err
}

// isOccupied reports whether a container holds data that stays, of any of the Set's owners.
func (p *pass) isOccupied(ctx context.Context, container object) (bool, error) {
	id := container.id()
	if !isContainer(id.GroupKind()) || p.occupied.Has(id) {
		return p.occupied.Has(id), nil
	}
	stays := func(obj client.Object) bool {
		return obj.GetDeletionTimestamp() == nil && p.set.scheme.hasRetainedRecord(obj)
	}
	for _, k := range p.set.kinds {
		namespaces := p.set.searched(k, "")
		switch {
		case id.GroupKind() == namespaceKind && k.scopeIn(p.set.children.client.RESTMapper()) != meta.RESTScopeNameRoot:
			namespaces = []string{id.Name}
		case !slices.Contains(p.set.containersOf(k, ""), id):
			continue
		}
		objs, err := p.set.listIn(ctx, p.set.children.live, k, namespaces, client.HasLabels{p.judge.marker.Key()})
		if err != nil && !isUnserved(err) {
			return false, fmt.Errorf("can't tell whether it holds retained data: %w", err)
		}
		if slices.ContainsFunc(objs, stays) {
			return true, nil
		}
	}
	return false, nil
}

// keepData leaves an unwanted child in place, held as its life requires. It updates obj.
func (p *pass) keepData(ctx context.Context, obj *object) error {
	w := &wanted{id: obj.id()}
	w.life = p.judge.lifeOfUnwanted(*obj)
	w.shared = w.life == ordinary && p.judge.shares(obj.Object)
	w.hold = p.judge.holdOfWanted(w, obj.Object)
	w.noted = p.judge.needsNote(w) && p.judge.wasWanted(*obj)
	if p.judge.isMarked(obj.Object, w) {
		return nil
	}
	// A ref with the owner's UID proves as much as a live read, and the collector may be on its way.
	if p.judge.controlOf(obj.Object) != thisOwner || w.life != retained {
		if err := p.guard.confirm(ctx); err != nil {
			return err
		}
	}
	now, err := p.writer.remark(ctx, obj.Object, w)
	if err != nil {
		return fmt.Errorf("can't record that it is retained: %w", err)
	}
	p.noteRef(obj.Object, object{now, obj.kind})
	obj.Object = obj.kind.withKind(now)
	p.out.Updated = append(p.out.Updated, obj.id())
	return nil
}
