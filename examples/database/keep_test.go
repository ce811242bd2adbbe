//go:build cluster

package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// The operator's own Apply children can always be rendered, so this test gives its Set another list.
func TestAnAppliedChildThatCannotBeRenderedIsKept(t *testing.T) {
	o := startOperator(t)
	f := createFamily(t)
	o.Stop()
	config := rest.CopyConfig(adminConfig)
	config.Impersonate.UserName = operatorUser
	c, err := client.New(config, client.Options{Scheme: admin.Scheme()})
	require.NoError(t, err)
	r, err := newReconciler(c, c, nil)
	require.NoError(t, err)
	sync := func(collect *assert.CollectT) {
		cache := controlplane.Await(t, admin, f.cache)
		_, err := r.children.Sync(t.Context(), cache,
			children.Keep(&corev1.Service{ObjectMeta: f.service.ObjectMeta}), children.Keep(&corev1.Secret{ObjectMeta: f.secret.ObjectMeta}))
		require.NoError(collect, err)
	}

	controlplane.Eventually(t, sync)
	controlplane.AwaitGone(t, admin, f.pods, f.config, f.budget)
	controlplane.AssertUntouched(t, admin, f.service, f.secret)

	require.NoError(t, admin.Delete(t.Context(), f.cache))
	controlplane.Eventually(t, sync)
	controlplane.AwaitGone(t, admin, f.cache, f.service, f.secret)
}
