package inspect

import (
	"fmt"
	"slices"

	"github.com/kinship/kinship/hashkey"
)

// stampProblems describes o's copied and damaged stamps, and its unreadable records.
func stampProblems(o *object) (problems []string) {
	for _, stamp := range o.stamps() {
		switch {
		case stamp.Verdict == hashkey.Ours && stamp.life == unreadable:
			problems = append(problems, fmt.Sprintf("the record beside stamp %s can't be read, so its controller never deletes it: "+
				"it is damaged, or from a later release of kinship", stamp.Key))
		case stamp.Verdict == hashkey.Ours, isInherited(o, stamp.StampInfo):
		case stamp.Verdict == hashkey.Cloned:
			problems = append(problems, fmt.Sprintf("stamp %s is copied: it was written for another child of %s", stamp.Key, stamp.Owner))
		default:
			problems = append(problems, fmt.Sprintf("stamp %s is damaged, or from a later release of kinship", stamp.Key))
		}
	}
	return problems
}

func hasUnreadableStamp(o *object) bool {
	return slices.ContainsFunc(o.stamps(), func(s stamp) bool { return s.Verdict == hashkey.Damaged })
}

// isInherited reports whether o has the stamp only because its controller copies annotations to what it creates.
//
// Kubernetes does that for revisions, which keep the copy after their workload has changed or gone.
func isInherited(o *object, stamp hashkey.StampInfo) bool {
	switch o.id.GroupKind() {
	case revisionKind:
		return true
	case replicaSetKind:
		if _, ofDeployment := o.Labels["pod-template-hash"]; ofDeployment {
			return true
		}
	}
	controller := o.controller()
	if controller == nil {
		return false
	}
	if controller.state == sound && controller.owner.Annotations[stamp.Key] == o.Annotations[stamp.Key] {
		return true
	}
	return o.id.GroupKind() == replicaSetKind && controller.ownerID.GroupKind() == deploymentKind
}
