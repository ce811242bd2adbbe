package objmeta

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Kind returns the name of obj's kind, or "" if obj does not show it. Clients
// leave a typed object's TypeMeta empty, but a scheme names a kind after its Go type.
func Kind(obj metav1.Object) string {
	typed, ok := obj.(runtime.Object)
	if !ok {
		return ""
	}
	kind := typed.GetObjectKind().GroupVersionKind().Kind
	if _, generic := obj.(unstructured); kind == "" && !generic {
		kind = GoType(obj).Name()
	}
	if kind == "PartialObjectMetadata" {
		return ""
	}
	return kind
}

// GoType returns the type that obj is, or points to.
func GoType(obj metav1.Object) reflect.Type { return reflect.Indirect(reflect.ValueOf(obj)).Type() }
