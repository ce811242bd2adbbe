package fakeserver

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func threeMaps() *Server {
	red, away := shopMap("b"), shopMap("c")
	red.Labels, away.Labels, away.Namespace = map[string]string{"color": "red"}, map[string]string{"color": "red"}, "away"
	return New(nil, red, away, shopMap("a"), &corev1.Secret{ObjectMeta: inShop("d")})
}

func listedNames(t *testing.T, c *Server, list client.ObjectList, opts ...client.ListOption) (names string) {
	require.NoError(t, c.List(t.Context(), list, opts...))
	require.NoError(t, meta.EachListItem(list, func(obj runtime.Object) error {
		names += obj.(client.Object).GetName()
		return nil
	}))
	return names
}

func TestListSelectsAlikeInEachForm(t *testing.T) {
	c, listKind := threeMaps(), corev1.SchemeGroupVersion.WithKind("ConfigMapList")
	for _, list := range []client.ObjectList{&corev1.ConfigMapList{}, &unstructured.UnstructuredList{}, &metav1.PartialObjectMetadataList{}} {
		list.GetObjectKind().SetGroupVersionKind(listKind)
		t.Run(fmt.Sprintf("%T", list), func(t *testing.T) {
			assert.Equal(t, "cab", listedNames(t, c, list))
			assert.Equal(t, "ab", listedNames(t, c, list, client.InNamespace("shop")))
			assert.Equal(t, "cb", listedNames(t, c, list, client.HasLabels{"color"}))
			assert.Equal(t, "a", listedNames(t, c, list, client.MatchingFields{"metadata.name": "a"}))
			assert.Equal(t, "cab", listedNames(t, c, list, &client.ListOptions{LabelSelector: labels.Nothing()}), "as on a server")
			assert.True(t, apierrors.IsBadRequest(c.List(t.Context(), list, client.MatchingLabels{"color": "not valid"})))
		})
	}
}

func TestOnlyATypedObjectComesWithoutItsKind(t *testing.T) {
	c, kind := threeMaps(), corev1.SchemeGroupVersion.WithKind("ConfigMap")
	partial := &metav1.PartialObjectMetadata{ObjectMeta: inShop("a")}
	partial.SetGroupVersionKind(kind)
	assert.Equal(t, kind, reread(t, c, partial).GroupVersionKind())
	assert.Equal(t, kind, reread(t, c, untyped(kind, "shop", "a")).GroupVersionKind())
	typed := reread(t, c, shopMap("a"))
	assert.Empty(t, typed.TypeMeta)
	typed.SetGroupVersionKind(kind)
	require.NoError(t, c.Update(t.Context(), typed))
	assert.Equal(t, kind, typed.GroupVersionKind(), "an update keeps it")
}

func TestDeleteAllOfDeletesWhatIsSelected(t *testing.T) {
	c := threeMaps()
	require.NoError(t, c.DeleteAllOf(t.Context(), &corev1.ConfigMap{}, client.InNamespace("shop"), client.HasLabels{"color"}))
	assert.Equal(t, "ca", listedNames(t, c, &corev1.ConfigMapList{}))
}

func TestWatchFollowsItsSelectorUntilItsContextEnds(t *testing.T) {
	c := threeMaps()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := c.Watch(ctx, &corev1.ConfigMapList{}, client.MatchingFields{"data.a": "b"})
	require.True(t, apierrors.IsBadRequest(err), err)
	w, err := c.Watch(ctx, &corev1.ConfigMapList{}, client.HasLabels{"color"})
	require.NoError(t, err)
	for _, patch := range []string{`{"data":{"a":"1"}}`, `{"metadata":{"labels":{"color":"red"}}}`, `{"data":{"a":"2"}}`} {
		require.NoError(t, c.Patch(ctx, shopMap("a"), mergePatch("%s", patch)))
	}
	require.NoError(t, c.Delete(ctx, shopMap("a")))
	cancel()
	var got []string
	for event := range w.ResultChan() {
		got = append(got, fmt.Sprint(event.Type, " ", event.Object.(*corev1.ConfigMap).Data["a"]))
	}
	assert.Equal(t, []string{"ADDED 1", "MODIFIED 2", "DELETED 2"}, got)
}

func TestAWatchThatIsNotReadIsClosed(t *testing.T) {
	c := New(nil)
	w, err := c.Watch(t.Context(), &corev1.ConfigMapList{})
	require.NoError(t, err)
	defer w.Stop()
	for i := range watchBacklog + 1 {
		require.NoError(t, c.Create(t.Context(), shopMap(fmt.Sprint("a", i))))
	}
	events := 0
	for range w.ResultChan() {
		events++
	}
	assert.Equal(t, watchBacklog, events)
}
