//go:build cluster

package recipes

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// A chart's output has empty documents, nulls, and a namespace where none belongs.
const renderedChart = `---
# Source: web/templates/disabled.yaml
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: RELEASE
  namespace: RELEASE
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
spec:
  replicas: 0
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      nodeSelector:
      containers:
      - name: main
        image: registry.example/web:1
        resources: {}
        ports: [{containerPort: 8080}]
---
`

func TestRecipeManifestsAreAppliedAndPruned(t *testing.T) {
	t.Parallel()
	const verbs = "get;list;watch;create;patch;delete" // as for any kind of child
	r := newRecipe(t, markersIn(t, "reconciler.go"), may(verbs, "apps", "deployments"), may(verbs, rbacv1.GroupName, "clusterroles"))
	r.start(func(ctx context.Context, owner shop) (ctrl.Result, error) {
		want, err := fromManifests(r.Client, owner.GetNamespace(), specOf(owner, "manifests"))
		if err != nil && owner.GetDeletionTimestamp().IsZero() {
			return ctrl.Result{}, err
		}
		_, err = r.children.Sync(ctx, owner, want...)
		return ctrl.Result{}, err
	}, func(_ ctrl.Manager, config *children.Config) {
		config.Kinds = []client.Object{&corev1.ConfigMap{}, &appsv1.Deployment{}, &rbacv1.ClusterRole{}}
	})
	chart := strings.ReplaceAll(renderedChart, "RELEASE", r.home)
	owner := r.createOwner("web", strs{"manifests": chart + "{apiVersion: v1, kind: ConfigMap, metadata: {name: web, namespace: " + r.away + "}}"})
	render := func(manifests, errorText string) {
		t.Helper()
		patch := client.MergeFrom(owner.DeepCopy())
		owner.Object["spec"] = map[string]any{"manifests": manifests}
		require.NoError(t, admin.Patch(t.Context(), owner, patch))
		r.awaitGeneration(owner, errorText)
	}
	config := controlplane.Await(t, admin, configMapAt(r.away, "web"))
	role := controlplane.Await(t, admin, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: r.home}})
	server := controlplane.Await(t, admin, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: r.home, Name: "web"}})
	assert.True(t, metav1.IsControlledBy(server, owner))

	t.Log("An object that leaves the manifests is pruned, and the others then cost no write.")
	render(strings.ReplaceAll(chart, "\n", "\r\n"), "")
	controlplane.AwaitGone(t, admin, config)
	before := len(r.Writes())
	render(chart, "")
	assert.NotRegexp(t, "/deployments/|/clusterroles/", strings.Join(r.Writes()[before:], "\n"))

	t.Log("Manifests that can't be used delete nothing, and don't hold up the owner's deletion.")
	render("{apiVersion: v1, kind: Secret, metadata: {name: web}}", "Config.Kinds")
	render("{apiVersion: v1, kind: Typo, metadata: {name: web}}", "Typo")
	render("kind: [", "yaml")
	controlplane.AssertKept(t, admin, role, server)
	require.NoError(t, admin.Delete(t.Context(), owner))
	controlplane.AwaitGone(t, admin, owner, role)
}
