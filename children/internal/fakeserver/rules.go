package fakeserver

import (
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// This file has how writes differ from kind to kind.

// A trait is a rule that only some kinds have.
type trait uint

const (
	firstGeneration   trait = 1 << iota // a create sets the generation to 1
	countsContent                       // a change outside metadata and status raises the generation
	countsLabels                        // so does a change to the labels
	countsAnnotations                   // so does a change to the annotations
	needsVersion                        // an update must name a resourceVersion
	createsOnUpdate                     // an update of a missing object creates it
	anyFinalizer                        // a finalizer needs no domain
	statusOnly                          // a status write changes no metadata
	orphansByDefault                    // a delete that names no cascade policy orphans

	generation = firstGeneration | countsContent
	customKind = generation | needsVersion | anyFinalizer | statusOnly
)

// traits has the built-in kinds' traits. A kind has its own and its group's, whose key starts with a dot.
var traits = map[string]trait{
	"Endpoints":             createsOnUpdate,
	"Event":                 createsOnUpdate | anyFinalizer,
	"LimitRange":            createsOnUpdate,
	"Pod":                   generation,
	"PodTemplate":           generation,
	"ReplicationController": generation | orphansByDefault,
	"Service":               createsOnUpdate,

	".admissionregistration.k8s.io": customKind,
	".coordination.k8s.io":          needsVersion | createsOnUpdate | anyFinalizer,
	".events.k8s.io":                createsOnUpdate,
	".flowcontrol.apiserver.k8s.io": generation | statusOnly,
	".node.k8s.io":                  needsVersion | createsOnUpdate | anyFinalizer,
	".policy":                       generation | needsVersion | anyFinalizer,
	".rbac.authorization.k8s.io":    createsOnUpdate,

	"DaemonSet.apps":                    generation,
	"Deployment.apps":                   generation | countsAnnotations,
	"ReplicaSet.apps":                   generation,
	"StatefulSet.apps":                  generation,
	"CronJob.batch":                     generation,
	"Job.batch":                         generation | orphansByDefault,
	"EndpointSlice.discovery.k8s.io":    generation | countsLabels,
	"Ingress.networking.k8s.io":         generation,
	"IngressClass.networking.k8s.io":    generation,
	"NetworkPolicy.networking.k8s.io":   generation,
	"ServiceCIDR.networking.k8s.io":     statusOnly,
	"DeviceClass.resource.k8s.io":       generation,
	"ResourceClaim.resource.k8s.io":     statusOnly,
	"ResourceSlice.resource.k8s.io":     generation,
	"PriorityClass.scheduling.k8s.io":   firstGeneration,
	"CSIDriver.storage.k8s.io":          countsContent | needsVersion,
	"CSINode.storage.k8s.io":            needsVersion,
	"CSIStorageCapacity.storage.k8s.io": needsVersion,
	"VolumeAttachment.storage.k8s.io":   needsVersion | statusOnly,
}

func (k servedKind) has(t trait) bool {
	if !k.builtIn {
		return customKind&t != 0
	}
	return (traits[k.GroupKind().String()]|traits["."+k.Group])&t != 0
}

func (k servedKind) is(group string, kinds ...string) bool {
	return k.Group == group && slices.Contains(kinds, k.Kind)
}

// startsGeneration reports whether replacing old with u raises the generation.
func (k servedKind) startsGeneration(u, old *unstructured.Unstructured) bool {
	return k.has(countsContent) && !reflect.DeepEqual(content(u), content(old)) ||
		k.has(countsLabels) && !maps.Equal(u.GetLabels(), old.GetLabels()) ||
		k.has(countsAnnotations) && !maps.Equal(u.GetAnnotations(), old.GetAnnotations())
}

// content returns u's fields, other than its metadata.
func content(u *unstructured.Unstructured) map[string]any {
	fields := maps.Clone(u.Object)
	delete(fields, "metadata")
	return fields
}

// afterStatusWrite returns what sending u to old's status subresource stores. On most built-in kinds, that changes the
// metadata too.
func (k servedKind) afterStatusWrite(u, old *unstructured.Unstructured) *unstructured.Unstructured {
	stored := old.DeepCopy()
	copyStatus(stored, u)
	stored.SetManagedFields(u.GetManagedFields())
	if !k.has(statusOnly) {
		stored.Object["metadata"] = u.Object["metadata"]
	}
	switch {
	case k.is("apps", "Deployment"):
		stored.SetLabels(old.GetLabels())
	case k.is("", "Pod"):
		stored.SetOwnerReferences(old.GetOwnerReferences())
	}
	return stored
}

// defaultPolicy is the cascade policy of a delete that names none.
func (k servedKind) defaultPolicy() metav1.DeletionPropagation {
	if k.has(orphansByDefault) {
		return metav1.DeletePropagationOrphan
	}
	return metav1.DeletePropagationBackground
}
