package inspect

import (
	"fmt"
	"slices"

	"github.com/kinship/kinship/names"
)

// checkPolicies finds the policies that can match nothing, or that contend with another of their kind.
func (f findings) checkPolicies(c *cluster) {
	for _, kind := range c.policyKinds() {
		f.checkPolicyKind(c, kind)
	}
}

func (f findings) checkPolicyKind(c *cluster, kind *policyKind) {
	type claim struct {
		policy *policy
		target names.ID
	}
	sections := map[claim][]string{}
	var targets []names.ID
	for _, p := range kind.policies {
		for _, fault := range p.faults {
			f.add(p.object, "it "+p.describe(fault))
		}
		for _, t := range p.targets {
			f.checkTargetExists(c, p, t.id)
			if p.isExclusive() {
				targets = append(targets, t.id)
				sections[claim{p, t.id}] = append(sections[claim{p, t.id}], t.section)
			}
		}
	}
	slices.SortFunc(targets, names.ID.Compare)
	for _, id := range slices.Compact(targets) {
		oldest := map[string]*policy{} // by section
		for _, entry := range kind.index.Targeting(id) {
			p := entry.Value
			for _, section := range sections[claim{p, id}] {
				if rival := oldest[section]; rival == nil {
					oldest[section] = p
				} else if rival != p {
					f.add(p.object, fmt.Sprintf("it contends with %s for %s", rival, id))
				}
			}
		}
	}
}

func (f findings) checkTargetExists(c *cluster, p *policy, id names.ID) {
	if c.find(id) != nil {
		return
	}
	if why := c.whyGone(id); why != "" {
		f.add(p.object, fmt.Sprintf("its target %s does not exist: %s", id, why))
	} else {
		f.unverified[p.object] = append(f.unverified[p.object], id)
	}
}
