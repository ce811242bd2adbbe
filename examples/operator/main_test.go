//go:build cluster

package main

import (
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

var (
	adminConfig *rest.Config
	admin       client.Client
)

func TestMain(m *testing.M) {
	controlplane.Run(m, func(config *rest.Config) (err error) {
		adminConfig = config
		if _, err := envtest.InstallCRDs(config, envtest.CRDInstallOptions{Paths: []string{"config/crd.yaml"}, ErrorIfPathMissing: true}); err != nil {
			return err
		}
		if admin, err = client.New(config, client.Options{}); err != nil {
			return err
		}
		return controlplane.CreateAll(admin, "config/rbac.yaml")
	})
}

// newOperator returns an operator with only the permissions of config/rbac.yaml.
func newOperator() *controlplane.Operator {
	return &controlplane.Operator{User: "system:serviceaccount:kinship-operator:operator"}
}

func expectEvent(t *testing.T, obj client.Object, reason, note string) {
	t.Helper()
	controlplane.AwaitEvent(t, admin, obj, reason, note)
}
