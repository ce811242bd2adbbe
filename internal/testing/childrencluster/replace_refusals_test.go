package childrencluster

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// isRefusal reports whether a pass failed for another reason than a stale read.
func isRefusal(err error) bool { return err != nil && !apierrors.IsConflict(err) }

func TestACustomResourceIsReplacedOnlyForTheFieldThatReplaceNames(t *testing.T) {
	t.Parallel()
	_, err := envtest.InstallCRDs(adminConfig, envtest.CRDInstallOptions{Paths: []string{"testdata/disks.yaml"}, ErrorIfPathMissing: true})
	require.NoError(t, err)
	a := startApplier(t, cache.Options{}, custom("Disk", "", ""))
	disk := func(class, size int, path ...string) children.Child {
		return applying(a.manifest(fmt.Sprintf(`{apiVersion: example.com/v1, kind: Disk, spec: {class: %d, size: %d}}`, class, size)),
			children.Replace(metav1.DeletePropagationBackground, path...))
	}
	a.settle(wanting(disk(1, 10, "spec", "class")))
	old := refresh(a, custom("Disk", a.home, "a"))

	_, _, err = a.try(disk(1, 5))
	assert.ErrorIs(t, err, hashkey.ErrInvalid)
	for _, class := range []int{1, 2} {
		assert.ErrorContains(t, a.refused(disk(class, 5, "spec", "class")), "must not shrink")
	}
	controlplane.AssertUntouched(t, admin, old)
	replaced(a, old, disk(2, 20, "spec", "class"))
}

func TestAChildStaysIfAdmissionRefusesItsUpdate(t *testing.T) {
	t.Parallel()
	const message = "updates are frozen"
	updates := admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.Update},
		Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"services"}},
	}
	for name, freeze := range map[string]func(*testing.T, metav1.ObjectMeta, *metav1.LabelSelector) []client.Object{
		"policy": func(_ *testing.T, named metav1.ObjectMeta, where *metav1.LabelSelector) []client.Object {
			return []client.Object{
				&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicySpec{
					MatchConstraints: &admissionv1.MatchResources{
						NamespaceSelector: where, ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: updates}},
					},
					Validations: []admissionv1.Validation{{Expression: "false", Message: message}},
				}},
				&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
					PolicyName: named.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
				}},
			}
		},
		"webhook": func(t *testing.T, named metav1.ObjectMeta, where *metav1.LabelSelector) []client.Object {
			server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
				response := admission.Denied(message)
				response.Result.Code, response.Result.Reason = http.StatusUnprocessableEntity, metav1.StatusReasonInvalid
				return response
			})})
			t.Cleanup(server.Close)
			return []client.Object{&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: named, Webhooks: []admissionv1.ValidatingWebhook{{
				Name: "freeze.example.com", NamespaceSelector: where, Rules: []admissionv1.RuleWithOperations{updates},
				SideEffects: ptr.To(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
				ClientConfig: admissionv1.WebhookClientConfig{
					URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
				},
			}}}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := startApplier(t, cache.Options{}, &corev1.Service{})
			a.settle(wanting(a.service("", 80)))
			old := refresh(a, &corev1.Service{ObjectMeta: a.named("a")})
			for _, obj := range freeze(t, metav1.ObjectMeta{Name: a.home}, &metav1.LabelSelector{MatchLabels: strs{corev1.LabelMetadataName: a.home}}) {
				controlplane.Create(t, admin, obj)
			}
			controlplane.Eventually(t, func(collect *assert.CollectT) {
				edit := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"a"}}}`))
				assert.ErrorContains(collect, admin.Patch(t.Context(), old.DeepCopy(), edit, client.DryRunAll), message)
			})

			for _, clusterIP := range []string{"", "None"} {
				assert.ErrorContains(t, a.refused(a.service(clusterIP, 81)), message)
			}
			controlplane.AssertUntouched(t, admin, old)
		})
	}
}

func TestAServiceThatAsksForATakenClusterIPStays(t *testing.T) {
	t.Parallel()
	a := startApplier(t, cache.Options{}, &corev1.Service{})
	other := controlplane.Create(t, admin, &corev1.Service{ObjectMeta: a.named("other"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}})
	a.settle(wanting(a.service("", 80)))
	old := refresh(a, &corev1.Service{ObjectMeta: a.named("a")})
	assert.ErrorContains(t, a.refused(a.service(other.Spec.ClusterIP, 80)), "may be taken")
	controlplane.AssertUntouched(t, admin, old)
}

// database is the config of a StatefulSet named "a".
type database struct {
	replicas              int
	app, service, deleted string // its label, its serviceName, and whenDeleted
	templates             []string
}

func (d database) in(namespace string, policy metav1.DeletionPropagation) children.Child {
	var templates []any
	for _, name := range d.templates {
		templates = append(templates, map[string]any{"metadata": strs{"name": name}, "spec": map[string]any{
			"accessModes": []string{"ReadWriteOnce"}, "resources": map[string]strs{"requests": {"storage": "1Gi"}},
		}})
	}
	set, pods := custom("StatefulSet", namespace, "a"), controlplane.Template(d.app)
	set.SetAPIVersion("apps/v1")
	set.Object["spec"] = map[string]any{
		"replicas": d.replicas, "serviceName": d.service, "podManagementPolicy": "Parallel", "selector": controlplane.Selector(d.app),
		"template": pods, "volumeClaimTemplates": templates, "persistentVolumeClaimRetentionPolicy": strs{"whenDeleted": d.deleted},
	}
	return applying(set, children.Replace(policy))
}

func TestAStatefulSetThatCouldNotTakeItsPodsOverIsNotReplaced(t *testing.T) {
	t.Parallel()
	a := startApplier(t, cache.Options{}, &appsv1.StatefulSet{})
	a.settle(wanting(database{1, "a", "a", "Retain", []string{"data"}}.in(a.home, metav1.DeletePropagationOrphan)))
	old := stored(t, admin, &appsv1.StatefulSet{ObjectMeta: a.named("a")}, &corev1.Pod{ObjectMeta: a.named("a-0")})
	for _, tc := range []struct {
		database
		reason string
	}{
		{database{1, "b", "a", "Retain", []string{"data"}}, "another selector"},
		{database{1, "a", "a", "Retain", []string{"renamed"}}, "claim template"},
		{database{1, "a", "a", "Retain", []string{"data", "added"}}, "claim template"},
	} {
		assert.ErrorContains(t, a.refused(tc.in(a.home, metav1.DeletePropagationOrphan)), tc.reason)
	}
	controlplane.AssertKept(t, admin, old...)
}

func TestAStatefulSetIsNotReplacedWhileAScaledDownClaimHasARefToIt(t *testing.T) {
	t.Parallel()
	a := startApplier(t, cache.Options{}, &appsv1.StatefulSet{})
	set := func(replicas int, service, whenDeleted string) children.Child {
		return database{replicas, "a", service, whenDeleted, []string{"data"}}.in(a.home, metav1.DeletePropagationBackground)
	}
	used, spare := &corev1.PersistentVolumeClaim{ObjectMeta: a.named("data-a-0")}, &corev1.PersistentVolumeClaim{ObjectMeta: a.named("data-a-1")}
	a.settle(wanting(set(2, "a", "Delete")))
	controlplane.Await(t, admin, spare, func(collect *assert.CollectT, now *corev1.PersistentVolumeClaim) {
		assert.NotEmpty(collect, now.OwnerReferences)
	})
	a.settle(wanting(set(1, "a", "Delete")))
	controlplane.AwaitGone(t, admin, &corev1.Pod{ObjectMeta: a.named("a-1")})
	a.settle(wanting(set(1, "a", "Retain")))
	data := stored(t, admin, controlplane.Await(t, admin, used, hasNoRef), spare)
	old := refresh(a, &appsv1.StatefulSet{ObjectMeta: a.named("a")})

	assert.ErrorContains(t, a.refused(set(1, "b", "Retain")), spare.Name)
	controlplane.AssertKept(t, admin, old)

	controlplane.Patch(t, admin, spare, `{"metadata":{"ownerReferences":null}}`) // as the error says
	replaced(a, old, set(1, "b", "Retain"))
	controlplane.AssertKept(t, admin, data...)
}

func TestAnOwnerThatIsDeletedInTheMiddleOfAReplacementTellsOfItsPods(t *testing.T) {
	t.Parallel()
	o, recorder := newOperator(t), events.NewFakeRecorder(1000)
	o.configure = func(_ manager.Manager, config *children.Config) error {
		config.Events = recorder
		return nil
	}
	owner := o.create("a")
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: o.home, Name: "a"}}
	o.Refuse = func(request *http.Request) bool {
		if request.Method == http.MethodDelete {
			assert.NoError(t, client.IgnoreNotFound(admin.Delete(request.Context(), o.shop("a"))))
		}
		return false
	}
	o.run(func(owner shop) []children.Child {
		return []children.Child{database{1, "a", "a" + specOf(owner, "suffix"), "Retain", nil}.in(o.home, metav1.DeletePropagationOrphan)}
	})
	pod := controlplane.Await(t, admin, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: o.home, Name: "a-0"}})
	awaitCollector(t, pod)

	o.setSpec(owner, `{"suffix":"2"}`)
	controlplane.AwaitGone(t, admin, owner, set)
	controlplane.AssertKept(t, admin, pod)
	o.Stop() // the pass that releases the owner records its Events afterwards
	var told string
	for len(recorder.Events) > 0 {
		told += <-recorder.Events + "\n"
	}
	assert.Regexp(t, "Warning Orphaned .*pods", told)
}
