package fidelity

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/childrentest"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

func TestScopesAreTheServers(t *testing.T) {
	mapper := childrentest.New(admin.Scheme(), definitions...).RESTMapper()
	_, lists, err := must(discovery.NewDiscoveryClientForConfig(config)).ServerGroupsAndResources()
	require.NoError(t, err)
	compared := 0
	for _, list := range lists {
		for _, r := range list.APIResources {
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, r.Kind)
			known := admin.Scheme().Recognizes(kind) || kind.Group == widget.Group
			if strings.Contains(r.Name, "/") || !known || !strings.Contains(r.Verbs.String(), "watch") {
				continue
			}
			mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
			require.NoError(t, err)
			assert.Equal(t, r.Namespaced, mapping.Scope.Name() == "namespace", kind)
			compared++
		}
	}
	require.Greater(t, compared, 50)
	t.Log(compared, "kinds")
}

// Each kind gets the same writes, whose results depend on whether it has a generation, needs a resourceVersion, is
// created by an update, and orphans by default.
func TestRulesOfEachKindAreTheServers(t *testing.T) {
	namespace := controlplane.Namespace(t, admin)
	none, template, selector := ptr.To[int32](0), controlplane.Template("a"), controlplane.Selector("a")
	job := controlplane.JobSpec("a")
	job.Suspend = ptr.To(true)
	for _, tc := range []struct {
		obj  client.Object
		edit string // a merge patch
	}{
		{&corev1.Secret{StringData: map[string]string{"a": "b"}}, `{"stringData":{"a":"c"}}`},
		{&corev1.ServiceAccount{}, `{"automountServiceAccountToken":true}`},
		{&corev1.Service{Spec: corev1.ServiceSpec{ClusterIP: "None", Selector: selector.MatchLabels}}, `{"spec":{"selector":{"a":"b"}}}`},
		{&corev1.ReplicationController{Spec: corev1.ReplicationControllerSpec{Replicas: none, Template: &template}}, `{"spec":{"minReadySeconds":1}}`},
		{&appsv1.Deployment{Spec: appsv1.DeploymentSpec{Paused: true, Selector: selector, Template: template}}, `{"spec":{"minReadySeconds":1}}`},
		{&appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Replicas: none, Selector: selector, Template: template}}, `{"spec":{"minReadySeconds":1}}`},
		{&batchv1.Job{Spec: job}, `{"spec":{"parallelism":2}}`},
		{&batchv1.CronJob{Spec: batchv1.CronJobSpec{Schedule: "@yearly", JobTemplate: batchv1.JobTemplateSpec{Spec: job}}}, `{"spec":{"suspend":true}}`},
		{&autoscalingv2.HorizontalPodAutoscaler{Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			MaxReplicas: 1, ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "a"},
		}}, `{"spec":{"maxReplicas":2}}`},
		{&coordinationv1.Lease{}, `{"spec":{"holderIdentity":"a"}}`},
		{&networkingv1.NetworkPolicy{}, `{"spec":{"policyTypes":["Egress"]}}`},
		{&rbacv1.Role{}, `{"rules":[{"apiGroups":[""],"resources":["pods"],"verbs":["get"]}]}`},
	} {
		t.Run(fmt.Sprintf("%T", tc.obj), func(t *testing.T) {
			tc.obj.SetNamespace(namespace)
			tc.obj.SetName("a")
			tc.obj.SetFinalizers([]string{"example.com/a"})
			want := tryRules(t, admin, tc.obj, tc.edit)
			if diff := cmp.Diff(want, tryRules(t, childrentest.New(admin.Scheme()), tc.obj, tc.edit)); diff != "" {
				t.Errorf("-real +Cluster:\n%s", diff)
			}
		})
	}
}

func tryRules(t *testing.T, c client.Client, original client.Object, edit string) []string {
	ctx, obj := t.Context(), original.DeepCopyObject().(client.Object)
	var results []string
	note := func(what string, err error) {
		results = append(results, fmt.Sprintf("%s: %s, generation %d", what, outcome(err), obj.GetGeneration()))
	}
	patch := func(data string) error { return c.Patch(ctx, obj, client.RawPatch(types.MergePatchType, []byte(data))) }

	note("update of nothing", c.Update(ctx, original.DeepCopyObject().(client.Object), client.DryRunAll))
	note("create", c.Create(ctx, obj))
	note("label", patch(`{"metadata":{"labels":{"x":"1"}}}`))
	note("annotate", patch(`{"metadata":{"annotations":{"x":"1"}}}`))
	note("edit", patch(edit))
	note("no resourceVersion", patch(`{"metadata":{"resourceVersion":null}}`))
	note("status", c.Status().Patch(ctx, obj, client.RawPatch(types.MergePatchType, []byte(`{}`))))

	dependent := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: obj.GetNamespace(), GenerateName: "dependent-",
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(obj, must(c.GroupVersionKindFor(obj)))},
	}}
	controlplane.Create(t, c, dependent)
	collect := func() { awaitCollector(t, []slot{{configMap, obj.GetNamespace(), ""}}) }
	if cluster, ok := c.(*childrentest.Cluster); ok {
		collect = func() { require.NoError(t, cluster.Collect(ctx)) }
	}
	collect()
	require.NoError(t, c.Delete(ctx, obj))
	controlplane.Eventually(t, func(wait *assert.CollectT) {
		collect()
		assert.NoError(wait, c.Get(ctx, client.ObjectKeyFromObject(obj), obj))
		assert.NotContains(wait, obj.GetFinalizers(), metav1.FinalizerOrphanDependents)
	})
	note("delete", c.Get(ctx, client.ObjectKeyFromObject(dependent), dependent))
	return append(results, fmt.Sprint("refs left: ", len(dependent.OwnerReferences)))
}
