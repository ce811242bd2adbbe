package conformance

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

var (
	config *rest.Config
	admin  client.Client

	configMap = corev1.SchemeGroupVersion.WithKind("ConfigMap")
	widget    = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}
	fleet     = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Fleet"}
)

func TestMain(m *testing.M) {
	controlplane.Run(m, func(c *rest.Config) (err error) {
		config = c
		if _, err = envtest.InstallCRDs(c, envtest.CRDInstallOptions{Paths: []string{"testdata/crds.yaml"}, ErrorIfPathMissing: true}); err == nil {
			admin, err = client.New(c, client.Options{})
		}
		return err
	})
}

func object(kind schema.GroupVersionKind, namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

func create[T client.Object](t *testing.T, obj T) T {
	t.Helper()
	return controlplane.Create(t, admin, obj)
}

func read(t *testing.T, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	fresh := object(obj.GroupVersionKind(), obj.GetNamespace(), obj.GetName())
	return fresh, admin.Get(t.Context(), client.ObjectKeyFromObject(obj), fresh)
}

func mustRead(t *testing.T, obj *unstructured.Unstructured) *unstructured.Unstructured {
	t.Helper()
	fresh, err := read(t, obj)
	require.NoError(t, err)
	return fresh
}

func awaitGone(t *testing.T, objs ...*unstructured.Unstructured) {
	t.Helper()
	controlplane.Eventually(t, func(c *assert.CollectT) {
		for _, obj := range objs {
			_, err := read(t, obj)
			assert.True(c, apierrors.IsNotFound(err), obj.GetName())
		}
	})
}

// must is for calls that can't fail on a test's own constants.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// userWith returns the config of a new user who may do only what the rules
// allow in namespace. A rule reads "verb,verb core-resource".
func userWith(t *testing.T, namespace string, rules ...string) *rest.Config {
	role := &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "user-"}}
	for _, rule := range append(rules, "list limitranges") {
		verbs, resource, _ := strings.Cut(rule, " ")
		role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: []string{""}, Verbs: strings.Split(verbs, ","), Resources: []string{resource}})
	}
	name := create(t, role).Name
	create(t, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: name}},
	})
	user := rest.CopyConfig(config)
	user.Impersonate.UserName = name
	c := must(client.New(user, client.Options{}))
	// The authorizer learns of the role a moment later.
	controlplane.Eventually(t, func(collect *assert.CollectT) {
		assert.NoError(collect, c.List(t.Context(), &corev1.LimitRangeList{}, client.InNamespace(namespace)))
	})
	return user
}
