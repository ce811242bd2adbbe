package fields

import (
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Path is the keys that lead to a field.
type Path []string

var errThroughValue = errors.New("the path leads through a single value; end it there")

// blank returns obj with a null at each path, whether it has the field or not. It does not write to obj.
func blank(obj map[string]any, paths ...Path) map[string]any {
	for _, path := range paths {
		obj = blankIn(obj, path).(map[string]any)
	}
	return obj
}

func blankIn(part any, path Path) any {
	if len(path) == 0 {
		return nil
	}
	if items, isList := part.([]any); isList {
		out := make([]any, len(items))
		for i, item := range items {
			out[i] = blankIn(item, path)
		}
		return out
	}
	obj, _ := part.(map[string]any)
	out := make(map[string]any, len(obj)+1)
	maps.Copy(out, obj)
	out[path[0]] = blankIn(obj[path[0]], path[1:])
	return out
}

// valuesAt returns the values that a path leads to.
func valuesAt(part any, path Path) (values []any) {
	if len(path) == 0 && part != nil {
		return []any{part}
	}
	switch part := part.(type) {
	case map[string]any:
		return valuesAt(part[path[0]], path[1:])
	case []any:
		for _, item := range part {
			values = append(values, valuesAt(item, path)...)
		}
	}
	return values
}

func leadsThroughValue(part any, path Path) bool {
	switch part := part.(type) {
	case map[string]any:
		return len(path) > 0 && leadsThroughValue(part[path[0]], path[1:])
	case []any:
		return slices.ContainsFunc(part, func(item any) bool { return leadsThroughValue(item, path) })
	}
	return part != nil && len(path) > 0
}

// Of returns the fields of obj, which must not be changed. An object that a client could send or decode has some.
func Of(obj client.Object) map[string]any {
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	return content
}
