package labels_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/hashkey"
	kinlabels "github.com/kinship/kinship/labels"
	"github.com/kinship/kinship/names"
)

// Each tool's keys, spelt out as they are on real objects.
var toolKeys = map[string]struct{ dropped, kept string }{
	"a user":           {"", "team app.kubernetes.io/name not.helm.sh/chart example.com/helm.sh olm.ownership"},
	"Kubernetes":       {"deployment.kubernetes.io/revision pod-template-hash batch.kubernetes.io/controller-uid kubernetes.io/metadata.name", "controller.kubernetes.io/pod-deletion-cost kubernetes.io/description"},
	"kubectl":          {"kubectl.kubernetes.io/last-applied-configuration applyset.kubernetes.io/part-of", "kubectl.kubernetes.io/default-container kubernetes.io/change-cause"},
	"Helm":             {"meta.helm.sh/release-name helm.sh/hook app.kubernetes.io/managed-by", "helm.sh/resource-policy"},
	"Argo CD":          {"argocd.argoproj.io/tracking-id app.kubernetes.io/instance argocd.argoproj.io/instance argocd.argoproj.io/hook argocd.argoproj.io/refresh argocd.argoproj.io/managed-by", "argocd.argoproj.io/secret-type argocd.argoproj.io/compare-options argocd.argoproj.io/sync-options argocd.argoproj.io/sync-wave argocd.argoproj.io/ignore-healthcheck"},
	"Flux":             {"kustomize.toolkit.fluxcd.io/name helm.toolkit.fluxcd.io/namespace reconcile.fluxcd.io/requestedAt fluxcd.io/sync-gc-mark helm.fluxcd.io/antecedent", "reconcile.fluxcd.io/watch kustomize.toolkit.fluxcd.io/prune helm.toolkit.fluxcd.io/driftDetection fluxcd.io/tag.web"},
	"kapp":             {"kapp.k14s.io/app kapp.k14s.io/original kapp.k14s.io/owned-for-deletion", "kapp.k14s.io/change-rule.db kapp.k14s.io/disable-wait kapp.k14s.io/delete-strategy"},
	"Rancher":          {"objectset.rio.cattle.io/hash objectset.rio.cattle.io/owner-gvk fleet.cattle.io/bundle-name", "field.cattle.io/projectId objectset.rio.cattle.io/prune"},
	"Config Sync":      {"configmanagement.gke.io/managed configsync.gke.io/resource-id config.k8s.io/owning-inventory", "client.lifecycle.config.k8s.io/mutation configmanagement.gke.io/cluster-selector"},
	"cli-utils":        {"cli-utils.sigs.k8s.io/inventory-id", "cli-utils.sigs.k8s.io/on-remove"},
	"Istio":            {"operator.istio.io/component install.operator.istio.io/owning-resource", "sidecar.istio.io/inject istio.io/rev istio-injection"},
	"KubeVela":         {"app.oam.dev/name app.oam.dev/last-applied-configuration", "app.oam.dev/autoUpdate"},
	"AWS CDK":          {"aws.cdk.eks/prune-c8f0f714", ""},
	"qbec":             {"qbec.io/application", "directives.qbec.io/delete-policy"},
	"Spinnaker":        {"moniker.spinnaker.io/cluster", "traffic.spinnaker.io/load-balancers moniker.spinnaker.io/stack"},
	"Tanka and kluctl": {"tanka.dev/environment kluctl.io/discriminator", "kluctl.io/tag-0"},
	"HNC":              {"hnc.x-k8s.io/inherited-from hnc.x-k8s.io/subnamespace-of org.tree.hnc.x-k8s.io/depth propagate.hnc.x-k8s.io/all", "propagate.hnc.x-k8s.io/none propagate.hnc.x-k8s.io/select"},
	"replicators":      {"replicator.v1.mittwald.de/replicate-to reflector.v1.k8s.emberstack.com/reflects kubed.appscode.com/sync generate.kyverno.io/policy-name replicator.v1.mittwald.de/replication-allowed", "replicator.v1.mittwald.de/strip-labels"},
	"External Secrets": {"reconcile.external-secrets.io/created-by", "external-secrets.io/force-sync"},
	"cert-manager":     {"cert-manager.io/certificate-name trust.cert-manager.io/bundle", "cert-manager.io/cluster-issuer cert-manager.io/inject-ca-from"},
	"Sealed Secrets":   {"sealedsecrets.bitnami.com/managed", "sealedsecrets.bitnami.com/namespace-wide"},
	"Capsule":          {"capsule.clastix.io/network-policy", "capsule.clastix.io/tenant"},
	"Velero":           {"velero.io/restore-name", "velero.io/exclude-from-backup backup.velero.io/backup-volumes"},
	"Karmada":          {"resourcebinding.karmada.io/key propagationpolicy.karmada.io/permanent-id work.karmada.io/permanent-id resourcetemplate.karmada.io/managed-labels", "work.karmada.io/conflict-resolution resourcetemplate.karmada.io/retain-replicas"},
	"Cluster API":      {"clusterctl.cluster.x-k8s.io topology.cluster.x-k8s.io/owned", "cluster.x-k8s.io/cluster-name cluster.x-k8s.io/watch-filter clusterctl.cluster.x-k8s.io/move"},
	"Gardener":         {"resources.gardener.cloud/origin", "resources.gardener.cloud/preserve-replicas"},
	"Sveltos":          {"projectsveltos.io/reference-name projectsveltos.io/owner-kind", ""},
	"vCluster":         {"vcluster.loft.sh/managed-by vcluster.loft.sh/object-name", ""},
	"OLM":              {"olm.owner olm.owner.kind operators.coreos.com/etcd.operators olm.operatorframework.io/owner-name", ""},
	"Crossplane":       {"crossplane.io/external-name crossplane.io/external-create-pending crossplane.io/claim-name", "crossplane.io/paused"},
	"kro":              {"kro.run/instance-id", ""},
	"Knative":          {"serving.knative.dev/service serving.knative.dev/configurationGeneration", "autoscaling.knative.dev/min-scale"},
	"Kueue":            {"kueue.x-k8s.io/managed", "kueue.x-k8s.io/queue-name kueue.x-k8s.io/priority-class"},
	"OpenShift":        {"service.beta.openshift.io/originating-service-uid", "service.beta.openshift.io/serving-cert-secret-name"},
	"Tekton":           {"tekton.dev/pipelineRun", "tekton.dev/git-0"},
	"KEDA":             {"scaledjob.keda.sh/name scaledjob.keda.sh/generation scaledobject.keda.sh/name", "autoscaling.keda.sh/paused scaledobject.keda.sh/transfer-hpa-ownership"},
	"Argo Workflows":   {"workflows.argoproj.io/workflow workflows.argoproj.io/cron-workflow", "workflows.argoproj.io/controller-instanceid"},
	"Flagger":          {"", "flagger.app/config-tracking"},
}

func TestInheritDropsBookkeepingAndKeepsIntent(t *testing.T) {
	for tool, keys := range toolKeys {
		t.Run(tool, func(t *testing.T) {
			parent := m{}
			for _, key := range strings.Fields(keys.dropped + " " + keys.kept) {
				parent[key] = "x"
			}
			equal(t, slices.Sorted(strings.FieldsSeq(keys.kept)), slices.Sorted(maps.Keys(kinlabels.Inherit(parent))))
		})
	}
}

func TestInheritKeepsAValueThatOnlyResemblesAMark(t *testing.T) {
	parent := m{"tier": "kinship", "note": "kinship:very well"}
	equal(t, parent, kinlabels.Inherit(parent))
}

func TestInheritDropsTheRecordsOfAChildsLife(t *testing.T) {
	ownerKey := hashkey.Of(names.MustParseID("Database.example.com/shop/main"))
	parent := &metav1.ObjectMeta{Namespace: "shop", Name: "data", Annotations: m{
		"example.com/owner.unretained":   ownerKey,
		"example.com/owner.delete-first": ownerKey,
	}}
	_, err := hashkey.MustNewMarker("example.com/owner.retained").Stamp(parent, names.ID{Group: "kinship", Kind: "Retained", Name: ownerKey})
	require.NoError(t, err)
	require.Len(t, parent.Annotations, 3)
	for _, marks := range []m{parent.Labels, parent.Annotations} {
		assert.Empty(t, kinlabels.Inherit(marks))
		assert.Empty(t, kinlabels.Inherit(marks, kinlabels.Allow("*")))
	}
}

func TestInheritSharesNothingWithTheParent(t *testing.T) {
	parent := m{"keep": "1", "drop": "2"}
	clear(kinlabels.Inherit(parent, kinlabels.Deny("drop")))
	clear(kinlabels.Inherit(parent))
	equal(t, m{"keep": "1", "drop": "2"}, parent)
	assert.Nil(t, kinlabels.Inherit(nil))
}

func TestTheMostSpecificPatternWins(t *testing.T) {
	parent := m{"a": "", "ex.io/a": "", "ex.io/ab": "", "helm.sh/chart": "", "stamp": "kinship:v2:x"}
	allow, deny := kinlabels.Allow, kinlabels.Deny
	for name, c := range map[string]struct {
		opts []kinlabels.InheritOption
		want []string
	}{
		"nil and white space":                        {[]kinlabels.InheritOption{nil, deny(" ex.io/* ")}, []string{"a"}},
		"one key of all":                             {[]kinlabels.InheritOption{deny("*"), allow("ex.io/a")}, []string{"ex.io/a"}},
		"Allow beats the built-in list":              {[]kinlabels.InheritOption{allow("*"), deny("ex.io/a*")}, []string{"a", "helm.sh/chart"}},
		"a key beats a prefix, but no stamp is kept": {[]kinlabels.InheritOption{allow("ex.io/a", "stamp"), deny("ex.io/a*")}, []string{"a", "ex.io/a"}},
		"Deny wins a tie":                            {[]kinlabels.InheritOption{deny("a"), allow("a")}, []string{"ex.io/a", "ex.io/ab"}},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, c.want, slices.Sorted(maps.Keys(kinlabels.Inherit(parent, c.opts...))))
		})
	}
}
