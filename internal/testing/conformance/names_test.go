package conformance

import (
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
	"github.com/kinship/kinship/names"
)

// atLimit returns the longest name that rule makes of an awkward input.
func atLimit(t *testing.T, rule names.Rule) string {
	name := must(rule.Join("7:Ünï." + strings.Repeat("a", 300)))
	require.Error(t, rule.Validate(name+"a"), "%s is not at the limit", name)
	return name
}

func TestControllersCreatePodsForNamesAtEachLimit(t *testing.T) {
	namespace := create(t, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: must(names.DNSLabel.Fit(t.Name() + rand.Text()))}}).Name
	meta := func(rule names.Rule) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: atLimit(t, rule)}
	}
	node := create(t, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}})
	require.NoError(t, admin.Patch(t.Context(), node, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"taints":null}}`))))
	indexed := func(app string) batchv1.JobSpec {
		spec := controlplane.JobSpec(app)
		spec.CompletionMode, spec.Completions = new(batchv1.IndexedCompletion), new(int32(10))
		return spec
	}

	// This limit holds on every server. The next test has the longer names.
	create(t, controlplane.Deployment(meta(names.Deployment.Reserve(11)), "deployment"))
	create(t, &appsv1.StatefulSet{ObjectMeta: meta(names.StatefulSet), Spec: appsv1.StatefulSetSpec{Selector: controlplane.Selector("statefulset"), Template: controlplane.Template("statefulset")}})
	create(t, &appsv1.DaemonSet{ObjectMeta: meta(names.DaemonSet), Spec: appsv1.DaemonSetSpec{Selector: controlplane.Selector("daemonset"), Template: controlplane.Template("daemonset")}})
	create(t, &appsv1.ReplicaSet{ObjectMeta: meta(names.Subdomain), Spec: appsv1.ReplicaSetSpec{Selector: controlplane.Selector("replicaset"), Template: controlplane.Template("replicaset")}})
	create(t, &corev1.ReplicationController{ObjectMeta: meta(names.Subdomain), Spec: corev1.ReplicationControllerSpec{Template: new(controlplane.Template("rc"))}})
	create(t, &batchv1.Job{ObjectMeta: meta(names.Job), Spec: controlplane.JobSpec("job")})
	create(t, &batchv1.Job{ObjectMeta: meta(names.DNSLabel.Reserve(2)), Spec: indexed("indexed")})
	controlplane.CreateDueCronJob(t, admin, meta(names.CronJob), controlplane.JobSpec("cronjob"))
	controlplane.CreateDueCronJob(t, admin, meta(names.DNSLabel.Reserve(13)), indexed("indexed-cronjob"))
	create(t, &corev1.Service{ObjectMeta: meta(names.Service), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: atLimit(t, names.DNSLabel), Port: 80}}}})

	key := must(names.QualifiedName(atLimit(t, names.Subdomain), strings.Repeat("a", 300), "b"))
	pod := &corev1.Pod{ObjectMeta: meta(names.Subdomain), Spec: controlplane.Template("").Spec}
	pod.Labels, pod.Finalizers = map[string]string{"app": "pod", key: atLimit(t, names.LabelValue)}, []string{key}
	pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: atLimit(t, names.PortName), ContainerPort: 80}}
	create(t, pod)

	controlplane.Eventually(t, func(c *assert.CollectT) {
		var pods corev1.PodList
		require.NoError(c, admin.List(t.Context(), &pods, client.InNamespace(namespace)))
		var apps []string
		for _, pod := range pods.Items {
			apps = append(apps, pod.Labels["app"])
		}
		assert.ElementsMatch(c, strings.Fields("deployment statefulset daemonset replicaset rc job indexed cronjob indexed-cronjob pod"), apps)
	})
}

// A ReplicaSet's name is its Deployment's, a dash and a hash of up to 10
// characters. Kubernetes 1.34 cuts the Deployment's name to make room for them.
// Earlier releases accept the Deployment, and then can't create its ReplicaSet.
func TestDeploymentNamesOver242BytesGetPodsOnlyFromKubernetes134(t *testing.T) {
	cutsNames := controlplane.AtLeast(t, config, "1.34")
	for label, name := range map[string]string{
		"at the limit":                  atLimit(t, names.Deployment),
		"fitted from a dot at byte 242": must(names.Deployment.Fit(strings.Repeat("a", 241) + "." + strings.Repeat("b", 11))),
	} {
		t.Run(label, func(t *testing.T) {
			namespace := controlplane.Namespace(t, admin)
			deployment := create(t, controlplane.Deployment(metav1.ObjectMeta{Namespace: namespace, Name: name}, "web"))
			controlplane.Eventually(t, func(c *assert.CollectT) {
				var pods corev1.PodList
				require.NoError(c, admin.List(t.Context(), &pods, client.InNamespace(namespace)))
				if cutsNames {
					assert.Len(c, pods.Items, 1)
					return
				}
				assert.Empty(c, pods.Items)
				require.NoError(c, admin.Get(t.Context(), client.ObjectKeyFromObject(deployment), deployment))
				require.Len(c, deployment.Status.Conditions, 1)
				assert.Equal(c, "ReplicaSetCreateError", deployment.Status.Conditions[0].Reason)
				assert.Contains(c, deployment.Status.Conditions[0].Message, "must be no more than 253 characters")
			})
		})
	}
}

// Every kind that the server can create is sent, as a dry run, names that tell
// the rules apart. The objects are otherwise empty, so only a complaint about
// the name counts.
func TestForAgreesWithTheServerOnEveryKind(t *testing.T) {
	namespace := controlplane.Namespace(t, admin)
	lists, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerPreferredResources()
	require.NoError(t, err)
	// The server derives the one right name of these from their content.
	unprobed := strings.Fields("APIService CustomResourceDefinition IPAddress ClusterTrustBundle StorageVersion")
	probed := 0
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if !slices.Contains(resource.Verbs, "create") || !slices.Contains(resource.Verbs, "list") || slices.Contains(unprobed, resource.Kind) {
				continue
			}
			probed++
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind)
			rule := names.For(kind.GroupKind())
			for _, name := range []string{"a", "1", "a.b", "A_b", "a:b", atLimit(t, rule)} {
				err := admin.Create(t.Context(), object(kind, namespace, name), client.DryRunAll)
				var status *apierrors.StatusError
				if err != nil && !assert.True(t, apierrors.IsInvalid(err) && errors.As(err, &status), "%s: %v", kind, err) {
					break
				}
				refused := err != nil && slices.ContainsFunc(status.ErrStatus.Details.Causes, func(c metav1.StatusCause) bool { return c.Field == "metadata.name" })
				assert.Equal(t, rule.Validate(name) != nil, refused, "%s %q: %v", kind, name, err)
			}
		}
	}
	t.Log("kinds probed:", probed)
	assert.Greater(t, probed, 50)
}
