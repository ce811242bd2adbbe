package children

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/names"
)

// wanted is a Child that has been checked for misuse.
type wanted struct {
	Child
	id   names.ID
	kind *kind

	heldBack bool          // an earlier child is awaited, and not ready
	have     client.Object // the object at its name, or nil
	unread   error         // why it is not known whether there is one

	// An Apply child's config, and the hash of its JSON.
	body *unstructured.Unstructured
	sum  [sha256.Size]byte
}

func (w *wanted) staysAsIs() bool { return w.keep || w.heldBack }

// canLeak reports whether an action makes the owner a child that the garbage collector won't clean up.
func (w *wanted) canLeak(next action) bool {
	return w.hold != byRef && (next == create || next == join)
}

func (s *Set) checkOwner(owner client.Object) error {
	if err := s.check(); err != nil {
		return err
	}
	kind, err := kindOfObject(owner, s.owners.client.Scheme())
	switch {
	case err != nil:
		return invalid("the owner: %w", err)
	case kind.GroupKind() != s.ownerKind.GroupKind():
		return invalid("the owner is a %s, and Config.Owner is a %s", kind.GroupKind(), s.ownerKind.GroupKind())
	case owner.GetName() == "", owner.GetUID() == "", owner.GetResourceVersion() == "":
		return invalid("owner %s needs a name, a UID and a resourceVersion; read it from the server, or in a test from a childrentest.Cluster",
			s.ownerKind.idOf(owner))
	case owner.GetNamespace() != "" && !s.covers(owner.GetNamespace()):
		return invalid("owner %s is outside Config.Namespaces", s.ownerKind.idOf(owner))
	}
	return nil
}

// resolve checks every child, so that misuse is reported before any write.
func (s *Set) resolve(c *claimant, children []Child) ([]wanted, sets.Set[names.ID], error) {
	want, ids := make([]wanted, len(children)), make(sets.Set[names.ID], len(children))
	for i, child := range children {
		w := &want[i]
		w.Child = child
		if err := s.identify(w); err != nil {
			return nil, nil, invalid("child %d of %s: %w", i+1, c.id, err)
		}
		w.hold = c.holdOfWanted(w, nil)
		if err := cmp.Or(s.checkWanted(w, ids), c.resolveCreateOnly(w), c.resolveReplace(w)); err != nil {
			return nil, nil, invalid("child %s of %s: %w", w.id, c.id, err)
		}
		ids.Insert(w.id)
	}
	return want, ids, nil
}

// retainedIn returns the children that have Retain. It ignores misuse, which must not hold up a deletion.
func (s *Set) retainedIn(children []Child) sets.Set[names.ID] {
	ids := sets.New[names.ID]()
	for _, child := range children {
		if w := (wanted{Child: child}); w.life == retained {
			_ = s.identify(&w)
			ids.Insert(w.id)
		}
	}
	return ids
}

// identify finds w's ID and kind. It sets the ID whenever it can, even with an error.
func (s *Set) identify(w *wanted) (err error) {
	obj := w.obj
	if !isNil(w.config) {
		w.body, w.sum, err = bodyOf(w.config)
		obj = w.body
	}
	gvk, kindErr := kindOfObject(obj, s.children.client.Scheme())
	if kindErr != nil {
		return cmp.Or(err, kindErr)
	}
	w.id, w.kind = names.IDOf(gvk.GroupKind(), obj), s.kindOf(gvk.GroupKind())
	switch {
	case err != nil:
		return err
	case w.kind == nil:
		return fmt.Errorf("the kind of %s is not in Config.Kinds; add it there, so that it is pruned too", w.id)
	case w.kind.Version != gvk.Version:
		return fmt.Errorf("%s has version %s, and Config.Kinds has %s; use one version", w.id, gvk.Version, w.kind.Version)
	case isMetadata(obj), isMetadata(w.kind.object):
		return fmt.Errorf("%s can't be written as PartialObjectMetadata; use a typed or Unstructured object, in Config.Kinds too", w.id)
	}
	return nil
}

func (s *Set) checkWanted(w *wanted, earlier sets.Set[names.ID]) error {
	switch {
	case w.id.Name == "":
		return errors.New("it has no name; a later pass could not find a generated one, so name it with package names")
	case earlier.Has(w.id):
		return errors.New("it is wanted twice; give each child a name of its own")
	case w.keep && (w.shared || w.adopt):
		return errors.New("with Keep it stays as it is stored, so it can't have Shared or Adopt")
	}
	// An unserved kind has no scope. Its list reports that, for this child alone.
	switch scope := w.kind.scopeIn(s.children.client.RESTMapper()); {
	case scope == meta.RESTScopeNameNamespace && w.id.Namespace == "":
		return errors.New("its kind is namespaced; set its namespace")
	case scope == meta.RESTScopeNameRoot && w.id.Namespace != "":
		return errors.New("its kind is cluster-scoped; leave its namespace empty")
	case !s.covers(w.id.Namespace):
		return errors.New("it is outside Config.Namespaces, where a later pass could not find it")
	case w.hold != byRef && !s.hasFinalizer():
		return errors.New("no ownerRef can hold a child that is shared, is outside its owner's namespace, or has Retain or DeleteFirst; set Config.Finalizer")
	}
	return cmp.Or(w.misuse, w.checkLife(), w.checkViewers(s.children.client.Scheme()))
}

func isMetadata(obj client.Object) bool {
	_, ok := obj.(*metav1.PartialObjectMetadata)
	return ok
}
