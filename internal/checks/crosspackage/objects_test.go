package crosspackage

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/proptest"
)

var parentKind = schema.GroupVersionKind{Version: "v1", Kind: parentID.Kind}

// newParent returns the object that parentID names.
func newParent() *metav1.ObjectMeta {
	return &metav1.ObjectMeta{Namespace: parentID.Namespace, Name: parentID.Name, UID: "parent", ResourceVersion: "1"}
}

// newChild returns a child of newParent on which every package has something to find.
func newChild() *metav1.ObjectMeta {
	return &metav1.ObjectMeta{
		Namespace: parentID.Namespace, Name: "child", UID: "child", ResourceVersion: "1",
		Labels: map[string]string{marker.Key(): hashkey.Of(parentID)},
		Annotations: map[string]string{
			marker.Key():                           "kinship:v1:stamp owner=ConfigMap/shop/web child=shop/child",
			"resourcebinding.karmada.io/namespace": parentID.Namespace,
			"resourcebinding.karmada.io/name":      parentID.Name,
		},
		Finalizers:      []string{"example.com/cleanup"},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(newParent(), parentKind)},
	}
}

// A shape turns a valid object into another, usually a worse one.
type shape struct {
	name string
	// unusable is true for a nil object and for one with a malformed scalar, which every call must refuse.
	unusable bool
	// malformed is the field of metadata that is malformed, if one is.
	malformed string
	of        func(valid *metav1.ObjectMeta) metav1.Object
}

// shapes starts with the shape that changes nothing.
var shapes = func() []shape {
	all := []shape{
		{name: "valid", of: func(valid *metav1.ObjectMeta) metav1.Object { return valid }},
		{name: "Unstructured", of: func(valid *metav1.ObjectMeta) metav1.Object { return proptest.Unstructured(valid) }},
		{name: "empty", of: func(*metav1.ObjectMeta) metav1.Object { return &metav1.ObjectMeta{} }},
		{name: "hand-built", of: func(valid *metav1.ObjectMeta) metav1.Object {
			u := proptest.Unstructured(valid)
			u.Object["spec"] = map[string]any{"replicas": 1} // DeepCopy panics on an int
			return u
		}},
		{name: "metadata: text", unusable: true, of: func(*metav1.ObjectMeta) metav1.Object {
			return &unstructured.Unstructured{Object: map[string]any{"metadata": "text"}}
		}},
	}
	for i, obj := range proptest.Nils() {
		all = append(all, shape{name: fmt.Sprintf("nil %T", obj), unusable: true, of: func(*metav1.ObjectMeta) metav1.Object { return proptest.Nils()[i] }})
	}
	for _, name := range slices.Sorted(maps.Keys(proptest.WithoutMetadata())) {
		all = append(all, shape{name: name, of: func(*metav1.ObjectMeta) metav1.Object { return proptest.WithoutMetadata()[name] }})
	}
	for _, field := range slices.Sorted(maps.Keys(proptest.MalformedScalars())) {
		all = append(all, withField(field, int64(42), true))
	}
	for _, field := range []string{"labels", "annotations", "finalizers", "ownerReferences"} {
		all = append(all, withField(field, "text", false), withField(field, []any{nil}, false), withField(field, map[string]any{"a": true}, false))
	}
	return append(all,
		withField("deletionTimestamp", "yesterday", true),
		withField("ownerReferences", []any{map[string]any{"uid": "parent", "controller": "true"}}, false),
	)
}()

func withField(field string, value any, unusable bool) shape {
	return shape{fmt.Sprintf("%s: %v", field, value), unusable, field, func(valid *metav1.ObjectMeta) metav1.Object {
		u := proptest.Unstructured(valid)
		u.Object["metadata"].(map[string]any)[field] = runtime.DeepCopyJSONValue(value)
		return u
	}}
}

// A given is an object that a call can reach, and a second copy that it can't.
type given struct {
	shape
	obj, before metav1.Object
}

// An input collects the objects that one call's arguments hold.
type input struct {
	objects     []given
	wantsParent bool
}

func (in *input) add(s shape, valid func() *metav1.ObjectMeta) metav1.Object {
	g := given{s, s.of(valid()), s.of(valid())}
	in.objects = append(in.objects, g)
	return g.obj
}

// argument returns the child for a call's first object, and the parent for the next.
func (in *input) argument(s shape) metav1.Object {
	if in.wantsParent {
		return in.add(s, newParent)
	}
	in.wantsParent = true
	return in.add(s, newChild)
}
