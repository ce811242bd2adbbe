package fakeserver

import (
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// This file has what follows from a Service's holding its address and node ports. A Server allocates neither.

func hasClusterIP(service *corev1.Service) bool {
	return service.Spec.Type != corev1.ServiceTypeExternalName
}

// keepClusterIP gives a Service that names no clusterIP the one that it had.
func (k servedKind) keepClusterIP(u, old *unstructured.Unstructured) {
	if !k.is("", "Service") {
		return
	}
	was, is := as[corev1.Service](old), as[corev1.Service](u)
	if hasClusterIP(is) && is.Spec.ClusterIP == "" && was.Spec.ClusterIP != "" {
		_ = unstructured.SetNestedField(u.Object, was.Spec.ClusterIP, "spec", "clusterIP") // a normalized Service has a spec
	}
}

// checkNodePorts refuses a Service that asks for a node port that is taken. For a create, old is nil, and the Service
// that has the same name counts too.
func (s *Server) checkNodePorts(r request, u, old *unstructured.Unstructured) error {
	if !r.kind.is("", "Service") {
		return nil
	}
	for i, port := range as[corev1.Service](u).Spec.Ports {
		if port.NodePort == 0 {
			continue
		}
		for key, other := range s.Objects {
			if key.Kind != r.key.Kind || old != nil && key == r.key {
				continue
			}
			for _, held := range as[corev1.Service](other).Spec.Ports {
				if held.NodePort == port.NodePort {
					return apierrors.NewInvalid(key.Kind, u.GetName(), field.ErrorList{
						field.Invalid(specPath.Child("ports").Index(i).Child("nodePort"), port.NodePort, "provided port is already allocated"),
					})
				}
			}
		}
	}
	return nil
}
