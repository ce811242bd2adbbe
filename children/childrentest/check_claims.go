package childrentest

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kinship/kinship/children/internal/claims"
)

// This file has the claims that Scenario.Advance makes.

// noteClaim takes a new claim for a child, unless it was made for somebody else's StatefulSet.
func (t *trial) noteClaim(claim *unstructured.Unstructured) {
	for key, u := range t.now.Objects {
		theirSet := key.Kind == statefulSetKind && t.theirs[u.GetUID()].harm != nil
		if theirSet && key.Namespace == claim.GetNamespace() && claims.Of(u).Names(claim.GetName()) {
			t.theirs[claim.GetUID()] = rights{change: true, collect: len(claim.GetOwnerReferences()) > 0, harm: t.unlessConfused(takesClaims)}
			return
		}
	}
	t.claims.Insert(claim.GetUID())
}

// byRetentionPolicy reports whether m is the collector's delete of a claim that had a ref to its StatefulSet or its pod.
func (t *trial) byRetentionPolicy(m moment) bool {
	return m.actor == byCollector && t.claims.Has(m.Before.GetUID()) &&
		slices.ContainsFunc(m.Before.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
			return ref.Kind == statefulSetKind.Kind || ref.Kind == podKind.Kind
		})
}
