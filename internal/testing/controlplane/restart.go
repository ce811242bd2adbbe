package controlplane

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// The API server belongs to the tests' parent process. A test asks it for a restart with this signal, and gets the
// same signal back when the restart is over.
const restartSignal = syscall.SIGUSR1

// RestartAPIServer stops the API server, starts it again at the same address, and waits until it is healthy. Other
// clients, such as the garbage collector, can take half a minute more to reconnect.
func RestartAPIServer(t *testing.T) {
	t.Helper()
	parent := os.Getppid()
	require.NotEmpty(t, os.Getenv(variable(parent)), "TestMain must call controlplane.Run")
	restarted := make(chan os.Signal, 1)
	signal.Notify(restarted, restartSignal)
	defer signal.Stop(restarted)
	require.NoError(t, syscall.Kill(parent, restartSignal))
	<-restarted // if the restart fails, the parent ends this process
}

// restartable has server keep its certificates in dir, and stop without waiting a minute for open watches.
func restartable(server *envtest.APIServer, dir string) *envtest.APIServer {
	server.CertDir = dir
	server.Configure().Set("shutdown-send-retry-after", "true")
	return server
}

func runAndServeRestarts(tests *exec.Cmd, server *envtest.APIServer) error {
	asked, done := make(chan os.Signal, 1), make(chan error, 1)
	signal.Notify(asked, restartSignal)
	defer signal.Stop(asked)
	if err := tests.Start(); err != nil {
		return err
	}
	go func() { done <- tests.Wait() }()
	for {
		select {
		case err := <-done:
			return err
		case <-asked:
			if err := errors.Join(server.Stop(), server.Start(), tests.Process.Signal(restartSignal)); err != nil {
				return errors.Join(err, tests.Process.Kill(), <-done)
			}
		}
	}
}
