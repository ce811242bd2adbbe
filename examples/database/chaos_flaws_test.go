//go:build cluster

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file gives the operator the mistakes that its author might make. An annotation on a Database switches one on.

// These are as in testdata/flaws.go.
const (
	flawKey       = "example.com/flaw"
	forgetsRetain = "forgets Retain"
	failsBuild    = "fails a build" // and calls Sync with no children
)

// buildFlawedOperator builds this example with two calls redirected to testdata/flaws.go. It does so through an
// overlay, so that the code which people copy needs no hooks.
func buildFlawedOperator(t *testing.T) string {
	source, err := os.ReadFile("reconciler.go")
	require.NoError(t, err)
	flawed := string(source)
	calls := map[string]string{"children.Retain()": "flawedRetain(db)", "r.children.Sync(": "flawedSync(r.children, "}
	for _, call := range slices.Sorted(maps.Keys(calls)) {
		require.Contains(t, flawed, call)
		flawed = strings.ReplaceAll(flawed, call, calls[call])
	}
	dir := t.TempDir()
	write := func(name string, data []byte) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		return filepath.Join(dir, name)
	}
	overlay, err := json.Marshal(map[string]map[string]string{
		"Replace": {"reconciler.go": write("reconciler.go", []byte(flawed)), "flaws.go": "testdata/flaws.go"},
	})
	require.NoError(t, err)
	binary := filepath.Join(dir, "database")
	output, err := exec.CommandContext(t.Context(), "go", "build", "-overlay", write("overlay.json", overlay), "-o", binary, ".").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return binary
}

// setFlaw changes how the operator treats a Database. An empty flaw mends it.
func (c *chaos) setFlaw(t *tenant, flaw string) {
	if t.db.Annotations[flawKey] == flaw {
		return
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, flawKey, flaw)
	require.NoError(c.t, admin.Patch(c.t.Context(), t.key.blank(), client.RawPatch(types.MergePatchType, patch)))
	if flaw == "" {
		c.note("the operator is mended", t.key)
		return
	}
	t.forgot = t.forgot || flaw == forgetsRetain
	c.note("the operator "+flaw, t.key)
}

func (c *chaos) mendFlaws() {
	for _, t := range c.tenants {
		if t.isLive() {
			c.setFlaw(t, "")
		}
	}
}
