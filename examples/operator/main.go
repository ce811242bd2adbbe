// Operator mirrors ConfigMaps into other namespaces, and labels each new pod
// with the policy that controls it. See README.md.
package main

import (
	"errors"
	"flag"
	"log"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

func main() {
	certDir := flag.String("cert-dir", "", "folder with the webhook's tls.crt and tls.key; without it, only mirror")
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(*certDir); err != nil {
		log.Fatal(err)
	}
}

func run(certDir string) error {
	ctx := ctrl.SetupSignalHandler()
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Metrics:       server.Options{BindAddress: "0"},
		WebhookServer: webhook.NewServer(webhook.Options{CertDir: certDir}),
	})
	if err != nil {
		return err
	}
	_, err = addMirror(ctx, mgr, marker)
	if certDir != "" {
		err = errors.Join(err, addPodWebhook(ctx, mgr))
	}
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}
