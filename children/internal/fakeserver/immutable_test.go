package fakeserver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// withContent returns an object of a kind such as "Job.v1.batch", with the fields of a YAML map.
func withContent(t *testing.T, kind, name, content string) *unstructured.Unstructured {
	gvk, _ := schema.ParseKindArg(kind)
	u := untyped(*gvk, "shop", name)
	require.NoError(t, yaml.Unmarshal([]byte("{"+content+"}"), &u.Object))
	return u
}

func TestAChangeToAnImmutableFieldIsInvalid(t *testing.T) {
	const (
		set, job, binding = "StatefulSet.v1.apps", "Job.v1.batch", "RoleBinding.v1.rbac.authorization.k8s.io"
		selector          = "spec: {selector: {matchLabels: {a: b}}}"
		claim             = "spec: {volumeClaimTemplates: [{spec: {resources: {requests: {storage: 1Gi}}}}]}"
	)
	for _, tc := range []struct{ kind, before, after, refused string }{
		{"Deployment.v1.apps", "", selector, "spec.selector"},
		{"DaemonSet.v1.apps", "", selector, "spec.selector"},
		{"ReplicaSet.v1.apps", "", selector, "spec.selector"},
		{"Deployment.v1.apps", "", "spec: {replicas: 2}", ""},
		{set, "", selector, "forbidden"},
		{set, "", "spec: {serviceName: a}", "forbidden"},
		{set, "", "spec: {podManagementPolicy: Parallel}", "forbidden"},
		{set, "", "spec: {podManagementPolicy: OrderedReady, replicas: 2}", ""},
		{set, "", claim, "forbidden"},
		{set, claim, "spec: {volumeClaimTemplates: [{spec: {volumeMode: Filesystem, resources: {requests: {storage: 1073741824}}}}]}", ""},
		{job, "", selector, "spec.selector"},
		{job, "", "spec: {template: {spec: {nodeSelector: {a: b}}}}", "spec.template"},
		{job, "spec: {suspend: true}", "spec: {template: {spec: {nodeSelector: {a: b}}}}", ""},
		{job, "spec: {suspend: true}", "spec: {template: {spec: {hostname: a}}}", "spec.template"},
		{job, "", "spec: {completions: 1, completionMode: NonIndexed}", ""},
		{job, "", "spec: {completions: 2, parallelism: 2}", "spec.completions"},
		{job, "spec: {completionMode: Indexed}", "spec: {completionMode: Indexed, completions: 2, parallelism: 2}", ""},
		{set, "", "spec: {revisionHistoryLimit: 1}", ""},
		{"StorageClass.v1.storage.k8s.io", "", "reclaimPolicy: Delete, volumeBindingMode: Immediate", ""},
		{"StorageClass.v1.storage.k8s.io", "", "reclaimPolicy: Retain", "reclaimPolicy: Forbidden"},
		{"PriorityClass.v1.scheduling.k8s.io", "", "preemptionPolicy: PreemptLowerPriority", ""},
		{"PriorityClass.v1.scheduling.k8s.io", "", "value: 1", "value: Forbidden"},
		{"Service.v1.", "spec: {ipFamilies: [IPv4]}", "spec: {ipFamilies: [IPv6]}", "spec.ipFamilies"},
		{"Service.v1.", "spec: {ipFamilies: [IPv4]}", "spec: {ipFamilies: [IPv4, IPv6]}", ""},
		{"Service.v1.", "spec: {type: LoadBalancer}", "spec: {type: LoadBalancer, loadBalancerClass: a}", "spec.loadBalancerClass"},
		{"Service.v1.", "", "spec: {type: LoadBalancer, loadBalancerClass: a, healthCheckNodePort: 30000}", ""},
		{binding, "roleRef: {name: a}", "roleRef: {name: b}", "roleRef"},
		{"Cluster" + binding, "roleRef: {name: a}", "roleRef: {name: b}", "roleRef"},
		{binding, "roleRef: {name: a}", "roleRef: {name: a, apiGroup: rbac.authorization.k8s.io}", ""},
		{"Service.v1.", "", "spec: {clusterIP: None}", "clusterIP"},
		{"Service.v1.", "spec: {clusterIP: 10.0.0.1}", "spec: {clusterIP: 10.0.0.2}", "clusterIP"},
		{"Service.v1.", "", "spec: {clusterIP: 10.0.0.1}", ""},
		{"Service.v1.", "spec: {clusterIP: None}", "spec: {type: ExternalName}", ""},
		{"Secret.v1.", "", "type: example.com/a", "type"},
		{"Secret.v1.", "", "type: Opaque, immutable: true, stringData: {a: b}", ""},
		{"Secret.v1.", "immutable: true", "immutable: true, stringData: {a: b}", "data"},
		{"Secret.v1.", "immutable: true", "", "immutable: Forbidden"},
		{"ConfigMap.v1.", "immutable: true", "immutable: true, data: {a: b}", "data"},
		{"ConfigMap.v1.", "immutable: true", "immutable: true, binaryData: {a: YQ==}", "binaryData"},
		{"ConfigMap.v1.", "immutable: true", "immutable: true, data: {}", ""},
	} {
		t.Run(tc.kind+" "+tc.after, func(t *testing.T) {
			before, after := withContent(t, tc.kind, "a", tc.before), withContent(t, tc.kind, "a", tc.after)
			c := New(nil, before)
			assert.Equal(t, tc.refused != "", ImmutableDiffers(reread(t, c, before), reread(t, New(nil, after), after)))
			if err := c.Update(t.Context(), after); tc.refused == "" {
				assert.NoError(t, err)
			} else if assert.True(t, apierrors.IsInvalid(err), err) {
				assert.ErrorContains(t, err, tc.refused)
			}
		})
	}
}

func TestAnUpdateThatOmitsTheClusterIPKeepsIt(t *testing.T) {
	headless, plain := &corev1.Service{ObjectMeta: inShop("a"), Spec: corev1.ServiceSpec{ClusterIP: "None"}}, &corev1.Service{ObjectMeta: inShop("a")}
	c := New(nil, headless)
	assert.True(t, ImmutableDiffers(c.Sorted()[0], New(nil, plain).Sorted()[0]), "only a new Service can stop being headless")
	require.NoError(t, c.Update(t.Context(), plain))
	assert.Equal(t, "None", plain.Spec.ClusterIP)
}

func TestADryRunCreateAtATakenNameIsValidatedFirst(t *testing.T) {
	service := func(name string, nodePort int32) *corev1.Service {
		return &corev1.Service{ObjectMeta: inShop(name), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80, NodePort: nodePort}}}}
	}
	c, ctx, invalid := New(nil, service("a", 30001), service("b", 0)), t.Context(), service("a", 0)
	invalid.Finalizers = []string{"a"}
	assert.True(t, apierrors.IsAlreadyExists(c.Create(ctx, service("a", 30002), client.DryRunAll)))
	assert.True(t, apierrors.IsInvalid(c.Create(ctx, invalid, client.DryRunAll)))
	assert.ErrorContains(t, c.Create(ctx, service("a", 30001), client.DryRunAll), "already allocated")
	assert.ErrorContains(t, c.Update(ctx, service("b", 30001)), "already allocated")
	assert.NoError(t, c.Update(ctx, service("a", 30001)))
}
