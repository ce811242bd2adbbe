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

// unwatchedSet returns a Set that has no Watch, and so sees no moment between its passes.
func unwatchedSet(t *testing.T, key string) *children.Set {
	set, err := children.New(children.Config{
		Owner: &corev1.ServiceAccount{}, Kinds: []client.Object{&corev1.ConfigMap{}}, Client: admin, Live: admin,
		Marker: hashkey.MustNewMarker(key), Finalizer: finalizers.MustNew(key),
	})
	require.NoError(t, err)
	return set
}

// unwatched returns a pass of an unwatchedSet, which must succeed.
func unwatched(t *testing.T, key string) func(owner *corev1.ServiceAccount, want ...children.Child) {
	set := unwatchedSet(t, key)
	return func(owner *corev1.ServiceAccount, want ...children.Child) {
		_, err := set.Sync(t.Context(), controlplane.Await(t, admin, owner), want...)
		require.NoError(t, err)
	}
}

func newOwner(t *testing.T) *corev1.ServiceAccount {
	return controlplane.Create(t, admin, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: controlplane.Namespace(t, admin), Name: "owner"}})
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
