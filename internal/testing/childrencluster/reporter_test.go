package childrencluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	batchv1ac "k8s.io/client-go/applyconfigurations/batch/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	eventsclient "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// reporter is an operator that tells its users all that it can: it has a status, Events and a log.
type reporter struct {
	*operator
	passes atomic.Int64

	mu      sync.Mutex
	lines   []string           // of the log, which has each pass's error and Problems too
	written []metav1.Condition // to a status
}

// newReporter returns a reporter that may write any kind.
func newReporter(t *testing.T, kinds ...client.Object) *reporter {
	o := newDataOperator(t, kinds...)
	o.options.Cache.DefaultNamespaces = map[string]cache.Config{o.home: {}, o.away: {}}
	return reporting(t, o)
}

func reporting(t *testing.T, o *operator) *reporter {
	broadcaster := events.NewBroadcaster(&events.EventSinkImpl{Interface: eventsclient.NewForConfigOrDie(adminConfig)})
	require.NoError(t, broadcaster.StartRecordingToSinkWithContext(t.Context()))
	t.Cleanup(broadcaster.Shutdown)
	o.also(func(config *children.Config) {
		config.Events = broadcaster.NewRecorder(admin.Scheme(), "shop-operator")
	})
	return &reporter{operator: o}
}

// run starts a manager whose reconciler gives Sync what want returns, and sets the status from the Report.
func (r *reporter) run(want func(shop) []children.Child) {
	log := funcr.New(func(_, line string) { r.note(line) }, funcr.Options{Verbosity: 7}) // from 8, client-go logs the body of each request
	r.runReconciler(r.watch, func(ctx context.Context, owner shop) error {
		defer r.passes.Add(1)
		report, err := r.set.Sync(logr.NewContext(ctx, log), owner, want(owner)...)
		r.outcomes.Store(owner.GetName(), outcome{report, err})
		r.note(fmt.Sprintf("%+v %+v", err, report.Problems))

		conditions := conditionsOf(r.t, owner)
		if ready, ok := report.Condition("Ready", owner.GetGeneration()); ok && meta.SetStatusCondition(&conditions, ready) {
			return errors.Join(err, r.writeStatus(ctx, owner, conditions))
		}
		return err
	})
}

func (r *reporter) writeStatus(ctx context.Context, owner shop, conditions []metav1.Condition) error {
	owner.Object["status"] = shopStatus{conditions}
	if err := admin.Status().Update(ctx, owner); err != nil {
		return client.IgnoreNotFound(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.written = append(r.written, conditions...)
	return nil
}

type shopStatus struct {
	Conditions []metav1.Condition `json:"conditions"`
}

func conditionsOf(t assert.TestingT, owner shop) []metav1.Condition {
	var status shopStatus
	content, _ := owner.Object["status"].(map[string]any)
	assert.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(content, &status))
	return status.Conditions
}

func (r *reporter) note(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, line)
}

func (r *reporter) log() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.lines, "\n")
}

func (r *reporter) statusWrites() []metav1.Condition {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.written)
}

const synced children.Reason = "Synced"

// awaitReason waits until the owner's condition is up to date, and has the reason and each of the texts.
func (r *reporter) awaitReason(owner shop, reason children.Reason, texts ...string) {
	r.t.Helper()
	controlplane.Await(r.t, admin, owner, func(collect *assert.CollectT, now shop) {
		ready := meta.FindStatusCondition(conditionsOf(collect, now), "Ready")
		require.NotNil(collect, ready)
		assert.Equal(collect, now.GetGeneration(), ready.ObservedGeneration)
		assert.Equal(collect, string(reason), ready.Reason, ready.Message)
		for _, text := range texts {
			assert.Contains(collect, ready.Message, text)
		}
	})
}

// events returns the Events that the reporter has recorded.
func (r *reporter) events() []eventsv1.Event {
	var list eventsv1.EventList
	require.NoError(r.t, admin.List(r.t.Context(), &list, client.InNamespace(r.home)))
	return slices.DeleteFunc(list.Items, func(e eventsv1.Event) bool { return e.ReportingController != "shop-operator" })
}

const holdFinalizer = "example.com/hold"

// held wants a ConfigMap with a finalizer that no controller removes.
func held(namespace, name string, opts ...children.Option) children.Child {
	return children.Apply(corev1ac.ConfigMap(name, namespace).WithFinalizers(holdFinalizer), opts...)
}

const noFinalizers = `{"metadata":{"finalizers":null}}`

// withEnv returns the template of a pod that runs once, with the variable PASSWORD.
func withEnv(value string) *corev1ac.PodTemplateSpecApplyConfiguration {
	return corev1ac.PodTemplateSpec().WithSpec(corev1ac.PodSpec().WithRestartPolicy(corev1.RestartPolicyNever).
		WithContainers(container("main", "1").WithEnv(corev1ac.EnvVar().WithName("PASSWORD").WithValue(value))))
}

// idleJob returns a Job that starts no pod.
func idleJob(namespace, password string) *batchv1ac.JobApplyConfiguration {
	return batchv1ac.Job("migrate", namespace).WithSpec(batchv1ac.JobSpec().WithSuspend(true).WithTemplate(withEnv(password)))
}

// refuse makes admission refuse each write of probe's resource in probe's namespace, with a message that is given in CEL.
func refuse(t *testing.T, resource, message string, probe client.Object) {
	named := metav1.ObjectMeta{Name: probe.GetNamespace()}
	controlplane.Create(t, admin, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: strs{corev1.LabelMetadataName: named.Name}},
			ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"v1"}, Resources: []string{resource}},
			}}},
		},
		Validations: []admissionv1.Validation{{Expression: "false", MessageExpression: message}},
	}})
	controlplane.Create(t, admin, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: named.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}})
	controlplane.Eventually(t, func(collect *assert.CollectT) {
		assert.ErrorContains(collect, admin.Create(t.Context(), probe.DeepCopyObject().(client.Object), client.DryRunAll), "ValidatingAdmissionPolicy")
	})
}
