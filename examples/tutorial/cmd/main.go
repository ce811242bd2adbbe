// Tutorial is the operator of docs/tutorial.md. For each App it runs a Deployment,
// and publishes the App's TLS certificate to the namespaces of its clients.
package main

import (
	"errors"
	"flag"
	"log"
	"log/slog"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	webv1 "github.com/kinship/kinship/examples/tutorial/api/v1"
	"github.com/kinship/kinship/examples/tutorial/internal/controller"
)

func main() {
	flag.Parse() // controller-runtime defines -kubeconfig
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), webv1.AddToScheme(scheme)); err != nil {
		log.Fatal(err)
	}
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{Scheme: scheme, Metrics: server.Options{BindAddress: "0"}})
	if err != nil {
		log.Fatal(err)
	}
	recorder, err := newRecorder(mgr, "app-controller")
	if err != nil {
		log.Fatal(err)
	}
	reconciler := &controller.AppReconciler{Client: mgr.GetClient(), Scheme: mgr.GetScheme(), Recorder: recorder}
	if err := reconciler.SetupWithManager(mgr); err != nil {
		log.Fatal(err)
	}
	if err := mgr.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}
