// Package objmeta reads and writes object metadata in the same way for typed
// and Unstructured objects.
//
// An Unstructured's getters return the zero value for a malformed field. With
// "resourceVersion: 42" an object looks as if it had never been created, and
// reading and then setting malformed labels erases them. The readers here
// return an error instead. Each one calls [Check], and then checks the map or
// list that it reads. It ignores the others, which it cannot harm.
//
// An Unstructured's setters panic if metadata is a nil map, and do nothing if it
// is null. Write through [Edit] and the Set functions here instead.
package objmeta

import (
	"errors"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ErrNil is the cause given for a nil object.
var ErrNil = errors.New("the object is nil")

// IsNil reports whether v is nil, holds a nil pointer or function, or is an
// object whose metadata lies behind an embedded pointer or interface that is nil.
func IsNil(v any) bool {
	switch r := reflect.ValueOf(v); r.Kind() {
	case reflect.Invalid:
		return true
	case reflect.Pointer, reflect.Func:
		if r.IsNil() {
			return true
		}
	}
	obj, ok := v.(named)
	return ok && lacksMetadata(obj)
}

type named interface{ GetName() string }

// lacksMetadata tries a getter, because reflection can't tell which embedded
// field a method comes from.
func lacksMetadata(obj named) (lacks bool) {
	defer func() { lacks = recover() != nil }()
	obj.GetName()
	return false
}

// Check returns an error if obj is nil, or if its name, generateName,
// namespace, uid, resourceVersion or deletionTimestamp is malformed. Call it
// before deciding anything from those fields.
func Check(obj metav1.Object) error {
	if IsNil(obj) {
		return ErrNil
	}
	if u, ok := obj.(unstructured); ok {
		return checkScalars(u)
	}
	return nil
}

// CheckName is like [Check], but checks only the name and the namespace.
func CheckName(obj named) error {
	if IsNil(obj) {
		return ErrNil
	}
	if u, ok := obj.(unstructured); ok {
		return checkStrings(u, "name", "namespace")
	}
	return nil
}

// Maps returns obj's labels and annotations, which the caller must not write to.
func Maps(obj metav1.Object) (labels, annotations map[string]string, err error) {
	if labels, err = Labels(obj); err != nil {
		return nil, nil, err
	}
	if u, ok := obj.(unstructured); ok {
		if err := checkMap(u, "annotations"); err != nil {
			return nil, nil, err
		}
	}
	return labels, obj.GetAnnotations(), nil
}

// Labels returns obj's labels, which the caller must not write to.
func Labels(obj metav1.Object) (map[string]string, error) {
	if err := Check(obj); err != nil {
		return nil, err
	}
	if u, ok := obj.(unstructured); ok {
		if err := checkMap(u, "labels"); err != nil {
			return nil, err
		}
	}
	return obj.GetLabels(), nil
}

// Finalizers returns obj's finalizers, which the caller must not write to.
func Finalizers(obj metav1.Object) ([]string, error) {
	if err := Check(obj); err != nil {
		return nil, err
	}
	if u, ok := obj.(unstructured); ok {
		if err := checkList(u, "finalizers", is[string]); err != nil {
			return nil, err
		}
	}
	return obj.GetFinalizers(), nil
}

// CheckOwnerReferences is like [Check], and also checks obj's ownerReferences.
func CheckOwnerReferences(obj metav1.Object) error {
	if err := Check(obj); err != nil {
		return err
	}
	if u, ok := obj.(unstructured); ok {
		return checkList(u, "ownerReferences", isOwnerReference)
	}
	return nil
}
