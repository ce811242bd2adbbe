package ownershiptest_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
	"github.com/kinship/kinship/ownership/ownershiptest"
)

var (
	replicaSet = names.MustParseID("ReplicaSet.apps/shop/web")
	deployment = names.MustParseID("Deployment.apps/shop/web")
	fleet      = names.MustParseID("Fleet.example.com/all")
)

func TestNewAssignsUIDsAndTellsNamesakesApart(t *testing.T) {
	a, b := &metav1.ObjectMeta{Namespace: "shop", Name: "web"}, &metav1.ObjectMeta{Namespace: "shop", Name: "web"}
	typed := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "all", UID: "kept"}}
	typed.SetGroupVersionKind(fleet.GroupKind().WithVersion("v1"))
	c := ownershiptest.New(a, b, typed, nil, (*metav1.PartialObjectMetadata)(nil))
	assert.NotEqual(t, a.UID, b.UID)
	assert.EqualValues(t, "kept", typed.UID)

	for want, kind := range map[metav1.Object]schema.GroupKind{a: replicaSet.GroupKind(), b: deployment.GroupKind(), typed: fleet.GroupKind()} {
		got, err := c.Get(t.Context(), ownership.Ref{Kind: kind.WithVersion("v2"), Namespace: "shop", Name: want.GetName(), UID: want.GetUID()})
		require.NoError(t, err)
		assert.Same(t, want, got)
	}
	_, err := c.Get(t.Context(), ownership.Ref{Kind: deployment.GroupKind().WithVersion("v1"), Name: "all"})
	assert.ErrorIs(t, err, ownership.ErrMissing)
	assert.True(t, apierrors.IsNotFound(err))
	assert.Equal(t, 4, c.Reads())
}

func TestOwnersAreSharedDeletedRecreatedAndForbidden(t *testing.T) {
	var c ownershiptest.Cluster
	given := &metav1.ObjectMeta{Namespace: "shop", Name: "web"}
	c.Add(replicaSet.GroupKind(), given)
	first, second := c.Pod("shop", "a", replicaSet, deployment, fleet), c.Pod("shop", "b", replicaSet)
	walk := func(pod metav1.Object) (int, error) {
		chain, err := ownership.NewResolver(&c).Chain(t.Context(), pod)
		return len(chain), err
	}
	assert.Empty(t, cmp.Diff(first.OwnerReferences, second.OwnerReferences))
	assert.Empty(t, given.OwnerReferences)

	assert.True(t, c.Recreate(deployment))
	_, err := walk(second)
	assert.ErrorIs(t, err, ownership.ErrReplaced)
	length, err := walk(c.Pod("shop", "c", replicaSet, deployment))
	require.NoError(t, err)
	assert.Equal(t, 3, length)

	assert.True(t, c.Delete(fleet))
	assert.False(t, c.Delete(fleet) || c.Recreate(fleet))
	_, err = walk(first)
	assert.ErrorIs(t, err, ownership.ErrMissing)
	c.Forbid(fleet)
	_, err = walk(first)
	assert.True(t, apierrors.IsForbidden(err))
}

func TestAKindIsKnownAsDeclaredOrInLowerCase(t *testing.T) {
	c := ownershiptest.New()
	c.Pod("shop", "p", deployment)
	get := func(kind string) error {
		_, err := c.Get(t.Context(), ownership.Ref{Kind: schema.GroupVersionKind{Group: "apps", Kind: kind}, Namespace: "shop", Name: "web"})
		return err
	}
	assert.NoError(t, get("deployment"))
	assert.ErrorIs(t, get("DEPLOYMENT"), ownership.ErrMissing)
	c.Forbid(deployment)
	assert.True(t, apierrors.IsForbidden(get("deployment")))
}
