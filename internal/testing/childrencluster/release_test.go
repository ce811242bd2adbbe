package childrencluster

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

func TestDeletingAnOwnerTakesOneListForEachKindAndAtMostElevenRequests(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.run(o.childAway)
	owner := o.create("a")
	o.awaitIdle(owner)

	before := len(o.Requests())
	require.NoError(t, admin.Delete(t.Context(), owner))
	controlplane.AwaitGone(t, admin, owner, configMap(o.away, "a"))
	o.Stop()
	requests := o.Requests()[before:]
	assert.LessOrEqual(t, len(requests), 11, requests)
	assert.ElementsMatch(t, []string{
		"GET /api/v1/configmaps", "GET /api/v1/secrets", "GET /api/v1/services",
		"GET /apis/apps/v1/deployments", "GET /apis/apps/v1/statefulsets", "GET /apis/example.com/v1/widgets",
	}, inAllNamespaces(requests))
}

func TestAnOwnerIsReleasedWhileItsStatusIsWrittenFiftyTimesASecond(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.User = ""
	o.configure = func(_ manager.Manager, config *children.Config) error {
		config.Kinds = append(config.Kinds, &appsv1.DaemonSet{}, &batchv1.Job{}, &batchv1.CronJob{}, &corev1.PersistentVolumeClaim{})
		return nil
	}
	writeStatus := func(ctx context.Context) {
		status := fmt.Appendf(nil, `{"status":{"at":"%d"}}`, time.Now().UnixNano())
		_ = admin.Status().Patch(ctx, o.shop("a"), client.RawPatch(types.MergePatchType, status))
	}
	// On a busy machine the writer falls behind, so make sure that no list is faster than it.
	o.Refuse = func(request *http.Request) bool {
		if request.URL.Query().Has("labelSelector") {
			writeStatus(request.Context())
		}
		return false
	}
	o.run(o.childAway)
	owner := o.create("a")
	o.awaitIdle(owner)

	go wait.NonSlidingUntilWithContext(t.Context(), writeStatus, time.Second/50)
	require.NoError(t, admin.Delete(t.Context(), owner))
	start := time.Now()
	controlplane.AwaitGone(t, admin, owner, configMap(o.away, "a"))
	assert.Less(t, time.Since(start), 30*time.Second)
}

// inAllNamespaces returns the requests that name no namespace.
func inAllNamespaces(requests []string) []string {
	return slices.DeleteFunc(slices.Clone(requests), func(request string) bool { return strings.Contains(request, "/namespaces/") })
}
