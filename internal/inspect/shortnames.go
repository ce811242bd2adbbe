package inspect

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// shortNames has the built-in kinds that "kubectl api-resources" gives a short name, as Kind.group.
var shortNames = map[string]string{
	"cj":     "CronJob.batch",
	"cm":     "ConfigMap",
	"crd":    "CustomResourceDefinition.apiextensions.k8s.io",
	"crds":   "CustomResourceDefinition.apiextensions.k8s.io",
	"cs":     "ComponentStatus",
	"csr":    "CertificateSigningRequest.certificates.k8s.io",
	"deploy": "Deployment.apps",
	"ds":     "DaemonSet.apps",
	"ep":     "Endpoints",
	"ev":     "Event",
	"hpa":    "HorizontalPodAutoscaler.autoscaling",
	"ing":    "Ingress.networking.k8s.io",
	"ip":     "IPAddress.networking.k8s.io",
	"limits": "LimitRange",
	"netpol": "NetworkPolicy.networking.k8s.io",
	"no":     "Node",
	"ns":     "Namespace",
	"pc":     "PriorityClass.scheduling.k8s.io",
	"pdb":    "PodDisruptionBudget.policy",
	"po":     "Pod",
	"pv":     "PersistentVolume",
	"pvc":    "PersistentVolumeClaim",
	"quota":  "ResourceQuota",
	"rc":     "ReplicationController",
	"rs":     "ReplicaSet.apps",
	"sa":     "ServiceAccount",
	"sc":     "StorageClass.storage.k8s.io",
	"sts":    "StatefulSet.apps",
	"svc":    "Service",
	"vac":    "VolumeAttributesClass.storage.k8s.io",
}

// isWrittenAs reports whether a user may mean kind by word: its name in any case, its plural or its short name.
func isWrittenAs(kind schema.GroupKind, word string) bool {
	word = strings.ToLower(word)
	plural, singular := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
	// The guess is wrong for some kinds, such as Gateway.
	return word == singular.Resource || word == plural.Resource || word == singular.Resource+"s" || shortNames[word] == kind.String()
}
