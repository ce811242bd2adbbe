package fakeserver

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestCollectorsWrites(t *testing.T) {
	const background, foreground, orphan = metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan
	with := func(obj *corev1.ConfigMap, edit func(*corev1.ConfigMap)) *corev1.ConfigMap { edit(obj); return obj }
	held := func(obj *corev1.ConfigMap) { obj.Finalizers = []string{"example.com/a"} }
	job := &batchv1.Job{ObjectMeta: shopMap("a").ObjectMeta}

	for name, tc := range map[string]struct {
		objs   []client.Object // the first is deleted
		policy metav1.DeletionPropagation
		want   []string // each write of the collector
	}{
		"background": {
			[]client.Object{shopMap("a"), shopMap("b", "a"), shopMap("c", "b")}, background,
			[]string{"b gone", "c gone"},
		},
		"background, with the owner held by a finalizer": {
			[]client.Object{with(shopMap("a"), held), shopMap("b", "a")}, "", nil,
		},
		"foreground": {
			[]client.Object{shopMap("a"), shopMap("b", "a"), shopMap("c", "b")}, foreground,
			[]string{"b terminating [foregroundDeletion] [a]", "c gone", "b gone", "a gone"},
		},
		"foreground waits for a blocking dependent": {
			[]client.Object{shopMap("a"), with(shopMap("b", "a"), held)}, foreground,
			[]string{"b terminating [example.com/a] [a]"},
		},
		"foreground waits for no other": {
			[]client.Object{shopMap("a"), with(with(shopMap("b", "a"), held), func(b *corev1.ConfigMap) { b.OwnerReferences[0].BlockOwnerDeletion = nil })}, foreground,
			[]string{"b terminating [example.com/a] [a]", "a gone"},
		},
		"foreground breaks a cycle": {
			[]client.Object{shopMap("a", "b"), shopMap("b", "a")}, foreground,
			[]string{"b live [] [a]", "b terminating [foregroundDeletion] [a]", "a gone", "b gone"},
		},
		"orphan": {
			[]client.Object{with(shopMap("a"), held), shopMap("b", "a"), shopMap("c", "a", "b")}, orphan,
			[]string{"b live [] []", "c live [] [b]", "a terminating [example.com/a] []"},
		},
		"a Job orphans by default": {
			[]client.Object{job, with(shopMap("b", "a"), func(b *corev1.ConfigMap) {
				b.OwnerReferences[0].APIVersion, b.OwnerReferences[0].Kind = "batch/v1", "Job"
			})}, "",
			[]string{"b live [] []", "a gone"},
		},
		"a dependent's own finalizer gives its policy": {
			[]client.Object{shopMap("a"), with(shopMap("b", "a"), func(b *corev1.ConfigMap) { b.Finalizers = []string{"orphan"} }), shopMap("c", "b")}, background,
			[]string{"b terminating [orphan] [a]", "c live [] []", "b gone"},
		},
		"another owner keeps the dependent": {
			[]client.Object{shopMap("a"), shopMap("b"), shopMap("c", "a", "b")}, background,
			[]string{"c live [] [b]"},
		},
		"an owner with another UID is gone": {
			[]client.Object{shopMap("x"), with(shopMap("a"), func(a *corev1.ConfigMap) { a.UID = "new" }), shopMap("b", "a")}, background,
			[]string{"b gone"},
		},
		"an owner in another namespace is gone": {
			[]client.Object{shopMap("x"), shopMap("a"), with(shopMap("b", "a"), func(b *corev1.ConfigMap) { b.Namespace = "other" })}, background,
			[]string{"b gone"},
		},
		"a ref to an unknown kind shields": {
			[]client.Object{shopMap("a"), with(shopMap("b", "a", "x"), func(b *corev1.ConfigMap) { b.OwnerReferences[1].Kind = "Unknown" })}, background, nil,
		},
		"a cluster-scoped dependent outlives a namespaced owner": {
			[]client.Object{shopMap("a"), &corev1.Node{ObjectMeta: shopMap("b", "a").ObjectMeta}}, background, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := New(nil, tc.objs...)
			var got []string
			c.Observe(func(w Change, after State) {
				require.Same(t, w.After, after.Objects[w.Key])
				if w.Collector {
					got = append(got, summarizeChange(w))
				}
			})
			var opts []client.DeleteOption
			if tc.policy != "" {
				opts = append(opts, client.PropagationPolicy(tc.policy))
			}
			require.NoError(t, c.Delete(t.Context(), tc.objs[0], opts...))
			require.Empty(t, got, "the collector ran by itself")
			stepwise := c.Snapshot().Serve()
			require.NoError(t, c.Collect(t.Context()))
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			for i := range len(tc.want) + 1 {
				wrote, err := stepwise.CollectOne(t.Context())
				require.NoError(t, err)
				require.Equal(t, i < len(tc.want), wrote, "step %d", i)
			}
			require.Len(t, stepwise.Snapshot().Objects, len(c.Snapshot().Objects))
		})
	}
}

// summarizeChange gives the object's name, its state, its finalizers and its owners.
func summarizeChange(w Change) string {
	if w.After == nil {
		return w.Key.Name + " gone"
	}
	state, owners := "live", []string{}
	if w.After.GetDeletionTimestamp() != nil {
		state = "terminating"
	}
	for _, ref := range w.After.GetOwnerReferences() {
		owners = append(owners, ref.Name)
	}
	return fmt.Sprint(w.Key.Name, " ", state, " ", w.After.GetFinalizers(), owners)
}

func TestCollectGrowsWithTheNumberOfDependents(t *testing.T) {
	for _, policy := range []metav1.DeletionPropagation{"Background", "Foreground", "Orphan"} {
		allocations := func(n int) float64 {
			objs := []client.Object{shopMap("a")}
			for i := range n {
				objs = append(objs, shopMap(fmt.Sprint("b", i), "a"))
			}
			start := New(nil, objs...).Snapshot()
			return testing.AllocsPerRun(1, func() {
				c := start.Serve()
				require.NoError(t, c.Delete(t.Context(), objs[0], client.PropagationPolicy(policy)))
				require.NoError(t, c.Collect(t.Context()))
			})
		}
		require.Less(t, allocations(200), 12*allocations(20), policy)
	}
}

func TestADeleteThatRemovesTheLastFinalizerFailsAVersionPrecondition(t *testing.T) {
	obj := &corev1.ConfigMap{ObjectMeta: inShop("a", metav1.FinalizerDeleteDependents)}
	c, background := New(nil, obj), client.PropagationPolicy(metav1.DeletePropagationBackground)
	err := c.Delete(t.Context(), obj, background, client.Preconditions{ResourceVersion: &reread(t, c, obj).ResourceVersion})
	require.True(t, apierrors.IsConflict(err), err)
	require.NoError(t, c.Delete(t.Context(), obj, background))
	require.Empty(t, c.Snapshot().Objects)
}

func TestASecondDeleteCanChangeThePolicy(t *testing.T) {
	c, ctx := New(nil, &corev1.ConfigMap{ObjectMeta: inShop("a", "example.com/a")}), t.Context()
	for _, tc := range []struct {
		policy metav1.DeletionPropagation
		want   []string
	}{
		{metav1.DeletePropagationOrphan, []string{"example.com/a", "orphan"}},
		{metav1.DeletePropagationOrphan, []string{"example.com/a", "orphan"}},
		{metav1.DeletePropagationForeground, []string{"example.com/a", "foregroundDeletion"}},
		{metav1.DeletePropagationBackground, []string{"example.com/a"}},
	} {
		require.NoError(t, c.Delete(ctx, shopMap("a"), client.PropagationPolicy(tc.policy)))
		require.Equal(t, tc.want, reread(t, c, shopMap("a")).Finalizers, tc.policy)
	}
}
