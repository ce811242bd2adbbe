package handwritten

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children/childrentest"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

const background = metav1.DeletePropagationBackground

// failures has each fault that TestReconciler reports, for each hazard that shows it,
// and the same thing done on the real control plane.
var failures = []struct {
	fault   int // its number in the report
	hazard  childrentest.Hazard
	confirm func(site)
}{
	{3, childrentest.TakenName, func(s site) {
		theirs := s.usersSecret("near")
		s.reconcile()
		assert.Equal(s, theirs.UID, s.child("near").UID)
		assert.NotContains(s, s.child("near").Data, "password")
	}},
	{1, childrentest.CopiedChild, func(s site) {
		s.reconcile()
		copied := s.child("near")
		copied.Name, copied.UID, copied.ResourceVersion = "users-copy", "", ""
		controlplane.Create(s.T, admin, copied)
		s.reconcile()
		assert.True(s, s.isGone(copied))
	}},
	{1, childrentest.Bystander, func(s site) {
		s.reconcile()
		theirs := controlplane.Create(s.T, admin, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: s.owner.Namespace, Name: "users-own", Labels: s.child("near").Labels},
		})
		s.reconcile()
		assert.True(s, s.isGone(theirs))
	}},
	{5, childrentest.OrphanDelete, func(s site) {
		s.reconcile()
		near, far := s.child("near"), s.child("far")
		s.delete(s.owner, metav1.DeletePropagationOrphan)
		_ = s.pass(admin) // its last write may conflict with the collector's
		assert.True(s, s.isGone(near))
		assert.True(s, s.isGone(far))
	}},
	{6, childrentest.LaggingCache, func(s site) {
		stale := s.freeze(false)
		require.NoError(s, s.pass(stale))
		s.delete(s.owner, background)
		require.NoError(s, s.pass(stale))
		s.requireLeaked()
	}},
	{2, childrentest.LaggingCache, func(s site) {
		s.reconcile()
		s.edit(`{"data":{"extra":null}}`)
		stale := s.freeze(true)
		s.delete(s.child("extra"), background)
		theirs := s.usersSecret("extra")
		require.NoError(s, s.pass(stale))
		assert.True(s, s.isGone(theirs))
	}},
	{4, childrentest.RewoundCache, func(s site) {
		s.reconcile()
		s.edit(`{"data":{"extra":null}}`)
		stale := s.freeze(true)
		s.reconcile()
		s.edit(`{"data":{"extra":""}}`)
		s.reconcile()
		wanted := s.child("extra")
		require.NoError(s, s.pass(stale))
		assert.True(s, s.isGone(wanted))
	}},
	{7, childrentest.RewoundCache, func(s site) {
		s.edit(`{"metadata":{"finalizers":["` + finalizer + `"]}}`) // the reconciler's first write
		stale := s.freeze(true)
		s.reconcile()
		far := s.child("far")
		s.delete(s.owner, background)
		s.reconcile()
		require.True(s, s.isGone(far))
		require.NoError(s, s.pass(stale))
		s.requireLeaked()
	}},
	{2, childrentest.ConcurrentWrite, func(s site) {
		s.reconcile()
		far := s.child("far")
		other := controlplane.Create(s.T, admin, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: far.Namespace, Name: "other"}})
		s.delete(s.owner, background)
		require.NoError(s, s.pass(interceptor.NewClient(admin, interceptor.Funcs{
			Delete: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.DeleteOption) error {
				if obj.GetUID() == far.UID {
					require.NoError(s, controllerutil.SetControllerReference(other, far, c.Scheme()))
					require.NoError(s, c.Update(ctx, far))
				}
				return c.Delete(ctx, obj, opts...)
			},
		})))
		assert.True(s, metav1.IsControlledBy(far, other))
		assert.True(s, s.isGone(far))
	}},
}

func TestEachFailureHappensOnARealControlPlane(t *testing.T) {
	for _, f := range failures {
		t.Run(fmt.Sprint(f.fault, " ", f.hazard), func(t *testing.T) { f.confirm(newSite(t)) })
	}
}

func TestTheseAreAllTheFailuresReportedAndTheManualQuotesThem(t *testing.T) {
	err := childrentest.TestReconciler(t.Context(), childrentest.Scenario{
		Owner:  newOwner("shop", "vault"),
		Shrink: func(owner client.Object) { delete(owner.(*corev1.ConfigMap).Data, "extra") },
		New:    func(cached client.Client, _ client.Reader) reconcile.Reconciler { return reconciler{cached} },
	})
	require.Error(t, err)
	var want, got []string
	for _, f := range failures {
		want = append(want, fmt.Sprint(f.fault, " ", f.hazard))
	}
	for _, m := range regexp.MustCompile(`(?m)^ +(\d+)\. .* \((.*)\)$`).FindAllStringSubmatch(err.Error(), -1) {
		for hazard := range strings.SplitSeq(m[2], ", ") {
			got = append(got, m[1]+" "+hazard)
		}
	}
	assert.ElementsMatch(t, want, got, "%v", err)

	manual, readErr := os.ReadFile("../../../../docs/testing.md")
	require.NoError(t, readErr)
	quotes := regexp.MustCompile("(?s)```text\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	require.Len(t, quotes, 2)
	for _, quote := range quotes {
		assert.ErrorContains(t, err, quote[1])
	}
}

// The usual reconciler applies nothing, so this confirms the report's advice on an apply by itself.
func TestAnApplyCreatesAnOwnerThatHasGoneUnlessItHasTheUID(t *testing.T) {
	s := newSite(t)
	s.delete(s.owner, background)
	config := func() *corev1ac.ConfigMapApplyConfiguration {
		return corev1ac.ConfigMap(s.owner.Name, s.owner.Namespace)
	}
	require.Error(t, admin.Apply(t.Context(), config().WithUID(s.owner.UID), client.FieldOwner("me")))
	require.True(t, s.isGone(s.owner))
	require.NoError(t, admin.Apply(t.Context(), config(), client.FieldOwner("me")))
	require.False(t, s.isGone(s.owner))
}
