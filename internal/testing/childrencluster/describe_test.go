package childrencluster

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	batchv1ac "k8s.io/client-go/applyconfigurations/batch/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// These tests show what a person learns who has only "kubectl describe" on the owner.

// describe returns the two parts of what kubectl prints of an owner that the operator writes.
func (r *reporter) describe(owner shop) (status, events string) {
	r.t.Helper()
	out := controlplane.Kubectl(r.t, "describe", "shops.example.com", owner.GetName(), "--namespace", r.home)
	r.t.Log(out)
	_, out, _ = strings.Cut(out, "\nStatus:")
	status, events, _ = strings.Cut(out, "\nEvents:")
	for _, forAuthors := range []string{"children.", "hashkey", "Config.", "Adopt"} {
		assert.NotContains(r.t, out, forAuthors)
	}
	return status, events
}

// assertDescribes checks that kubectl shows a false condition with the reason and each of the texts, and an Event too if a person is needed.
func (r *reporter) assertDescribes(owner shop, reason children.Reason, texts ...string) {
	r.t.Helper()
	r.awaitReason(owner, reason, texts...)
	needsPerson := reason == children.ReasonFailed || reason == children.ReasonConflict || reason == children.ReasonStalled
	if needsPerson {
		controlplane.AwaitEvent(r.t, admin, owner, string(reason), texts[len(texts)-1])
	}
	status, events := r.describe(owner)
	assert.Regexp(r.t, `Reason: +`+string(reason)+`\n +Status: +False\n`, status)
	for _, text := range texts {
		assert.Contains(r.t, status, text)
		if needsPerson {
			assert.Contains(r.t, events, text)
		}
	}
}

func TestDescribeShowsThatANameIsTaken(t *testing.T) {
	t.Parallel()
	r := newReporter(t, &corev1.ConfigMap{})
	users, controlled := controlplane.Create(t, admin, configMap(r.home, "a-settings")), configMap(r.home, "b-settings")
	other := controlplane.Create(t, admin, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.home, Name: "other"}})
	controlled.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(other, corev1.SchemeGroupVersion.WithKind("Secret"))}
	controlplane.Create(t, admin, controlled)
	r.run(func(owner shop) []children.Child {
		return []children.Child{byApply(r.home, owner.GetName()+"-settings", nil)}
	})

	a, b := r.create("a"), r.create("b")
	r.assertDescribes(a, children.ReasonConflict, "ConfigMap", "a-settings", "taken", "delete or rename")
	r.assertDescribes(b, children.ReasonConflict, "b-settings", "taken", "Secret other")
	require.NoError(t, admin.Delete(t.Context(), users))
	r.awaitReason(a, synced)
}

func TestDescribeShowsWhyAWriteWasRefused(t *testing.T) {
	t.Parallel()
	r := newReporter(t, &corev1.Service{})
	r.run(wantingAlways(children.Apply(corev1ac.Service("web", r.home).WithSpec(corev1ac.ServiceSpec().WithPorts(corev1ac.ServicePort().WithPort(70000))))))
	r.assertDescribes(r.create("a"), children.ReasonFailed, "Service", "web", "spec.ports[0].port", "70000", "must be between 1 and 65535")
}

func TestDescribeShowsTheCauseAtTheEndOfALongRefusal(t *testing.T) {
	t.Parallel()
	const cause = "so it needs the label team"
	r := newReporter(t, &corev1.ConfigMap{})
	refuse(t, "configmaps", "'"+strings.Repeat("die Prüfung läuft, ", 200)+cause+"'", configMap(r.home, "probe"))
	r.run(wantingAlways(byApply(r.home, "settings", nil)))
	owner := r.create("a")
	r.assertDescribes(owner, children.ReasonFailed, "settings", "ValidatingAdmissionPolicy", cause)
	r.awaitError(owner, cause)
}

func TestDescribeTellsAFailedJobFromARunningOne(t *testing.T) {
	t.Parallel()
	r := newReporter(t, &batchv1.Job{}, &corev1.ConfigMap{})
	isComplete := func(job *batchv1.Job) bool { return job.Status.CompletionTime != nil }
	job := batchv1ac.Job("migrate", r.home).WithSpec(batchv1ac.JobSpec().WithBackoffLimit(0).WithTemplate(withEnv("password")))
	r.run(wantingAlways(children.Apply(job, children.Await(isComplete)), byApply(r.home, "settings", nil)))
	owner := r.create("a")
	r.assertDescribes(owner, children.ReasonNotReady, "Job", "migrate", "not ready", "1 more")

	var pods corev1.PodList
	controlplane.Eventually(t, func(collect *assert.CollectT) {
		require.NoError(collect, admin.List(t.Context(), &pods, client.InNamespace(r.home)))
		assert.Len(collect, pods.Items, 1)
	})
	patchStatus(t, &pods.Items[0], `{"phase":"Failed"}`)
	r.assertDescribes(owner, children.ReasonStalled, "Job", "migrate", "BackoffLimitExceeded")
	r.awaitPass(owner, func(collect *assert.CollectT, _ children.Report, err error) { assert.NoError(collect, err) })
}

func patchStatus(t testing.TB, obj client.Object, status string) {
	t.Helper()
	require.NoError(t, admin.Status().Patch(t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(`{"status":`+status+`}`))))
}

func TestDescribeNamesTheFinalizerOfAWantedClaimThatAPodHolds(t *testing.T) {
	t.Parallel()
	r := newReporter(t, &corev1.PersistentVolumeClaim{})
	r.run(func(shop) []children.Child { return claims(r.home, 1) })
	owner, data := r.create("a"), claim(r.home, 0)
	r.awaitReason(owner, synced)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: r.home, Name: "user"}, Spec: controlplane.Template("user").Spec}
	pod.Spec.NodeName = "node" // only a pod that has a node holds a claim
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: data.Name},
	}}}
	controlplane.Create(t, admin, pod)

	require.NoError(t, admin.Delete(t.Context(), data))
	r.assertDescribes(owner, children.ReasonTerminating, "PersistentVolumeClaim", data.Name, "kubernetes.io/pvc-protection")
	require.NoError(t, admin.Delete(t.Context(), pod, client.GracePeriodSeconds(0)))
	r.awaitReason(owner, synced)
}

func TestDescribeNamesTheFinalizerOfAnUnwantedChild(t *testing.T) {
	t.Parallel()
	r := newReporter(t, &corev1.ConfigMap{})
	r.run(func(owner shop) []children.Child {
		return []children.Child{held(r.home, "settings"+specOf(owner, "suffix"))}
	})
	owner := r.create("a")
	r.awaitReason(owner, synced)
	r.setSpec(owner, `{"suffix":"2"}`)
	r.assertDescribes(owner, children.ReasonTerminating, "settings:", holdFinalizer)
	controlplane.Patch(t, admin, configMap(r.home, "settings"), noFinalizers)
	r.awaitReason(owner, synced)
}

func TestDescribeNamesTheFinalizerOfAChildThatHoldsUpItsOwnersDeletion(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		hasRef bool
		policy metav1.DeletionPropagation
	}{
		"WithoutARef":           {false, metav1.DeletePropagationBackground},
		"WithoutARefForeground": {false, metav1.DeletePropagationForeground},
		"WithARefForeground":    {true, metav1.DeletePropagationForeground},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReporter(t, &corev1.ConfigMap{})
			child := configMap(r.away, "settings")
			if test.hasRef {
				child.Namespace = r.home
			}
			r.run(wantingAlways(held(child.Namespace, child.Name)))
			owner := r.create("a")
			r.awaitReason(owner, synced)
			awaitCollector(t, stored(t, admin, child)...)

			require.NoError(t, admin.Delete(t.Context(), owner, client.PropagationPolicy(test.policy)))
			r.assertDescribes(owner, children.ReasonTerminating, "ConfigMap", "settings", holdFinalizer)
			controlplane.Patch(t, admin, child, noFinalizers)
			controlplane.AwaitGone(t, admin, owner)
		})
	}
}

func TestDescribeAndTheLogNameTheFieldAndTheManagerOfAFight(t *testing.T) {
	t.Parallel()
	r := newReporter(t, &corev1.ConfigMap{})
	r.run(wantingAlways(byApply(r.home, "settings", strs{"text": "ours"})))
	owner, child := r.create("a"), configMap(r.home, "settings")
	r.awaitReason(owner, synced)
	for range 10 {
		controlplane.Patch(t, client.WithFieldOwner(admin, "rival"), child, `{"data":{"text":"theirs"}}`)
		controlplane.Await(t, admin, child, hasText("ours"))
	}
	controlplane.AwaitEvent(t, admin, owner, "Reverted", "rival")
	_, events := r.describe(owner)
	assert.Regexp(t, `Warning +Reverted .*settings.*rival.*\.data\.text`, events)
	assert.Regexp(t, `settings.*rival.*\.data\.text`, r.log())
	assert.LessOrEqual(t, len(r.events()), 2, "a series for each version of the owner")
	assert.Len(t, r.statusWrites(), 1)
}

func TestDescribeShowsWhichPermissionIsLacking(t *testing.T) {
	t.Parallel()
	o := underRoles(t)
	o.setNamespaces()
	r := reporting(t, o)
	r.run(r.childAway)
	r.permit(r.away, "get", "list", "watch")
	owner := r.create("a")
	r.assertDescribes(owner, children.ReasonFailed, r.User, r.away, `cannot create resource "configmaps"`)

	r.permit(r.away, "get", "list", "watch", "create")
	r.setSpec(owner, `{"retry":"now"}`)
	r.awaitReason(owner, synced)
	require.NoError(t, admin.Delete(t.Context(), owner))
	r.assertDescribes(owner, children.ReasonFailed, r.User, r.away, `cannot delete resource "configmaps"`)
}

func TestAChildThatLacksItsRefWhenItsOwnerIsDeletedIsToldOf(t *testing.T) {
	t.Parallel()
	r := newReporter(t, &corev1.ConfigMap{})
	want := wantingAlways(byApply(r.home, "bare", nil), byApply(r.away, "far", nil))
	r.run(want)
	owner := r.create("a")
	r.awaitReason(owner, synced)
	r.Stop()
	controlplane.Patch(t, admin, configMap(r.home, "bare"), `{"metadata":{"ownerReferences":null}}`)
	left := stored(t, admin, configMap(r.home, "bare"), configMap(r.away, "far"))
	require.NoError(t, admin.Delete(t.Context(), owner))

	r.run(want)
	controlplane.AwaitGone(t, admin, owner)
	controlplane.AssertKept(t, admin, left...)
	controlplane.AwaitEvent(t, admin, owner, "Orphaned", "bare")
	assert.Regexp(t, `Orphaned.*bare`, r.log())
}
