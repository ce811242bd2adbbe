package fidelity

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

// This file deals with the real collector's timing. It has many workers, and acts only on events.

// wake has the real collector look at an owner that waits for its dependents. The collector does so only when one of
// them stops blocking, and until then it leaves a blocking dependent that came late.
func wake(t *testing.T, owner *unstructured.Unstructured) {
	dependent := slot{owner.GroupVersionKind(), owner.GetNamespace(), "wake-" + string(uuid.NewUUID())}.object()
	dependent.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
	require.NoError(t, client.IgnoreNotFound(admin.Delete(t.Context(), controlplane.Create(t, admin, dependent))))
}

// awaitCollector returns once the real collector has seen all earlier writes to the slots' kinds: it gives the
// collector an object of each kind to delete. The collector watches each kind apart, and if it learns of a delete
// before it learns of a dependent, it gets the cascade wrong.
func awaitCollector(t *testing.T, slots []slot) {
	var baits []slot
	for _, at := range slices.CompactFunc(slices.Clone(slots), func(a, b slot) bool { return a.kind == b.kind }) {
		at.name = "bait-" + string(uuid.NewUUID())
		bait := at.object()
		bait.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: at.name, UID: types.UID(at.name)}})
		controlplane.Create(t, admin, bait)
		baits = append(baits, at)
	}
	controlplane.Eventually(t, func(c *assert.CollectT) {
		left, err := (&side{Client: admin, slots: baits}).read(t.Context())
		assert.NoError(c, err)
		assert.Empty(c, left)
	})
}

// whyOrderMatters says why a real collector may end elsewhere than the Cluster's, or returns "". It takes the Cluster's
// states before a write, after it, and after Collect.
func whyOrderMatters(before, written, collected state) string {
	touched, foreground := sets.New[types.UID](), false
	for at, u := range before {
		if collected[at] == nil || collected[at].GetResourceVersion() != u.GetResourceVersion() {
			touched.Insert(u.GetUID())
		}
	}
	for _, u := range written {
		if isWaiting(u) {
			foreground = true
			touched.Insert(u.GetUID())
		}
	}
	for at, u := range written {
		if collected[at] != nil && collected[at].GetResourceVersion() == u.GetResourceVersion() {
			continue
		}
		owners, blocked := sets.New[types.UID](), sets.New[types.UID]()
		for _, ref := range u.GetOwnerReferences() {
			if touched.Has(ref.UID) {
				owners.Insert(ref.UID)
			}
			if ptr.Deref(ref.BlockOwnerDeletion, false) {
				blocked.Insert(ref.UID)
			}
		}
		switch {
		case owners.Len() > 1:
			return at.String() + " loses two owners at once"
		case foreground && !blocked.IsSuperset(owners):
			return at.String() + " doesn't block its owner, so a real collector may leave it until the owner is gone"
		case foreground && ownsItself(written, u):
			return at.String() + " is in a cycle, which may be broken anywhere"
		case at.namespace == "" && before[at] != nil && slices.ContainsFunc(before[at].GetOwnerReferences(), isToNamespacedKind):
			return at.String() + " had a ref to a namespaced kind, and a real collector gives up on such an object"
		}
	}
	return ""
}

// isWaiting reports whether u is being deleted in the foreground.
func isWaiting(u *unstructured.Unstructured) bool {
	return slices.Contains(u.GetFinalizers(), metav1.FinalizerDeleteDependents)
}

func isToNamespacedKind(ref metav1.OwnerReference) bool {
	return ref.Kind != fleet.Kind && ref.Kind != clusterRole.Kind
}

func ownsItself(now state, u *unstructured.Unstructured) bool {
	above := sets.New[types.UID]()
	for range len(now) {
		for _, v := range now {
			if v == u || above.Has(v.GetUID()) {
				for _, ref := range v.GetOwnerReferences() {
					above.Insert(ref.UID)
				}
			}
		}
	}
	return above.Has(u.GetUID())
}
