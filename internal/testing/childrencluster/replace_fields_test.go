package childrencluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

func TestEachImmutableFieldOfABuiltInKindIsReplaced(t *testing.T) {
	t.Parallel()
	const (
		pods      = `template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}`
		selecting = `selector: {matchLabels: {app: a}}, ` + pods
		relabeled = `selector: {matchLabels: {tier: b}}, template: {metadata: {labels: {tier: b}}, spec: {containers: [{name: a, image: a}]}}`
		mounting  = `selector: {matchLabels: {app: a}},
			template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a, volumeMounts: [{name: data, mountPath: /data}]}]}},
			volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`
		once    = `template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}`
		manual  = `manualSelector: true, selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}`
		ignores = `podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: In, values: [1]}}]}`
		tls     = `type: kubernetes.io/tls, stringData: {tls.crt: a, tls.key: a}`
		port    = `ports: [{port: 80}]`

		deployment, set, job, service = "apps/v1 Deployment", "apps/v1 StatefulSet", "batch/v1 Job", "v1 Service"
		class, priority               = "storage.k8s.io/v1 StorageClass", "scheduling.k8s.io/v1 PriorityClass"
	)
	spec := func(fields ...string) string { return "spec: {" + strings.Join(fields, ", ") + "}" }
	role := func(name string) string { return "roleRef: {kind: ClusterRole, name: " + name + "}" }
	type edit struct{ kind, before, after string }
	edits := map[string]edit{
		"a frozen ConfigMap's data":   {"v1 ConfigMap", `immutable: true, data: {a: a}`, `immutable: true, binaryData: {a: YQ==}`},
		"a ConfigMap that thaws":      {"v1 ConfigMap", `immutable: true, data: {a: a}`, `data: {a: a}`},
		"a frozen Secret's data":      {"v1 Secret", `immutable: true, stringData: {a: a}`, `immutable: true, stringData: {a: b}`},
		"a Secret to a strict type":   {"v1 Secret", `stringData: {a: a}`, tls},
		"a Secret from a strict type": {"v1 Secret", tls, `stringData: {a: a}`},

		"a Service to headless with no port": {service, spec(port), spec("clusterIP: None")},
		"a load balancer to headless":        {service, spec(port, "type: LoadBalancer, externalTrafficPolicy: Local"), spec(port, "clusterIP: None")},
		"a headless Service to a balancer":   {service, spec(port, "clusterIP: None"), spec(port, "type: LoadBalancer, externalTrafficPolicy: Local")},
		"a load balancer's class": {
			service, spec(port, "type: LoadBalancer, loadBalancerClass: example.com/a"), spec(port, "type: LoadBalancer, loadBalancerClass: example.com/b"),
		},

		"a Deployment's selector":        {deployment, spec(selecting), spec(relabeled)},
		"a DaemonSet's selector":         {"apps/v1 DaemonSet", spec(selecting), spec(relabeled)},
		"a ReplicaSet's selector":        {"apps/v1 ReplicaSet", spec(selecting), spec(relabeled)},
		"a StatefulSet's selector":       {set, spec(selecting), spec(relabeled)},
		"a StatefulSet's serviceName":    {set, spec(selecting), spec(selecting, "serviceName: b")},
		"a StatefulSet's pod management": {set, spec(selecting), spec(selecting, "podManagementPolicy: Parallel")},
		"a StatefulSet's new volume":     {set, spec(selecting), spec(mounting)},

		"a Job's completions":          {job, spec(once), spec(once, "completions: 2, parallelism: 2")},
		"a Job to indexed":             {job, spec(once), spec(once, "completionMode: Indexed, completions: 2, backoffLimitPerIndex: 1, maxFailedIndexes: 1")},
		"a Job from indexed":           {job, spec(once, "completionMode: Indexed, completions: 2, backoffLimitPerIndex: 1, maxFailedIndexes: 1"), spec(once)},
		"a Job's new failure policy":   {job, spec(once), spec(once, ignores)},
		"a Job's dropped policy":       {job, spec(once, ignores), spec(once, "podReplacementPolicy: TerminatingOrFailed")},
		"a Job to a manual selector":   {job, spec(once), spec(manual)},
		"a Job from a manual selector": {job, spec(manual), spec(once)},

		"a RoleBinding's role":        {"rbac.authorization.k8s.io/v1 RoleBinding", role("a"), role("b")},
		"a ClusterRoleBinding's role": {"rbac.authorization.k8s.io/v1 ClusterRoleBinding", role("a"), role("b")},
		"a StorageClass": {
			class, "provisioner: a", "provisioner: b, parameters: {a: a}, reclaimPolicy: Retain, volumeBindingMode: WaitForFirstConsumer",
		},
		"a PriorityClass": {priority, "value: 1", "value: 2, preemptionPolicy: Never"},
	}
	if !controlplane.AtLeast(t, adminConfig, "1.33") {
		edits["a StatefulSet's history limit"] = edit{set, spec(selecting), spec(selecting, "revisionHistoryLimit: 1")}
	}
	for name, edit := range edits {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := &applier{controller: &controller{t: t, owner: newOwner(t)}}
			a.home = a.owner.Namespace
			manifest := func(fields string) *unstructured.Unstructured {
				version, kind, _ := strings.Cut(edit.kind, " ")
				obj := a.manifest(fmt.Sprintf("{apiVersion: %s, kind: %s, %s}", version, kind, fields))
				if namespaced, _ := admin.IsObjectNamespaced(obj); !namespaced {
					obj.SetNamespace("")
					obj.SetName(a.home)
				}
				return obj
			}
			set, err := children.New(children.Config{
				Owner: a.owner, Kinds: []client.Object{manifest("")}, Marker: marker, Finalizer: finalizer, Client: admin, Live: admin,
			})
			require.NoError(t, err)
			// create runs passes until one creates the child. Its own controller's writes can make one stale.
			create := func(fields string) client.Object {
				var refusal error
				controlplane.Eventually(t, func(collect *assert.CollectT) {
					report, err := set.Sync(t.Context(), a.owner, applying(manifest(fields), children.Replace(metav1.DeletePropagationBackground)))
					if isRefusal(err) {
						refusal = err
					} else {
						assert.Len(collect, report.Created, 1, err)
					}
				})
				require.NoError(t, refusal)
				return controlplane.Await(t, admin, manifest(fields))
			}
			assert.NotEqual(t, create(edit.before).GetUID(), create(edit.after).GetUID())
		})
	}
}
