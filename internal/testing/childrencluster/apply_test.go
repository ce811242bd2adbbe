package childrencluster

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/yaml"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

func TestApplyRemovesWhatIsNoLongerGivenRepairsItsOwnAndLeavesOthers(t *testing.T) {
	c := start(t, manager.Options{})
	for field, child := range map[string]*unstructured.Unstructured{
		"data": {Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap"}},
		"spec": custom("Widget", "", ""),
	} {
		child.SetNamespace(c.home)
		child.SetName("a")
		giving := func(values map[string]any) func() []children.Child {
			config := child.DeepCopy()
			config.Object[field] = values
			return wanting(children.Apply(client.ApplyConfigurationFromUnstructured(config)))
		}
		holds := func(want map[string]any) {
			controlplane.Await(t, admin, child, func(collect *assert.CollectT, now *unstructured.Unstructured) {
				_, _, _ = c.try(giving(map[string]any{"keep": "1"})()...)
				assert.Equal(collect, want, now.Object[field])
			})
		}
		c.settle(giving(map[string]any{"keep": "1", "drop": "1"}))
		holds(map[string]any{"keep": "1"})
		controlplane.Patch(t, admin, child.DeepCopy(), `{"`+field+`":{"keep":"2","theirs":"1"}}`)
		holds(map[string]any{"keep": "1", "theirs": "1"})
		c.settle(giving(map[string]any{"keep": "1"}))
	}
}

func TestApplyCreatesNothingOverAUsersCustomResource(t *testing.T) {
	c := start(t, manager.Options{})
	var users *unstructured.Unstructured
	c.Refuse = func(request *http.Request) bool {
		if request.Method == http.MethodPatch && users == nil {
			users = controlplane.Create(t, admin, custom("Widget", c.home, "a"))
		}
		return false
	}
	_, _, err := c.try(children.Apply(client.ApplyConfigurationFromUnstructured(custom("Widget", c.home, "a"))))
	var conflict *hashkey.ConflictError
	assert.ErrorAs(t, err, &conflict)
	controlplane.AssertUntouched(t, admin, users)
}

// It has what the server defaults, normalises or omits.
const statefulSet = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, creationTimestamp: null, labels: {}}
spec:
  replicas: 0
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      hostNetwork: false
      initContainers: []
      tolerations: [{key: a, operator: Exists}]
      volumes: [{name: tmp, emptyDir: {}}]
      containers:
      - name: main
        image: registry.example/db:1
        args: [a, b]
        ports: [{containerPort: 5432}]
        env: [{name: B, value: ""}, {name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
        resources: {requests: {cpu: 0.5, memory: 1024Mi}}
        readinessProbe: {tcpSocket: {port: 5432}}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
status: {}
`

func TestAnAppliedWorkloadIsIdleDespiteDefaultsAndASidecar(t *testing.T) {
	c := start(t, manager.Options{})
	config := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(statefulSet), config))
	config.SetNamespace(c.home)
	want := wanting(
		children.Apply(client.ApplyConfigurationFromUnstructured(config)),
		children.Apply(corev1ac.Service("db", c.home).WithSpec(corev1ac.ServiceSpec().WithPorts(corev1ac.ServicePort().WithPort(5432)))),
		byApply(c.home, "db", nil))
	c.settle(want)

	pods := &appsv1.StatefulSet{ObjectMeta: c.named("db")}
	edit := func(containers string) {
		patch := `{"spec":{"template":{"spec":{"containers":[` + containers + `]}}}}`
		require.NoError(t, admin.Patch(t.Context(), pods, client.RawPatch(types.StrategicMergePatchType, []byte(patch))))
		c.awaitCached(pods)
	}
	edit(`{"name":"proxy","image":"registry.example/proxy:1"}`)
	_, requests, err := c.try(want()...)
	require.NoError(t, err)
	assert.Empty(t, requests)

	edit(`{"name":"main","args":["a","b","c"]}`)
	c.settle(want)
	containers := controlplane.Await(t, admin, pods).Spec.Template.Spec.Containers
	require.Len(t, containers, 2)
	assert.Equal(t, []string{"a", "b"}, append(containers[0].Args, containers[1].Args...))
}

func TestApplyRemovesAKeyOfASecretsStringData(t *testing.T) {
	c := start(t, manager.Options{})
	for _, values := range []strs{{"keep": "1", "drop": "1"}, {"keep": "2"}} {
		c.settle(wanting(children.Apply(corev1ac.Secret("a", c.home).WithStringData(values))))
	}
	assert.Equal(t, map[string][]byte{"keep": []byte("2")}, controlplane.Await(t, admin, &corev1.Secret{ObjectMeta: c.named("a")}).Data)
}
