//go:build cluster

package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

func startWebhook(t *testing.T) {
	install := &envtest.WebhookInstallOptions{Paths: []string{"config/webhook.yaml"}, LocalServingHost: "127.0.0.1"}
	require.NoError(t, install.Install(adminConfig))
	t.Cleanup(func() { assert.NoError(t, install.Cleanup()) })
	server := webhook.NewServer(webhook.Options{Host: install.LocalServingHost, Port: install.LocalServingPort, CertDir: install.LocalServingCertDir})
	newOperator().Start(t, adminConfig, ctrl.Options{WebhookServer: server}, func(mgr ctrl.Manager) error { return addPodWebhook(t.Context(), mgr) })
}

func createPolicy(t *testing.T, namespace, name, kind, target, app string) *unstructured.Unstructured {
	spec := map[string]any{"targetRef": map[string]any{"kind": kind, "name": target}}
	if app != "" {
		spec["selector"] = map[string]any{"matchLabels": map[string]any{"app": app}}
	}
	p := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	p.SetGroupVersionKind(policyKind)
	p.SetNamespace(namespace)
	p.SetName(name)
	return controlplane.Create(t, admin, p)
}

// orphan returns a pod without an owner that has web's labels, its policy's too.
func orphan(namespace string) *corev1.Pod {
	meta := metav1.ObjectMeta{Namespace: namespace, GenerateName: "orphan-", Labels: strs{"app": "web", policyLabel: "web"}}
	return &corev1.Pod{ObjectMeta: meta, Spec: controlplane.Template("web").Spec}
}

func TestEachPodGetsThePolicyOfItsOwnOwner(t *testing.T) {
	namespace := controlplane.Namespace(t, admin)
	// want maps the label "app" of each workload's pods to their policy.
	want := strs{"web": "web", "report": "report", "unselected": ""}
	web := createPolicy(t, namespace, "web", "Deployment", "web", "web")
	createPolicy(t, namespace, "younger", "Deployment", "web", "")
	createPolicy(t, namespace, "report", "CronJob", "report", "")
	createPolicy(t, namespace, "selective", "Deployment", "unselected", "other")
	typo := createPolicy(t, namespace, "typo", "Deploymnet", "canary", "")
	for i := range 60 {
		name := fmt.Sprint("burst-", i)
		createPolicy(t, namespace, name, "Deployment", name, "")
		want[name] = name
	}
	startWebhook(t)
	t.Cleanup(func() {
		hook := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "kinship-operator"}}
		assert.NoError(t, admin.Delete(context.WithoutCancel(t.Context()), hook))
	})
	expectEvent(t, typo, "BadPolicy", "no built-in workload")
	admit := func(t require.TestingT, pod *corev1.Pod) string {
		require.NoError(t, admin.Create(context.Background(), pod, client.DryRunAll))
		return pod.Labels[policyLabel]
	}
	controlplane.Eventually(t, func(c *assert.CollectT) { assert.Empty(c, admit(c, orphan(namespace))) })

	meta := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }
	controlplane.CreateDueCronJob(t, admin, meta("report"), controlplane.JobSpec("report"))
	var wg sync.WaitGroup
	for app := range want {
		if app != "report" {
			wg.Go(func() { assert.NoError(t, admin.Create(t.Context(), controlplane.Deployment(meta(app), app))) })
		}
	}
	wg.Wait()
	controlplane.Create(t, admin, controlplane.Deployment(meta("canary"), "web"))
	controlplane.Create(t, admin, orphan(namespace))

	var pods corev1.PodList
	controlplane.Eventually(t, func(c *assert.CollectT) {
		require.NoError(c, admin.List(t.Context(), &pods, client.InNamespace(namespace)))
		assert.Equal(c, len(want)+2, len(pods.Items))
	})
	var owned *corev1.Pod
	for _, pod := range pods.Items {
		expected := want[pod.Labels["app"]]
		if strings.HasPrefix(pod.Name, "web-") {
			owned = orphan(namespace)
			owned.OwnerReferences = pod.OwnerReferences
		} else if expected == "web" {
			expected = "" // the canary and the orphan
		}
		assert.Equal(t, expected, pod.Labels[policyLabel], pod.Name)
	}

	remove(t, web)
	controlplane.Eventually(t, func(c *assert.CollectT) { assert.Equal(c, "younger", admit(c, owned.DeepCopy())) })
	owned.OwnerReferences[0].UID = "of-a-deleted-namesake"
	assert.Empty(t, admit(t, owned))
}
