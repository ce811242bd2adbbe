//go:build cluster

package recipes

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kinship/kinship/internal/testing/controlplane"
	"github.com/kinship/kinship/names"
)

// The tutorial's test is here, and not beside it, to share a control plane with the recipes'.

const (
	tutorialDir = "../tutorial"
	tutorialCRD = tutorialDir + "/config/crd.yaml"
)

// tutorialKubeconfig returns a kubeconfig file whose user has only what the tutorial's RBAC markers grant.
func tutorialKubeconfig(t *testing.T) string {
	user := userWith(t, adminConfig, markersIn(t, "../../docs/tutorial.md")).Impersonate.UserName
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "test",
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: adminConfig.Host, CertificateAuthorityData: adminConfig.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{
			"test": {ClientCertificateData: adminConfig.CertData, ClientKeyData: adminConfig.KeyData, Impersonate: user},
		},
	}, path))
	return path
}

// buildTutorial copies the tutorial into a module of its own, as a reader would, and builds it there. That module
// has the requirements of children, so this also shows that the tutorial works on the oldest controller-runtime.
func buildTutorial(t *testing.T) (binary string) {
	const kinship, module = "github.com/kinship/kinship", "example.com/web"
	project, root := t.TempDir(), must(filepath.Abs("../.."))
	paste := func(from, to string) {
		text, err := os.ReadFile(from)
		require.NoError(t, err)
		to = filepath.Join(project, to)
		require.NoError(t, os.MkdirAll(filepath.Dir(to), 0o700))
		require.NoError(t, os.WriteFile(to, bytes.ReplaceAll(text, []byte(kinship+"/examples/tutorial"), []byte(module)), 0o600))
	}
	for _, pattern := range []string{"api/v1/*.go", "internal/controller/*.go", "cmd/*.go"} {
		for _, name := range must(fs.Glob(os.DirFS(tutorialDir), pattern)) {
			paste(filepath.Join(tutorialDir, name), name)
		}
	}
	paste(filepath.Join(root, "children/go.mod"), "go.mod")
	paste(filepath.Join(root, "children/go.sum"), "go.sum")

	binary = filepath.Join(project, "manager")
	for _, args := range [][]string{
		{"mod", "edit", "-module", module, "-replace", kinship + "=" + root,
			"-require", kinship + "/children@v0.0.0", "-replace", kinship + "/children=" + filepath.Join(root, "children")},
		{"build", "-ldflags=-s", "-o", binary, "./cmd"},
	} {
		command := exec.CommandContext(t.Context(), "go", args...)
		command.Dir = project
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	return binary
}

func startTutorial(t *testing.T) {
	var log bytes.Buffer
	operator := exec.CommandContext(t.Context(), buildTutorial(t), "-kubeconfig", tutorialKubeconfig(t))
	operator.Stderr = &log
	require.NoError(t, operator.Start())
	t.Cleanup(func() {
		_ = operator.Wait() // the test's context has killed it
		if t.Failed() {
			t.Log(log.String())
		}
	})
}

func TestTheTutorialsOperator(t *testing.T) {
	t.Parallel()
	startTutorial(t)

	web := metav1.ObjectMeta{Namespace: controlplane.Namespace(t, admin), Name: "web"}
	app := object(schema.GroupVersionKind{Group: "web.example.com", Version: "v1", Kind: "App"}, web.Namespace, web.Name)
	name, err := names.Subdomain.Child(names.IDOf(app.GroupVersionKind().GroupKind(), app), "cert")
	require.NoError(t, err)
	cert := configMapAt(controlplane.Namespace(t, admin), name)
	users := controlplane.Create(t, admin, configMapAt(controlplane.Namespace(t, admin), name))
	awaitCert := func(want string) {
		t.Helper()
		controlplane.Await(t, admin, cert, func(c *assert.CollectT, now *corev1.ConfigMap) { assert.Equal(c, strs{"tls.crt": want}, now.Data) })
	}
	awaitSynced := func(status, reason string) {
		t.Helper()
		controlplane.Await(t, admin, app, func(c *assert.CollectT, now *unstructured.Unstructured) {
			conditions, _, _ := unstructured.NestedSlice(now.Object, "status", "conditions")
			require.Len(c, conditions, 1)
			assert.Subset(c, conditions[0], map[string]any{"type": "Synced", "status": status, "reason": reason, "observedGeneration": now.GetGeneration()})
		})
	}

	t.Log("The children appear, and a user's object at a child's name gets an Event.")
	secret := controlplane.Create(t, admin, &corev1.Secret{ObjectMeta: web, StringData: strs{"tls.crt": "first", "tls.key": "private"}})
	app.Object["spec"] = map[string]any{"image": "registry.example/web:1", "clients": []any{cert.Namespace, users.Namespace}}
	controlplane.Create(t, admin, app)
	awaitCert("first")
	assert.True(t, metav1.IsControlledBy(controlplane.Await(t, admin, &appsv1.Deployment{ObjectMeta: web}), app))
	controlplane.AwaitEvent(t, admin, app, "Conflict", users.Namespace)
	awaitSynced("False", "Conflict")

	t.Log("The status recovers when the App no longer wants that name.")
	controlplane.Patch(t, admin, app, `{"spec":{"clients":["`+cert.Namespace+`"]}}`)
	awaitSynced("True", "Synced")

	t.Log("The certificate follows the Secret, and comes back if it is deleted.")
	controlplane.Patch(t, admin, secret, `{"stringData":{"tls.crt":"second"}}`)
	awaitCert("second")
	require.NoError(t, admin.Delete(t.Context(), cert))
	awaitCert("second")

	t.Log("Deletion finishes although the Secret went first.")
	require.NoError(t, admin.Delete(t.Context(), secret))
	require.NoError(t, admin.Delete(t.Context(), app))
	controlplane.AwaitGone(t, admin, app, cert)
	controlplane.AssertUntouched(t, admin, users)
}
