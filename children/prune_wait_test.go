package children_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kinship/kinship/children"
)

func TestPruningWaitsForTheWantedChildren(t *testing.T) {
	const (
		sameKind, otherKind, elsewhere = "ConfigMap/home/old", "Secret/home/old", "ConfigMap/away/old"
		clusterScoped, wantedRole      = "ClusterRole.rbac.authorization.k8s.io/old", "ClusterRole.rbac.authorization.k8s.io/new"
	)
	old := []string{sameKind, otherKind, elsewhere, clusterScoped, awayClaim}
	terminate := func(w *world) {
		w.hold(homeA)
		require.NoError(t, w.Delete(t.Context(), objectNamed(homeA)))
	}
	for name, c := range map[string]struct {
		prepare func(*world)
		want    children.Child
		pruned  []string
	}{
		"all is well":                  {func(*world) {}, immutable(v1), old},
		"a write is refused":           {func(*world) {}, immutable(v2), []string{elsewhere}},
		"a mutate function fails":      {func(*world) {}, children.Update(objectNamed(homeA), func() error { return assert.AnError }), []string{elsewhere}},
		"a name is taken":              {func(w *world) { create(w, objectNamed("ConfigMap/home/b")) }, bare("ConfigMap/home/b"), []string{elsewhere}},
		"a child is replaced":          {func(*world) {}, immutable(v2, replace), []string{elsewhere}},
		"a replaced child lingers":     {terminate, immutable(v2, replace), []string{elsewhere}},
		"a cluster-scoped child fails": {func(w *world) { w.refuse("apply", assert.AnError) }, bare(wantedRole), []string{sameKind, otherKind, elsewhere}},
		"a child is not ready":         {func(*world) {}, immutable(v1, children.Await(isReady)), nil},
		"a child is terminating":       {terminate, immutable(v1, replace), []string{otherKind, elsewhere, clusterScoped}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, deleting(always), ofKinds(&corev1.ConfigMap{}, &corev1.Secret{}, &rbacv1.ClusterRole{}, &corev1.PersistentVolumeClaim{}))
			w.sync(append(bareAll(old), immutable(v1))...)
			c.prepare(w)
			report, _ := w.try(c.want)
			stays := slices.DeleteFunc(slices.Clone(old), func(id string) bool { return slices.Contains(c.pruned, id) })
			assert.ElementsMatch(t, stays, w.surviving(old...))
			assert.Subset(t, texts(report.Pending), stays)
			assert.Equal(t, len(stays) > 0, finalizer.In(w.owner))
		})
	}
}

func TestAnEditStopsALongRoundOfPruningWithinASecond(t *testing.T) {
	t.Parallel()
	w, old := newWorld(t), []string{homeA, "ConfigMap/home/b", "ConfigMap/home/c"}
	w.sync(bareAll(old)...)
	w.once("delete", func() {
		w.patchOwner(pause)
		time.Sleep(time.Second)
	})
	_, err := w.try()
	assert.True(t, apierrors.IsConflict(err), err)
	assert.Len(t, w.surviving(old...), 2)
}
