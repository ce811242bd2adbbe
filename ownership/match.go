package ownership

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/names"
)

// Match is the result of [Index.Match]. Its policies are shallow copies.
type Match[T any] struct {
	Winner *Policy[T]  // nil if no policy applies
	Losers []Policy[T] // the other policies that apply through the winner's target, best first
	Chain  []Owner     // the owners that were read, nearest first
}

// Match finds the policy that controls obj. A policy applies if its target is in
// obj's chain, as for [Resolver.Matches], and its selector, if it has one,
// matches obj's labels. A policy whose target is obj itself does not apply: use
// [Index.Targeting] for those.
//
// By default Match reads no owner above the winner's target. It reads nothing if
// no policy could apply in obj's namespace.
//
// An error means that Match could not tell, and Chain holds the owners verified
// so far. Winner is then nil, except that with [PreferTopmost] it is the best
// policy so far, which one on a higher owner might beat.
//
// If a policy on the owner that the Resolver stops before could win, the error
// is [ErrHidden]. With [OnlyTopmost] such a policy can't win, and is ignored.
func (x *Index[T]) Match(ctx context.Context, obj metav1.Object) (Match[T], error) {
	var m Match[T]
	if x == nil {
		return m, fmt.Errorf("ownership: %w", invalid("the Index is nil"))
	}
	var w walker
	if w.init(ctx, x.resolver, obj); w.err != nil {
		return m, w.err
	}
	set, err := objmeta.Labels(obj)
	if err != nil {
		return m, about(obj, invalid("%w", err))
	}
	namespace := obj.GetNamespace()
	if !x.covers(namespace) {
		return m, nil
	}

	chain := make([]Owner, 0, 4) // on the stack, for a chain of usual length
	var best []Policy[T]
	for w.next() {
		chain = append(chain, w.owner())
		if found := x.applying(w.ref.id(), namespace, set); found != nil || x.rule == onlyTopmost {
			best = found
		}
		if best != nil && x.rule == preferNearest {
			break
		}
	}
	m.Chain, err = append(m.Chain, chain...), w.err
	if w.hidden && x.rule != onlyTopmost { // a hidden owner is not in the chain, so it is not the last
		w.ref.Namespace = "" // the owner was not read, so it may be cluster-scoped
		if found := x.applying(w.ref.id(), namespace, set); found != nil {
			err = errHidden(found[0].Target)
		}
	}
	if err != nil && x.rule == onlyTopmost {
		return m, err
	}
	if len(best) > 0 {
		m.Winner = &best[0]
	}
	if len(best) > 1 {
		m.Losers = best[1:]
	}
	return m, err
}

// applying returns, best first, the policies that apply through owner to an
// object with the given namespace and labels. It returns nil if there are none.
func (x *Index[T]) applying(owner names.ID, namespace string, set labels.Set) []Policy[T] {
	list := x.appendPolicies(make([]*Policy[T], 0, 4), owner)
	if owner.Namespace != namespace { // a namespaced policy can target a cluster-scoped owner
		owner.Namespace = namespace
		list = x.appendPolicies(list, owner)
	}
	return ranked(slices.DeleteFunc(list, func(p *Policy[T]) bool { return p.Selector != nil && !p.Selector.Matches(set) }))
}
