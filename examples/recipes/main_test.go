//go:build cluster

package recipes

import (
	"flag"
	"log"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

var (
	adminConfig *rest.Config
	admin       client.Client

	configMap = corev1.SchemeGroupVersion.WithKind("ConfigMap")
	widget    = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}
	fleet     = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Fleet"}
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so the default of one for each core is too few.
	if err := flag.Set("test.parallel", "16"); err != nil {
		log.Fatal(err)
	}
	controlplane.Run(m, func(c *rest.Config) (err error) {
		adminConfig = c
		if _, err = envtest.InstallCRDs(c, envtest.CRDInstallOptions{Paths: []string{"testdata/crds.yaml", tutorialCRD}, ErrorIfPathMissing: true}); err == nil {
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

// must is for calls that can't fail on a test's own constants.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type strs = map[string]string

func configMapAt(namespace, name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func byApply(namespace, name string, data strs) children.Child {
	return children.Apply(corev1ac.ConfigMap(name, namespace).WithData(data))
}
