package ownership

import (
	"context"
	"fmt"
	"iter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/names"
)

// Owner is an object in a chain. It has been read, and its UID has been checked.
type Owner struct {
	ID     names.ID
	Object metav1.Object // do not modify it: it may belong to a cache
}

// Resolver walks an object's chain: its controller, that controller's
// controller, and so on. It checks each owner's UID, ignores API versions, and
// reads no more owners than its answer needs. The object that a walk starts from
// needs no name or UID, so it can be a pod at admission.
//
// An object without a controller has an empty chain. A Node is never read or
// counted as an owner, so a static pod's chain is empty too.
//
// An error from a Resolver means that it could not tell. Do not treat it as
// "not owned". A Resolver is safe for concurrent use if its [Getter] is.
type Resolver struct {
	getter    Getter
	stop      []stopBefore
	soleOwner bool
}

// Option configures a [Resolver].
type Option interface{ option() }

type (
	stopBefore      func(schema.GroupKind) bool
	followSoleOwner struct{}
)

func (stopBefore) option()      {}
func (followSoleOwner) option() {}

// StopBefore ends a chain just before an owner for whose kind stop returns true.
// That owner is not read, and nothing above it counts as an owner. So
// [Resolver.Matches] returns [ErrHidden] for a target of that kind, and false for
// a target further up.
//
// A ref may spell its kind all in lower case. Except for a built-in workload,
// stop then gets that spelling. If it returns false, the owner is read, and stop
// is asked again with the kind in the owner's TypeMeta.
func StopBefore(stop func(schema.GroupKind) bool) Option { return stopBefore(stop) }

// FollowSoleOwner continues a chain through an object that has no controller but
// exactly one owner. Use it for operators that don't set "controller: true". An
// object with several owners and no controller still ends the chain.
func FollowSoleOwner() Option { return followSoleOwner{} }

// NewResolver returns a Resolver that reads owners through g. If g is nil, the
// Resolver's methods return [ErrInvalid].
func NewResolver(g Getter, opts ...Option) *Resolver {
	r := &Resolver{}
	if !objmeta.IsNil(g) {
		r.getter = g
	}
	for _, opt := range opts {
		switch opt := opt.(type) {
		case stopBefore:
			if opt != nil {
				r.stop = append(r.stop, opt)
			}
		case followSoleOwner:
			r.soleOwner = true
		}
	}
	return r
}

func (r *Resolver) usable(ctx context.Context) error {
	switch {
	case r == nil || r.getter == nil:
		return fmt.Errorf("ownership: %w", invalid("the Resolver or its getter is nil"))
	case ctx == nil:
		return fmt.Errorf("ownership: %w", errNilContext)
	}
	return nil
}

func (r *Resolver) stops(kind schema.GroupKind) bool {
	for _, stop := range r.stop {
		if stop(kind) {
			return true
		}
	}
	return kind.Group == "" && sameKind(kind.Kind, "Node")
}

// Walk yields obj's owners, nearest first. It reads each owner only when the
// loop asks for it. If the walk fails, it yields a zero Owner with the error, and ends.
func (r *Resolver) Walk(ctx context.Context, obj metav1.Object) iter.Seq2[Owner, error] {
	return func(yield func(Owner, error) bool) {
		var w walker
		for w.init(ctx, r, obj); w.next(); {
			if !yield(w.owner(), nil) {
				return
			}
		}
		if w.err != nil {
			yield(Owner{}, w.err)
		}
	}
}

// Chain returns obj's owners, nearest first. If the walk fails, Chain returns
// the owners verified so far along with the error.
func (r *Resolver) Chain(ctx context.Context, obj metav1.Object) ([]Owner, error) {
	var chain []Owner
	var w walker
	for w.init(ctx, r, obj); w.next(); {
		chain = append(chain, w.owner())
	}
	return chain, w.err
}

// ChainFrom is like [Resolver.Chain] for an object that is known only by name,
// such as a policy's target. It reads that object, and returns it followed by
// its owners.
//
// The ref needs a kind and a name. Its UID may be empty, and is checked if it is
// not. Its version may be empty unless the [Getter] needs one, as [FromReader]
// does without a mapper. If the Resolver stops before the ref's kind, ChainFrom
// returns [ErrHidden].
func (r *Resolver) ChainFrom(ctx context.Context, ref Ref) ([]Owner, error) {
	if err := r.usable(ctx); err != nil {
		return nil, err
	}
	ref.Kind = currentKind(ref.Kind)
	if err := r.checkTarget(ref.id()); err != nil {
		return nil, err
	}
	obj, err := getExact(ctx, r.getter, &ref)
	if err != nil {
		return nil, fmt.Errorf("ownership: %s: %w", ref.id(), err)
	}
	ref.learnFrom(obj)
	if err := r.checkTarget(ref.id()); err != nil { // under its kind's declared spelling
		return nil, err
	}
	owners, err := r.Chain(ctx, obj)
	return append([]Owner{{ID: ref.id(), Object: obj}}, owners...), err
}

// Topmost returns the highest owner of obj for which accept returns true. A nil
// accept accepts every owner. If the walk fails, Topmost returns the highest
// accepted owner so far along with the error; there may be another above it.
func (r *Resolver) Topmost(ctx context.Context, obj metav1.Object, accept func(Owner) bool) (top Owner, found bool, err error) {
	var w walker
	for w.init(ctx, r, obj); w.next(); {
		if o := w.owner(); accept == nil || accept(o) {
			top, found = o, true
		}
	}
	return top, found, w.err
}

// Matches reports whether target is in obj's chain. It reads nothing above the
// target. Like the garbage collector, it takes a kind that is written all in
// lower case to be the same kind.
//
// A target with a namespace matches only objects in that namespace, though the
// owner that it names may be cluster-scoped. A target without a namespace
// matches only a cluster-scoped owner. If the Resolver stops before the target's
// kind, Matches returns [ErrHidden].
func (r *Resolver) Matches(ctx context.Context, obj metav1.Object, target names.ID) (bool, error) {
	var w walker
	if w.init(ctx, r, obj); w.err != nil {
		return false, w.err
	}
	if err := r.checkTarget(target); err != nil {
		return false, err
	}
	namespaced := target.Namespace != ""
	if namespaced && target.Namespace != obj.GetNamespace() {
		return false, nil
	}
	for w.next() {
		inReach := namespaced || w.ref.Namespace == ""
		if inReach && w.isAt(target) {
			return true, nil
		}
	}
	if w.hidden && w.isAt(target) { // under another spelling of its kind
		return false, errHidden(target)
	}
	return false, w.err
}

// checkTarget refuses a target that no walk could reach.
func (r *Resolver) checkTarget(target names.ID) error {
	switch {
	case target.Kind == "" || target.Name == "":
		return fmt.Errorf("ownership: %w", invalid("target %s needs a kind and a name", target))
	case r.stops(target.GroupKind()):
		return errHidden(target)
	}
	return nil
}

func errHidden(target names.ID) error {
	return fmt.Errorf("ownership: target %s: %w", target, ErrHidden)
}
