package fakeserver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestTheDefaulterRunsOnEveryWrite(t *testing.T) {
	ctx, original := t.Context(), New(gadgetScheme(t), &Gadget{ObjectMeta: inShop("stored")})
	original.SetDefault(func(obj client.Object) {
		if g := obj.(*Gadget); g.Spec.Size == 0 {
			g.Spec.Size = 3
		}
	})
	type object = *unstructured.Unstructured
	apply := func(c *Server, u object, opts ...client.ApplyOption) error {
		return c.Apply(ctx, client.ApplyConfigurationFromUnstructured(u), append(opts, client.FieldOwner("me"))...)
	}
	for name, tc := range map[string]struct {
		name  string
		write func(*Server, object) error
	}{
		"create":          {"new", func(c *Server, u object) error { return c.Create(ctx, u) }},
		"dry-run create":  {"new", func(c *Server, u object) error { return c.Create(ctx, u, client.DryRunAll) }},
		"create by apply": {"new", func(c *Server, u object) error { return apply(c, u) }},
		"apply":           {"stored", func(c *Server, u object) error { return apply(c, u) }},
		"dry-run apply":   {"stored", func(c *Server, u object) error { return apply(c, u, client.DryRunAll) }},
		"patch":           {"stored", func(c *Server, u object) error { return c.Patch(ctx, u, mergePatch(`{}`)) }},
		"update": {"stored", func(c *Server, u object) error {
			u.SetResourceVersion(reread(t, c, u).GetResourceVersion())
			return c.Update(ctx, u)
		}},
	} {
		u := untyped(gadgetKind, "shop", tc.name)
		require.NoError(t, tc.write(original.Snapshot().Serve(), u), name)
		assert.Equal(t, map[string]any{"size": int64(3)}, u.Object["spec"], name)
	}
}

func TestADefaultHasNoManagerAndUndoesNoOtherField(t *testing.T) {
	c, ctx := New(gadgetScheme(t)), t.Context()
	c.SetDefault(func(obj client.Object) { obj.SetLabels(map[string]string{"default": obj.GetNamespace()}) })
	u := untyped(gadgetKind, "shop", "a")
	u.Object["spec"] = map[string]any{"notInTheGoType": "kept"}
	require.NoError(t, c.Create(ctx, u))
	assert.Equal(t, map[string]string{"default": "shop"}, u.GetLabels())
	assert.Equal(t, map[string]any{"notInTheGoType": "kept"}, u.Object["spec"])
	assert.NotContains(t, u.GetManagedFields()[0].FieldsV1.String(), "labels")

	c.Observe(func(Change, State) { t.Error("removing a default is a write") })
	require.NoError(t, c.Patch(ctx, u, mergePatch(`{"metadata":{"labels":null}}`)))
}

func TestWhatTheDefaulterMakesIsChecked(t *testing.T) {
	for want, edit := range map[string]func(client.Object){
		"do not match":    func(obj client.Object) { obj.SetName("other") },
		"metadata.labels": func(obj client.Object) { obj.SetLabels(map[string]string{"a": "not valid"}) },
		"kind":            func(obj client.Object) { obj.GetObjectKind().SetGroupVersionKind(gadgetKind) },
	} {
		c := New(nil, shopMap("a"))
		c.SetDefault(edit)
		assert.ErrorContains(t, c.Create(t.Context(), shopMap("b")), want)
		assert.ErrorContains(t, c.Update(t.Context(), shopMap("a")), want)
	}
}

func TestAPortWithNoProtocolIsTCP(t *testing.T) {
	deployment := &appsv1.Deployment{ObjectMeta: inShop("a")}
	deployment.Spec.Template.Spec.InitContainers = []corev1.Container{{Ports: []corev1.ContainerPort{{ContainerPort: 1}, {ContainerPort: 2, Protocol: "UDP"}}}}
	c := New(nil, deployment)
	assert.Equal(t, []corev1.ContainerPort{{ContainerPort: 1, Protocol: "TCP"}, {ContainerPort: 2, Protocol: "UDP"}},
		reread(t, c, deployment).Spec.Template.Spec.InitContainers[0].Ports)

	apply := func() *corev1.Service {
		config := corev1ac.Service("a", "shop").WithSpec(corev1ac.ServiceSpec().WithPorts(corev1ac.ServicePort().WithPort(80)))
		require.NoError(t, c.Apply(t.Context(), config, client.FieldOwner("me")))
		return reread(t, c, &corev1.Service{ObjectMeta: inShop("a")})
	}
	first := apply()
	assert.Equal(t, []corev1.ServicePort{{Port: 80, Protocol: "TCP"}}, first.Spec.Ports)
	assert.Equal(t, first, apply())
}
