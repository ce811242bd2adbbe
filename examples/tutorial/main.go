// Tutorial is the operator of docs/tutorial.md. For each App it runs a Deployment,
// and publishes the App's TLS certificate to the namespaces of its clients.
package main

import (
	"flag"
	"log"
	"log/slog"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

func main() {
	flag.Parse() // controller-runtime defines -kubeconfig
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{Scheme: newScheme(), Metrics: server.Options{BindAddress: "0"}})
	if err != nil {
		log.Fatal(err)
	}
	recorder, err := newRecorder(mgr, "app-controller")
	if err != nil {
		log.Fatal(err)
	}
	reconciler := &AppReconciler{Client: mgr.GetClient(), Scheme: mgr.GetScheme(), Recorder: recorder}
	if err := reconciler.SetupWithManager(mgr); err != nil {
		log.Fatal(err)
	}
	if err := mgr.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}
