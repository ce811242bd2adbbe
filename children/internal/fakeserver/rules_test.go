package fakeserver

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestNamesFollowTheRuleOfTheirKind(t *testing.T) {
	c, long := New(gadgetScheme(t)), func(n int) string { return strings.Repeat("a", n) }
	for _, tc := range []struct{ kind, content, valid, invalid string }{
		{"Service.v1.", "", "a1", "1a"},
		{"Service.v1.", "", long(63), long(64)},
		{"Namespace.v1.", "", "1a", "a.b"},
		{"StatefulSet.v1.apps", "", long(63), "a.b"},
		{"CronJob.v1.batch", "", long(52), long(53)},
		{"Job.v1.batch", "", long(63), long(64)},
		{"Job.v1.batch", "spec: {manualSelector: true}", long(253), long(254)},
		{"Ingress.v1.networking.k8s.io", "", "a.b", "a:b"},
		{"Role.v1.rbac.authorization.k8s.io", "", "A:b", "a%b"},
		{"LeaseCandidate.v1beta1.coordination.k8s.io", "", "A_b", "a:b"},
		{"Gadget.v1.example.com", "", "a.b", "A"},
	} {
		assert.NoError(t, c.Create(t.Context(), withContent(t, tc.kind, tc.valid, tc.content), client.DryRunAll))
		assert.True(t, apierrors.IsInvalid(c.Create(t.Context(), withContent(t, tc.kind, tc.invalid, tc.content))), tc)
	}
}

func TestMostBuiltInKindsNeedAFinalizerWithASlash(t *testing.T) {
	c := New(gadgetScheme(t))
	for kind, needs := range map[string]bool{
		"ConfigMap.v1.": true, "Deployment.v1.apps": true, "Lease.v1.coordination.k8s.io": false, "Gadget.v1.example.com": false,
	} {
		u := withContent(t, kind, "a", "")
		u.SetFinalizers([]string{"example.com/a", "kubernetes", "orphan"})
		require.NoError(t, c.Create(t.Context(), u))
		assert.Equal(t, needs, apierrors.IsInvalid(c.Patch(t.Context(), u, mergePatch(`{"metadata":{"finalizers":["example.com"]}}`))), kind)
	}
}

func TestGenerationsFollowTheRuleOfTheirKind(t *testing.T) {
	c := New(nil)
	for _, tc := range []struct {
		kind, edit string
		want       []int64 // after a create, a new label, and the edit
	}{
		{"ConfigMap.v1.", `{"data":{"a":"b"}}`, []int64{0, 0, 0}},
		{"ValidatingWebhookConfiguration.v1.admissionregistration.k8s.io", `{"webhooks":[{}]}`, []int64{1, 1, 2}},
		{"EndpointSlice.v1.discovery.k8s.io", `{"endpoints":[{}]}`, []int64{1, 2, 3}},
		{"PriorityClass.v1.scheduling.k8s.io", `{"description":"a"}`, []int64{1, 1, 1}},
		{"CSIDriver.v1.storage.k8s.io", `{"spec":{"storageCapacity":true}}`, []int64{0, 0, 1}},
	} {
		u := withContent(t, tc.kind, "a", "")
		require.NoError(t, c.Create(t.Context(), u))
		got := []int64{u.GetGeneration()}
		for _, patch := range []string{`{"metadata":{"labels":{"a":"b"}}}`, tc.edit} {
			require.NoError(t, c.Patch(t.Context(), u, mergePatch("%s", patch)))
			got = append(got, u.GetGeneration())
		}
		assert.Equal(t, tc.want, got, tc.kind)
	}
}
