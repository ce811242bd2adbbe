package inspect

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// policy is an object with a targetRef.
type policy struct {
	*object
	targets []target
	faults  []error // one for each targetRef that can match nothing
}

// policyKind holds the policies of one kind, since each kind has its own winner.
type policyKind struct {
	policies []*policy
	index    *ownership.Index[*policy]
}

// notYetCreated makes a policy from a manifest lose to every stored one.
var notYetCreated = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// policyKinds returns the input's policies, sorted by ID.
func (c *cluster) policyKinds() []*policyKind {
	var kinds []*policyKind
	var last schema.GroupKind
	for _, o := range c.objects {
		if !o.isPolicy() {
			continue
		}
		if o.id.GroupKind() != last {
			kinds, last = append(kinds, &policyKind{}), o.id.GroupKind()
		}
		p, k := &policy{object: o}, kinds[len(kinds)-1]
		p.targets, p.faults = targetsOf(o)
		k.policies = append(k.policies, p)
	}
	for _, k := range kinds {
		if k.policies[0].id.GroupKind() == vpaKind {
			k.index = c.applyVPARule(k.policies)
		} else {
			k.index = ownership.NewIndex[*policy](ownership.NewResolver(c))
		}
		for _, p := range k.policies {
			p.addTo(k.index)
		}
	}
	return kinds
}

func (p *policy) addTo(index *ownership.Index[*policy]) {
	entry := ownership.Policy[*policy]{ID: p.id, Created: p.CreationTimestamp.Time, Value: p}
	if entry.Created.IsZero() {
		entry.Created = notYetCreated
	}
	var ids []names.ID
	for _, t := range p.targets {
		ids = append(ids, t.id)
	}
	index.SetTargets(entry, ids...)
}

// applyVPARule turns each target that VPA would ignore into a fault, and returns an empty Index with VPA's rule.
//
// VPA acts only through a pod's topmost controller that is a built-in workload or has a scale
// subresource. The input does not say which custom kinds have one, so those that a VPA targets count.
func (c *cluster) applyVPARule(vpas []*policy) *ownership.Index[*policy] {
	targeted := map[schema.GroupKind]bool{}
	for _, p := range vpas {
		for _, t := range p.targets {
			targeted[t.id.GroupKind()] = true
		}
	}
	unscalable := func(kind schema.GroupKind) bool { return !isWorkload(kind) && !targeted[kind] }
	for _, p := range vpas {
		p.targets = slices.DeleteFunc(p.targets, func(t target) bool {
			above := c.find(t.id).controller()
			if above == nil || unscalable(above.ownerID.GroupKind()) {
				return false
			}
			p.faults = append(p.faults, fmt.Errorf("VPA acts only on the topmost controller, and %s is controlled by %s", t.id, above.ownerID))
			return true
		})
	}
	return ownership.NewIndex[*policy](ownership.NewResolver(c, ownership.StopBefore(unscalable)), ownership.OnlyTopmost())
}

// describe says what a fault does to the policy.
func (p *policy) describe(fault error) string {
	if len(p.targets) > 0 {
		return fmt.Sprintf("has a target that matches nothing: %v", fault)
	}
	return fmt.Sprintf("controls nothing: %v", fault)
}

// isExclusive reports whether a second policy of p's kind on the same target is a mistake.
// Istio combines its policies, and a VPA in the mode Off only recommends.
func (p *policy) isExclusive() bool {
	return !strings.HasSuffix(p.id.Group, ".istio.io") && p.spec.UpdatePolicy.UpdateMode != "Off"
}
