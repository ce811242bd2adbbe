package fakeserver

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file has what a server adds to the object that it is sent.

// SetDefault has f edit the object of each later create, update, patch and apply, dry runs included, as a mutating
// webhook does: after the merge, before validation, and with no field manager. The object has its kind's Go type, or is
// Unstructured if there is none. Snapshots keep f. The Server is locked meanwhile, so f must not call it.
func (s *Server) SetDefault(f func(client.Object)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.defaulter = f
}

// admit returns u with the defaulter's edits. They go in as a patch, so that a custom object neither gains its Go
// type's zero values nor loses the fields that the type lacks.
func (s *Server) admit(r request, u *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if s.defaulter == nil {
		return u, nil
	}
	obj := r.kind.newObject()
	if err := r.kind.decode(u, obj); err != nil {
		return nil, err
	}
	obj.GetObjectKind().SetGroupVersionKind(r.kind.GroupVersionKind)
	obj.SetNamespace(r.key.Namespace)
	before := obj.DeepCopyObject()
	if s.defaulter(obj); reflect.DeepEqual(before, obj) {
		return u, nil
	}
	patch, err := client.MergeFrom(before.(client.Object)).Data(obj)
	if err != nil {
		return nil, err
	}
	if u, err = r.kind.patched(u, types.MergePatchType, patch); err != nil {
		return nil, err
	}
	return u, r.checkName(u)
}

// foldStringData moves a Secret's stringData, which is write-only, into its data.
func foldStringData(obj any) {
	secret, ok := obj.(*corev1.Secret)
	if !ok || len(secret.StringData) == 0 {
		return
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
}

// defaultProtocols gives TCP to each port of a Service or container, anywhere in a built-in object, that has no
// protocol. Ownership needs this one default: managedFields name a port by its number and protocol.
func defaultProtocols(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		defaultProtocols(v.Elem())
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Struct {
			for i := range v.Len() {
				defaultProtocols(v.Index(i))
			}
		}
	case reflect.Struct:
		isPort := v.Type() == reflect.TypeFor[corev1.ServicePort]() || v.Type() == reflect.TypeFor[corev1.ContainerPort]()
		if isPort && v.FieldByName("Protocol").IsZero() {
			v.FieldByName("Protocol").SetString(string(corev1.ProtocolTCP))
		}
		for i := range v.NumField() {
			defaultProtocols(v.Field(i))
		}
	default:
	}
}
