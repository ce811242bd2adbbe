package inspect

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/ownership"
)

var (
	podKind         = schema.GroupKind{Kind: "Pod"}
	claimKind       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	statefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	namespaceKind   = schema.GroupKind{Kind: "Namespace"}
	deploymentKind  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	replicaSetKind  = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	revisionKind    = schema.GroupKind{Group: "apps", Kind: "ControllerRevision"}
	crdKind         = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	hpaKind         = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	retainedKind    = schema.GroupKind{Group: "kinship", Kind: "Retained"} // the owner that a retained child's record names
	vpaKind         = schema.GroupKind{Group: "autoscaling.k8s.io", Kind: "VerticalPodAutoscaler"}
)

// currentKind returns the group and kind. A workload in the retired group "extensions" gets its present group.
func currentKind(apiVersion, kind string) schema.GroupKind {
	written := schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind()
	if written.Group == "extensions" {
		if id, err := ownership.ParseTarget("any", apiVersion, kind, "any"); err == nil {
			return id.GroupKind()
		}
	}
	return written
}

// isRetired reports whether apiVersion is one that built-in workloads no longer have.
func isRetired(apiVersion string) bool {
	gv, _ := schema.ParseGroupVersion(apiVersion)
	switch gv.Group {
	case "extensions":
		return true
	case "", "apps", "batch":
		return gv.Version != "v1"
	}
	return false
}

// isWorkload reports whether kind is a built-in kind that controls pods.
func isWorkload(kind schema.GroupKind) bool {
	return kind.Group == "apps" || kind.Group == "batch" || kind == schema.GroupKind{Kind: "ReplicationController"}
}

// isBuiltInNamespaced reports whether kind is one of the common built-in kinds that live in a namespace.
func isBuiltInNamespaced(kind schema.GroupKind) bool {
	switch kind.Group {
	case "apps", "batch", "autoscaling", "discovery.k8s.io", "coordination.k8s.io":
		return true
	case "":
		return !slices.Contains([]string{"Namespace", "Node", "PersistentVolume", "ComponentStatus"}, kind.Kind)
	case "rbac.authorization.k8s.io", "networking.k8s.io", "policy":
		return slices.Contains([]string{"Role", "RoleBinding", "Ingress", "NetworkPolicy", "PodDisruptionBudget"}, kind.Kind)
	}
	return false
}
