package childrencluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

func TestRecipeASiblingWithRetainFalseWaitsInAForegroundDelete(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.run(func(shop) []children.Child {
		return []children.Child{
			byApply(o.home, "ordinary", nil),
			byApply(o.home, "credentials", nil),
			byApply(o.home, "bucket", nil, children.DeleteFirst()),
		}
	})
	owner := o.create("web")
	bucket, credentials := controlplane.Await(t, admin, configMap(o.home, "bucket")), controlplane.Await(t, admin, configMap(o.home, "credentials"))
	controlplane.Patch(t, admin, bucket, `{"metadata":{"finalizers":["example.com/empty-bucket"]}}`)

	require.NoError(t, admin.Delete(t.Context(), owner, client.PropagationPolicy(metav1.DeletePropagationForeground)))
	controlplane.AwaitGone(t, admin, configMap(o.home, "ordinary"))
	controlplane.Await(t, admin, bucket, func(c *assert.CollectT, now *corev1.ConfigMap) { assert.NotNil(c, now.DeletionTimestamp) })
	controlplane.AssertKept(t, admin, credentials)

	controlplane.Patch(t, admin, bucket, `{"metadata":{"finalizers":null}}`)
	controlplane.AwaitGone(t, admin, credentials, owner)
}
