package childrencluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// These tests show that the limits in docs/children.md are as it says.

// unwatched returns a pass of a Set that has no Watch, and so sees no moment between its passes.
func unwatched(t *testing.T, key string) func(owner *corev1.ServiceAccount, want ...children.Child) {
	set, err := children.New(children.Config{
		Owner: &corev1.ServiceAccount{}, Kinds: []client.Object{&corev1.ConfigMap{}}, Client: admin, Live: admin,
		Marker: hashkey.MustNewMarker(key), Finalizer: finalizers.MustNew(key),
	})
	require.NoError(t, err)
	return func(owner *corev1.ServiceAccount, want ...children.Child) {
		_, err := set.Sync(t.Context(), controlplane.Await(t, admin, owner), want...)
		require.NoError(t, err)
	}
}

func newOwner(t *testing.T) *corev1.ServiceAccount {
	return controlplane.Create(t, admin, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: controlplane.Namespace(t, admin), Name: "owner"}})
}

func TestTwoSetsOfOneOwnerOverwriteEachOtherAtOneName(t *testing.T) {
	t.Parallel()
	owner := newOwner(t)
	for _, key := range []string{"example.com/first", "example.com/second", "example.com/first"} {
		unwatched(t, key)(owner, byUpdate(owner.Namespace, "a", strs{"text": key}))
		assert.Equal(t, key, controlplane.Await(t, admin, configMap(owner.Namespace, "a")).Data["text"])
	}
}

func TestOneSetsLostRefTellsAnotherSetNothingOfAnOrphaningDelete(t *testing.T) {
	t.Parallel()
	owner, away := newOwner(t), controlplane.Namespace(t, admin)
	first, second := unwatched(t, "example.com/first"), unwatched(t, "example.com/second")
	first(owner, byUpdate(owner.Namespace, "with-ref", nil), byUpdate(away, "first", nil))
	second(owner, byUpdate(away, "second", nil))
	kept := controlplane.Await(t, admin, configMap(away, "first"))

	require.NoError(t, admin.Delete(t.Context(), owner, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	controlplane.Await(t, admin, owner, func(collect *assert.CollectT, now *corev1.ServiceAccount) {
		assert.NotContains(collect, now.Finalizers, metav1.FinalizerOrphanDependents)
	})
	first(owner)
	second(owner)
	controlplane.AwaitGone(t, admin, owner, configMap(away, "second"))
	controlplane.AssertUntouched(t, admin, kept)
}

func TestWhatAnOwnerWroteIntoASharedChildStaysAfterItLeaves(t *testing.T) {
	t.Parallel()
	pass, staying, leaving := unwatched(t, markerKey), newOwner(t), newOwner(t)
	child := configMap(staying.Namespace, "shared")
	child.Data = strs{}
	for _, owner := range []*corev1.ServiceAccount{staying, leaving} {
		pass(owner, children.Update(child, func() error { child.Data[owner.Namespace] = "mine"; return nil }, children.Shared()))
	}
	pass(leaving)
	child = controlplane.Await(t, admin, child)
	assert.Len(t, hashkey.Stamps(child), 1)
	assert.Contains(t, child.Data, leaving.Namespace)
}

func TestOnlyAnUnfilteredCacheFindsAnUnwantedChildWhoseLabelWasStripped(t *testing.T) {
	t.Parallel()
	selector, err := labels.Parse(markerKey)
	require.NoError(t, err)
	c := start(t, manager.Options{})
	away := controlplane.Namespace(t, admin)
	found, missed := configMap(away, "found"), configMap(away, "missed")
	c.settle(wanting(byUpdate(away, "found", nil), byUpdate(away, "missed", nil)))
	c.patch(found, `{"metadata":{"labels":null}}`)
	c.settle(wanting(byUpdate(away, "missed", nil)))
	controlplane.AwaitGone(t, admin, found)

	c.Stop()
	controlplane.Patch(t, admin, missed, `{"metadata":{"labels":null}}`)
	c.startSet(manager.Options{Cache: cache.Options{ByObject: map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {Label: selector}}}})
	c.settle(wanting())
	require.NoError(t, admin.Delete(t.Context(), c.owner))
	controlplane.AwaitGone(t, admin, c.owner)
	controlplane.AssertUntouched(t, admin, missed)
	strays, err := c.set.Strays(t.Context())
	require.NoError(t, err)
	assert.NotContains(t, keysOf(strays), away+"/missed")
}
