package fields

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/children/internal/immutable"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
)

// Keeping returns an apply to stored that leaves the fields at the paths as they are.
// An empty path stands for the kind's immutable fields.
func (c Marked) Keeping(stored *unstructured.Unstructured, replaceable []Path) *unstructured.Unstructured {
	var paths [][]string
	for _, path := range replaceable {
		if kind := stored.GroupVersionKind().GroupKind(); len(path) == 0 {
			paths = slices.Concat(paths, immutable.Paths(kind, stored.Object), immutable.Dependents(kind, stored.Object, c.Object.Object))
		} else {
			paths = append(paths, c.resolve(path))
		}
	}
	if slices.ContainsFunc(paths, func(path []string) bool { return slices.Equal(path, []string{"spec", "selector"}) }) {
		for _, key := range selectorOf(stored.Object).keys() {
			paths = append(paths, []string{"spec", "template", "metadata", "labels", key})
		}
	}
	apply := c.Object.DeepCopy()
	for _, path := range paths {
		copyField(apply.Object, stored.Object, path)
	}
	apply.SetUID(stored.GetUID())
	apply.SetResourceVersion(stored.GetResourceVersion())
	return apply
}

// copyField gives config the stored value of a field, or its absence.
func copyField(config, stored map[string]any, path Path) {
	key := path[0]
	inner, _ := config[key].(map[string]any)
	storedInner, wasMap := stored[key].(map[string]any)
	switch items, isList := config[key].([]any); {
	case len(path) == 1 && stored[key] == nil:
		delete(config, key)
	case len(path) == 1:
		config[key] = runtime.DeepCopyJSONValue(stored[key])
	case isList:
		eachPair(items, stored[key], managed{}, func(item, storedItem map[string]any) { copyField(item, storedItem, path[1:]) })
	case inner != nil:
		copyField(inner, storedInner, path[1:])
	case wasMap && valuesAt(stored, path) != nil:
		config[key] = map[string]any{}
		copyField(config, stored, path)
	}
}

// ObstacleToReplacing says why a child made from the config must not take the place of have,
// if that is deleted with the policy.
func (c Marked) ObstacleToReplacing(have client.Object, policy metav1.DeletionPropagation) error {
	stored, config := Of(have), c.Object.Object
	for _, path := range c.CreateOnly {
		if !reflect.DeepEqual(valuesAt(stored, path), valuesAt(config, path)) {
			return explain.Advise(fmt.Errorf("the stored value of %s would be lost", strings.Join(path, ".")), "give the config that value for CreateOnly%q", path)
		}
	}
	kind, orphans := c.Object.GroupVersionKind().GroupKind(), policy == metav1.DeletePropagationOrphan
	whenDeleted, _, _ := unstructured.NestedString(stored, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
	switch {
	case c.Wrote(have):
		return errors.New("it was written from this config, and then changed by a webhook or by somebody else")
	case have.GetAnnotations()[c.owner.AppliedKey] == marks.Unapplied():
		return errors.New("the refusal may be for a field that was taken over from another writer")
	case c.owner.LifeOf(c.Object) == marks.Retained:
		return errors.New("it is retained")
	case len(c.owner.OtherStamps(have)) > 0:
		return errors.New("it has another owner's stamp")
	case kind == kinds.Service && !clusterIPsOf(stored).Insert("", corev1.ClusterIPNone).IsSuperset(clusterIPsOf(config)):
		return errors.New("the clusterIP that it asks for may be taken; if it is free, delete the Service")
	case orphans && kind.Group == "apps" && !equality.Semantic.DeepEqual(selectorOf(stored), selectorOf(config)):
		return errors.New("with another selector, the new one would not take over the pods")
	case orphans && kind == kinds.StatefulSet && !immutable.ClaimTemplates(stored).IsSuperset(immutable.ClaimTemplates(config)):
		return errors.New("the pods that it leaves would lack a new claim template's volume, and could not be updated")
	case !orphans && policy != "" && kind == kinds.StatefulSet && whenDeleted == "Delete":
		return explain.Advise(errors.New("its claims would be deleted with it"), "use the policy Orphan")
	}
	return nil
}

type selector metav1.LabelSelector

func selectorOf(workload map[string]any) (s selector) {
	fields, _, _ := unstructured.NestedMap(workload, "spec", "selector")
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &s) // another sort of selector names no label
	return s
}

func (s selector) keys() []string {
	keys := slices.Collect(maps.Keys(s.MatchLabels))
	for _, requirement := range s.MatchExpressions {
		keys = append(keys, requirement.Key)
	}
	return keys
}

func clusterIPsOf(service map[string]any) sets.Set[string] {
	first, _, _ := unstructured.NestedString(service, "spec", "clusterIP")
	all, _, _ := unstructured.NestedStringSlice(service, "spec", "clusterIPs")
	return sets.New(all...).Insert(first)
}
