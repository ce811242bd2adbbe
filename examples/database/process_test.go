//go:build cluster

package main

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

// This file runs the operator's processes, and watches what they send.

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// startProxy returns the URL of a proxy that passes a replica's requests to the API server as operatorUser. It calls
// before with each request, and after with each response.
func startProxy(t *testing.T, before func(*http.Request), after func(*http.Response)) string {
	config := rest.CopyConfig(adminConfig)
	config.Impersonate.UserName = operatorUser
	transport, err := rest.TransportFor(config)
	require.NoError(t, err)
	server, err := url.Parse(config.Host)
	require.NoError(t, err)

	p := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(server); before(r.Out) },
		Transport: transport,
		ErrorLog:  log.New(io.Discard, "", 0),
		// A server that is down gives no HTTP status.
		ErrorHandler:   func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ModifyResponse: func(response *http.Response) error { after(response); return nil },
	})
	t.Cleanup(p.Close)
	return p.URL
}

// A replica is one process of the operator at a time.
type replica struct {
	t                        *testing.T
	binary, name, kubeconfig string
	process                  *exec.Cmd
	output                   *lockedBuffer
}

func newReplica(t *testing.T, binary, name, server string) *replica {
	r := &replica{t: t, binary: binary, name: name, kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	require.NoError(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"chaos": {Server: server}},
		Contexts:       map[string]*clientcmdapi.Context{"chaos": {Cluster: "chaos"}},
		CurrentContext: "chaos",
	}, r.kubeconfig))
	t.Cleanup(r.kill)
	return r
}

func (r *replica) kill() {
	if r.process == nil {
		return
	}
	_ = r.process.Process.Kill()
	_ = r.process.Wait()
	assert.False(r.t, r.process.ProcessState.Exited(), "%s ended by itself:\n%s", r.name, r.output)
	assert.NotContains(r.t, r.output.String(), "Observed a panic")
	r.process = nil
}

func (r *replica) restart() {
	r.kill()
	// The output is a pipe, so if the test is killed, the replica dies when it logs that the proxy has gone.
	process, output := exec.Command(r.binary, "-kubeconfig", r.kubeconfig), &lockedBuffer{}
	process.Stderr = output
	require.NoError(r.t, process.Start())
	r.process, r.output = process, output
}

func (r *replica) isWorking() bool {
	return strings.Contains(r.output.String(), "Starting workers")
}

func (r *replica) awaitWorking() {
	controlplane.Eventually(r.t, func(c *assert.CollectT) { assert.True(c, r.isWorking(), r.output) })
}
