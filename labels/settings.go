package labels

// settings lists the keys that match a pattern of bookkeeping and are kept all the
// same: a user sets them, and they claim nothing. A tool's other keys stay dropped,
// so that a tracking key that it adds later is not inherited.
var settings = []string{
	// Helm
	"helm.sh/resource-policy",
	// Argo CD
	"argocd.argoproj.io/auto-label-cluster-info",
	"argocd.argoproj.io/client-side-apply-migration-manager",
	"argocd.argoproj.io/compare-options",
	"argocd.argoproj.io/ignore-*",
	"argocd.argoproj.io/managed-by-url",
	"argocd.argoproj.io/manifest-generate-paths",
	"argocd.argoproj.io/secret-type",
	"argocd.argoproj.io/skip-reconcile",
	"argocd.argoproj.io/sync-options",
	"argocd.argoproj.io/sync-wave",
	// Flux
	"fluxcd.io/automated",
	"fluxcd.io/ignore",
	"fluxcd.io/locked*",
	"fluxcd.io/tag.*",
	"helm.toolkit.fluxcd.io/driftDetection",
	"kustomize.toolkit.fluxcd.io/force",
	"kustomize.toolkit.fluxcd.io/prune",
	"kustomize.toolkit.fluxcd.io/reconcile",
	"kustomize.toolkit.fluxcd.io/ssa",
	"kustomize.toolkit.fluxcd.io/substitute",
	"reconcile.fluxcd.io/watch",
	// kapp
	"kapp.k14s.io/change-group*",
	"kapp.k14s.io/change-rule*",
	"kapp.k14s.io/create-strategy",
	"kapp.k14s.io/delete-strategy",
	"kapp.k14s.io/deploy-logs*",
	"kapp.k14s.io/disable-*",
	"kapp.k14s.io/exists",
	"kapp.k14s.io/noop",
	"kapp.k14s.io/num-versions",
	"kapp.k14s.io/renew-duration",
	"kapp.k14s.io/update-strategy",
	"kapp.k14s.io/versioned*",
	// Rancher's wrangler
	"objectset.rio.cattle.io/prune",
	// Config Sync
	"configmanagement.gke.io/cluster-selector",
	"configmanagement.gke.io/namespace-selector",
	"configsync.gke.io/cluster-name-selector",
	"configsync.gke.io/deletion-propagation-policy",
	"configsync.gke.io/webhook-configuration-update",
	// Spinnaker
	"moniker.spinnaker.io/detail",
	"moniker.spinnaker.io/stack",
	// kubernetes-replicator
	"replicator.v1.mittwald.de/keep-owner-references",
	"replicator.v1.mittwald.de/strip-labels",
}
