package fidelity

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

// Each kind's sample gets these merge patches in turn. Some are refused, and the others are the nearest that aren't.
// The Cluster refuses the fields for which Replace replaces a child, so this checks that table too.
func TestImmutableFieldsAreTheServers(t *testing.T) {
	t.Parallel()
	selector := []string{
		`{"spec":{"template":{"metadata":{"labels":{"b":"b"}}}}}`,
		`{"spec":{"selector":{"matchLabels":{"b":"b"}}}}`,
		`{"spec":{"selector":{"matchExpressions":[]}}}`,
	}
	roleRef := []string{`{"roleRef":{"name":"other"}}`, `{"roleRef":{"apiGroup":"rbac.authorization.k8s.io"}}`, `{"roleRef":{"apiGroup":null}}`}
	data := []string{
		`{"data":{"b":"YQ=="},"immutable":true}`, `{"data":{"b":"Yg=="}}`, `{"data":null}`, `{"immutable":false}`, `{"immutable":null}`,
		`{"metadata":{"labels":{"a":"b"}}}`,
	}
	claim := func(size, more string) string {
		return fmt.Sprintf(`{"spec":{"volumeClaimTemplates":[{"metadata":{"name":"a"},
			"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":%q}}%s}}]}}`, size, more)
	}
	patches := map[string][]string{
		"DaemonSet": selector, "Deployment": selector, "ReplicaSet": selector, "ReplicationController": {selector[0], `{"spec":{"selector":{"b":"b"}}}`},
		"RoleBinding": roleRef, "ClusterRoleBinding": roleRef,
		"StatefulSet": slices.Concat(selector, []string{
			`{"spec":{"serviceName":"b"}}`, `{"spec":{"podManagementPolicy":"Parallel"}}`, `{"spec":{"podManagementPolicy":"OrderedReady"}}`,
			claim("2Gi", ""), claim("1073741824", ""), claim("1Gi", `,"volumeMode":"Filesystem"`), claim("1Gi", `,"volumeMode":"Block"`),
			`{"spec":{"updateStrategy":{"type":"OnDelete","rollingUpdate":null},"persistentVolumeClaimRetentionPolicy":{"whenDeleted":"Delete"}}}`,
		}),
		"Job": {
			`{"spec":{"template":{"spec":{"containers":[{"name":"a","image":"b"}]}}}}`,
			`{"spec":{"template":{"metadata":{"labels":{"b":"b"}},"spec":{"nodeSelector":{"a":"a"},"tolerations":[{"operator":"Exists"}]}}}}`,
			`{"spec":{"suspend":false,"backoffLimit":1}}`,
			`{"spec":{"template":{"spec":{"nodeSelector":{"a":"b"}}}}}`,
		},
		"ConfigMap": slices.Concat(data, []string{`{"binaryData":{"c":"YQ=="}}`}),
		"Secret": slices.Concat([]string{`{"type":"example.com/a"}`, `{"type":"Opaque"}`, `{"type":null}`}, data,
			[]string{`{"stringData":{"b":"a"}}`, `{"stringData":{"b":"b"}}`}),
		"Service": {
			`{"spec":{"clusterIP":null,"ports":[{"port":80}]}}`,
			`{"spec":{"clusterIP":"10.0.0.99"}}`,
			`{"spec":{"type":"ExternalName","externalName":"example.com","clusterIP":null}}`,
			`{"spec":{"type":"ClusterIP","externalName":null}}`,
			`{"spec":{"clusterIP":"None"}}`,
		},
	}
	patches["Job"] = append(patches["Job"], `{"spec":{"selector":{"matchExpressions":[{"key":"c","operator":"DoesNotExist"}]}}}`,
		`{"spec":{"completions":1,"completionMode":"NonIndexed"}}`, `{"spec":{"completions":2}}`, `{"spec":{"completionMode":"Indexed"}}`,
		`{"spec":{"podFailurePolicy":{"rules":[{"action":"Ignore","onExitCodes":{"operator":"In","values":[1]}}]},"podReplacementPolicy":"Failed"}}`)
	indexed := []string{`{"spec":{"completions":3}}`, `{"spec":{"completions":3,"parallelism":3}}`, `{"spec":{"backoffLimitPerIndex":1}}`}
	if controlplane.AtLeast(t, config, "1.33") {
		patches["StatefulSet"] = append(patches["StatefulSet"], `{"spec":{"revisionHistoryLimit":1}}`)
		indexed = append(indexed, `{"spec":{"managedBy":"example.com/a"}}`, `{"spec":{"successPolicy":{"rules":[{"succeededCount":1}]}}}`)
	}
	patches["Job, indexed"] = indexed
	patches["Service, balanced"] = []string{
		`{"spec":{"loadBalancerClass":"example.com/b"}}`, `{"spec":{"healthCheckNodePort":30012}}`, `{"spec":{"healthCheckNodePort":null}}`,
		`{"spec":{"clusterIPs":["10.0.0.11"],"clusterIP":"10.0.0.11"}}`, `{"spec":{"clusterIPs":null,"ipFamilies":null}}`,
		`{"spec":{"type":"ClusterIP","loadBalancerClass":null,"externalTrafficPolicy":null}}`,
	}
	patches["StorageClass"] = []string{
		`{"provisioner":"b"}`, `{"parameters":{"a":"a"}}`, `{"reclaimPolicy":"Retain"}`, `{"volumeBindingMode":"WaitForFirstConsumer"}`,
		`{"reclaimPolicy":"Delete","volumeBindingMode":"Immediate","mountOptions":["ro"]}`,
	}
	patches["PriorityClass"] = []string{`{"value":1}`, `{"preemptionPolicy":"Never"}`, `{"preemptionPolicy":"PreemptLowerPriority"}`}
	variants := map[string]map[string]any{
		"indexed": {"completionMode": "Indexed", "completions": int64(2)},
		"balanced": {
			"type": "LoadBalancer", "clusterIP": "10.0.0.10", "ports": []any{map[string]any{"port": int64(80), "nodePort": int64(30010)}},
			"loadBalancerClass": "example.com/a", "externalTrafficPolicy": "Local", "healthCheckNodePort": int64(30011),
		},
	}
	all := samples(t)
	for name, patches := range patches {
		t.Run(name, func(t *testing.T) {
			kind, variant, _ := strings.Cut(name, ", ")
			s := all[slices.IndexFunc(all, func(s sample) bool { return s.Object.GetKind() == kind })]
			first := s.in(controlplane.Namespace(t, admin))
			for field, value := range variants[variant] {
				require.NoError(t, unstructured.SetNestedField(first.Object, value, "spec", field))
			}
			alike(t, func(p *probe) {
				obj := controlplane.Create(t, p, first.DeepCopy())
				for _, patch := range patches {
					p.note(patch, outcome(p.Patch(t.Context(), obj, mergePatch(patch), client.DryRunAll)), outcome(p.Patch(t.Context(), obj, mergePatch(patch))))
				}
			})
		})
	}
}

func TestADryRunCreateAtATakenNameIsValidatedFirst(t *testing.T) {
	namespace := controlplane.Namespace(t, admin)
	service := func(name string, nodePort int32) *corev1.Service {
		return &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80, NodePort: nodePort}}},
		}
	}
	alike(t, func(p *probe) {
		ctx := t.Context()
		held, other := controlplane.Create(t, p, service("a", 30001)), controlplane.Create(t, p, service("b", 30002))
		invalid := service("a", 30003)
		invalid.Labels = map[string]string{"a": "not valid"}
		p.note("valid", outcome(p.Create(ctx, service("a", 30003), client.DryRunAll)))
		p.note("invalid", outcome(p.Create(ctx, invalid, client.DryRunAll)))
		p.note("its own node port", outcome(p.Create(ctx, service("a", 30001), client.DryRunAll)))
		p.note("another's node port", outcome(p.Create(ctx, service("c", 30001))))
		p.note("update to another's", outcome(p.Update(ctx, service("b", 30001))))
		p.note("update with its own", outcome(p.Update(ctx, service("b", 30002))))
		require.NoError(t, p.Delete(ctx, held))
		require.NoError(t, p.Delete(ctx, other))
	})
}

func TestAnAppliedPortWithNoProtocolIsTCP(t *testing.T) {
	namespace := controlplane.Namespace(t, admin)
	alike(t, func(p *probe) {
		for _, ports := range [][]int32{{80}, {80}, {80, 81}, {81}} {
			service, container := corev1ac.ServiceSpec(), corev1ac.Container().WithName("a").WithImage("a")
			for _, port := range ports {
				service.WithPorts(corev1ac.ServicePort().WithName(fmt.Sprint("p", port)).WithPort(port))
				container.WithPorts(corev1ac.ContainerPort().WithContainerPort(port))
			}
			labels := map[string]string{"a": "a"}
			s := corev1ac.Service("a", namespace).WithSpec(service)
			d := appsv1ac.Deployment("a", namespace).WithSpec(appsv1ac.DeploymentSpec().WithPaused(true).
				WithSelector(metav1ac.LabelSelector().WithMatchLabels(labels)).
				WithTemplate(corev1ac.PodTemplateSpec().WithLabels(labels).WithSpec(corev1ac.PodSpec().WithContainers(container))))
			require.NoError(t, p.Apply(t.Context(), s, client.FieldOwner("ann")))
			require.NoError(t, p.Apply(t.Context(), d, client.FieldOwner("ann")))
			key, stored, workload := client.ObjectKey{Namespace: namespace, Name: "a"}, &corev1.Service{}, &appsv1.Deployment{}
			require.NoError(t, errors.Join(p.Get(t.Context(), key, stored), p.Get(t.Context(), key, workload)))
			for _, port := range stored.Spec.Ports {
				p.note("Service port", port.Port, port.Protocol)
			}
			p.note("container ports", workload.Spec.Template.Spec.Containers[0].Ports, "generation", workload.Generation)
			p.note("fields", appliedFields(stored), appliedFields(workload))
		}
	})
}

func appliedFields(u client.Object) string {
	managers := u.GetManagedFields()
	return managers[slices.IndexFunc(managers, func(m metav1.ManagedFieldsEntry) bool { return m.Manager == "ann" })].FieldsV1.String()
}
