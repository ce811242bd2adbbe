package fields

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/children/internal/kinds"
)

// This file has the stored fields that would defeat an apply of a built-in kind.

// MayBeInTheWay reports whether have may have such a field. Without managedFields, it can only guess.
func (c Marked) MayBeInTheWay(have client.Object) bool {
	return !c.inTheWay(have).Empty() || c.StaysHeadless(have) != nil
}

// inTheWay returns the fields of obj that must go for the config to hold, although Sync has not applied them.
func (c Marked) inTheWay(obj client.Object) *fieldpath.Set {
	found, kind := &fieldpath.Set{}, c.Object.GroupVersionKind().GroupKind()
	if kinds.MayBeCustom(kind.Group) || c.Object.Object["spec"] == nil {
		return found
	}
	var visit func(path fieldpath.Path, given, stored map[string]any, m managed)
	visit = func(path fieldpath.Path, given, stored map[string]any, m managed) {
		below := func(key string) fieldpath.Path {
			return append(slices.Clip(path), fieldpath.PathElement{FieldName: &key})
		}
		isDropped := func(key string) bool {
			return given[key] == nil && stored[key] != nil && !c.isSpared(obj, keysOf(below(key)))
		}
		// The server set this default for the earlier type of strategy.
		if isDropped("rollingUpdate") && given["type"] != nil && given["type"] != "RollingUpdate" && m.field("rollingUpdate").ours == nil {
			found.Insert(below("rollingUpdate"))
		}
		// The server copied the name to its old alias, and would copy it back.
		if name := m.field("serviceAccountName"); isDropped("serviceAccountName") && isDropped("serviceAccount") &&
			(m.unknown || name.ours != nil && name.theirs == nil && m.field("serviceAccount").ours == nil) {
			found.Insert(below("serviceAccount"))
		}
		for key, value := range given {
			switch value := value.(type) {
			case map[string]any:
				inner, _ := stored[key].(map[string]any)
				visit(below(key), value, inner, m.field(key))
			case []any:
				list := m.field(key)
				eachPair(value, stored[key], list, func(item, storedItem map[string]any) {
					visit(append(below(key), list.element(storedItem)), item, storedItem, list.item(storedItem))
				})
				if storedItems, _ := stored[key].([]any); key == "ports" {
					for _, port := range storedItems {
						if list.item(port).ours == nil && isRenumbered(port, value, kind == kinds.Service) {
							found.Insert(append(below(key), list.element(port)))
						}
					}
				}
			}
		}
	}
	apply := map[string]any{"spec": c.Object.Object["spec"]}
	visit(nil, apply, Of(obj), managedIn(obj, c.owner.FieldManager))
	return found
}

// isRenumbered reports whether a stored port has the name of a given one, and the number of none. A list of
// ports goes by number, so the apply would add a second port of that name. A Service's only port may have no name.
func isRenumbered(port any, given []any, isService bool) bool {
	stored, _ := port.(map[string]any)
	hasName := func(item any) bool {
		fields, _ := item.(map[string]any)
		return fields["name"] == stored["name"] && (isService || stored["name"] != nil)
	}
	hasNumber := func(item any) bool {
		fields, _ := item.(map[string]any)
		return fields["port"] == stored["port"] && fields["containerPort"] == stored["containerPort"] && cmp.Or(fields["protocol"], "TCP") == cmp.Or(stored["protocol"], "TCP")
	}
	return slices.ContainsFunc(given, hasName) && !slices.ContainsFunc(given, hasNumber)
}

// StaysHeadless returns a refusal if the config has dropped "clusterIP: None" from a Service. The server would accept
// that apply, and put the value back.
func (c Marked) StaysHeadless(obj client.Object) error {
	path := Path{"spec", "clusterIP"}
	if c.Object.GroupVersionKind().GroupKind() != kinds.Service || clusterIPsOf(c.Object.Object).Delete("").Len() > 0 || c.isSpared(obj, path) ||
		!clusterIPsOf(Of(obj)).Has(corev1.ClusterIPNone) || slices.Contains(valuesAt(c.Object.Object, Path{"spec", "type"}), "ExternalName") {
		return nil
	}
	if m := managedIn(obj, c.owner.FieldManager).field("spec").field("clusterIP"); !m.unknown && m.ours == nil {
		return nil
	}
	return apierrors.NewInvalid(kinds.Service, obj.GetName(), field.ErrorList{field.Forbidden(field.NewPath("spec", "clusterIP"), "a headless Service can't be given an address")})
}

// RepeatedVariable returns an error if a container's env has one name twice. Kubernetes allows that, but not in an apply.
func (c Marked) RepeatedVariable() error { return repeatedIn(c.Object.Object) }

func repeatedIn(part any) (err error) {
	switch part := part.(type) {
	case []any:
		for _, item := range part {
			err = cmp.Or(err, repeatedIn(item))
		}
	case map[string]any:
		env, _ := part["env"].([]any)
		for names := namesOf(env); len(names) > 0; names = names[1:] {
			if slices.Contains(names[1:], names[0]) {
				return explain.Advise(fmt.Errorf("the env of %q has the variable %s twice; give it only once", fmt.Sprint(part["name"]), names[0]), "or write the child with Update")
			}
		}
		for _, key := range slices.Sorted(maps.Keys(part)) {
			err = cmp.Or(err, repeatedIn(part[key]))
		}
	}
	return err
}
