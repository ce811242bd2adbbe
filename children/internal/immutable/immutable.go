// Package immutable lists the fields of built-in kinds that the API server lets no update change.
package immutable

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

var fixed = map[string]string{
	"ConfigMap": "",
	"Secret":    "type",
	"Service":   "spec.clusterIP spec.clusterIPs spec.ipFamilies spec.loadBalancerClass spec.healthCheckNodePort",

	"DaemonSet.apps":   "spec.selector",
	"Deployment.apps":  "spec.selector",
	"ReplicaSet.apps":  "spec.selector",
	"StatefulSet.apps": "spec.selector spec.serviceName spec.volumeClaimTemplates spec.podManagementPolicy",
	"Job.batch": "spec.selector spec.template spec.completions spec.completionMode spec.podFailurePolicy " +
		"spec.backoffLimitPerIndex spec.managedBy spec.successPolicy",

	"ClusterRoleBinding.rbac.authorization.k8s.io": "roleRef",
	"RoleBinding.rbac.authorization.k8s.io":        "roleRef",
	"StorageClass.storage.k8s.io":                  "provisioner parameters reclaimPolicy volumeBindingMode",
	"PriorityClass.scheduling.k8s.io":              "value preemptionPolicy",
}

// Has reports whether the kind is listed.
func Has(kind schema.GroupKind) bool {
	_, ok := fixed[kind.String()]
	return ok
}

// Paths returns the keys that lead to each immutable field of a stored object.
func Paths(kind schema.GroupKind, stored map[string]any) (paths [][]string) {
	fields := fixed[kind.String()]
	if stored["immutable"] == true {
		fields += " immutable data binaryData"
	}
	for field := range strings.FieldsSeq(fields) {
		paths = append(paths, strings.Split(field, "."))
	}
	return paths
}
