package proptest

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Unstructured returns a copy of obj's metadata as an Unstructured.
func Unstructured(obj metav1.Object) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetNamespace(obj.GetNamespace())
	u.SetName(obj.GetName())
	u.SetGenerateName(obj.GetGenerateName())
	u.SetUID(obj.GetUID())
	u.SetResourceVersion(obj.GetResourceVersion())
	u.SetDeletionTimestamp(obj.GetDeletionTimestamp())
	u.SetLabels(obj.GetLabels())
	u.SetAnnotations(obj.GetAnnotations())
	u.SetFinalizers(obj.GetFinalizers())
	u.SetOwnerReferences(obj.GetOwnerReferences())
	return u
}

// Malformed returns an Unstructured named ns/x whose metadata has the given field.
func Malformed(field string, value any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"namespace": "ns", "name": "x", field: value}}}
}

// MalformedScalars returns, by field name, objects with one malformed scalar in their metadata.
func MalformedScalars() map[string]*unstructured.Unstructured {
	objs := map[string]*unstructured.Unstructured{"deletionTimestamp": Malformed("deletionTimestamp", "yesterday")}
	for _, field := range []string{"name", "generateName", "namespace", "uid", "resourceVersion"} {
		objs[field] = Malformed(field, int64(42))
	}
	return objs
}

// WithoutMetadata returns, by description, valid objects whose metadata is absent.
func WithoutMetadata() map[string]*unstructured.Unstructured {
	return map[string]*unstructured.Unstructured{
		"no content":       {},
		"no metadata":      {Object: map[string]any{}},
		"null metadata":    {Object: map[string]any{"metadata": nil}},
		"nil metadata map": {Object: map[string]any{"metadata": map[string]any(nil)}},
	}
}

// Nils returns the ways in which an object can be nil.
func Nils() []metav1.Object {
	return []metav1.Object{
		nil,
		(*metav1.ObjectMeta)(nil),
		(*metav1.PartialObjectMetadata)(nil),
		(*unstructured.Unstructured)(nil),
		&struct{ *metav1.ObjectMeta }{},
		&struct{ *unstructured.Unstructured }{},
		struct{ metav1.Object }{},
	}
}
