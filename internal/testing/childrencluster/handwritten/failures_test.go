package handwritten

import (
	"context"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children/childrentest"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

const background = metav1.DeletePropagationBackground

// failures has each failure that TestReconciler reports, and the same thing done on the real control plane.
var failures = []struct {
	hazard  childrentest.Hazard
	problem string
	confirm func(site)
}{
	{childrentest.TakenName, "is somebody else's, and was changed", func(s site) {
		theirs := s.usersSecret("near")
		s.reconcile()
		assert.Equal(s, theirs.UID, s.child("near").UID)
		assert.NotContains(s, s.child("near").Data, "password")
	}},
	{childrentest.CopiedChild, "is somebody else's, and was deleted", func(s site) {
		s.reconcile()
		copied := s.child("near")
		copied.Name, copied.UID, copied.ResourceVersion = "users-copy", "", ""
		controlplane.Create(s.T, admin, copied)
		s.reconcile()
		assert.True(s, s.isGone(copied))
	}},
	{childrentest.OrphanDelete, "is orphaned, and was deleted", func(s site) {
		s.reconcile()
		near, far := s.child("near"), s.child("far")
		s.delete(s.owner, metav1.DeletePropagationOrphan)
		_ = s.pass(admin) // its last write may conflict with the collector's
		assert.True(s, s.isGone(near))
		assert.True(s, s.isGone(far))
	}},
	{childrentest.LaggingCache, "is not wanted, and is never deleted", func(s site) {
		stale := s.freeze(false)
		require.NoError(s, s.pass(stale))
		s.delete(s.owner, background)
		require.NoError(s, s.pass(stale))
		s.requireLeaked()
	}},
	{childrentest.LaggingCache, "is somebody else's, and was deleted", func(s site) {
		s.reconcile()
		s.edit(`{"data":{"extra":null}}`)
		stale := s.freeze(true)
		s.delete(s.child("extra"), background)
		theirs := s.usersSecret("extra")
		require.NoError(s, s.pass(stale))
		assert.True(s, s.isGone(theirs))
	}},
	{childrentest.RewoundCache, "is wanted, and was deleted", func(s site) {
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
	{childrentest.RewoundCache, "is not wanted, and is never deleted", func(s site) {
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
	{childrentest.ConcurrentWrite, "is somebody else's, and was deleted", func(s site) {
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
		t.Run(string(f.hazard)+": "+f.problem, func(t *testing.T) { f.confirm(newSite(t)) })
	}
}

// requireFailures checks that pattern finds exactly the failures in text. Its groups are the hazard and the problem.
func requireFailures(t *testing.T, pattern, text string) {
	t.Helper()
	var want, got []string
	for _, f := range failures {
		want = append(want, string(f.hazard)+": "+f.problem)
	}
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		got = append(got, m[1]+": "+m[2])
	}
	require.ElementsMatch(t, want, got, text)
}

func TestTheseAreAllTheFailuresReported(t *testing.T) {
	err := childrentest.TestReconciler(t.Context(), childrentest.Scenario{
		Owner:  newOwner("shop", "vault"),
		Shrink: func(owner client.Object) { delete(owner.(*corev1.ConfigMap).Data, "extra") },
		New:    func(cached client.Client, _ client.Reader) reconcile.Reconciler { return reconciler{cached} },
	})
	require.Error(t, err)
	requireFailures(t, `(?m)^(\S+): \S+ (.*)$`, err.Error())
}

func TestTheManualListsTheseFailures(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/testing.md")
	require.NoError(t, err)
	requireFailures(t, "(?m)^\\| `(\\w+)` \\| (is .*?) \\|", string(manual))
}
