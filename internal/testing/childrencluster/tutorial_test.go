package childrencluster

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kinship/kinship/internal/testing/controlplane"
	"github.com/kinship/kinship/names"
)

const tutorialDir = "../../../children/internal/tutorial"

// tutorialKubeconfig returns a kubeconfig file whose user has only what the tutorial's RBAC markers grant.
func tutorialKubeconfig(t *testing.T) string {
	source, err := os.ReadFile(filepath.Join(tutorialDir, "app_controller.go"))
	require.NoError(t, err)
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{GenerateName: "tutorial-"}}
	for _, m := range regexp.MustCompile(`\+kubebuilder:rbac:groups="?(.*?)"?,resources=(.*),verbs=(\S*)`).FindAllStringSubmatch(string(source), -1) {
		role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: m[1:2], Resources: m[2:3], Verbs: strings.Split(m[3], ";")})
	}
	user := controlplane.Create(t, admin, role).Name
	controlplane.Create(t, admin, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: user},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	})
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

// startTutorial builds the program in the children module, and so with the oldest controller-runtime.
func startTutorial(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "tutorial")
	output, err := exec.CommandContext(t.Context(), "go", "build", "-C", tutorialDir, "-ldflags=-s", "-o", binary).CombinedOutput()
	require.NoError(t, err, "%s", output)

	var log bytes.Buffer
	operator := exec.CommandContext(t.Context(), binary, "-kubeconfig", tutorialKubeconfig(t))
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
	// Admission takes up to 30 seconds to learn of a kind, so install it before waiting for the other tests.
	_, err := envtest.InstallCRDs(adminConfig, envtest.CRDInstallOptions{Paths: []string{tutorialDir}, ErrorIfPathMissing: true})
	require.NoError(t, err)
	t.Parallel()
	startTutorial(t)

	web := metav1.ObjectMeta{Namespace: controlplane.Namespace(t, admin), Name: "web"}
	app := custom("App", web.Namespace, web.Name)
	app.SetAPIVersion("web.example.com/v1")
	name, err := names.Subdomain.Child(names.IDOf(app.GroupVersionKind().GroupKind(), app), "cert")
	require.NoError(t, err)
	cert := configMap(controlplane.Namespace(t, admin), name)
	users := controlplane.Create(t, admin, configMap(controlplane.Namespace(t, admin), name))
	awaitCert := func(want string) {
		t.Helper()
		controlplane.Await(t, admin, cert, func(c *assert.CollectT, now *corev1.ConfigMap) { assert.Equal(c, strs{"tls.crt": want}, now.Data) })
	}

	t.Log("The children appear, and a user's object at a child's name gets an Event.")
	secret := controlplane.Create(t, admin, &corev1.Secret{ObjectMeta: web, StringData: strs{"tls.crt": "first", "tls.key": "private"}})
	app.Object["spec"] = map[string]any{"image": "registry.example/web:1", "clients": []any{cert.Namespace, users.Namespace}}
	controlplane.Create(t, admin, app)
	awaitCert("first")
	assert.True(t, metav1.IsControlledBy(controlplane.Await(t, admin, &appsv1.Deployment{ObjectMeta: web}), app))
	controlplane.AwaitEvent(t, admin, app, "Conflict", users.Namespace)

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
