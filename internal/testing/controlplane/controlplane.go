// Package controlplane runs a package's tests against their own etcd,
// kube-apiserver and kube-controller-manager on 127.0.0.1.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Run is a TestMain. It calls setUp with an administrator's config, starts the controllers, and runs the tests.
// The garbage collector looks for new kinds at its start and then every 30 seconds, so setUp should install the CRDs.
//
// The tests run in a child process, so that this one lives to stop the control
// plane even if they panic or time out.
//
// A package that also has unit tests puts its TestMain, and the tests that need
// it, in files with the build tag "cluster".
func Run(m *testing.M, setUp func(*rest.Config) error) {
	log.SetLogger(logr.Discard())
	var err error
	// The variable's name holds the parent's PID, so that none left in a shell can point the tests elsewhere.
	if dir := os.Getenv(variable(os.Getppid())); dir == "" {
		err = supervise()
	} else if err = connect(dir, setUp); err == nil {
		if err = ask(controllersSignal); err == nil {
			os.Exit(m.Run())
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "controlplane:", err)
		os.Exit(1)
	}
}

// variable names the environment variable that holds the control plane's folder.
func variable(pid int) string { return fmt.Sprint("KINSHIP_TEST_CONTROL_PLANE_", pid) }

// Kubeconfig returns the path of an administrator's kubeconfig, for a program that a test runs.
func Kubeconfig() string { return kubeconfigIn(os.Getenv(variable(os.Getppid()))) }

func connect(dir string, setUp func(*rest.Config) error) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfigIn(dir))
	if err != nil {
		return err
	}
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	return setUp(config)
}

func supervise() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	dir, err := os.MkdirTemp("", "kinship-")
	if err != nil {
		return err
	}
	first, second := &plane{dir: dir}, &plane{dir: filepath.Join(dir, secondFolder)}
	defer func() { err = errors.Join(err, second.stop(), first.stop(), os.RemoveAll(dir)) }()
	if err := first.start(); err != nil {
		return err
	}

	tests := exec.CommandContext(ctx, os.Args[0], os.Args[1:]...)
	tests.Env = append(os.Environ(), variable(os.Getpid())+"="+dir)
	tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
	return runAndServe(tests, map[os.Signal]func() error{
		controllersSignal: first.startControllers,
		restartSignal:     first.restartAPIServer,
		toggleSignal:      second.toggle,
	})
}
