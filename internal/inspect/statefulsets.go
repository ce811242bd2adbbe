package inspect

import (
	"fmt"
	"strings"

	"github.com/kinship/kinship/names"
)

const (
	claimOfSuffix = ".claim-of"
	podNameLabel  = "statefulset.kubernetes.io/pod-name"
)

// statefulSetNamed returns the ID of a StatefulSet in o's namespace.
func (o *object) statefulSetNamed(name string) names.ID {
	return names.ID{Group: statefulSetKind.Group, Kind: statefulSetKind.Kind, Namespace: o.Namespace, Name: name}
}

// recordedSet returns the StatefulSet that a claim records beside one of its stamps, or the zero ID.
func (l *link) recordedSet() names.ID {
	for _, key := range l.stampKeys {
		if name := l.dependent.Annotations[derivedKey(key, claimOfSuffix)]; name != "" && l.dependent.id.GroupKind() == claimKind {
			return l.dependent.statefulSetNamed(name)
		}
	}
	return names.ID{}
}

// claimsOf returns the links to their owners of the claims that record set. They are not the set's dependents.
func (c *cluster) claimsOf(set *object) (links []*link) {
	for _, claim := range c.byKind[claimKind] {
		for _, l := range claim.owners {
			if l.recordedSet() == set.id {
				links = append(links, l)
			}
		}
	}
	return links
}

// checkLeftBehind finds a pod that a StatefulSet made and no longer controls.
func (f findings) checkLeftBehind(c *cluster, o *object) {
	cut := strings.LastIndexByte(o.Name, '-')
	if o.id.GroupKind() != podKind || !o.madeBySet || cut < 0 || o.terminating() || o.controller() != nil {
		return
	}
	const problem = "a StatefulSet left it behind, and it has no controller"
	if set := c.byID[o.statefulSetNamed(o.Name[:cut])]; set != nil && !set.terminating() {
		f.add(o, fmt.Sprintf("%s: %s has not adopted it", problem, set))
	} else {
		f.add(o, problem)
	}
}
