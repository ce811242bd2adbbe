package fields

import (
	"errors"
	"maps"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Path is the keys that lead to a field.
type Path []string

// ErrThroughList is the error for a Path that leads to no field.
var ErrThroughList = errors.New("the path leads through a list or a single value; end it there")

// blank returns obj with a null at each path, whether it has the field or not. It does not write to obj.
func blank(obj map[string]any, paths ...Path) map[string]any {
	for _, path := range paths {
		inner, _ := obj[path[0]].(map[string]any)
		out := make(map[string]any, len(obj)+1)
		maps.Copy(out, obj)
		if out[path[0]] = nil; len(path) > 1 {
			out[path[0]] = blank(inner, path[1:])
		}
		obj = out
	}
	return obj
}

// Of returns the fields of obj, which must not be changed. An object that a client could send or decode has some.
func Of(obj client.Object) map[string]any {
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	return content
}
