package controlplane

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const secondFolder = "second"

// Cluster is a second control plane, whose API server a test can stop.
type Cluster struct {
	// Config and Client are an administrator's.
	Config *rest.Config
	Client client.Client

	inUse   sync.Mutex
	serving bool
}

var second Cluster

// Second returns the second control plane, running. The first call starts it, and
// it keeps its objects from test to test. Another call waits until t has ended.
func Second(t testing.TB) *Cluster {
	t.Helper()
	second.inUse.Lock()
	t.Cleanup(second.inUse.Unlock)
	second.Start(t)
	require.NoError(t, connect(filepath.Join(os.Getenv(variable(os.Getppid())), secondFolder), func(config *rest.Config) (err error) {
		second.Config = config
		second.Client, err = client.New(config, client.Options{})
		return err
	}))
	return &second
}

// Start starts the API server, unless it runs, and waits until it is healthy.
func (c *Cluster) Start(t testing.TB) { c.setServing(t, true) }

// Stop stops the API server, so that connections to it are refused.
func (c *Cluster) Stop(t testing.TB) { c.setServing(t, false) }

func (c *Cluster) setServing(t testing.TB, serving bool) {
	if c.serving != serving {
		require.NoError(t, ask(toggleSignal))
		c.serving = serving
	}
}
