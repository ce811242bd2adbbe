package fakeserver

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// These tests need no cluster. internal/testing/childrencluster/fidelity shows that a real one behaves the same.

// A Gadget is a custom kind with a status.
type Gadget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              GadgetSize `json:"spec"`
	Status            GadgetSize `json:"status"`
}

type GadgetSize struct {
	Size int `json:"size"`
}

func (g *Gadget) DeepCopyObject() runtime.Object {
	c := *g
	g.DeepCopyInto(&c.ObjectMeta)
	return &c
}

var gadgetKind = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Gadget"}

func gadgetScheme(t testing.TB) *runtime.Scheme {
	scheme := runtime.NewScheme()
	require.NoError(t, clientgoscheme.AddToScheme(scheme))
	scheme.AddKnownTypeWithName(gadgetKind, &Gadget{})
	metav1.AddToGroupVersion(scheme, gadgetKind.GroupVersion())
	return scheme
}

func inShop(name string, finalizers ...string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "shop", Name: name, Finalizers: finalizers}
}

// shopMap returns a ConfigMap whose UID is its name, with blocking refs to the ConfigMaps named as its owners.
func shopMap(name string, owners ...string) *corev1.ConfigMap {
	obj := &corev1.ConfigMap{ObjectMeta: inShop(name)}
	obj.UID = types.UID(name)
	for _, owner := range owners {
		obj.OwnerReferences = append(obj.OwnerReferences, metav1.OwnerReference{
			APIVersion: "v1", Kind: "ConfigMap", Name: owner, UID: types.UID(owner), BlockOwnerDeletion: ptr.To(true),
		})
	}
	return obj
}

func untyped(kind schema.GroupVersionKind, namespace, name string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(kind)
	u.SetNamespace(namespace)
	u.SetName(name)
	return u
}

func reread[T client.Object](t *testing.T, c client.Reader, obj T) T {
	t.Helper()
	fresh := obj.DeepCopyObject().(T)
	require.NoError(t, c.Get(t.Context(), client.ObjectKeyFromObject(obj), fresh))
	return fresh
}

func mergePatch(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

func TestNewKeepsWhatItIsGivenAndChangesNoArgument(t *testing.T) {
	given := &Gadget{ObjectMeta: inShop("a", "example.com/hold"), Status: GadgetSize{3}}
	given.UID, given.ResourceVersion, given.DeletionTimestamp = "mine", "1", ptr.To(metav1.Unix(5, 0))
	before := given.DeepCopyObject()
	got := reread(t, New(gadgetScheme(t), given), given)
	assert.Equal(t, before, given)
	assert.Equal(t, given.UID, got.UID)
	assert.Equal(t, given.Status, got.Status)
	assert.True(t, given.DeletionTimestamp.Equal(got.DeletionTimestamp))
	assert.EqualValues(t, 1, got.Generation)
	assert.NotEqual(t, "1", got.ResourceVersion)
}

func TestAUIDFromAnotherClusterIsNotGivenOutAgain(t *testing.T) {
	first, second := &corev1.Secret{ObjectMeta: inShop("a")}, &corev1.Secret{ObjectMeta: inShop("b")}
	require.NoError(t, New(nil, shopMap("x")).Create(t.Context(), first))
	require.NoError(t, New(nil, first).Create(t.Context(), second))
	assert.NotEqual(t, first.UID, second.UID)
}

func TestEveryRequestReportsABadArgumentToNew(t *testing.T) {
	gone := shopMap("a")
	gone.DeletionTimestamp = ptr.To(metav1.Now())
	wrongType := untyped(corev1.SchemeGroupVersion.WithKind("ConfigMap"), "shop", "a")
	wrongType.Object["data"] = "text"
	for want, objs := range map[string][]client.Object{
		"object 0: the object is nil":    {nil},
		"object 1: the object is nil":    {shopMap("a"), (*corev1.Secret)(nil)},
		"no kind is registered":          {&Gadget{ObjectMeta: inShop("a")}},
		"already exists":                 {shopMap("a"), shopMap("a")},
		"metadata.name: Required":        {shopMap("")},
		"metadata.namespace: Required":   {&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "a"}}},
		"no finalizer, so it would be":   {gone},
		`ConfigMap "a" can't be decoded`: {wrongType},
	} {
		t.Run(want, func(t *testing.T) {
			c, ctx, obj := New(nil, objs...), t.Context(), shopMap("b")
			_, watchErr := c.Watch(ctx, &corev1.SecretList{})
			for _, err := range []error{
				c.Err(), c.Collect(ctx), watchErr, c.Get(ctx, client.ObjectKeyFromObject(obj), obj), c.List(ctx, &corev1.SecretList{}),
				c.Create(ctx, obj), c.Update(ctx, obj), c.Patch(ctx, obj, mergePatch("{}")), c.Delete(ctx, obj), c.DeleteAllOf(ctx, obj),
				c.Apply(ctx, client.ApplyConfigurationFromUnstructured(wrongType)),
			} {
				assert.ErrorContains(t, err, want)
			}
		})
	}
}

func TestACancelledContextStopsARequest(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	c := New(nil)
	assert.ErrorIs(t, c.Create(ctx, shopMap("a")), context.Canceled)
	assert.ErrorIs(t, c.Collect(ctx), context.Canceled)
}

func TestScopes(t *testing.T) {
	crd := untyped(definitionKind.WithVersion("v1"), "", "gadgets.example.com")
	crd.Object["spec"] = map[string]any{
		"group": "example.com", "scope": "Cluster", "names": map[string]any{"kind": "Gadget"},
		"versions": []any{map[string]any{"name": "v1"}},
	}
	for name, tc := range map[string]struct {
		given      []client.Object
		obj        client.Object
		namespaced bool
	}{
		"built in":                  {nil, &appsv1.Deployment{}, true},
		"built in, cluster-scoped":  {nil, &rbacv1.ClusterRole{}, false},
		"custom":                    {nil, &Gadget{}, true},
		"given with no namespace":   {[]client.Object{&Gadget{ObjectMeta: metav1.ObjectMeta{Name: "a"}}}, &Gadget{}, false},
		"defined as cluster-scoped": {[]client.Object{crd}, &Gadget{}, false},
		"known only by being given": {[]client.Object{untyped(gadgetKind.GroupVersion().WithKind("Other"), "shop", "a")}, untyped(gadgetKind.GroupVersion().WithKind("Other"), "", ""), true},
	} {
		t.Run(name, func(t *testing.T) {
			namespaced, err := New(gadgetScheme(t), tc.given...).IsObjectNamespaced(tc.obj)
			require.NoError(t, err)
			assert.Equal(t, tc.namespaced, namespaced)
		})
	}
}

func TestTheMapperPrefersTheStableVersion(t *testing.T) {
	mapping, err := New(nil).RESTMapper().RESTMapping(schema.GroupKind{Group: "apps", Kind: "Deployment"})
	require.NoError(t, err)
	assert.Equal(t, appsv1.SchemeGroupVersion.WithResource("deployments"), mapping.Resource)
}

func TestAnUnknownKindIsNoMatchAndNotNotFound(t *testing.T) {
	err := New(nil).Get(t.Context(), client.ObjectKey{Name: "a"}, untyped(gadgetKind, "", ""))
	assert.True(t, meta.IsNoMatchError(err), err)
	assert.False(t, apierrors.IsNotFound(err))
}

func TestAClusterFromASnapshotIsEqualAndIndependent(t *testing.T) {
	first, ctx := New(nil, shopMap("a")), t.Context()
	second := first.Snapshot().Serve()
	assert.Equal(t, reread(t, first, shopMap("a")), reread(t, second, shopMap("a")))

	x, y := &corev1.Secret{ObjectMeta: inShop("")}, &corev1.Secret{ObjectMeta: inShop("")}
	x.GenerateName, y.GenerateName = "s-", "s-"
	require.NoError(t, first.Create(ctx, x))
	require.NoError(t, second.Create(ctx, y))
	assert.Equal(t, x, y)

	require.NoError(t, second.Delete(ctx, shopMap("a")))
	reread(t, first, shopMap("a"))
}

func BenchmarkCluster(b *testing.B) {
	scheme := gadgetScheme(b)
	b.Run("New", func(b *testing.B) {
		for b.Loop() {
			New(scheme, shopMap("a"))
		}
	})
	b.Run("snapshot, create and delete", func(b *testing.B) {
		start := New(scheme, shopMap("a")).Snapshot()
		for b.Loop() {
			c := start.Serve()
			require.NoError(b, c.Create(b.Context(), shopMap("b", "a")))
			require.NoError(b, c.Delete(b.Context(), shopMap("b")))
		}
	})
}
