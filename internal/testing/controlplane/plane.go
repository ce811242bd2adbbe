package controlplane

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// plane is one control plane, as the tests' parent process runs it.
type plane struct {
	dir     string
	env     *envtest.Environment // nil until start
	manager *exec.Cmd
	serving bool
}

func kubeconfigIn(dir string) string { return filepath.Join(dir, "kubeconfig") }

// start starts etcd and the API server.
func (p *plane) start() error {
	assets := os.Getenv("KUBEBUILDER_ASSETS")
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager"} {
		if _, err := os.Stat(filepath.Join(assets, name)); assets == "" || err != nil {
			return fmt.Errorf("KUBEBUILDER_ASSETS=%q has no %s; unset it and run \"make test-cluster\", which installs one", assets, name)
		}
	}
	gates, err := featureGates(filepath.Join(assets, "kube-apiserver"))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(p.dir, 0o700); err != nil {
		return err
	}
	// envtest's own limits, 20 seconds each, are too short for a busy machine.
	p.env = &envtest.Environment{UseExistingCluster: ptr.To(false), ControlPlaneStartTimeout: 3 * time.Minute, ControlPlaneStopTimeout: 2 * time.Minute}
	server := p.env.ControlPlane.GetAPIServer()
	server.CertDir = p.dir // envtest would delete a folder of its own on a restart
	server.Configure().
		Set("bind-address", "127.0.0.1").
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("enable-admission-plugins", "OwnerReferencesPermissionEnforcement").
		// So that it stops without waiting a minute for open watches.
		Set("shutdown-send-retry-after", "true").
		// So that the name rules of kinds that are off by default can be checked too.
		Set("runtime-config", "api/all=true").
		Set("feature-gates", gates)
	if _, err := p.env.Start(); err != nil {
		return err
	}
	p.serving = true
	return os.WriteFile(kubeconfigIn(p.dir), p.env.KubeConfig, 0o600)
}

func (p *plane) startControllers() error {
	p.manager = exec.Command(filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kube-controller-manager"),
		"--kubeconfig="+kubeconfigIn(p.dir), "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500",
		"--controllers=deployment,replicaset,statefulset,daemonset,job,cronjob,replicationcontroller,namespace,garbagecollector,"+
			"pvc-protection,pv-protection,persistentvolume-binder")
	return p.manager.Start()
}

// stop ends whatever is running.
func (p *plane) stop() error {
	if p.manager != nil && p.manager.Process != nil {
		_ = p.manager.Process.Kill()
		_ = p.manager.Wait()
	}
	if p.env == nil {
		return nil
	}
	return p.env.Stop()
}

// toggle stops the API server if it runs, and otherwise starts it, at the address that it had.
func (p *plane) toggle() error {
	if p.env == nil {
		if err := p.start(); err != nil {
			return err
		}
		return p.startControllers()
	}
	if p.serving = !p.serving; p.serving {
		return p.env.ControlPlane.APIServer.Start()
	}
	return p.env.ControlPlane.APIServer.Stop()
}

func (p *plane) restartAPIServer() error { return errors.Join(p.toggle(), p.toggle()) }
