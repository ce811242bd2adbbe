//go:build cluster

package recipes

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/kinship/kinship/internal/testing/controlplane"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// validateHPAs has the API server call validate for the HorizontalPodAutoscalers in namespace.
func validateHPAs(t *testing.T, namespace string, validate func(*hpa) error) {
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, req admission.Request) admission.Response {
		var h hpa
		err := json.Unmarshal(req.Object.Raw, &h)
		if err == nil {
			err = validate(&h)
		}
		if err != nil {
			return admission.Denied(err.Error())
		}
		return admission.Allowed("")
	})})
	t.Cleanup(server.Close)
	create(t, &admissionregistrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: namespace},
		Webhooks: []admissionregistrationv1.ValidatingWebhook{{
			Name: "one-autoscaler.example.com",
			ClientConfig: admissionregistrationv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []admissionregistrationv1.RuleWithOperations{{
				Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create, admissionregistrationv1.Update},
				Rule:       admissionregistrationv1.Rule{APIGroups: []string{hpaKind.Group}, APIVersions: []string{"v2"}, Resources: []string{"horizontalpodautoscalers"}},
			}},
			NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
			SideEffects:             ptr.To(admissionregistrationv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	})
}

func TestTheWebhookRecipeRefusesASecondAutoscaler(t *testing.T) {
	namespace, ctx := controlplane.Namespace(t, admin), t.Context()
	autoscaler := func(name, apiVersion, kind, target string) *hpa {
		return &hpa{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
			Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
				MaxReplicas: 2, ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: apiVersion, Kind: kind, Name: target},
			},
		}
	}
	first, older := create(t, autoscaler("first", "apps/v1", "Deployment", "web")), create(t, autoscaler("from-before", "apps/v1", "Deployment", "web"))

	user := userWith(t, adminConfig, markersIn(t, "policies.go"))
	index := ownership.NewIndex[*hpa](ownership.NewResolver(ownership.FromReader(must(client.New(user, client.Options{})), admin.RESTMapper())))
	factory := informers.NewSharedInformerFactoryWithOptions(kubernetes.NewForConfigOrDie(user), 0, informers.WithNamespace(namespace))
	handler := must(factory.Autoscaling().V2().HorizontalPodAutoscalers().Informer().AddEventHandler(indexHandler(index)))
	factory.Start(ctx.Done())
	controlplane.Eventually(t, func(c *assert.CollectT) { assert.True(c, handler.HasSynced()) })
	validateHPAs(t, namespace, func(h *hpa) error { return refuseSecondAutoscaler(index, h) })

	try := func(h *hpa) error { return admin.Create(ctx, h, client.DryRunAll) }
	refusal := "HorizontalPodAutoscaler.autoscaling/" + namespace + "/first already scales Deployment.apps/" + namespace + "/web"
	controlplane.Eventually(t, func(c *assert.CollectT) {
		assert.ErrorContains(c, try(autoscaler("second", "apps/v1", "Deployment", "web")), refusal)
	})
	assert.ErrorContains(t, try(autoscaler("respelt", "extensions/v1beta1", "deployment", "web")), refusal)
	assert.ErrorContains(t, try(autoscaler("mistyped", "batch/v1", "Deployment", "web")), `has the apiVersion "apps/v1"`)
	assert.NoError(t, try(autoscaler("other-kind", "apps/v1", "StatefulSet", "web")))

	older.Spec.MaxReplicas++
	assert.NoError(t, admin.Update(ctx, older), "a duplicate from before the webhook can still be edited")
	api := create(t, autoscaler("api", "apps/v1", "Deployment", "api"))
	api.Spec.ScaleTargetRef.Name = "web"
	assert.ErrorContains(t, admin.Update(ctx, api), refusal)

	require.NoError(t, admin.Delete(ctx, first))
	older.Spec.ScaleTargetRef.Name = "elsewhere"
	require.NoError(t, admin.Update(ctx, older))
	controlplane.Eventually(t, func(c *assert.CollectT) { assert.NoError(c, try(autoscaler("second", "apps/v1", "Deployment", "web"))) })
}

func TestTheVPARecipeAppliesOnlyThroughTheTopmostKnownOwner(t *testing.T) {
	namespace := controlplane.Namespace(t, admin)
	top := create(t, object(widget, namespace, "top"))
	create(t, controlplane.Deployment(metav1.ObjectMeta{
		Namespace: namespace, Name: "web", OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(top, widget)},
	}, "web"))
	var pod *corev1.Pod
	controlplane.Eventually(t, func(c *assert.CollectT) {
		for _, p := range podsByName(t, namespace) {
			pod = p
		}
		assert.NotNil(c, pod)
	})
	targets := map[string]names.ID{
		"ReplicaSet": must(ownership.ParseTarget(namespace, "apps/v1", "ReplicaSet", metav1.GetControllerOf(pod).Name)),
		"Deployment": must(ownership.ParseTarget(namespace, "apps/v1", "Deployment", "web")),
		"Widget":     must(ownership.ParseTarget(namespace, "example.com/v1", "Widget", "top")),
	}
	live := must(client.New(userWith(t, adminConfig, may("get", "apps", "replicasets;deployments"), may("get", widget.Group, "widgets")), client.Options{}))
	scalable := []schema.GroupKind{widget.GroupKind()}
	for name, c := range map[string]struct {
		scalable []schema.GroupKind
		on       []string
		winner   string
	}{
		"on the ReplicaSet alone":              {on: []string{"ReplicaSet"}},
		"on it and the Deployment":             {on: []string{"ReplicaSet", "Deployment"}, winner: "Deployment"},
		"on a kind that can't scale":           {on: []string{"Widget"}},
		"on and below a kind that can't scale": {on: []string{"Deployment", "Widget"}, winner: "Deployment"},
		"below a kind that can scale":          {scalable: scalable, on: []string{"Deployment"}},
		"on and below a kind that can scale":   {scalable: scalable, on: []string{"Deployment", "Widget"}, winner: "Widget"},
	} {
		t.Run(name, func(t *testing.T) {
			resolver := resolverLikeVPA(ownership.FromReader(live, admin.RESTMapper()), c.scalable...)
			index := ownership.NewIndex[string](resolver, ownership.OnlyTopmost())
			for _, kind := range c.on {
				index.Set(ownership.Policy[string]{ID: names.ID{Kind: "Policy", Name: kind}, Target: targets[kind], Value: kind})
			}
			m, err := index.Match(t.Context(), pod)
			require.NoError(t, err)
			assert.Equal(t, c.winner, ptr.Deref(m.Winner, ownership.Policy[string]{}).Value)
		})
	}
}
