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

// The control planes belong to the tests' parent process. A test asks it to stop or start a program with a signal, and
// gets the same signal back when that is done.
const (
	controllersSignal = syscall.SIGALRM // starts the first one's controllers
	restartSignal     = syscall.SIGUSR1 // restarts the first one's API server
	toggleSignal      = syscall.SIGUSR2 // starts or stops the second one's
)

// RestartAPIServer stops the API server, starts it again at the same address, and waits until it is healthy. Other
// clients, such as the garbage collector, can take half a minute more to reconnect.
func RestartAPIServer(t testing.TB) {
	t.Helper()
	require.NoError(t, ask(restartSignal))
}

func ask(request syscall.Signal) error {
	parent := os.Getppid()
	if os.Getenv(variable(parent)) == "" {
		return errors.New("TestMain must call controlplane.Run")
	}
	answered := make(chan os.Signal, 1)
	signal.Notify(answered, request)
	defer signal.Stop(answered)
	if err := syscall.Kill(parent, request); err != nil {
		return err
	}
	<-answered // if the parent fails, it ends this process
	return nil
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
