package labels

import "strings"

// isBookkeeping reports whether a tool would prune, refuse, replicate or claim a
// child that had key.
func isBookkeeping(key string) bool {
	if bestMatch(bookkeepingByDomain[domain(key)], key) >= 0 {
		return bestMatch(settings, key) < 0
	}
	return strings.HasSuffix(key, hncTreeSuffix)
}

// hncTreeSuffix follows an ancestor's name in a namespace's labels. The
// Hierarchical Namespace Controller lets nobody else set them.
const hncTreeSuffix = ".tree.hnc.x-k8s.io/depth"

// bookkeepingByDomain keeps the cost of a lookup from growing with the list.
var bookkeepingByDomain = func() map[string][]string {
	index := map[string][]string{}
	for _, pattern := range bookkeeping {
		index[domain(pattern)] = append(index[domain(pattern)], pattern)
	}
	return index
}()

// domain returns the part of key before the slash, or all of a key without one.
func domain(key string) string {
	before, _, _ := strings.Cut(key, "/")
	return before
}

// bookkeeping lists the keys by which a tool tracks one particular object. A
// pattern may end in "*" only after its slash.
//
// The keys were checked against each tool's source, or against what its comment names.
// "Well-known keys" is https://kubernetes.io/docs/reference/labels-annotations-taints/.
var bookkeeping = []string{
	// Deployers and GitOps tools

	// kubectl: well-known keys
	"kubectl.kubernetes.io/last-applied-configuration",
	"kubectl.kubernetes.io/restartedAt",
	// ApplySet: well-known keys
	"applyset.kubernetes.io/*",
	// Helm: helm/helm-www, chart_best_practices/labels.md; helm/helm, pkg/action/validate.go
	"app.kubernetes.io/managed-by",
	"helm.sh/*",
	"meta.helm.sh/*",
	// Argo CD: argoproj/argo-cd, annotations-and-labels.md, resource_tracking.md and common/common.go
	"app.kubernetes.io/instance",
	"applications.argoproj.io/app-name",
	"argocd.argoproj.io/*",
	// Flux: fluxcd/kustomize-controller, docs/spec/v1/kustomizations.md; its source
	"fluxcd.io/*",
	"helm.fluxcd.io/antecedent",
	"helm.toolkit.fluxcd.io/*",
	"kustomize.toolkit.fluxcd.io/*",
	"reconcile.fluxcd.io/*",
	// kapp: carvel-dev/kapp, pkg/kapp/resources
	"kapp.k14s.io/*",
	// Rancher's wrangler and Fleet: rancher/wrangler, pkg/apply/desiredset_apply.go; Fleet's source
	"fleet.cattle.io/bundle-*",
	"fleet.cattle.io/repo-name",
	"objectset.rio.cattle.io/*",
	// Config Sync: GoogleContainerTools/kpt-config-sync, pkg/metadata/annotations.go
	"configmanagement.gke.io/*",
	"configsync.gke.io/*",
	// kpt and cli-utils: kubernetes-sigs/cli-utils, pkg/common/common.go; Config Sync's file above
	"cli-utils.sigs.k8s.io/inventory-*",
	"config.k8s.io/owning-inventory",
	// Istio's installer: istio/istio, operator/pkg/helmreconciler/common.go
	"install.operator.istio.io/*",
	"operator.istio.io/*",
	// KubeVela: kubevela/kubevela, pkg/oam/labels.go
	"app.oam.dev/component",
	"app.oam.dev/last-applied-*",
	"app.oam.dev/name",
	"app.oam.dev/namespace",
	"app.oam.dev/shared-by",
	"owner.oam.dev/*",
	// AWS CDK
	"aws.cdk.eks/prune-*",
	// Garden: garden-io/garden, core/src/util/string.ts
	"garden.io/action",
	"garden.io/service",
	// kluctl
	"kluctl.io/discriminator",
	// KOTS
	"kots.io/app-slug",
	// kubecfg
	"kubecfg.ksonnet.io/garbage-collect-tag",
	// PipeCD
	"pipecd.dev/application",
	"pipecd.dev/managed-by",
	"pipecd.dev/piped",
	// qbec
	"qbec.io/*",
	// Skaffold
	"skaffold.dev/run-id",
	// Spinnaker: its KubernetesManifestAnnotater
	"artifact.spinnaker.io/*",
	"moniker.spinnaker.io/*",
	// Tanka
	"tanka.dev/environment",
	// Tilt
	"tilt.dev/pod-template-hash",
	// Timoni
	"instance.timoni.sh/*",
	// Zarf
	"zarf.dev/package",

	// Replicators and secret managers

	// Hierarchical Namespace Controller: kubernetes-sigs/hierarchical-namespaces, api/v1alpha2
	"hnc.x-k8s.io/*",
	"propagate.hnc.x-k8s.io/all",
	// kubernetes-replicator: mittwald/kubernetes-replicator, replicate/common/consts.go
	"replicator.v1.mittwald.de/*",
	// Reflector: emberstack/kubernetes-reflector, README.md
	"reflector.v1.k8s.emberstack.com/*",
	// Kyverno: kyverno/kyverno, pkg/background/common/constants.go
	"generate.kyverno.io/*",
	// Capsule
	"capsule.clastix.io/limit-range",
	"capsule.clastix.io/network-policy",
	"capsule.clastix.io/resource-quota",
	"capsule.clastix.io/resources",
	"capsule.clastix.io/role-binding",
	"projectcapsule.dev/created-by",
	"projectcapsule.dev/managed-by",
	// cert-manager and trust-manager
	"cert-manager.io/certificate-name",
	"cert-manager.io/next-private-key",
	"trust.cert-manager.io/bundle",
	"trust.cert-manager.io/hash",
	// ClusterSecret
	"clustersecret.io/created-by",
	// Config Syncer (kubed)
	"kubed.appscode.com/*",
	// External Secrets
	"reconcile.external-secrets.io/*",
	// Sealed Secrets
	"sealedsecrets.bitnami.com/managed",
	"sealedsecrets.bitnami.com/patch",
	// Velero: vmware-tanzu/velero, pkg/apis/velero/v1/labels_annotations.go
	"velero.io/backup-name",
	"velero.io/restore-name",

	// Multi-cluster managers

	// Karmada: karmada-io/karmada, well_known_constants.go in pkg/apis, and pkg/util/constants.go
	"clusterpropagationpolicy.karmada.io/*",
	"clusterresourcebinding.karmada.io/*",
	"karmada.io/managed",
	"propagationpolicy.karmada.io/*",
	"resourcebinding.karmada.io/*",
	"resourcetemplate.karmada.io/claimed-by",
	"resourcetemplate.karmada.io/managed-*",
	"resourcetemplate.karmada.io/uid",
	"work.karmada.io/name",
	"work.karmada.io/namespace",
	"work.karmada.io/permanent-id",
	// Cluster API: kubernetes-sigs/cluster-api, labels-and-annotations.md and cmd/clusterctl/api/v1alpha3/labels.go
	"cluster.x-k8s.io/control-plane-name",
	"cluster.x-k8s.io/deployment-name",
	"cluster.x-k8s.io/pool-name",
	"cluster.x-k8s.io/provider",
	"cluster.x-k8s.io/set-name",
	"clusterctl.cluster.x-k8s.io",
	"clusterctl.cluster.x-k8s.io/core",
	"machine-template-hash",
	"topology.cluster.x-k8s.io/deployment-name",
	"topology.cluster.x-k8s.io/owned",
	// Gardener: gardener/gardener, pkg/apis/resources/v1alpha1/types.go; its source
	"resources.gardener.cloud/garbage-collectable-reference",
	"resources.gardener.cloud/managed-by",
	"resources.gardener.cloud/origin",
	// Liqo: liqotech/liqo, pkg/virtualKubelet/forge/meta.go; its source
	"liqo.io/originID",
	"liqo.io/remoteID",
	"liqo.io/replicated",
	"liqo.io/replication",
	"offloading.liqo.io/destination",
	"offloading.liqo.io/nodename",
	"offloading.liqo.io/origin",
	// Clusternet
	"apps.clusternet.io/config.*",
	"apps.clusternet.io/subs.*",
	"clusternet.io/created-by",
	// Hive
	"hive.openshift.io/managed",
	// KubeFed
	"kubefed.io/managed",
	// Open Cluster Management
	"apps.open-cluster-management.io/hosting-subscription",
	"policy.open-cluster-management.io/root-policy",
	"work.open-cluster-management.io/manifestworkreplicaset",
	// Sveltos
	"projectsveltos.io/hash",
	"projectsveltos.io/owner-*",
	"projectsveltos.io/reason",
	"projectsveltos.io/reference-*",
	// vCluster
	"vcluster.loft.sh/controlled-by",
	"vcluster.loft.sh/managed-*",
	"vcluster.loft.sh/namespace",
	"vcluster.loft.sh/object-*",

	// Operator frameworks and workload controllers

	// Operator Lifecycle Manager: operator-framework/operator-lifecycle-manager, pkg/lib/ownerutil/util.go; its
	// source
	"olm.copiedFrom",
	"olm.operatorframework.io/owner-*",
	"olm.owner",
	"olm.owner.kind",
	"olm.owner.namespace",
	"operators.coreos.com/*",
	// Operator SDK: operator-framework/operator-lib, handler/enqueue_annotation.go
	"operator-sdk/primary-resource",
	"operator-sdk/primary-resource-type",
	// Crossplane
	"crossplane.io/claim-*",
	"crossplane.io/composite",
	"crossplane.io/composition-resource-name",
	"crossplane.io/external-create-*",
	"crossplane.io/external-name",
	// kro: kro-run/kro, pkg/metadata/labels.go
	"kro.run/instance-*",
	"kro.run/node-id",
	"kro.run/owned",
	"kro.run/resource-graph-definition-*",
	// k8s-objectmatcher
	"banzaicloud.com/last-applied",
	// Kopf
	"kopf.zalando.org/*",
	// Metacontroller
	"metacontroller.k8s.io/decorator-controller",
	"metacontroller.k8s.io/last-applied-configuration",
	// Package Operator
	"package-operator.run/owners",
	// Argo Rollouts
	"argo-rollouts.argoproj.io/managed-by-rollouts",
	"rollout.argoproj.io/desired-replicas",
	"rollout.argoproj.io/revision*",
	"rollouts-pod-template-hash",
	// Argo Workflows
	"workflows.argoproj.io/completed",
	"workflows.argoproj.io/cron-workflow",
	"workflows.argoproj.io/workflow",
	// KEDA
	"scaledjob.keda.sh/generation",
	"scaledjob.keda.sh/name",
	"scaledobject.keda.sh/name",
	// Knative Serving: knative/serving, pkg/apis/serving/register.go
	"serving.knative.dev/configuration*",
	"serving.knative.dev/revision",
	"serving.knative.dev/revisionUID",
	"serving.knative.dev/route",
	"serving.knative.dev/routeNamespace",
	"serving.knative.dev/service",
	"serving.knative.dev/serviceUID",
	// Kueue
	"kueue.x-k8s.io/job-uid",
	"kueue.x-k8s.io/managed",
	"kueue.x-k8s.io/parent-workload",
	// OpenShift
	"openshift.io/deployment-config.*",
	"openshift.io/deployment.name",
	"service.alpha.openshift.io/originating-service-*",
	"service.beta.openshift.io/originating-service-*",
	// Tekton
	"tekton.dev/pipelineRun*",
	"tekton.dev/taskRun*",

	// Kubernetes itself

	// Deployments: k8s.io/api, apps/v1; the controller's source
	"deployment.kubernetes.io/*",
	"deprecated.deployment.rollback.to",
	"pod-template-hash",
	// StatefulSets and DaemonSets: k8s.io/api, apps/v1; the controllers' source
	"apps.kubernetes.io/pod-index",
	"controller-revision-hash",
	"controller.kubernetes.io/hash",
	"deprecated.daemonset.template.generation",
	"pod-template-generation",
	"statefulset.kubernetes.io/pod-name",
	// Jobs: well-known keys
	"batch.kubernetes.io/*",
	"controller-uid",
	"job-name",
	// Autoscalers: kubernetes/kubernetes, pkg/apis/autoscaling/annotations.go
	"autoscaling.alpha.kubernetes.io/*",
	// Volumes: well-known keys; the controllers' source
	"pv.kubernetes.io/*",
	"volume.beta.kubernetes.io/storage-provisioner",
	"volume.kubernetes.io/selected-node",
	"volume.kubernetes.io/storage-provisioner",
	"volume.kubernetes.io/storage-resizer",
	// Endpoints: well-known keys
	"endpoints.kubernetes.io/*",
	"endpointslice.kubernetes.io/managed-by",
	"kubernetes.io/service-name",
	"service.kubernetes.io/headless",
	// Other components: well-known keys; k8s.io/api, resource/v1
	"addonmanager.kubernetes.io/mode",
	"control-plane.alpha.kubernetes.io/leader",
	"kube-aggregator.kubernetes.io/automanaged",
	"kubernetes.io/config.*",
	"kubernetes.io/legacy-token-*",
	"kubernetes.io/limit-ranger",
	"kubernetes.io/metadata.name",
	"kubernetes.io/service-account.*",
	"resource.kubernetes.io/pod-claim-name",
}
