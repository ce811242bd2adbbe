package controlplane

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// The API servers belong to the tests' parent process. A test asks it to stop or start one with a signal, and gets the
// same signal back when that is done.
const (
	restartSignal = syscall.SIGUSR1 // restarts the first
	toggleSignal  = syscall.SIGUSR2 // starts or stops the second
)

// RestartAPIServer stops the API server, starts it again at the same address, and waits until it is healthy. Other
// clients, such as the garbage collector, can take half a minute more to reconnect.
func RestartAPIServer(t testing.TB) {
	t.Helper()
	ask(t, restartSignal)
}

func ask(t testing.TB, request syscall.Signal) {
	t.Helper()
	parent := os.Getppid()
	require.NotEmpty(t, os.Getenv(variable(parent)), "TestMain must call controlplane.Run")
	answered := make(chan os.Signal, 1)
	signal.Notify(answered, request)
	defer signal.Stop(answered)
	require.NoError(t, syscall.Kill(parent, request))
	<-answered // if the parent fails, it ends this process
}

func runAndServe(tests *exec.Cmd, handlers map[os.Signal]func() error) error {
	asked, done := make(chan os.Signal, len(handlers)), make(chan error, 1)
	signal.Notify(asked, slices.Collect(maps.Keys(handlers))...)
	defer signal.Stop(asked)
	if err := tests.Start(); err != nil {
		return err
	}
	go func() { done <- tests.Wait() }()
	for {
		select {
		case err := <-done:
			return err
		case request := <-asked:
			if err := errors.Join(handlers[request](), tests.Process.Signal(request)); err != nil {
				return errors.Join(err, tests.Process.Kill(), <-done)
			}
		}
	}
}
