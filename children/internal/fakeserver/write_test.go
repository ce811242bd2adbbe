package fakeserver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestNoWriteMeantForAnObjectReachesItsSuccessor(t *testing.T) {
	c, ctx := New(nil), t.Context()
	old, successor := shopMap("a"), shopMap("a")
	require.NoError(t, c.Create(ctx, old))
	require.NoError(t, c.Delete(ctx, old))
	require.NoError(t, c.Create(ctx, successor))
	onlyUID, onlyVersion := shopMap("a"), shopMap("a")
	onlyUID.UID = old.UID
	onlyVersion.UID, onlyVersion.ResourceVersion = "", old.ResourceVersion
	testUID := client.RawPatch(types.JSONPatchType, []byte(`[{"op":"test","path":"/metadata/uid","value":"`+old.UID+`"}]`))

	for name, tc := range map[string]struct {
		err  error
		want metav1.StatusReason
	}{
		"delete by UID":     {c.Delete(ctx, old, client.Preconditions{UID: &old.UID}), metav1.StatusReasonConflict},
		"delete by version": {c.Delete(ctx, old, client.Preconditions{ResourceVersion: &old.ResourceVersion}), metav1.StatusReasonConflict},
		"update by UID":     {c.Update(ctx, onlyUID), metav1.StatusReasonConflict},
		"update by version": {c.Update(ctx, onlyVersion), metav1.StatusReasonConflict},
		"patch by UID":      {c.Patch(ctx, old, mergePatch(`{"metadata":{"uid":%q}}`, old.UID)), metav1.StatusReasonInvalid},
		"patch by version":  {c.Patch(ctx, old, mergePatch(`{"metadata":{"resourceVersion":%q}}`, old.ResourceVersion)), metav1.StatusReasonConflict},
		"JSON patch test":   {c.Patch(ctx, old, testUID), metav1.StatusReasonInvalid},
	} {
		assert.Equal(t, tc.want, apierrors.ReasonForError(tc.err), name)
	}
	assert.Equal(t, successor, reread(t, c, old))
}

func TestBadRequestsChangeNothing(t *testing.T) {
	gadget, terminating := &Gadget{ObjectMeta: inShop("a")}, &corev1.Secret{ObjectMeta: inShop("a", "example.com/a")}
	c, ctx := New(gadgetScheme(t), shopMap("a"), gadget, terminating), t.Context()
	require.NoError(t, c.Delete(ctx, terminating))
	before := c.Snapshot()
	twoControllers, versioned := shopMap("b", "x", "y"), shopMap("b")
	twoControllers.OwnerReferences[0].Controller, twoControllers.OwnerReferences[1].Controller = ptr.To(true), ptr.To(true)
	versioned.ResourceVersion = "7"
	partial := &metav1.PartialObjectMetadata{ObjectMeta: inShop("a")}
	partial.SetGroupVersionKind(gadgetKind)
	wrongType := untyped(gadgetKind, "shop", "b")
	wrongType.Object["spec"] = "text"
	raw := func(t types.PatchType, data string) client.Patch { return client.RawPatch(t, []byte(data)) }

	for _, tc := range []struct {
		want string
		err  error
	}{
		{"Only one reference can have Controller", c.Create(ctx, twoControllers)},
		{"resourceVersion should not be set", c.Create(ctx, versioned)},
		{"already exists", c.Create(ctx, shopMap("a"))},
		{"RFC 1123", c.Create(ctx, shopMap("A"))},
		{"can't be decoded", c.Create(ctx, wrongType)},
		{"a Secret needs a namespace", c.Create(ctx, &corev1.Secret{})},
		{"if the kind is cluster-scoped", c.Delete(ctx, untyped(gadgetKind, "", "a"))},
		{"only metadata", c.Create(ctx, partial)},
		{"only metadata", c.Update(ctx, partial)},
		{"name may not be empty", c.Update(ctx, shopMap(""))},
		{"not found", c.Update(ctx, shopMap("b"))},
		{"not found", c.Patch(ctx, shopMap("b"), mergePatch(`{}`))},
		{"not found", c.Delete(ctx, shopMap("b"))},
		{"not found", c.Status().Update(ctx, shopMap("a"))},
		{"not modelled", c.SubResource("finalize").Update(ctx, gadget)},
		{"must be specified for an update", c.Update(ctx, gadget)},
		{"no new finalizers", c.Patch(ctx, terminating, mergePatch(`{"metadata":{"finalizers":["example.com/b"]}}`))},
		{"do not match", c.Patch(ctx, gadget, mergePatch(`{"metadata":{"name":"b"}}`))},
		{"do not match", c.Patch(ctx, gadget, mergePatch(`{"metadata":{"namespace":"b"}}`))},
		{"can't be decoded", c.Patch(ctx, gadget, mergePatch(`{"spec":"text"}`))},
		{"takes no patch of type", c.Patch(ctx, gadget, raw(types.StrategicMergePatchType, `{}`))},
		{"Invalid JSON", c.Patch(ctx, gadget, mergePatch(`{`))},
		{"end of JSON", c.Patch(ctx, gadget, raw(types.JSONPatchType, `[`))},
		{"can't change the apiVersion or kind", c.Patch(ctx, gadget, mergePatch(`{"kind":"Secret"}`))},
		{"dryRun: Unsupported", c.Create(ctx, shopMap("b"), &client.CreateOptions{DryRun: []string{"Some"}})},
		{"dryRun: Unsupported", c.Update(ctx, shopMap("a"), &client.UpdateOptions{DryRun: []string{"Some"}})},
		{"name may not be empty", c.Get(ctx, client.ObjectKey{Namespace: "shop"}, shopMap(""))},
		{"needs a namespace", c.Get(ctx, client.ObjectKey{Name: "a"}, shopMap(""))},
		{"invalid resource name", c.Delete(ctx, shopMap("a/b"))},
		{"not supported", c.DeleteAllOf(ctx, &corev1.Namespace{})},
		{"fieldManager: Required", c.Patch(ctx, gadget, raw(types.ApplyPatchType, `{}`))},
		{"yaml", c.Patch(ctx, gadget, raw(types.ApplyPatchType, `{`), client.FieldOwner("me"))},
		{"propagationPolicy: Unsupported", c.Delete(ctx, gadget, client.PropagationPolicy("orphan"))},
		{"across namespaces", c.DeleteAllOf(ctx, gadget)},
		{"no field indexes", c.DeleteAllOf(ctx, gadget, client.InNamespace("shop"), client.MatchingFields{"spec.size": "1"})},
	} {
		assert.ErrorContains(t, tc.err, tc.want, tc.want)
	}
	// Some versions of the JSON Patch library panic on a test with no value, and others let it pass.
	assert.NotPanics(t, func() { _ = c.Patch(ctx, gadget, raw(types.JSONPatchType, `[{"op":"test","path":"/none"}]`)) })
	assert.Equal(t, before.Objects, c.Snapshot().Objects)
}

func TestDryRunsAndWritesThatChangeNothingAreNotStored(t *testing.T) {
	c, ctx := New(nil, shopMap("a")), t.Context()
	c.Observe(func(w Change, _ State) { t.Error("wrote", w.Key) })
	obj := reread(t, c, shopMap("a"))
	version := obj.ResourceVersion
	obj.Finalizers, obj.Labels = []string{}, map[string]string{}
	require.NoError(t, c.Update(ctx, obj))
	require.NoError(t, c.Patch(ctx, obj, mergePatch(`{"metadata":{"resourceVersion":"0"}}`)))
	require.NoError(t, c.Patch(ctx, obj, mergePatch(`{"data":{"a":"b"}}`), client.DryRunAll))
	assert.Equal(t, "b", obj.Data["a"])
	assert.Equal(t, version, obj.ResourceVersion)
	require.NoError(t, c.Create(ctx, shopMap("b"), client.DryRunAll))
	require.NoError(t, c.Delete(ctx, obj, client.DryRunAll))
}

func TestStatusIsASubresourceAndOnlyTheSpecStartsAGeneration(t *testing.T) {
	c, ctx := New(gadgetScheme(t)), t.Context()
	g := &Gadget{ObjectMeta: inShop("a", "example.com/a"), Spec: GadgetSize{1}, Status: GadgetSize{1}}
	check := func(err error, spec, status, generation int) {
		t.Helper()
		require.NoError(t, err)
		g = reread(t, c, g)
		assert.Equal(t, []int{spec, status, generation}, []int{g.Spec.Size, g.Status.Size, int(g.Generation)})
	}
	check(c.Create(ctx, g), 1, 0, 1)
	g.Spec.Size, g.Status.Size, g.Finalizers = 2, 2, nil
	check(c.Status().Update(ctx, g), 1, 2, 1)
	check(c.Status().Patch(ctx, g, mergePatch(`{"status":{"size":3}}`)), 1, 3, 1)
	check(c.Patch(ctx, g, mergePatch(`{"metadata":{"annotations":{"a":"b"}},"status":{"size":4}}`)), 1, 3, 1)
	check(c.Patch(ctx, g, mergePatch(`{"spec":{"size":2}}`)), 2, 3, 2)
	check(c.Delete(ctx, g), 2, 3, 3)
	check(c.Delete(ctx, g), 2, 3, 3)

	version := g.ResourceVersion
	g.Finalizers = nil
	require.NoError(t, c.Update(ctx, g))
	assert.Equal(t, version, g.ResourceVersion)
	assert.Empty(t, c.Snapshot().Objects)
}

func TestRulesOfParticularKinds(t *testing.T) {
	deployment, pod := &appsv1.Deployment{ObjectMeta: inShop("a")}, &corev1.Pod{ObjectMeta: shopMap("a", "x").ObjectMeta}
	c, ctx := New(nil, deployment, pod), t.Context()

	require.NoError(t, c.Patch(ctx, deployment, mergePatch(`{"metadata":{"annotations":{"a":"b"}}}`)))
	assert.EqualValues(t, 2, deployment.Generation, "annotations count on a Deployment")
	require.NoError(t, c.Status().Patch(ctx, deployment, mergePatch(`{"metadata":{"labels":{"a":"b"},"finalizers":["example.com/a"]}}`)))
	assert.Empty(t, deployment.Labels)
	assert.NotEmpty(t, deployment.Finalizers)
	require.NoError(t, c.Status().Patch(ctx, pod, mergePatch(`{"metadata":{"ownerReferences":null}}`)))
	assert.NotEmpty(t, pod.OwnerReferences)

	secret := &corev1.Secret{ObjectMeta: inShop("a"), StringData: map[string]string{"a": "b"}}
	require.NoError(t, c.Create(ctx, secret))
	assert.Equal(t, map[string][]byte{"a": []byte("b")}, secret.Data)
	assert.Zero(t, secret.Generation)

	role := &rbacv1.ClusterRole{ObjectMeta: inShop("system:A")}
	require.NoError(t, c.Update(ctx, role), "an update creates a role")
	assert.Empty(t, reread(t, c, role).Namespace)
}

func TestStrategicPatchesMergeAndIdenticalRefsAreOne(t *testing.T) {
	c, ctx, obj := New(nil), t.Context(), shopMap("a", "x", "x")
	obj.Finalizers = []string{"example.com/a"}
	require.NoError(t, c.Create(ctx, obj))
	assert.Len(t, obj.OwnerReferences, 1)
	require.NoError(t, c.Patch(ctx, obj, client.RawPatch(types.StrategicMergePatchType, []byte(`{"metadata":{"finalizers":["example.com/b"]}}`))))
	assert.Equal(t, []string{"example.com/b", "example.com/a"}, obj.Finalizers)
}

func TestScaleAndEvictionReachTheSameObjects(t *testing.T) {
	deployment := &appsv1.Deployment{ObjectMeta: inShop("a")}
	free, held := &corev1.Pod{ObjectMeta: inShop("free")}, &corev1.Pod{ObjectMeta: inShop("held", "example.com/a")}
	c, ctx := New(nil, deployment, free, held), t.Context()

	scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: 3}}
	require.NoError(t, c.SubResource("scale").Update(ctx, reread(t, c, deployment), client.WithSubResourceBody(scale)))
	assert.EqualValues(t, 3, *reread(t, c, deployment).Spec.Replicas)
	require.NoError(t, c.SubResource("scale").Patch(ctx, deployment, mergePatch(`{"spec":{"replicas":4}}`)))
	assert.EqualValues(t, 4, *reread(t, c, deployment).Spec.Replicas)

	require.NoError(t, c.SubResource("eviction").Create(ctx, free, &policyv1.Eviction{}))
	require.NoError(t, c.SubResource("eviction").Create(ctx, held, &policyv1.Eviction{}))
	assert.True(t, apierrors.IsNotFound(c.Get(ctx, client.ObjectKeyFromObject(free), free)))
	assert.NotNil(t, reread(t, c, held).DeletionTimestamp)
}

func TestAJSONPatchCanReplaceAMissingKey(t *testing.T) {
	obj := shopMap("a")
	patch := client.RawPatch(types.JSONPatchType, []byte(`[{"op":"replace","path":"/metadata/finalizers","value":["example.com/a"]}]`))
	require.NoError(t, New(nil, obj).Patch(t.Context(), obj, patch))
	assert.Equal(t, []string{"example.com/a"}, obj.Finalizers)
}

func TestOrphanDependentsNamesACascadePolicy(t *testing.T) {
	job, c := &batchv1.Job{ObjectMeta: inShop("a")}, New(nil, shopMap("a"), &batchv1.Job{ObjectMeta: inShop("a")})
	orphans := func(orphan bool) client.DeleteOption {
		return &client.DeleteOptions{Raw: &metav1.DeleteOptions{OrphanDependents: &orphan}}
	}
	require.NoError(t, c.Delete(t.Context(), shopMap("a"), orphans(true)))
	assert.Equal(t, []string{metav1.FinalizerOrphanDependents}, reread(t, c, shopMap("a")).Finalizers)
	require.NoError(t, c.Delete(t.Context(), job, orphans(false)))
	assert.True(t, apierrors.IsNotFound(c.Get(t.Context(), client.ObjectKeyFromObject(job), job)))
}
