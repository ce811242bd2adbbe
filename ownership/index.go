package ownership

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kinship/kinship/names"
)

// Policy describes an object that applies to whatever its target owns, such as a
// VerticalPodAutoscaler, a HorizontalPodAutoscaler or a KEDA ScaledObject.
type Policy[T any] struct {
	ID, Target names.ID        // the policy's own ID, and its targetRef from [ParseTarget]
	Selector   labels.Selector // if not nil, an object's labels must match it too
	Created    time.Time       // of two policies on one target, the older wins
	Value      T               // anything that the caller wants back, such as the policy object
}

// Index holds policies by target, and finds the one that controls an object.
// Fill it from the policies' informer, and keep one Index for each kind of policy.
//
// If several policies apply to an object, the one whose target is nearest in the
// object's chain wins. Among those, the oldest is best, and then the one with the
// smallest ID. The cost of a match grows with the number of policies on the
// object's own owners, and not with the number of other policies.
//
// Make an Index with [NewIndex]. It is safe for concurrent use.
type Index[T any] struct {
	resolver *Resolver
	rule     rule

	mu          sync.RWMutex
	byID        map[names.ID][]*entry[T]
	byNamespace map[string]map[targetKey][]*entry[T] // unsorted, so that an update takes constant time
}

// entry is a policy with one of its targets.
type entry[T any] struct {
	Policy[T]     // never modified, so it can be read after the lock is released
	at        int // the entry's position in its target's list
}

// targetKey leaves out the kind, which has two spellings; see sameKind.
type targetKey struct{ group, name string }

func keyOf(target names.ID) targetKey { return targetKey{target.Group, target.Name} }

// IndexOption configures an [Index].
type IndexOption interface{ indexOption() }

// rule says which owner in a chain decides.
type rule int

const (
	preferNearest rule = iota
	preferTopmost
	onlyTopmost
)

func (rule) indexOption() {}

// PreferTopmost makes the policy with the highest target win, instead of the one
// with the nearest. Every match then reads the whole chain.
func PreferTopmost() IndexOption { return preferTopmost }

// OnlyTopmost makes a policy apply only if its target is the last owner in the
// object's chain. A policy on a ReplicaSet then does nothing while a Deployment
// controls that ReplicaSet. Every match reads the whole chain. OnlyTopmost
// overrides [PreferTopmost].
//
// This is the Vertical Pod Autoscaler's rule, if [StopBefore] ends each chain
// before a kind that is neither a built-in workload nor has a scale subresource.
func OnlyTopmost() IndexOption { return onlyTopmost }

// NewIndex returns an empty Index that walks chains with r.
func NewIndex[T any](r *Resolver, opts ...IndexOption) *Index[T] {
	x := &Index[T]{
		resolver:    r,
		byID:        map[names.ID][]*entry[T]{},
		byNamespace: map[string]map[targetKey][]*entry[T]{},
	}
	for _, opt := range opts {
		if chosen, ok := opt.(rule); ok {
			x.rule = max(x.rule, chosen)
		}
	}
	return x
}

// Set adds or updates p. p.ID must be unique: policies with equal IDs replace
// each other. A policy whose Target has no kind or name, as after a failed
// [ParseTarget], applies to nothing.
func (x *Index[T]) Set(p Policy[T]) { x.SetTargets(p, p.Target) }

// SetTargets is like [Index.Set] for a policy with a list of targetRefs, as in
// the Gateway API. It ignores p.Target, and replaces all the targets that the
// policy had. When the Index returns the policy, its Target is the one that matched.
func (x *Index[T]) SetTargets(p Policy[T], targets ...names.ID) {
	if x == nil || x.byID == nil {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.remove(p.ID)
	for _, target := range targets {
		if target.Kind != "" && target.Name != "" {
			p.Target = target
			x.add(&entry[T]{Policy: p})
		}
	}
}

// Delete removes the policy with the given ID, if there is one.
func (x *Index[T]) Delete(id names.ID) { x.SetTargets(Policy[T]{ID: id}) }

func (x *Index[T]) add(e *entry[T]) {
	namespace, key := e.Target.Namespace, keyOf(e.Target)
	if x.byNamespace[namespace] == nil {
		x.byNamespace[namespace] = map[targetKey][]*entry[T]{}
	}
	byTarget := x.byNamespace[namespace]
	e.at = len(byTarget[key])
	byTarget[key] = append(byTarget[key], e)
	x.byID[e.ID] = append(x.byID[e.ID], e)
}

func (x *Index[T]) remove(id names.ID) {
	for _, e := range x.byID[id] {
		byTarget, key := x.byNamespace[e.Target.Namespace], keyOf(e.Target)
		// The list's last entry takes e's place.
		list, last := byTarget[key], len(byTarget[key])-1
		list[last].at, list[e.at] = e.at, list[last]
		byTarget[key] = slices.Delete(list, last, last+1)
		if last == 0 {
			delete(byTarget, key)
		}
		if len(byTarget) == 0 {
			delete(x.byNamespace, e.Target.Namespace)
		}
	}
	delete(x.byID, id)
}

// Targeting returns copies of the policies that have the given target, best
// first, or nil if there are none. A webhook can use it to refuse a second
// autoscaler on one workload.
//
// It reads no objects and ignores selectors. It leaves out policies on the
// target's owners; [Resolver.ChainFrom] finds those owners.
func (x *Index[T]) Targeting(target names.ID) []Policy[T] {
	if x == nil {
		return nil
	}
	return ranked(x.appendPolicies(nil, target))
}

// appendPolicies appends target's policies to list, in no particular order.
func (x *Index[T]) appendPolicies(list []*Policy[T], target names.ID) []*Policy[T] {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, e := range x.byNamespace[target.Namespace][keyOf(target)] {
		if sameKind(e.Target.Kind, target.Kind) {
			list = append(list, &e.Policy)
		}
	}
	return list
}

// covers reports whether any policy could apply to an object in namespace.
func (x *Index[T]) covers(namespace string) bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.byNamespace[namespace] != nil || x.byNamespace[""] != nil
}

// ranked returns a copy of each policy in list, best first. It reorders list.
func ranked[T any](list []*Policy[T]) []Policy[T] {
	if len(list) == 0 {
		return nil
	}
	slices.SortFunc(list, func(a, b *Policy[T]) int {
		if order := cmp.Or(a.Created.Compare(b.Created), a.ID.Compare(b.ID)); order != 0 {
			return order
		}
		return a.Target.Compare(b.Target)
	})
	// Two targets of one policy can name the same owner.
	list = slices.CompactFunc(list, func(a, b *Policy[T]) bool { return a.ID == b.ID })
	policies := make([]Policy[T], len(list))
	for i, p := range list {
		policies[i] = *p
	}
	return policies
}
