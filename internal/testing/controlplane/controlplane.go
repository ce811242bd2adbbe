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
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Run is a TestMain. It calls setUp with an administrator's config, and then runs the tests.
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
	if kubeconfig := os.Getenv(variable(os.Getppid())); kubeconfig == "" {
		err = supervise()
	} else if err = connect(kubeconfig, setUp); err == nil {
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "controlplane:", err)
		os.Exit(1)
	}
}

func variable(pid int) string { return fmt.Sprint("KINSHIP_TEST_KUBECONFIG_", pid) }

func connect(kubeconfig string, setUp func(*rest.Config) error) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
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
	assets := os.Getenv("KUBEBUILDER_ASSETS")
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager"} {
		if _, err := os.Stat(filepath.Join(assets, name)); assets == "" || err != nil {
			return fmt.Errorf("KUBEBUILDER_ASSETS=%q has no %s; unset it and run \"make test-cluster\", which installs one", assets, name)
		}
	}
	dir, err := os.MkdirTemp("", "kinship-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	gates, err := featureGates(filepath.Join(assets, "kube-apiserver"))
	if err != nil {
		return err
	}
	// envtest's own limits, 20 seconds each, are too short for a busy machine.
	env := &envtest.Environment{UseExistingCluster: ptr.To(false), ControlPlaneStartTimeout: 3 * time.Minute, ControlPlaneStopTimeout: 2 * time.Minute}
	server := restartable(env.ControlPlane.GetAPIServer(), dir)
	server.Configure().
		Set("bind-address", "127.0.0.1").
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("enable-admission-plugins", "OwnerReferencesPermissionEnforcement").
		// So that the name rules of kinds that are off by default can be checked too.
		Set("runtime-config", "api/all=true").
		Set("feature-gates", gates)
	defer func() { err = errors.Join(err, env.Stop()) }()
	if _, err := env.Start(); err != nil {
		return err
	}
	kubeconfig := filepath.Join(dir, "kubeconfig")
	if err := os.WriteFile(kubeconfig, env.KubeConfig, 0o600); err != nil {
		return err
	}

	manager := exec.CommandContext(ctx, filepath.Join(assets, "kube-controller-manager"),
		"--kubeconfig="+kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500",
		"--controllers=deployment,replicaset,statefulset,daemonset,job,cronjob,replicationcontroller,namespace,garbagecollector,pvc-protection")
	if err := manager.Start(); err != nil {
		return err
	}
	defer func() {
		_ = manager.Process.Kill()
		_ = manager.Wait()
	}()

	tests := exec.CommandContext(ctx, os.Args[0], os.Args[1:]...)
	tests.Env = append(os.Environ(), variable(os.Getpid())+"="+kubeconfig)
	tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
	return runAndServeRestarts(tests, server)
}
