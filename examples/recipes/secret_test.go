//go:build cluster

package recipes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

func TestRecipeAUsersSecretStaysWhileAnOwnerUsesIt(t *testing.T) {
	t.Parallel()
	r := newRecipe(t, markersIn(t, "secret.go"))
	start := func() { r.Start(t, adminConfig, r.options, addSecretGuard) }
	create := func(name string) *corev1.Secret {
		return controlplane.Create(t, admin, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.home, Name: name}})
	}
	awaitHeld := func(secret *corev1.Secret, held bool) {
		t.Helper()
		controlplane.Await(t, admin, secret, func(c *assert.CollectT, now *corev1.Secret) { assert.Equal(c, held, secretInUse.In(now)) })
	}
	start()
	old, next, unused := create("old"), create("next"), create("unused")
	web, cart := r.createOwner("web", strs{"secretName": "old"}), r.createOwner("cart", strs{"secretName": "old"})
	awaitHeld(old, true)

	t.Log("A deleted Secret stays until the last owner stops using it.")
	require.NoError(t, admin.Delete(t.Context(), old))
	controlplane.Patch(t, admin, web, `{"spec":{"secretName":"next"}}`)
	awaitHeld(next, true)
	awaitHeld(old, true)
	require.NoError(t, admin.Delete(t.Context(), cart))
	controlplane.AwaitGone(t, admin, old)

	t.Log("An owner that goes while the controller is down leaves no finalizer behind.")
	r.Stop()
	require.NoError(t, admin.Delete(t.Context(), web))
	start()
	awaitHeld(next, false)
	controlplane.AssertUntouched(t, admin, unused)
}
