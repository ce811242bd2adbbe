package kinds

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// These functions work on an object of any Go type.

// Clone returns a deep copy of obj.
func Clone[T runtime.Object](obj T) T { return obj.DeepCopyObject().(T) }

func emptyLike(obj client.Object) client.Object {
	return reflect.New(reflect.TypeOf(obj).Elem()).Interface().(client.Object)
}

// Convert returns obj in the Go type of like.
func Convert(obj, like client.Object) (client.Object, error) {
	if reflect.TypeOf(obj) == reflect.TypeOf(like) {
		return obj, nil
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return nil, err
	}
	converted := emptyLike(like)
	return converted, runtime.DefaultUnstructuredConverter.FromUnstructured(content, converted)
}

// Load overwrites dst with a deep copy of src, which has the same Go type.
func Load(dst, src client.Object) {
	reflect.ValueOf(dst).Elem().Set(reflect.ValueOf(src.DeepCopyObject()).Elem())
}

// IsNil reports whether v is nil, or a nil pointer.
func IsNil(v any) bool {
	value := reflect.ValueOf(v)
	if value.Kind() == reflect.Pointer {
		return value.IsNil()
	}
	return v == nil
}

// IsMetadata reports whether obj can hold only metadata.
func IsMetadata(obj client.Object) bool {
	_, ok := obj.(*metav1.PartialObjectMetadata)
	return ok
}

// IsTerminating reports whether obj is being deleted.
func IsTerminating(obj metav1.Object) bool { return obj.GetDeletionTimestamp() != nil }

// SetField sets a text in obj, whatever its Go type.
func SetField(obj client.Object, value string, path ...string) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err == nil {
		err = unstructured.SetNestedField(content, value, path...)
	}
	if err != nil {
		return err
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(content, obj)
}
