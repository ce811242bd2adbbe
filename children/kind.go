package children

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/kinship/kinship/names"
)

// kind makes objects and lists of one kind, in the Go type that the Config uses
// for it. Reading any other type would start a second informer.
type kind struct {
	schema.GroupVersionKind
	object client.Object
	list   client.ObjectList

	mu          sync.Mutex
	mapping     *meta.RESTMapping
	indexed     bool      // Watch has indexed the kind, and handles its events
	awaited     bool      // a pass has waited for its informer
	unserved    time.Time // when the server last said that it doesn't serve the kind
	deniedSince time.Time // when live lists began to say so
}

func newKind(example client.Object, scheme *runtime.Scheme) (*kind, error) {
	gvk, err := kindOfObject(example, scheme)
	if err != nil {
		return nil, err
	}
	k := &kind{GroupVersionKind: gvk, object: emptyLike(example)}
	listKind := gvk.GroupVersion().WithKind(gvk.Kind + "List")
	switch example.(type) {
	case *unstructured.Unstructured:
		k.list = &unstructured.UnstructuredList{}
	case *metav1.PartialObjectMetadata:
		k.list = &metav1.PartialObjectMetadataList{}
	default:
		list, _ := scheme.New(listKind)
		if k.list, _ = list.(client.ObjectList); k.list == nil {
			return nil, fmt.Errorf("the client's scheme has no list type %s", listKind.Kind)
		}
	}
	k.object.GetObjectKind().SetGroupVersionKind(gvk)
	k.list.GetObjectKind().SetGroupVersionKind(listKind)
	return k, nil
}

func kindOfObject(obj client.Object, scheme *runtime.Scheme) (schema.GroupVersionKind, error) {
	if isNil(obj) {
		return schema.GroupVersionKind{}, errors.New("the object is nil")
	}
	return apiutil.GVKForObject(obj, scheme)
}

func (k *kind) newObject() client.Object { return clone(k.object) }

func (k *kind) idOf(obj client.Object) names.ID { return names.IDOf(k.GroupKind(), obj) }

// withKind returns obj with the TypeMeta that some readers leave empty in a typed object.
func (k *kind) withKind(obj client.Object) client.Object {
	if !obj.GetObjectKind().GroupVersionKind().Empty() {
		return obj
	}
	// obj may be an informer's.
	shallow := emptyLike(obj)
	reflect.ValueOf(shallow).Elem().Set(reflect.ValueOf(obj).Elem())
	shallow.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
	return shallow
}

// mappingIn returns nil while the mapper doesn't know the kind.
func (k *kind) mappingIn(mapper meta.RESTMapper) *meta.RESTMapping {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.mapping == nil {
		k.mapping, _ = mapper.RESTMapping(k.GroupKind(), k.Version)
	}
	return k.mapping
}

// scopeIn returns the kind's scope, or "" while the mapper doesn't know the kind.
func (k *kind) scopeIn(mapper meta.RESTMapper) meta.RESTScopeName {
	if mapping := k.mappingIn(mapper); mapping != nil {
		return mapping.Scope.Name()
	}
	return ""
}

// isUnserved reports whether the error of a list means that the server has no
// such kind. A client whose mapper still knows a removed kind gets a 404.
func isUnserved(err error) bool { return meta.IsNoMatchError(err) || apierrors.IsNotFound(err) }

// unservedFor is how long a kind is taken to stay unserved while no child of it is
// wanted. Asking again costs a discovery request.
const unservedFor = time.Minute

func (k *kind) wasUnserved() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return !k.unserved.IsZero() && time.Since(k.unserved) < unservedFor
}

func (k *kind) setUnserved(unserved bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.unserved = (time.Time{}); unserved {
		k.unserved = time.Now()
	}
}

// setDenied notes the answer of a live list, and returns for how long all have said that the kind is not served.
func (k *kind) setDenied(denied bool) time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !denied {
		k.deniedSince = time.Time{}
		return 0
	}
	k.deniedSince = cmp.Or(k.deniedSince, time.Now())
	return time.Since(k.deniedSince)
}

func clone[T runtime.Object](obj T) T { return obj.DeepCopyObject().(T) }

func emptyLike(obj client.Object) client.Object {
	return reflect.New(reflect.TypeOf(obj).Elem()).Interface().(client.Object)
}

// convert returns obj in the Go type of like, which is typed or Unstructured.
func convert(obj, like client.Object) (client.Object, error) {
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

// load overwrites dst with a deep copy of src, which has the same Go type.
func load(dst, src client.Object) {
	reflect.ValueOf(dst).Elem().Set(reflect.ValueOf(src.DeepCopyObject()).Elem())
}

func isNil(v any) bool {
	value := reflect.ValueOf(v)
	if value.Kind() == reflect.Pointer {
		return value.IsNil()
	}
	return v == nil
}
