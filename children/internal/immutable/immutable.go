// Package immutable lists the fields of built-in kinds that the API server lets no update change.
package immutable

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

var fixed = map[string]string{
	"ConfigMap": "",
	"Secret":    "type",
	"Service":   "spec.clusterIP spec.clusterIPs spec.ipFamilies spec.loadBalancerClass spec.healthCheckNodePort",

	"DaemonSet.apps":  "spec.selector",
	"Deployment.apps": "spec.selector",
	"ReplicaSet.apps": "spec.selector",
	"StatefulSet.apps": "spec.selector spec.serviceName spec.volumeClaimTemplates spec.podManagementPolicy " +
		"spec.revisionHistoryLimit", // through Kubernetes 1.32
	"Job.batch": "spec.selector spec.template spec.completions spec.completionMode spec.podFailurePolicy " +
		"spec.backoffLimitPerIndex spec.managedBy spec.successPolicy",

	"ClusterRoleBinding.rbac.authorization.k8s.io": "roleRef",
	"RoleBinding.rbac.authorization.k8s.io":        "roleRef",
	"StorageClass.storage.k8s.io":                  "provisioner parameters reclaimPolicy volumeBindingMode",
	"PriorityClass.scheduling.k8s.io":              "value preemptionPolicy",
}

// frozen has the further fields of an object that has "immutable: true".
var frozen = map[string]string{"ConfigMap": " immutable data binaryData", "Secret": " immutable data"}

// Has reports whether the kind is listed.
func Has(kind schema.GroupKind) bool {
	_, ok := fixed[kind.String()]
	return ok
}

// Paths returns the keys that lead to each immutable field of a stored object.
func Paths(kind schema.GroupKind, stored map[string]any) [][]string {
	fields := fixed[kind.String()]
	if stored["immutable"] == true {
		fields += frozen[kind.String()]
	}
	return split(fields)
}

// Dependents returns the keys that lead to each field that an update can change, but whose
// value in config may be valid only with config's new value of an immutable field.
func Dependents(kind schema.GroupKind, stored, config map[string]any) (paths [][]string) {
	switch kind.String() {
	case "Secret":
		if old, _ := stored["type"].(string); old != "" && old != "Opaque" && old != config["type"] {
			return [][]string{{"data"}, {"metadata", "annotations", "kubernetes.io/service-account.name"}}
		}
	case "Service":
		if (at(stored, "spec.clusterIP") == "None") != (at(config, "spec.clusterIP") == "None") {
			return split("spec.type spec.ports spec.externalTrafficPolicy spec.allocateLoadBalancerNodePorts spec.loadBalancerSourceRanges")
		}
	case "StatefulSet.apps":
		if !ClaimTemplates(stored).Equal(ClaimTemplates(config)) {
			return split("spec.template.spec") // for the volume mounts
		}
	case "Job.batch":
		if at(stored, "spec.backoffLimitPerIndex") == nil && at(config, "spec.backoffLimitPerIndex") != nil {
			paths = split("spec.maxFailedIndexes")
		}
		if at(stored, "spec.podFailurePolicy") != nil && at(config, "spec.podFailurePolicy") == nil {
			paths = append(paths, split("spec.podReplacementPolicy")...)
		}
		if at(stored, "spec.manualSelector") == true && at(config, "spec.manualSelector") != true {
			paths = append(paths, split("spec.manualSelector")...)
		}
	}
	return paths
}

// ClaimTemplates returns the names of a StatefulSet's claim templates.
func ClaimTemplates(set map[string]any) sets.Set[string] {
	templates, _ := at(set, "spec.volumeClaimTemplates").([]any)
	found := sets.New[string]()
	for _, template := range templates {
		fields, _ := template.(map[string]any)
		name, _ := at(fields, "metadata.name").(string)
		found.Insert(name)
	}
	return found
}

func split(fields string) (paths [][]string) {
	for field := range strings.FieldsSeq(fields) {
		paths = append(paths, strings.Split(field, "."))
	}
	return paths
}

func at(obj map[string]any, field string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(obj, strings.Split(field, ".")...)
	return value
}
