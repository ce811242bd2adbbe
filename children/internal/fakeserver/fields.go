package fakeserver

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	smdschema "sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// This file sets up the API server's own field manager, which keeps managedFields and merges applies.

var builtInTypes = sync.OnceValue(func() managedfields.TypeConverter {
	return applyconfigurations.NewTypeConverter(clientgoscheme.Scheme)
})

// customType is the schema of every custom kind: any fields, and real metadata. With a wholly deduced schema, an apply
// would replace everyone's finalizers and ownerReferences.
var customType = sync.OnceValues(func() (typed.ParseableType, error) {
	known, err := builtInTypes().ObjectToTyped(&corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}})
	if err != nil {
		return typed.ParseableType{}, err
	}
	configMap, _ := known.Schema().Resolve(known.TypeRef())
	metadata, _ := configMap.FindField("metadata")
	deduced := smdschema.TypeRef{NamedType: ptr.To("__untyped_deduced_")}
	return typed.ParseableType{Schema: known.Schema(), TypeRef: smdschema.TypeRef{Inlined: smdschema.Atom{Map: &smdschema.Map{
		Fields:      []smdschema.StructField{metadata, {Name: "spec", Type: deduced}, {Name: "status", Type: deduced}},
		ElementType: deduced,
	}}}}, nil
})

// fieldScheme is what the field manager needs to know of a kind. All its objects are Unstructured.
type fieldScheme struct {
	managedfields.TypeConverter
	kind servedKind
}

func (f fieldScheme) ObjectToTyped(obj runtime.Object, opts ...typed.ValidationOptions) (*typed.TypedValue, error) {
	if f.kind.builtIn {
		return f.TypeConverter.ObjectToTyped(obj, opts...)
	}
	t, err := customType()
	if err != nil {
		return nil, err
	}
	return t.FromUnstructured(obj.(*unstructured.Unstructured).Object, opts...)
}

func (f fieldScheme) New(schema.GroupVersionKind) (runtime.Object, error) { return f.kind.empty() }

func (fieldScheme) Default(runtime.Object) {}

func (f fieldScheme) ConvertToVersion(obj runtime.Object, to runtime.GroupVersioner) (runtime.Object, error) {
	gvk, _ := to.KindForGroupVersionKinds([]schema.GroupVersionKind{f.kind.GroupVersionKind})
	return inVersion(obj.(*unstructured.Unstructured), gvk), nil
}

func (fieldScheme) Convert(_, _, _ any) error { return errors.ErrUnsupported }

func (fieldScheme) ConvertFieldLabel(schema.GroupVersionKind, string, string) (string, string, error) {
	return "", "", errors.ErrUnsupported
}

// inVersion returns a shallow copy of u with another apiVersion.
func inVersion(u *unstructured.Unstructured, gvk schema.GroupVersionKind) *unstructured.Unstructured {
	u = &unstructured.Unstructured{Object: maps.Clone(u.Object)}
	u.SetGroupVersionKind(gvk)
	return u
}

func (k servedKind) empty() (*unstructured.Unstructured, error) {
	u := &unstructured.Unstructured{Object: map[string]any{}}
	return u, k.normalize(u)
}

func (r request) fieldManager() (*managedfields.FieldManager, error) {
	ignored := fieldpath.NewSet()
	switch {
	case r.subresource != "":
		ignored = fieldpath.NewSet(fieldpath.MakePathOrDie("spec"))
	case r.kind.hasStatus:
		ignored = fieldpath.NewSet(fieldpath.MakePathOrDie("status"))
	}
	gv := r.kind.GroupVersion()
	filters := fieldpath.NewExcludeFilterSetMap(map[fieldpath.APIVersion]*fieldpath.Set{fieldpath.APIVersion(gv.String()): ignored})
	f := fieldScheme{builtInTypes(), r.kind}
	return managedfields.NewDefaultFieldManager(f, f, f, f, r.kind.GroupVersionKind, gv, r.subresource, filters)
}

// track returns u with managedFields that give r's manager the fields in which u differs from old.
func (r request) track(old, u *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	m, err := r.fieldManager()
	if err != nil {
		return nil, err
	}
	if err := r.kind.normalize(u); err != nil {
		return nil, err
	}
	if old == nil {
		if old, err = r.kind.empty(); err != nil {
			return nil, err
		}
	}
	return timeless(m.UpdateNoErrors(old, u, cmp.Or(r.manager, defaultManager))), nil
}

// merge returns what applying config to old gives.
func (r request) merge(old, config *unstructured.Unstructured, force bool) (*unstructured.Unstructured, error) {
	m, err := r.fieldManager()
	if err != nil {
		return nil, err
	}
	if old == nil {
		if old, err = r.kind.empty(); err != nil {
			return nil, err
		}
	}
	merged, err := m.Apply(old.DeepCopy(), config, r.manager, force)
	if err != nil {
		return nil, err
	}
	u := timeless(merged)
	return u, r.kind.normalize(u)
}

// timeless takes the wall clock out of obj's managedFields, and out of their order.
func timeless(obj runtime.Object) *unstructured.Unstructured {
	u := obj.(*unstructured.Unstructured)
	field, _, _ := unstructured.NestedFieldNoCopy(u.Object, "metadata", "managedFields")
	entries, _ := field.([]any)
	for _, entry := range entries {
		delete(entry.(map[string]any), "time")
	}
	slices.SortFunc(entries, func(a, b any) (order int) {
		for _, key := range []string{"operation", "manager", "apiVersion", "subresource"} {
			x, _ := a.(map[string]any)[key].(string)
			y, _ := b.(map[string]any)[key].(string)
			order = cmp.Or(order, cmp.Compare(x, y))
		}
		return order
	})
	return u
}
