package childrentest

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// This file checks that work which has succeeded is not done again.

var (
	jobKind = schema.GroupKind{Group: "batch", Kind: "Job"}
	podKind = schema.GroupKind{Kind: "Pod"}
)

// runsAgain reports whether job, which has just been created, repeats one that has succeeded since the user's last
// write, and does so more often than in a clean run.
func (t *trial) runsAgain(job *unstructured.Unstructured) bool {
	if kind := fakeserver.KeyOf(job).Kind; kind != jobKind && kind != podKind {
		return false
	}
	succeeded := map[types.UID]bool{} // for each Job that does this work
	for _, m := range t.history[t.last(func(m moment) bool { return m.actor == byUser })+1:] {
		switch {
		case m.Before == nil && sameWork(m.After, job):
			succeeded[m.After.GetUID()] = false
		case m.Deletes() && m.actor != byReconciler:
			delete(succeeded, m.Before.GetUID()) // perhaps before the reconciler could see its success
		case m.After != nil:
			if _, ok := succeeded[m.After.GetUID()]; ok {
				succeeded[m.After.GetUID()] = hasSucceeded(m.After)
			}
		}
	}
	if t.clean {
		t.repeats = max(t.repeats, len(succeeded))
	}
	return len(succeeded) > t.repeats && slices.Contains(slices.Collect(maps.Values(succeeded)), true)
}

func sameWork(a, b *unstructured.Unstructured) bool {
	identity := func(u *unstructured.Unstructured) []any {
		key := fakeserver.KeyOf(u)
		if prefix := u.GetGenerateName(); prefix != "" {
			key.Name = prefix
		}
		return []any{key, u.GetLabels(), u.GetOwnerReferences(), u.Object["spec"]}
	}
	return reflect.DeepEqual(identity(a), identity(b))
}

// hasSucceeded reports whether u is a Job or a Pod that has run to its end.
func hasSucceeded(u *unstructured.Unstructured) bool {
	status, _ := u.Object["status"].(map[string]any)
	switch fakeserver.KeyOf(u).Kind {
	case podKind:
		return status["phase"] == "Succeeded"
	case jobKind:
		conditions, _ := status["conditions"].([]any)
		return status["succeeded"] != nil || slices.ContainsFunc(conditions, func(c any) bool {
			condition, _ := c.(map[string]any)
			return condition["type"] == "Complete" && condition["status"] == "True"
		})
	}
	return false
}
