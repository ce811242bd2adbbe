package fakeserver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func ownerNames(obj client.Object) (names []string) {
	for _, ref := range obj.(*corev1.ConfigMap).OwnerReferences {
		names = append(names, ref.Name)
	}
	return names
}

func TestAListByAnIndexHasTheObjectsWithThatValue(t *testing.T) {
	away := shopMap("d", "x")
	away.Namespace, away.Labels = "away", map[string]string{"color": "red"}
	c, list := New(nil, shopMap("a", "x"), shopMap("b", "x", "y"), shopMap("c"), away), &corev1.ConfigMapList{}
	require.NoError(t, c.IndexField(t.Context(), &corev1.ConfigMap{}, "owner", ownerNames))
	require.NoError(t, c.IndexField(t.Context(), &corev1.ConfigMap{}, "also", ownerNames))
	ofX := client.MatchingFields{"owner": "x"}

	assert.Equal(t, "dab", listedNames(t, c, list, ofX))
	assert.Equal(t, "ab", listedNames(t, c, list, ofX, client.InNamespace("shop")))
	assert.Equal(t, "d", listedNames(t, c, list, ofX, client.HasLabels{"color"}))
	assert.Equal(t, "b", listedNames(t, c, list, client.MatchingFields{"owner": "x", "also": "y"}))
	assert.Equal(t, "d", listedNames(t, c, list, ofX, client.Limit(1)))
	assert.Empty(t, listedNames(t, c, list, client.MatchingFields{"owner": ""}))
	assert.Empty(t, listedNames(t, c, list, ofX, &client.ListOptions{LabelSelector: labels.Nothing()}), "as in a cache")
}

func TestMisuseOfAnIndexIsAnError(t *testing.T) {
	c, ctx, list := New(nil), t.Context(), &corev1.ConfigMapList{}
	require.NoError(t, c.IndexField(ctx, &corev1.ConfigMap{}, "owner", ownerNames))
	partial := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMapList"}}
	for want, err := range map[string]error{
		"already has the index":    c.IndexField(ctx, &corev1.ConfigMap{}, "owner", ownerNames),
		"nil function":             c.IndexField(ctx, &corev1.ConfigMap{}, "other", nil),
		"no kind is registered":    c.IndexField(ctx, &Gadget{}, "owner", ownerNames),
		"non-exact":                c.List(ctx, list, client.MatchingFieldsSelector{Selector: fields.OneTermNotEqualSelector("owner", "x")}),
		"field:other does not":     c.List(ctx, list, client.MatchingFields{"owner": "x", "other": "x"}),
		"the Go type of its items": c.List(ctx, partial, client.MatchingFields{"owner": "x"}),
		"has no field indexes":     c.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace("shop"), client.MatchingFields{"owner": "x"}),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestACachesIndexServesAnEarlierStateAndNotTheServer(t *testing.T) {
	c, list, ofX := New(nil, shopMap("a", "x")), &corev1.ConfigMapList{}, client.MatchingFields{"owner": "x"}
	earlier, cache := c.Snapshot(), NewCache(c.Kinds)
	require.NoError(t, c.Create(t.Context(), shopMap("b", "x")))
	require.NoError(t, cache.IndexField(t.Context(), &corev1.ConfigMap{}, "owner", ownerNames))
	for count, state := range map[int]State{1: earlier, 2: c.Snapshot()} {
		require.NoError(t, cache.List(func(Key) State { return state }, list, ofX))
		assert.Len(t, list.Items, count)
	}
	assert.True(t, apierrors.IsBadRequest(c.List(t.Context(), list, ofX)))
}
