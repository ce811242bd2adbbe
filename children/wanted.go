package children

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/names"
)

// wanted is a Child that has been checked for misuse.
type wanted struct {
	Child
	id   names.ID
	kind *kind

	// An Apply child's config, and the hash of its JSON.
	body *unstructured.Unstructured
	sum  [sha256.Size]byte
}

func (w *wanted) is(flag flags) bool { return w.flags&flag != 0 }

// resolve checks every child, so that misuse is reported before any write.
func (p *pass) resolve(children []Child) ([]wanted, error) {
	want := make([]wanted, len(children))
	p.wanted = make(map[names.ID]bool, len(children))
	for i, child := range children {
		w := &want[i]
		w.Child = child
		if err := p.identify(w); err != nil {
			return nil, invalid("child %d of %s: %w", i+1, p.id, err)
		}
		if err := p.checkWanted(w); err != nil {
			return nil, invalid("child %s of %s: %w", w.id, p.id, err)
		}
		p.wanted[w.id] = true
	}
	return want, nil
}

// identify finds w's ID and kind.
func (p *pass) identify(w *wanted) (err error) {
	obj := w.obj
	if !isNil(w.config) {
		if w.body, w.sum, err = bodyOf(w.config); err != nil {
			return err
		}
		obj = w.body
	}
	gvk, err := kindOfObject(obj, p.client.Scheme())
	if err != nil {
		return err
	}
	w.id, w.kind = names.IDOf(gvk.GroupKind(), obj), p.kindOf(gvk.GroupKind())
	switch {
	case w.kind == nil:
		return fmt.Errorf("the kind of %s is not in Config.Kinds; add it there, so that it is pruned too", w.id)
	case w.kind.Version != gvk.Version:
		return fmt.Errorf("%s has version %s, and Config.Kinds has %s; use one version", w.id, gvk.Version, w.kind.Version)
	case isMetadata(obj), isMetadata(w.kind.object):
		return fmt.Errorf("%s can't be written as PartialObjectMetadata; use a typed or Unstructured object, in Config.Kinds too", w.id)
	}
	return nil
}

func (p *pass) checkWanted(w *wanted) error {
	switch {
	case w.id.Name == "":
		return errors.New("it has no name; a later pass could not find a generated one, so name it with package names")
	case p.wanted[w.id]:
		return errors.New("it is wanted twice; give each child a name of its own")
	}
	// An unserved kind has no scope. Its list reports that, for this child alone.
	switch scope := w.kind.scopeIn(p.client.RESTMapper()); {
	case scope == meta.RESTScopeNameNamespace && w.id.Namespace == "":
		return errors.New("its kind is namespaced; set its namespace")
	case scope == meta.RESTScopeNameRoot && w.id.Namespace != "":
		return errors.New("its kind is cluster-scoped; leave its namespace empty")
	case p.needsFinalizer(w) && !p.hasFinalizer():
		return errors.New("no ownerRef can hold a child that is shared or outside its owner's namespace; set Config.Finalizer")
	}
	return nil
}

func isMetadata(obj client.Object) bool {
	_, ok := obj.(*metav1.PartialObjectMetadata)
	return ok
}
