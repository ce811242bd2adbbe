package controlplane

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Kubectl runs the program that the variable KUBECTL names, as an administrator. It must succeed. Kubectl returns its output.
func Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	return runProgram(t, "KUBECTL", args)
}

// Helm does as Kubectl with the program that the variable HELM names.
func Helm(t testing.TB, args ...string) string {
	t.Helper()
	return runProgram(t, "HELM", args)
}

func runProgram(t testing.TB, variable string, args []string) string {
	t.Helper()
	path := os.Getenv(variable)
	require.NotEmpty(t, path, "set %s to the program's path, or run \"make test-cluster\", which installs it", variable)
	var stderr strings.Builder
	program := exec.CommandContext(t.Context(), path, args...)
	// With no other variable, none of the developer's settings or clusters is in reach.
	program.Env, program.Stderr = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + Kubeconfig()}, &stderr
	out, err := program.Output()
	require.NoError(t, err, "%s: %s", program, &stderr)
	return string(out)
}
