package fakeserver

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestApplyPreconditions(t *testing.T) {
	stored := reread(t, New(nil, shopMap("a")), shopMap("a"))
	for name, tc := range map[string]struct {
		version             string
		uid                 types.UID
		free, same, changed bool // whether the apply succeeds
	}{
		"none":                     {"", "", true, true, true},
		"version 1":                {"1", "", true, false, false},
		"the version read":         {stored.ResourceVersion, "", true, true, false},
		"that version and the UID": {stored.ResourceVersion, stored.UID, false, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			changed := New(nil, shopMap("a"))
			require.NoError(t, changed.Patch(t.Context(), shopMap("a"), mergePatch(`{"data":{"a":"b"}}`)))
			for c, succeeds := range map[*Server]bool{New(nil): tc.free, New(nil, shopMap("a")): tc.same, changed: tc.changed} {
				config := corev1ac.ConfigMap("a", "shop").WithResourceVersion(tc.version).WithUID(tc.uid)
				if err := c.Apply(t.Context(), config, client.FieldOwner("me")); succeeds {
					assert.NoError(t, err)
				} else {
					assert.True(t, apierrors.IsConflict(err), err)
				}
			}
		})
	}
}

func TestApplyChangesOnlyTheFieldsThatItsManagerGivesOrGave(t *testing.T) {
	c, ctx, me := New(nil), t.Context(), client.FieldOwner("me")
	config := func(labels map[string]string) *appsv1ac.StatefulSetApplyConfiguration {
		return appsv1ac.StatefulSet("a", "shop").WithLabels(labels).WithSpec(appsv1ac.StatefulSetSpec().WithReplicas(1))
	}
	obj := &appsv1.StatefulSet{ObjectMeta: inShop("a")}
	require.NoError(t, c.Apply(ctx, config(map[string]string{"kept": "1", "dropped": "1"}), me))
	require.NoError(t, c.Patch(ctx, obj, mergePatch(`{"metadata":{"labels":{"theirs":"1"}},"spec":{"minReadySeconds":7}}`)))
	applied := config(map[string]string{"kept": "1"})
	require.NoError(t, c.Apply(ctx, applied, me))
	obj = reread(t, c, obj)
	assert.Equal(t, map[string]string{"kept": "1", "theirs": "1"}, obj.Labels)
	assert.EqualValues(t, 7, obj.Spec.MinReadySeconds)
	assert.Equal(t, obj.ResourceVersion, *applied.ResourceVersion)

	mine, err := appsv1ac.ExtractStatefulSet(obj, "me")
	require.NoError(t, err)
	assert.Equal(t, config(map[string]string{"kept": "1"}), mine)
	require.NoError(t, c.Apply(ctx, mine, me))
	assert.Equal(t, obj, reread(t, c, obj), "the same apply again is no write")

	taking := func() *appsv1ac.StatefulSetApplyConfiguration { return config(map[string]string{"theirs": "2"}) }
	assert.True(t, apierrors.IsConflict(c.Apply(ctx, taking(), me)))
	require.NoError(t, c.Apply(ctx, taking(), me, client.ForceOwnership))
	assert.Equal(t, map[string]string{"theirs": "2"}, reread(t, c, obj).Labels)
}

func TestApplyToACustomKindKeepsOthersFinalizersAndRefs(t *testing.T) {
	g := &Gadget{ObjectMeta: shopMap("a", "theirs").ObjectMeta, Spec: GadgetSize{7}}
	g.Finalizers = []string{"example.com/theirs"}
	c := New(gadgetScheme(t), g)
	config := untyped(gadgetKind, "shop", "a")
	config.SetFinalizers([]string{"example.com/mine"})
	config.SetOwnerReferences(shopMap("a", "mine").OwnerReferences)
	require.NoError(t, c.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(config), client.FieldOwner("me")))
	assert.Equal(t, []string{"example.com/theirs", "example.com/mine"}, config.GetFinalizers())
	assert.Len(t, config.GetOwnerReferences(), 2)
	assert.Equal(t, 7, reread(t, c, g).Spec.Size)
}

func TestApplyByPatchTakesYAMLAndReachesTheStatus(t *testing.T) {
	c, ctx, me, g := New(gadgetScheme(t)), t.Context(), client.FieldOwner("me"), &Gadget{ObjectMeta: inShop("a")}
	patch := client.RawPatch(types.ApplyPatchType, []byte("{apiVersion: example.com/v1, kind: Gadget, metadata: {name: a}, spec: {size: 1}, status: {size: 2}}"))
	assert.True(t, apierrors.IsNotFound(c.Status().Patch(ctx, g, patch, me)))
	require.NoError(t, c.Patch(ctx, g, patch, me))
	assert.Equal(t, []int{1, 0}, []int{g.Spec.Size, g.Status.Size})
	require.NoError(t, c.Status().Patch(ctx, g, patch, me))
	assert.Equal(t, []int{1, 2}, []int{g.Spec.Size, g.Status.Size})
}

func TestBadApplies(t *testing.T) {
	c, ctx, me := New(nil), t.Context(), client.FieldOwner("me")
	unknownField := untyped(corev1.SchemeGroupVersion.WithKind("ConfigMap"), "shop", "a")
	unknownField.Object["date"] = "x"
	err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(unknownField), me)
	assert.True(t, apierrors.IsInternalError(err), err)
	assert.ErrorContains(t, err, "field not declared in schema")
	assert.ErrorContains(t, c.Apply(ctx, nil, me), "'Kind' is missing")
	assert.ErrorContains(t, c.Apply(ctx, client.ApplyConfigurationFromUnstructured(&unstructured.Unstructured{}), me), "'Kind' is missing")
}

func TestStatusApply(t *testing.T) {
	obj := &appsv1.StatefulSet{ObjectMeta: inShop("a")}
	c := New(nil, obj)
	apply := reflect.ValueOf(c.Status()).MethodByName("Apply")
	if !apply.IsValid() {
		t.Skip("this version of controller-runtime has no Status().Apply")
	}
	config := appsv1ac.StatefulSet("a", "shop").WithStatus(appsv1ac.StatefulSetStatus().WithReplicas(2))
	require.Nil(t, apply.Call([]reflect.Value{reflect.ValueOf(t.Context()), reflect.ValueOf(config), reflect.ValueOf(client.FieldOwner("me"))})[0].Interface())
	assert.EqualValues(t, 2, reread(t, c, obj).Status.Replicas)
}
