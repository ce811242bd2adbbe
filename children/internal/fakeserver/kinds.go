package fakeserver

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// A servedKind is one version of a kind, as a Server serves it.
type servedKind struct {
	schema.GroupVersionKind
	goType      reflect.Type // a struct; nil if the kind has none
	builtIn     bool
	clusterWide bool
	hasStatus   bool
}

func (k servedKind) resource() schema.GroupVersionResource {
	plural, _ := meta.UnsafeGuessKindToResource(k.GroupVersionKind) // as the fake client does
	return plural
}

// newObject returns an empty object of k's Go type, or an Unstructured if there is none.
func (k servedKind) newObject() client.Object {
	if k.goType == nil {
		return &unstructured.Unstructured{}
	}
	return reflect.New(k.goType).Interface().(client.Object)
}

// A Catalog is the kinds that a Server serves. It doesn't change once New has returned.
type Catalog struct {
	scheme     *runtime.Scheme
	mapper     meta.RESTMapper
	byKind     map[schema.GroupVersionKind]servedKind
	byResource map[schema.GroupVersionResource]servedKind
	err        error // what was wrong with the arguments to New
}

// builtInKinds reads the kinds off client-go's clientset, so that they are right for the version in use. A method such
// as CoreV1().Nodes() takes no namespace if its kind is cluster-scoped.
var builtInKinds = sync.OnceValue(func() map[schema.GroupVersionKind]servedKind {
	kinds := map[schema.GroupVersionKind]servedKind{}
	for _, group := range methodsOf(reflect.TypeFor[kubernetes.Interface]()) {
		for _, resource := range methodsOf(group.Out(0)) {
			verbs := methodsOf(resource.Out(0))
			if verbs["Watch"] == nil {
				continue
			}
			goType := verbs["Get"].Out(0).Elem()
			gvks, _, _ := clientgoscheme.Scheme.ObjectKinds(reflect.New(goType).Interface().(runtime.Object))
			for _, gvk := range gvks {
				kinds[gvk] = servedKind{gvk, goType, true, resource.NumIn() == 0, verbs["UpdateStatus"] != nil}
			}
		}
	}
	return kinds
})

func methodsOf(t reflect.Type) map[string]reflect.Type {
	methods := map[string]reflect.Type{}
	if t.Kind() == reflect.Interface {
		for i := range t.NumMethod() {
			methods[t.Method(i).Name] = t.Method(i).Type
		}
	}
	return methods
}

var (
	definitionKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	apiServiceKind = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
)

func newCatalog(scheme *runtime.Scheme) *Catalog {
	c := &Catalog{scheme: scheme, mapper: meta.NewDefaultRESTMapper(nil), byKind: maps.Clone(builtInKinds())}
	for gvk, t := range scheme.AllKnownTypes() {
		if _, ok := c.byKind[gvk]; ok || gvk.Version == runtime.APIVersionInternal || strings.HasPrefix(t.PkgPath(), "k8s.io/api/") {
			continue
		}
		k := servedKind{GroupVersionKind: gvk, clusterWide: gvk.GroupKind() == definitionKind || gvk.GroupKind() == apiServiceKind}
		switch reflect.New(t).Interface().(type) {
		case *unstructured.Unstructured, *metav1.PartialObjectMetadata:
		case client.Object:
			k.goType = t
			_, k.hasStatus = t.FieldByName("Status")
		default:
			continue
		}
		c.byKind[gvk] = k
	}
	return c
}

// learn completes the catalog from the objects given to New.
func (c *Catalog) learn(seeds []*unstructured.Unstructured) {
	clusterWide := map[schema.GroupKind]bool{}
	for _, u := range seeds {
		gvk := u.GroupVersionKind()
		k := c.byKind[gvk]
		k.GroupVersionKind = gvk
		c.byKind[gvk] = k
		if u.GetNamespace() == "" {
			clusterWide[gvk.GroupKind()] = true
		}
	}
	for _, u := range seeds {
		if u.GroupVersionKind().GroupKind() == definitionKind {
			c.define(u, clusterWide)
		}
	}

	versions := map[schema.GroupVersion]bool{}
	for gvk := range c.byKind {
		versions[gvk.GroupVersion()] = true
	}
	mapper := meta.NewDefaultRESTMapper(slices.SortedFunc(maps.Keys(versions), func(a, b schema.GroupVersion) int {
		return version.CompareKubeAwareVersionStrings(b.Version, a.Version)
	}))
	c.mapper, c.byResource = mapper, make(map[schema.GroupVersionResource]servedKind, len(c.byKind))
	for gvk, k := range c.byKind {
		if !k.builtIn && clusterWide[gvk.GroupKind()] {
			k.clusterWide = true
		}
		scope := meta.RESTScopeNamespace
		if k.clusterWide {
			scope = meta.RESTScopeRoot
		}
		mapper.Add(gvk, scope)
		c.byKind[gvk], c.byResource[k.resource()] = k, k
	}
}

// define adds the kind that a CustomResourceDefinition defines.
func (c *Catalog) define(crd *unstructured.Unstructured, clusterWide map[schema.GroupKind]bool) {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	scope, _, _ := unstructured.NestedString(crd.Object, "spec", "scope")
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	gk := schema.GroupKind{Group: group, Kind: kind}
	clusterWide[gk] = scope == "Cluster"
	for _, v := range versions {
		fields, _ := v.(map[string]any)
		name, _, _ := unstructured.NestedString(fields, "name")
		k := c.byKind[gk.WithVersion(name)]
		k.GroupVersionKind = gk.WithVersion(name)
		_, k.hasStatus, _ = unstructured.NestedMap(fields, "subresources", "status")
		c.byKind[k.GroupVersionKind] = k
	}
}

func (c *Catalog) find(gvk schema.GroupVersionKind) (servedKind, error) {
	if c.err != nil {
		return servedKind{}, c.err
	}
	k, ok := c.byKind[gvk]
	if !ok {
		return k, &meta.NoKindMatchError{GroupKind: gvk.GroupKind(), SearchedVersions: []string{gvk.Version}}
	}
	return k, nil
}

func (c *Catalog) gvkOf(obj runtime.Object) (schema.GroupVersionKind, error) {
	if v := reflect.ValueOf(obj); v.Kind() != reflect.Pointer || v.IsNil() {
		return schema.GroupVersionKind{}, errors.New("the object is nil or not a pointer")
	}
	return apiutil.GVKForObject(obj, c.scheme)
}

// kindOf returns the kind of an object, or of the items of a list.
func (c *Catalog) kindOf(obj runtime.Object) (servedKind, error) {
	gvk, err := c.gvkOf(obj)
	if err != nil {
		return servedKind{}, err
	}
	if meta.IsListType(obj) {
		gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	}
	return c.find(gvk)
}

// KeyFor returns where obj would be stored, or the zero Key if its kind is not served.
func (c *Catalog) KeyFor(obj client.Object) Key {
	k, err := c.kindOf(obj)
	if err != nil {
		return Key{}
	}
	return k.request(obj.GetNamespace(), obj.GetName()).key
}

// Encode returns a copy of obj as a client would send it.
func (c *Catalog) Encode(obj runtime.Object) (*unstructured.Unstructured, error) {
	gvk, err := c.gvkOf(obj)
	if err != nil {
		return nil, err
	}
	u := &unstructured.Unstructured{}
	if err := Recode(obj, &u.Object); err != nil {
		return nil, err
	}
	u.SetGroupVersionKind(gvk)
	return u, nil
}

// decode replaces obj with a copy of u. As with a real client, a typed object has no apiVersion and kind.
func (k servedKind) decode(u *unstructured.Unstructured, obj runtime.Object) error {
	reflect.ValueOf(obj).Elem().SetZero()
	var err error
	if k.builtIn && reflect.TypeOf(obj).Elem() == k.goType {
		// This is twice as fast. It would share the value of an interface field, which no built-in type has.
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, obj)
	} else {
		err = Recode(u.Object, obj)
	}
	if err != nil {
		return err
	}
	switch obj.(type) {
	case runtime.Unstructured, *metav1.PartialObjectMetadata:
		obj.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
	default:
		obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	}
	return nil
}

// normalize rewrites u as a server would store it, so that equal objects have equal maps. A built-in object goes
// through its Go type. Of a custom object, only the metadata does.
func (k servedKind) normalize(u *unstructured.Unstructured) error {
	var typed any = &metav1.PartialObjectMetadata{}
	if k.goType != nil {
		typed = reflect.New(k.goType).Interface()
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, typed); err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("%s %q can't be decoded: %v", k.Kind, u.GetName(), err))
	}
	if k.builtIn {
		foldStringData(typed)
		defaultProtocols(reflect.ValueOf(typed))
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return err
	}
	if k.builtIn {
		u.Object = fields
	} else {
		u.Object["metadata"] = fields["metadata"]
	}
	u.SetGroupVersionKind(k.GroupVersionKind)
	u.SetSelfLink("")
	return nil
}

// Recode copies from into to by way of JSON.
func Recode(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}
