//go:build cluster

package main

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

// release is the last commit whose children package knows nothing of Retain.
const release = "d30d184"

// releasedOperator builds this example, and kinship, as they were released. It uses today's go.mod, so that the
// Kubernetes libraries are not compiled again.
func releasedOperator(t *testing.T) *replica {
	if err := exec.CommandContext(t.Context(), "git", "cat-file", "-e", release).Run(); err != nil {
		t.Skipf("this needs a clone with the commit %s: %v", release, err)
	}
	root := t.TempDir()
	archive, dir := filepath.Join(root, "release.tar"), filepath.Join(root, "examples", "database")
	command(t, "git", "-C", "../..", "archive", "-o", archive, release)
	command(t, "tar", "-xf", archive, "-C", root)
	command(t, "cp", "go.mod", "go.sum", dir)
	return newReplica(t, buildOperator(t, dir), "the release", startProxy(t, func(*http.Request, int) {}))
}

func TestTheLastRelease(t *testing.T) {
	released := releasedOperator(t)

	t.Run("is upgraded with no write to a child", func(t *testing.T) {
		released.restart()
		f := createFamily(t)
		released.kill()

		o := startOperator(t)
		awaitReady(t, f.cache)
		for _, write := range o.Writes(f.cache.Namespace, f.secret.Namespace) {
			assert.True(t, strings.HasSuffix(write, "/caches/sessions/status"), write)
		}
	})

	// The release knows no claims, but it does prune Secrets.
	t.Run("prunes no retained child after a rollback", func(t *testing.T) {
		o := startOperator(t)
		live, late, unretained := createStateful(t, "Retain"), createStateful(t, "Retain"), createStateful(t, "Delete")
		var deleted []state
		for range controlplane.Policies {
			deleted = append(deleted, createStateful(t, "Retain"))
		}
		o.Stop()
		for i, cascade := range controlplane.Policies {
			require.NoError(t, admin.Delete(t.Context(), deleted[i].cache, client.PropagationPolicy(cascade)))
		}

		released.restart()
		for _, s := range []state{live, late} {
			editSpec(t, s.cache, `{"replicas":2}`)
			awaitReason(t, s.cache, "Synced", "")
		}
		require.NoError(t, admin.Delete(t.Context(), late.cache))
		deleted = append(deleted, late)
		for _, s := range deleted {
			controlplane.AwaitGone(t, admin, s.cache)
		}
		controlplane.AwaitGone(t, admin, unretained.password) // so only the record saves the others
		released.kill()

		startOperator(t)
		editSpec(t, live.cache, `{"replicas":1}`)
		assert.Equal(t, live.password.Data, awaitState(t, live.cache).password.Data)
		controlplane.AssertKept(t, admin, live.claim, live.password)
		for _, s := range deleted {
			s.assertComesBack(t)
		}

		// They are children again, and not merely left alone.
		for _, s := range append(deleted, live) {
			editSpec(t, s.cache, `{"volume":{"deletionPolicy":"Delete"}}`)
			require.NoError(t, admin.Delete(t.Context(), s.cache))
			controlplane.AwaitGone(t, admin, s.claim, s.password)
		}
	})
}
