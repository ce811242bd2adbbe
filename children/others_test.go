package children_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
)

// This file is about what a Set leaves to others: their children, their fields and their stamps.

func TestTheSecondOfAnOwnersSetsToWantANameGetsAConflict(t *testing.T) {
	options := map[string]children.Option{"plain": nil, "Retain": retain, "Shared": children.Shared(), "Adopt": children.Adopt()}
	for firstName, first := range options {
		for secondName, second := range options {
			t.Run(firstName+" then "+secondName, func(t *testing.T) {
				inBothStyles(t, func(t *testing.T, w *world, child style) {
					w.sync(child("home", "a", v1, first))
					before := w.read("home", "a")
					w.config.Marker, w.config.Finalizer = hashkey.MustNewMarker("example.com/second"), finalizers.MustNew("example.com/second")
					w.restart()
					_, err := w.try(child("home", "a", v2, second))
					var conflict *hashkey.ConflictError
					assert.ErrorAs(t, err, &conflict)
					w.sync()
					assert.Equal(t, before, w.read("home", "a"))
				})
			})
		}
	}
}

func TestUpdateSendsOnlyWhatMutateChanged(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("home", "a", v1))
	w.cache = interceptor.NewClient(w.Cluster, interceptor.Funcs{ // as a cache's Transform would
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			err := c.List(ctx, list, opts...)
			if list, ok := list.(*corev1.ConfigMapList); ok {
				list.Items[0].Data = nil
			}
			return err
		},
	})
	label := func(value string) children.Child {
		obj := &corev1.ConfigMap{ObjectMeta: named("home", "a")}
		return children.Update(obj, func() error { obj.Labels["tier"] = value; return nil })
	}
	w.sync(label("gold"))
	assert.Equal(t, []string{"patch ConfigMap/home/a"}, w.requests)
	assert.Equal(t, v1, w.read("home", "a").Data)

	w.once("patch", func() { w.edit("home", "a", func(obj *corev1.ConfigMap) { obj.Data = v2 }) })
	_, err := w.try(label("silver"))
	assert.True(t, apierrors.IsConflict(err), err)
	assert.Equal(t, "gold", w.read("home", "a").Labels["tier"])
}

func TestStraysLeavesOutWhatSomebodyElseMayUse(t *testing.T) {
	stamp := func(text string) func(*corev1.ConfigMap) {
		return func(obj *corev1.ConfigMap) { obj.Annotations["other"] = "kinship:" + text }
	}
	for name, c := range map[string]struct {
		edit   func(*corev1.ConfigMap)
		strays int
	}{
		"another Marker's owner of another kind": {stamp("v1:stamp owner=Pod/away/p child=away/a"), 0},
		"another Marker's owner that exists":     {stamp("v1:stamp owner=Deployment.apps/home/second child=away/a"), 0},
		"another Marker's owner that has gone":   {stamp("v1:stamp owner=Deployment.apps/home/gone child=away/a"), 1},
		"a copied stamp":                         {stamp("v1:stamp owner=Pod/away/p child=away/b"), 1},
		"an unretained record":                   {func(obj *corev1.ConfigMap) { obj.Annotations[unretainedKey] = hashkey.Of(ownerID) }, 0},
		"another controller": {func(obj *corev1.ConfigMap) {
			obj.OwnerReferences = []metav1.OwnerReference{refTo("StatefulSet", "db", "other", true)}
		}, 0},
	} {
		w := newWorld(t)
		w.newOwner("home", "second")
		w.sync(bare(awayA))
		w.edit("away", "a", c.edit)
		w.dropOwner()
		strays, err := w.set.Strays(t.Context())
		require.NoError(t, err)
		assert.Len(t, strays, c.strays, name)
	}
}
