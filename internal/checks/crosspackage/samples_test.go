package crosspackage

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/hashkey/karmada"
	"github.com/kinship/kinship/internal/objmeta"
	kinlabels "github.com/kinship/kinship/labels"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
	"github.com/kinship/kinship/ownership/hierarchy"
	"github.com/kinship/kinship/ownership/ownershiptest"
)

// A sample makes one argument.
type sample struct {
	name string
	// unusable is true if the argument is, or leads to, an object that every call must refuse.
	unusable bool
	make     func(*input) reflect.Value
}

// samples has the arguments to try for each type. The first is valid.
var samples = map[reflect.Type][]sample{}

func addSample[T any](name string, unusable bool, build func(*input) T) {
	typ := reflect.TypeFor[T]()
	samples[typ] = append(samples[typ], sample{name, unusable, func(in *input) reflect.Value {
		v := build(in)
		return reflect.ValueOf(&v).Elem()
	}})
}

// values adds the given samples, and then the zero value. No call may change them.
func values[T any](list ...T) {
	var zero T
	for i, v := range append(list, zero) {
		addSample(fmt.Sprintf("%v #%d", reflect.TypeFor[T](), i), false, func(*input) T { return v })
	}
}

// fresh adds samples of a type that calls change: a valid one and a zero one.
func fresh[T any](valid func() *T) {
	addSample("valid", false, func(*input) *T { return valid() })
	addSample("zero", false, func(*input) *T { return new(T) })
}

// holding adds a sample for each shape of object that a T can hold or return.
func holding[T any](valid func() *metav1.ObjectMeta, build func(metav1.Object) T) {
	for _, s := range shapes {
		addSample("holding "+s.name, s.unusable, func(in *input) T { return build(in.add(s, valid)) })
	}
}

// source stands for a client-go store or lister that holds one object.
type source struct{ obj metav1.Object }

func (s *source) Get(string) (metav1.Object, error)  { return s.obj, nil }
func (s *source) GetByKey(string) (any, bool, error) { return s.obj, true, nil }

// reader stands for a controller-runtime client.
type reader struct{ name string }

func (r *reader) Get(_ context.Context, _ types.NamespacedName, into metav1.Object, _ ...string) error {
	into.SetName(r.name)
	return nil
}

func getterOf(obj metav1.Object) ownership.GetterFunc {
	return func(context.Context, ownership.Ref) (metav1.Object, error) { return obj, nil }
}

func init() {
	addPlainSamples()
	addHashkeySamples()
	addLabelsSamples()
	addOwnershipSamples()
	addHierarchySamples()
}

func addPlainSamples() {
	type named = interface {
		GetNamespace() string
		GetName() string
	}
	for _, s := range shapes {
		addSample(s.name, s.unusable, func(in *input) metav1.Object { return in.argument(s) })
		addSample(s.name, false, func(in *input) named { return in.argument(s) })
	}
	holding(newChild, func(obj metav1.Object) []metav1.Object { return []metav1.Object{obj} })
	values[[]metav1.Object]()

	cycle := map[string]any{}
	cycle["self"] = cycle
	values[any](newChild(), cycle, (*metav1.Time)(nil), struct{ *metav1.Time }{}, func() {})
	values("example.com/cleanup", "shop", "/", "*", "%\xff\x00", strings.Repeat("a.", 200))
	values([]string{"example.com/cleanup"}, []string{"", ""})
	values([]byte("Pod/shop/web"), []byte("\xff"))
	values(map[string]string{"team": "blue"}, map[string]string{"": "\xff"})
	values(true)
	values(1, -1, 1<<31-1)
	values(context.Background())
	values(parentKind, schema.GroupVersionKind{Group: "/", Version: "/", Kind: "/"})
	values(parentKind.GroupKind())
	values([]types.NamespacedName{{Namespace: parentID.Namespace, Name: "child"}}, []types.NamespacedName{{}})

	values(parentID, names.ID{Kind: "/", Name: "\xff"}, names.ID{Name: parentID.Name})
	fresh(func() *names.ID { return &names.ID{Kind: "Pod", Name: "web"} })
	values[*names.ID]()
	values(names.Service, names.PortName.Reserve(15))

	values(finalizers.MustNew("example.com/cleanup"), finalizers.MustNew("example.com/other"))
	values(finalizers.Formerly("old"), finalizers.Formerly(), finalizers.Formerly(""))
	values(finalizers.Active, -1, 99)
}

func addHashkeySamples() {
	getBinding := func(obj metav1.Object) func(names.ID) (metav1.Object, error) {
		return func(names.ID) (metav1.Object, error) { return obj, nil }
	}
	values(marker, new(hashkey.Marker), hashkey.MustNewMarker("example.com/new",
		hashkey.WithLegacy(karmada.V1_5_0.ResourceBinding()), hashkey.WithLegacy(karmada.ClusterResourceBindingByID(getBinding(nil)))))
	values(hashkey.WithLegacy(karmada.V1_5_0.ResourceBinding()), hashkey.WithLegacy(hashkey.Legacy{}), hashkey.WithHash(nil))
	values(hashkey.Adopt(), hashkey.DropLegacy())
	values(hashkey.KeepNulls(), hashkey.Exclude(), hashkey.Exclude("", ""))
	values(karmada.V1_5_0.ResourceBinding())
	values(hashkey.Of)
	values(hashkey.Ours, -1, 99)
	values(&hashkey.ConflictError{Verdict: 99}, new(hashkey.ConflictError))
	values(karmada.V1_5_0, -1, 99)
	holding(newParent, getBinding)
	values[func(names.ID) (metav1.Object, error)]()

	type list = func(context.Context, labels.Selector) ([]metav1.Object, error)
	for _, s := range shapes {
		// A nil entry in a list is skipped, so only a malformed one must be refused.
		addSample("listing "+s.name, s.unusable && !objmeta.IsNil(s.of(newChild())), func(in *input) list {
			objs := []metav1.Object{in.add(s, newChild)}
			return func(context.Context, labels.Selector) ([]metav1.Object, error) { return objs, nil }
		})
	}
	values(func(context.Context, labels.Selector) ([]metav1.Object, error) { return nil, nil })
	type get = func(context.Context, types.NamespacedName) (metav1.Object, error)
	holding(newChild, func(obj metav1.Object) get {
		return func(context.Context, types.NamespacedName) (metav1.Object, error) { return obj, nil }
	})
	values[get]()
}

func addLabelsSamples() {
	values(tracker, new(kinlabels.Tracker))
	values(kinlabels.Adopt(), kinlabels.Force(), kinlabels.Protect(nil), kinlabels.Protect(map[string]string{"": "\xff"}))
	holding(newParent, kinlabels.RecordOn)
	values(kinlabels.Allow("team"), kinlabels.Allow(), kinlabels.Deny("", "*", "**/"))
	values(kinlabels.Diff{RecordChanged: true})
}

func addOwnershipSamples() {
	holding(newParent, getterOf)
	values[ownership.GetterFunc]()
	holding(newParent, func(obj metav1.Object) ownership.Getter { return getterOf(obj) })
	values[ownership.Getter](ownership.GetterFunc(nil), (*ownershiptest.Cluster)(nil))
	kind := parentKind.GroupKind()
	type getters = map[schema.GroupKind]ownership.Getter
	holding(newParent, func(obj metav1.Object) getters { return getters{kind: getterOf(obj)} })
	values(getters{kind: nil}, getters{kind: (*ownershiptest.Cluster)(nil)})

	type store = interface {
		GetByKey(string) (any, bool, error)
	}
	holding(newParent, func(obj metav1.Object) store { return &source{obj} })
	values[store]((*source)(nil))
	holding(newParent, func(obj metav1.Object) func(string) *source { return func(string) *source { return &source{obj} } })
	values(func(string) *source { return nil })
	values[interface {
		Get(context.Context, types.NamespacedName, metav1.Object, ...string) error
	}](&reader{parentID.Name}, (*reader)(nil))
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{parentKind.GroupVersion()})
	mapper.Add(parentKind, meta.RESTScopeNamespace)
	values[meta.RESTMapper](mapper, (*meta.DefaultRESTMapper)(nil))

	values(ownership.Adopt(), ownership.BlockOwnerDeletion(false))
	values(ownership.FollowSoleOwner(), ownership.StopBefore(nil))
	values(ownership.PreferTopmost(), ownership.OnlyTopmost())
	values(func(schema.GroupKind) bool { return false })
	values(func(ownership.Owner) bool { return true })
	values(parentRef)
	values(ownership.Take, -1, 99)
	values(new(ownership.ControlledError))

	holding(newParent, func(obj metav1.Object) *ownership.Resolver { return ownership.NewResolver(getterOf(obj)) })
	values(ownership.NewResolver(nil), new(ownership.Resolver))
	policy := ownership.Policy[string]{ID: grandparent, Target: parentID, Selector: labels.Everything()}
	values(policy)
	newIndex := func(r *ownership.Resolver) *ownership.Index[string] {
		index := ownership.NewIndex[string](r)
		index.Set(policy)
		return index
	}
	holding(newParent, func(obj metav1.Object) *ownership.Index[string] {
		return newIndex(ownership.NewResolver(getterOf(obj)))
	})
	fresh(func() *ownership.Index[string] { return newIndex(nil) })
	values[*ownership.Index[string]]()

	// A Cluster is only for tests, so it is not tried as a nil pointer.
	fresh(func() *ownershiptest.Cluster { return ownershiptest.New(newParent()) })
}

var parentRef = ownership.Ref{Kind: parentKind, Namespace: parentID.Namespace, Name: parentID.Name, UID: newParent().UID}

func addHierarchySamples() {
	kind := parentKind.GroupKind()
	reaches := func(_ schema.GroupKind, source metav1.Object, _ hierarchy.Destination) bool {
		return source.GetName() != ""
	}
	fresh(func() *hierarchy.Forest {
		forest := hierarchy.New(hierarchy.WithFilter(reaches))
		forest.SetMode(kind, hierarchy.Propagate)
		if err := forest.SetParent("team", parentID.Namespace); err != nil {
			panic(err)
		}
		forest.SetSource(kind, newParent())
		return forest
	})
	values[*hierarchy.Forest]()
	values(reaches)
	values(hierarchy.WithFilter(reaches), hierarchy.WithFilter(nil))
	values(hierarchy.OptIn, -1, 99)
	values(map[schema.GroupKind]hierarchy.Mode{kind: hierarchy.Propagate}, map[schema.GroupKind]hierarchy.Mode{{}: 99})
	values(hierarchy.Destination{Namespace: "team"})
	values(&hierarchy.ConflictError{Conflicts: []hierarchy.Conflict{{}}}, new(hierarchy.ConflictError))
}
