package children_test

import (
	"cmp"
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
)

type unregistered struct{ corev1.ConfigMap }

func TestNewRefusesABadConfig(t *testing.T) {
	for cause, edit := range map[string]func(*children.Config){
		"both Client and Live": func(c *children.Config) { c.Live = nil },
		"needs a Marker":       func(c *children.Config) { c.Marker = nil },
		`Namespaces has ""`:    func(c *children.Config) { c.Namespaces = []string{"home", ""} },
		"Remote needs both":    func(c *children.Config) { c.Remote = &children.Remote{Client: c.Client} },
		"in another cluster; set Config.Finalizer": func(c *children.Config) {
			c.Remote, c.Finalizer = &children.Remote{Client: c.Client, Live: c.Live}, finalizers.Finalizer{}
		},
		"Kinds is empty":            func(c *children.Config) { c.Kinds = nil },
		"Owner: the object is nil":  func(c *children.Config) { c.Owner = (*corev1.Pod)(nil) },
		"Kinds[0]: no kind is":      func(c *children.Config) { c.Kinds = []client.Object{&unregistered{}} },
		"has no kind":               func(c *children.Config) { c.Kinds = []client.Object{&unstructured.Unstructured{}} },
		"no list type BindingList":  func(c *children.Config) { c.Kinds = []client.Object{&corev1.Binding{}} },
		"Kinds has ConfigMap twice": func(c *children.Config) { c.Kinds = append(c.Kinds, untyped("v1", "ConfigMap", "", "")) },
	} {
		t.Run(cause, func(t *testing.T) {
			config := newWorld(t).config
			edit(&config)
			_, err := children.New(config)
			assert.ErrorIs(t, err, hashkey.ErrInvalid)
			assert.ErrorContains(t, err, cause)
		})
	}
}

func metadataOnly(kind string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
}

func TestAMisusedChildIsAnErrorBeforeAnyWrite(t *testing.T) {
	secretWith := func(stringData any) children.Child {
		secret := untyped("v1", "Secret", "home", "s")
		secret.Object["stringData"] = stringData
		return children.Apply(client.ApplyConfigurationFromUnstructured(secret))
	}
	unencodable := untyped("v1", "Secret", "home", "s")
	unencodable.Object["data"] = func() {}
	for name, c := range map[string]struct {
		child children.Child
		cause string
	}{
		"the zero Child":    {children.Child{}, "the object is nil"},
		"a nil config":      {children.Apply((*corev1ac.ConfigMapApplyConfiguration)(nil)), "the object is nil"},
		"an empty config":   {children.Apply(&corev1ac.ConfigMapApplyConfiguration{}), "has no kind"},
		"not JSON":          {children.Apply(client.ApplyConfigurationFromUnstructured(unencodable)), "unsupported type"},
		"another kind":      {children.Update(&corev1.Pod{ObjectMeta: named("home", "p")}, nil), "not in Config.Kinds"},
		"another version":   {children.Update(untyped("v2", "ConfigMap", "home", "b"), nil), "use one version"},
		"metadata only":     {children.Update(&corev1.Service{ObjectMeta: named("home", "s")}, nil), "PartialObjectMetadata"},
		"a generateName":    {children.Update(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "home", GenerateName: "a-"}}, nil), "no name"},
		"twice":             {byApply("home", "a", v1), "wanted twice"},
		"no namespace":      {byUpdate("", "b", v1), "set its namespace"},
		"a namespace":       {children.Update(&rbacv1.ClusterRole{ObjectMeta: named("home", "r")}, nil), "leave its namespace empty"},
		"another namespace": {byUpdate("away", "a", v1), "set Config.Finalizer"},
		"shared":            {byUpdate("home", "b", v1, children.Shared()), "set Config.Finalizer"},
		"a number":          {secretWith(map[string]any{"port": int64(1)}), `stringData["port"]`},
		"a list":            {secretWith([]any{}), "not a map"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, func(c *children.Config) {
				c.Finalizer, c.Kinds = finalizers.Finalizer{}, append(c.Kinds, metadataOnly("Service"))
			})
			w.sync(byUpdate("home", "old", v1))
			_, err := w.try(byUpdate("home", "a", v1), c.child)
			assert.ErrorIs(t, err, hashkey.ErrInvalid)
			assert.ErrorContains(t, err, c.cause)
			assert.Empty(t, w.requests)
		})
	}
}

func TestAMutateThatRenamesItsObjectOrRemovesTheMarksIsAnError(t *testing.T) {
	for name, c := range map[string]struct {
		mutate func(*corev1.ConfigMap)
		option children.Option
		cause  string
	}{
		"the name":            {mutate: func(obj *corev1.ConfigMap) { obj.Name = "b" }, cause: "changed the object's name"},
		"the resourceVersion": {mutate: func(obj *corev1.ConfigMap) { obj.ResourceVersion = "" }, cause: "or resourceVersion"},
		"the labels":          {mutate: func(obj *corev1.ConfigMap) { obj.Labels = strs{"a": "b"} }},
		"the stamp":           {mutate: func(obj *corev1.ConfigMap) { delete(obj.Annotations, markerKey) }},
		"the ref":             {mutate: func(obj *corev1.ConfigMap) { obj.OwnerReferences = nil }},
		"another owner's stamp": {option: children.Shared(), mutate: func(obj *corev1.ConfigMap) {
			for _, stamp := range hashkey.Stamps(obj) {
				if stamp.Owner != ownerID {
					delete(obj.Annotations, stamp.Key)
				}
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sync(byUpdate("home", "a", v1, c.option))
			if c.option != nil {
				w.syncFor(w.newOwner("home", "second"), byUpdate("home", "a", v1, c.option))
			}
			obj := &corev1.ConfigMap{ObjectMeta: named("home", "a")}
			_, err := w.try(children.Update(obj, func() error { c.mutate(obj); return nil }, c.option))
			assert.ErrorIs(t, err, hashkey.ErrInvalid)
			assert.ErrorContains(t, err, cmp.Or(c.cause, "removed or changed the marks"))
			assert.Empty(t, w.writes())
		})
	}
}

func TestABadOwnerOrSetIsAnError(t *testing.T) {
	w := newWorld(t)
	for name, owner := range map[string]client.Object{
		"nil": nil, "another kind": create(w, &corev1.Pod{ObjectMeta: named("home", "p")}), "not stored": &appsv1.Deployment{ObjectMeta: named("home", "app")},
	} {
		_, err := w.set.Sync(t.Context(), owner)
		assert.ErrorIs(t, err, hashkey.ErrInvalid, name)
	}
	assert.ErrorIs(t, w.set.Watch(t.Context(), nil, nil), hashkey.ErrInvalid)
	for _, set := range []*children.Set{nil, {}} {
		_, err := set.Sync(t.Context(), w.owner)
		assert.ErrorIs(t, err, hashkey.ErrInvalid)
		_, err = set.Strays(t.Context())
		assert.ErrorIs(t, err, hashkey.ErrInvalid)
		assert.ErrorIs(t, set.Watch(t.Context(), nil, nil), hashkey.ErrInvalid)
	}
}

func TestAFormerKindIsPrunedFromItsMetadata(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("away", "a", v1))
	w.config.Kinds = []client.Object{metadataOnly("ConfigMap")}
	w.restart()
	assert.Equal(t, ids("away/a"), w.sync().Deleted)
}

// onCachedList sees each list that the Set makes through its Client, and can fail it.
func onCachedList(see func(client.ObjectList, *client.ListOptions) error) func(*children.Config) {
	return func(c *children.Config) {
		c.Client = interceptor.NewClient(c.Client.(client.WithWatch), interceptor.Funcs{
			List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
				if err := see(list, (&client.ListOptions{}).ApplyOptions(opts)); err != nil {
					return err
				}
				return c.List(ctx, list, opts...)
			},
		})
	}
}

func TestAnUnservedKindIsAnErrorOnlyWhenWanted(t *testing.T) {
	asked := 0
	w := newWorld(t, func(c *children.Config) { c.Kinds = append(c.Kinds, untyped("example.com/v1", "Monitor", "", "")) },
		onCachedList(func(list client.ObjectList, _ *client.ListOptions) error {
			if list.GetObjectKind().GroupVersionKind().Kind == "MonitorList" {
				asked++
			}
			return nil
		}))
	w.sync(byUpdate("away", "a", v1))
	w.sync(byUpdate("away", "a", v1))
	assert.Equal(t, 1, asked, "each time costs a discovery request")

	report, err := w.try(children.Update(untyped("example.com/v1", "Monitor", "home", "m"), nil), byUpdate("away", "a", v2))
	assert.ErrorContains(t, err, "Monitor.example.com/home/m of Deployment.apps/home/app: the server doesn't serve its kind")
	assert.Equal(t, ids("away/a"), report.Updated)
	_, err = w.set.Strays(t.Context())
	assert.NoError(t, err)

	w.deleteOwner(metav1.DeletePropagationBackground)
	w.rereadOwner()
	w.sync()
	assert.False(t, w.exists(w.owner))
}

func TestAKindThatCannotBeListedHoldsUpNoOtherKind(t *testing.T) {
	w := newWorld(t, onCachedList(func(list client.ObjectList, _ *client.ListOptions) error {
		if _, ok := list.(*corev1.SecretList); ok {
			return assert.AnError
		}
		return nil
	}))
	report, err := w.try(children.Update(&corev1.Secret{ObjectMeta: named("home", "s")}, nil), byUpdate("home", "a", v1))
	assert.ErrorIs(t, err, assert.AnError)
	assert.Equal(t, ids("home/a"), report.Created)
	_, err = w.try(byUpdate("home", "a", v1))
	assert.ErrorContains(t, err, "can't tell which Secret objects are its children")
}

func TestASetWithoutAFinalizerListsOnlyTheOwnersNamespace(t *testing.T) {
	var namespaces []string
	w := newWorld(t, func(c *children.Config) { c.Finalizer, c.Kinds = finalizers.Finalizer{}, c.Kinds[:1] },
		onCachedList(func(_ client.ObjectList, options *client.ListOptions) error {
			namespaces = append(namespaces, options.Namespace)
			return nil
		}))
	w.sync(byUpdate("home", "a", v1))
	require.Equal(t, []string{"home"}, namespaces)
}
