package controlplane

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// AtLeast reports whether the server is the given release, such as "1.34", or a later one.
func AtLeast(t *testing.T, config *rest.Config, release string) bool {
	t.Helper()
	info, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerVersion()
	require.NoError(t, err)
	return version.MustParseGeneric(info.GitVersion).AtLeast(version.MustParseGeneric(release))
}

// featureGates returns the gates that turn on the kinds that are off by default.
// An API server refuses to start with a gate that it doesn't know.
func featureGates(apiServer string) (string, error) {
	out, err := exec.Command(apiServer, "--version").Output()
	if err != nil {
		return "", fmt.Errorf("%s --version: %w", apiServer, err)
	}
	release, err := version.ParseGeneric(strings.TrimPrefix(strings.TrimSpace(string(out)), "Kubernetes "))
	if err != nil {
		return "", fmt.Errorf("%s --version: %w", apiServer, err)
	}
	if release.LessThan(version.MajorMinor(1, 31)) {
		return "ClusterTrustBundle=true", nil
	}
	return "ClusterTrustBundle=true,CoordinatedLeaderElection=true", nil
}
