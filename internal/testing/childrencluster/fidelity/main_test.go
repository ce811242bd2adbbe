package fidelity

import (
	"context"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

var (
	config      *rest.Config
	admin       client.Client
	definitions []client.Object // of Widget and Fleet

	configMap   = schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}
	budget      = schema.GroupVersionKind{Group: "policy", Version: "v1", Kind: "PodDisruptionBudget"}
	clusterRole = schema.GroupVersionKind{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "ClusterRole"}
	widget      = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"} // has a status subresource
	fleet       = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Fleet"}  // cluster-scoped
)

func TestMain(m *testing.M) {
	controlplane.Run(m, func(c *rest.Config) error {
		config = rest.CopyConfig(c)
		config.UserAgent = "childrentest" // so that both sides have the same default field manager
		crds, err := envtest.InstallCRDs(c, envtest.CRDInstallOptions{Paths: []string{"testdata/crds.yaml"}, ErrorIfPathMissing: true})
		if err != nil {
			return err
		}
		for _, crd := range crds {
			u := &unstructured.Unstructured{Object: must(runtime.DefaultUnstructuredConverter.ToUnstructured(crd))}
			u.SetAPIVersion("apiextensions.k8s.io/v1")
			u.SetKind("CustomResourceDefinition")
			definitions = append(definitions, u)
		}
		admin, err = client.New(config, client.Options{})
		return err
	})
}

// A slot is a place for an object.
type slot struct {
	kind            schema.GroupVersionKind
	namespace, name string
}

func (s slot) String() string { return s.kind.Kind + " " + s.namespace + "/" + s.name }

func (s slot) object() *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(s.kind)
	u.SetNamespace(s.namespace)
	u.SetName(s.name)
	return u
}

// get returns the object in s, or nil if there is none.
func (s slot) get(ctx context.Context, c client.Client) (*unstructured.Unstructured, error) {
	u := s.object()
	if err := c.Get(ctx, client.ObjectKeyFromObject(u), u); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return u, nil
}

// must is for calls that can't fail on a test's own values.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
