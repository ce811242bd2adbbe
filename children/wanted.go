package children

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/claims"
	"github.com/kinship/kinship/children/internal/fields"
	"github.com/kinship/kinship/children/internal/immutable"
	"github.com/kinship/kinship/children/internal/judge"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// This file checks what the caller has given to Sync, so that misuse is reported before any write.

// wanted is a Child that has been identified.
type wanted struct {
	Child
	id   names.ID
	kind *kinds.Kind
	body *fields.Config // nil unless it is an Apply child

	have      client.Object // the object at its name, or nil
	unread    error         // why it is not known whether there is one
	heldBack  bool          // an earlier child is awaited, and not ready
	judge.Put               // the last decision about it
}

func (w *wanted) wish() judge.Wish {
	return judge.Wish{ID: w.id, Life: w.life, Shared: w.shared, Adopt: w.adopt, Formers: w.formers, CreateFirst: w.createFirst, StaysAsIs: w.keep || w.heldBack}
}

// content returns what is to be written.
func (w *wanted) content() client.Object {
	if w.body != nil {
		return w.body.Body
	}
	return w.obj
}

func (s *Set) checkOwner(owner client.Object) error {
	if err := s.check(); err != nil {
		return err
	}
	kind, err := kinds.Of(owner, s.owners.Client.Scheme())
	switch {
	case err != nil:
		return invalid("the owner: %w", err)
	case kind.GroupKind() != s.ownerKind.GroupKind():
		return invalid("the owner is a %s, and Config.Owner is a %s", kind.GroupKind(), s.ownerKind.GroupKind())
	case owner.GetName() == "", owner.GetUID() == "", owner.GetResourceVersion() == "":
		return invalid("owner %s needs a name, a UID and a resourceVersion; read it from the server, or in a test from a childrentest.Cluster",
			s.ownerKind.IDOf(owner))
	case !s.scope.CoversOwner(owner.GetNamespace()):
		return invalid("owner %s is outside Config.Namespaces", s.ownerKind.IDOf(owner))
	}
	return nil
}

// resolve identifies and checks every child.
func (s *Set) resolve(j *judge.Judge, children []Child) ([]wanted, sets.Set[names.ID], error) {
	want, ids := make([]wanted, len(children)), make(sets.Set[names.ID], len(children))
	for i, child := range children {
		w := &want[i]
		w.Child = child
		if err := s.identify(w); err != nil {
			return nil, nil, fmt.Errorf("%w: child %d: %w", hashkey.ErrInvalid, i+1, err)
		}
		if w.createFirst && w.life == marks.Ordinary && !w.shared && slices.ContainsFunc(children[i+1:], Child.outlivesOwner) {
			w.life = marks.Retained
		}
		w.Marking = j.Marking(w.id, nil, w.life, w.shared)
		if err := cmp.Or(s.scope.CheckName(w.kind, w.id), s.checkChild(w, ids), s.checkClaims(w), s.checkViewers(w), w.checkPaths(j.Owner)); err != nil {
			return nil, nil, fmt.Errorf("%w: child %s: %w", hashkey.ErrInvalid, w.id, err)
		}
		ids.Insert(w.id)
	}
	return want, ids, nil
}

func (c Child) outlivesOwner() bool { return c.life == marks.Retained || c.claims }

// identify finds w's ID and kind. It sets the ID whenever it can, even with an error.
func (s *Set) identify(w *wanted) (err error) {
	if !kinds.IsNil(w.config) {
		w.body, err = fields.NewConfig(w.config, w.createOnly, w.takeFields)
	}
	obj := w.content()
	gvk, kindErr := kinds.Of(obj, s.scope.Client.Scheme())
	if kindErr != nil {
		return cmp.Or(err, kindErr)
	}
	w.id, w.kind = names.IDOf(gvk.GroupKind(), obj), s.scope.Kinds.Find(gvk.GroupKind())
	switch {
	case err != nil:
		return err
	case w.kind == nil:
		return fmt.Errorf("the kind of %s is not in Config.Kinds; add it there, so that it is pruned too", w.id)
	case w.kind.Version != gvk.Version:
		return fmt.Errorf("%s has version %s, and Config.Kinds has %s; use one version", w.id, gvk.Version, w.kind.Version)
	case kinds.IsMetadata(obj), kinds.IsMetadata(w.kind.Example):
		return fmt.Errorf("%s can't be written as PartialObjectMetadata; use a typed or Unstructured object, in Config.Kinds too", w.id)
	}
	return nil
}

func (s *Set) checkChild(w *wanted, earlier sets.Set[names.ID]) error {
	policies := []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan}
	switch {
	case earlier.Has(w.id):
		return errors.New("it is wanted twice; give each child a name of its own")
	case w.keep && (w.shared || w.adopt):
		return errors.New("with Keep it stays as it is stored, so it can't have Shared or Adopt, nor AdoptFrom")
	case w.Hold != marks.ByRef && !s.scope.HasFinalizer():
		return errors.New("no ownerRef can hold a child that is shared, is outside its owner's namespace, or has Retain or DeleteFirst; set Config.Finalizer")
	case w.misuse != nil:
		return w.misuse
	case w.life != marks.Ordinary && w.shared:
		return errors.New("a shared child goes with its last owner, so it can't have Retain or DeleteFirst")
	case w.life == marks.DeletedFirst && w.id.GroupKind() == kinds.Claim:
		return errors.New("with DeleteFirst, a claim would wait for its pods for ever")
	case w.createOnly != nil && w.body == nil:
		return errors.New("the option CreateOnly is for Apply; a mutate function sees the stored value, and Keep changes nothing")
	case w.takeFields != nil && w.body == nil:
		return errors.New("the option TakeFields is for Apply; a mutate function can remove any field")
	case w.replaceable == nil:
		return nil
	case !slices.Contains(policies, w.replace):
		return fmt.Errorf("the policy %q of Replace is not one of %q", w.replace, policies)
	}
	return w.checkReplaceable()
}

var errDeletesClaims = errors.New("with Claims, its persistentVolumeClaimRetentionPolicy must not say Delete; put that policy in Config.DeleteData")

func (s *Set) checkClaims(w *wanted) error {
	if !w.claims {
		return nil
	}
	switch k := s.scope.Kinds.Find(kinds.Claim); {
	case w.id.GroupKind() != kinds.StatefulSet, w.shared:
		return errors.New("the option Claims is for a StatefulSet that is not Shared")
	case k == nil, kinds.IsMetadata(k.Example):
		return errors.New("the option Claims needs PersistentVolumeClaim in Config.Kinds, typed or Unstructured")
	case !s.scope.HasFinalizer():
		return errors.New("the option Claims retains the claims; set Config.Finalizer")
	case w.body != nil && claims.Of(w.body.Body).DeletesClaims:
		return errDeletesClaims
	}
	return nil
}

func (w *wanted) checkReplaceable() error {
	switch {
	case w.body == nil:
		return errors.New("the option Replace is for Apply")
	case w.shared:
		return errors.New("the option Replace would delete a Shared child under its other owners")
	case w.life == marks.Retained, w.createFirst:
		return errors.New("the option Replace would delete a child that has Retain or CreateFirst")
	case kinds.IsData(w.id.GroupKind()):
		return fmt.Errorf("the option Replace would delete the data that a %s holds; change it by hand, or give it a new name", w.id.Kind)
	}
	return nil
}

func (s *Set) checkViewers(w *wanted) error {
	for _, v := range w.viewers {
		switch _, isUnstructured := v.like.(*unstructured.Unstructured); {
		case !v.awaits && w.body == nil:
			return errors.New("only Apply takes Into; the object that is given to Update or Keep receives the child")
		case kinds.IsNil(v.like):
			return errors.New("give Await a function that takes a pointer to the child's Go type, and Into such a pointer")
		case !isUnstructured:
			if gvk, err := kinds.Of(v.like, s.scope.Client.Scheme()); err != nil || gvk != w.kind.GroupVersionKind || kinds.IsMetadata(v.like) {
				return fmt.Errorf("its Await or Into is for a %T; use the child's Go type, or Unstructured", v.like)
			}
		}
	}
	return nil
}

func (w *wanted) checkPaths(owner *marks.Owner) error {
	if w.body == nil {
		return nil
	}
	for _, path := range w.createOnly {
		if err := w.body.CheckPath(path, w.kind, owner); err != nil {
			return fmt.Errorf("CreateOnly%q: %w", path, err)
		}
	}
	for _, path := range w.replaceable {
		if len(path) == 0 && !immutable.Has(w.id.GroupKind()) {
			return fmt.Errorf("the option Replace doesn't know which fields of a %s are immutable; give it the path of each", w.id.Kind)
		}
		if err := w.body.CheckPath(path, w.kind, owner); len(path) > 0 && err != nil {
			return fmt.Errorf("the path %q of Replace: %w", path, err)
		}
	}
	return nil
}
