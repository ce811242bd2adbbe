// Database is an operator for a Database resource, built on kinship's children
// module. See README.md.
package main

import (
	"context"
	"flag"
	"log"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

func main() {
	leaderElect := flag.Bool("leader-elect", false, "work only while holding the Lease in the namespace database-operator")
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(*leaderElect); err != nil {
		log.Fatal(err)
	}
}

func run(leaderElect bool) error {
	ctx := ctrl.SetupSignalHandler()
	options, err := managerOptions(leaderElect)
	if err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	if err != nil {
		return err
	}
	if _, err := addController(ctx, mgr); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func managerOptions(leaderElect bool) (ctrl.Options, error) {
	scheme, err := newScheme()
	return ctrl.Options{
		Scheme:                        scheme,
		Metrics:                       server.Options{BindAddress: "0"},
		LeaderElection:                leaderElect,
		LeaderElectionNamespace:       "database-operator",
		LeaderElectionID:              "database-operator",
		LeaderElectionReleaseOnCancel: true,
	}, err
}

// addController adds the controller of Databases to mgr.
func addController(ctx context.Context, mgr ctrl.Manager) (*reconciler, error) {
	r, err := newReconciler(mgr.GetClient(), mgr.GetAPIReader(), mgr.GetEventRecorder("database-operator"))
	if err != nil {
		return nil, err
	}
	b := ctrl.NewControllerManagedBy(mgr).For(&Database{})
	if err := r.children.Watch(ctx, mgr, b); err != nil {
		return nil, err
	}
	return r, b.Complete(r)
}
