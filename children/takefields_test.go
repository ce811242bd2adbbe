package children_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
)

var fromHelm = children.TakeFields("helm")

// workload returns the StatefulSet home/a with the fields of a pod's spec.
func workload(t *testing.T, pod string) *unstructured.Unstructured {
	return manifest(t, `{apiVersion: apps/v1, kind: StatefulSet, spec: {template: {spec: {`+pod+`}}}}`)
}

func (w *world) podSpec() corev1.PodSpec { return storedA(w, &appsv1.StatefulSet{}).Spec.Template.Spec }

func configMapOf(t *testing.T, fields string) *unstructured.Unstructured {
	return manifest(t, `{apiVersion: v1, kind: ConfigMap, `+fields+`}`)
}

func (w *world) writeAs(manager string, obj *unstructured.Unstructured) {
	w.t.Helper()
	require.NoError(w.t, w.Apply(w.t.Context(), client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner(manager), client.ForceOwnership))
}

func (w *world) createAs(manager string, obj *unstructured.Unstructured) {
	w.t.Helper()
	require.NoError(w.t, w.Create(w.t.Context(), obj, client.FieldOwner(manager)))
}

// stripCache makes the Set's cache drop the managedFields of what it gets and lists.
func (w *world) stripCache() {
	w.cache = interceptor.NewClient(w.Cluster, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
			defer obj.SetManagedFields(nil)
			return c.Get(ctx, key, obj, opts...)
		},
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			if err := c.List(ctx, list, opts...); err != nil {
				return err
			}
			return meta.EachListItem(list, func(obj runtime.Object) error { obj.(client.Object).SetManagedFields(nil); return nil })
		},
	})
}

// afterEachWriter runs a test for each way in which an earlier writer may have made a child. take adopts it with its fields.
func afterEachWriter(t *testing.T, test func(t *testing.T, install func(*world, *unstructured.Unstructured), take []children.Option)) {
	for name, install := range map[string]func(*world, *unstructured.Unstructured){
		"by update": func(w *world, obj *unstructured.Unstructured) { w.createAs("helm", obj) },
		"by apply":  func(w *world, obj *unstructured.Unstructured) { w.writeAs("helm", obj) },
		"unmanaged": func(w *world, obj *unstructured.Unstructured) {
			w.patchAsUser(create(w, obj), `{"metadata":{"managedFields":[{}]}}`)
			require.Empty(w.t, storedA(w, obj).GetManagedFields())
		},
	} {
		t.Run(name, func(t *testing.T) {
			test(t, install, []children.Option{children.Adopt(), fromHelm, children.TakeFields("before-first-apply")})
		})
	}
}

func TestTakeFieldsRemovesWhatTheConfigLacksWhereverThePassIsCutOff(t *testing.T) {
	afterEachWriter(t, func(t *testing.T, install func(*world, *unstructured.Unstructured), take []children.Option) {
		config := workload(t, `hostname: a, containers: [{name: app, image: "1"}]`)
		cutOffAtEachRequest(t, func(t *testing.T) (*world, []children.Child) {
			w := newWorld(t, ofKinds(&appsv1.StatefulSet{}))
			install(w, workload(t, `hostname: a, subdomain: b, containers: [{name: chart, image: "1", ports: [{containerPort: 80}]}]`))
			return w, []children.Child{applying(config, take...)}
		}, func(t *testing.T, w *world) {
			uid := w.stored(homeSet).GetUID()
			assert.Len(t, w.podSpec().Containers, 1)
			w.sync(applying(config, take...))
			assert.Equal(t, corev1.PodSpec{Hostname: "a", Containers: []corev1.Container{{Name: "app", Image: "1"}}}, w.podSpec())
			assert.Equal(t, uid, w.stored(homeSet).GetUID())
			w.requireIdle(applying(config, take...))
			w.requireIdle(applying(config))
			w.sync(applying(workload(t, `containers: [{name: app}]`)))
			assert.Equal(t, corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}}, w.podSpec(), "later, and without the option")
		})
	})
}

func TestTakeFieldsLogsEachFieldAndNoValueAndWarnsOfNothing(t *testing.T) {
	afterEachWriter(t, func(t *testing.T, install func(*world, *unstructured.Unstructured), take []children.Option) {
		w := newWorld(t)
		install(w, configMapOf(t, `data: {v: "0", first: hunter2, second: hunter2}`))
		lines, _, err := w.logged(byApply("home", "a", v1, take...))
		require.NoError(t, err)
		log := strings.Join(lines, "\n")
		assert.Contains(t, log, ".data.first")
		assert.Contains(t, log, ".data.second")
		assert.NotContains(t, log, "hunter2")
		assert.Empty(t, w.takeEvents())
	})
}

func TestTakeFieldsLogsAFieldThatOnlyHasTheNameOfLabels(t *testing.T) {
	w := newWorld(t)
	w.createAs("helm", configMapOf(t, `data: {labels: old}`))
	lines, _, err := w.logged(byApply("home", "a", strs{"labels": "new"}, children.Adopt(), fromHelm))
	require.NoError(t, err)
	assert.Regexp(t, `Took over fields.*\.data\.labels`, strings.Join(lines, "\n"))
}

func TestTakeFieldsNeverRemovesWhatIsSpared(t *testing.T) {
	afterEachWriter(t, func(t *testing.T, install func(*world, *unstructured.Unstructured), take []children.Option) {
		w := newWorld(t, ofKinds(&corev1.Service{}))
		obj := manifest(t, `{apiVersion: v1, kind: Service, spec: {externalName: kept, sessionAffinity: ClientIP, selector: {role: kept, app: old}}}`)
		obj.SetFinalizers([]string{"other.example/hold"})
		obj.SetLabels(strs{"app.kubernetes.io/managed-by": "Helm", "once": "kept"})
		obj.SetAnnotations(strs{"helm.sh/resource-policy": "keep", "meta.helm.sh/release-name": "a"})
		obj.SetOwnerReferences([]metav1.OwnerReference{refTo("Deployment", "app", w.owner.UID, true), refTo("Deployment", "third", "3", false)})
		third, thirdID := hashkey.MustNewMarker("third.example/owner"), formerID
		_, err := third.Stamp(obj, thirdID, hashkey.Adopt())
		require.NoError(t, err)
		_, err = marker.Stamp(obj, ownerID, hashkey.Adopt())
		require.NoError(t, err)
		install(w, obj)
		service := storedA(w, &corev1.Service{})
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "kept"}}
		require.NoError(t, w.Status().Update(t.Context(), service, client.FieldOwner("helm")))

		want := applying(manifest(t, `{apiVersion: v1, kind: Service}`), append(take, children.CreateOnly("spec", "externalName"),
			children.CreateOnly("spec", "selector", "role"), children.CreateOnly("metadata", "labels", "once"))...)
		w.sync(want)
		now := storedA(w, &corev1.Service{})
		assert.Equal(t, service.Status, now.Status)
		assert.Equal(t, service.Finalizers, now.Finalizers)
		assert.Contains(t, now.OwnerReferences, refTo("Deployment", "third", "3", false))
		assert.Equal(t, hashkey.Ours, third.Check(now, thirdID))
		assert.Equal(t, "kept", now.Spec.ExternalName)
		assert.Equal(t, "kept", now.Spec.Selector["role"])
		assert.Empty(t, now.Spec.SessionAffinity)
		assert.Subset(t, now.Labels, strs{"once": "kept", third.Key(): service.Labels[third.Key()]})
		assert.Equal(t, "keep", now.Annotations["helm.sh/resource-policy"])
		assert.NotContains(t, now.Labels, "app.kubernetes.io/managed-by")
		assert.NotContains(t, now.Annotations, "meta.helm.sh/release-name")
		w.requireIdle(want)
	})
}

func TestTakeFieldsKeepsACreateOnlyFieldWhoseParentTheConfigLacks(t *testing.T) {
	afterEachWriter(t, func(t *testing.T, install func(*world, *unstructured.Unstructured), take []children.Option) {
		w := newWorld(t)
		install(w, configMapOf(t, `data: {v: "1", dropped: "1"}`))
		want := byApply("home", "a", nil, append(take, children.CreateOnly("data", "v"))...)
		w.sync(want)
		assert.Equal(t, v1, w.read("home", "a").Data)
		w.requireIdle(want)
	})
}

func TestTakeFieldsLeavesOtherManagersFields(t *testing.T) {
	w := newWorld(t, ofKinds(&appsv1.StatefulSet{}))
	w.createAs("helm", workload(t, `hostname: both, nodeSelector: {a: b}, securityContext: {runAsUser: 1}, containers: [{name: chart}, {name: both, image: "1"}], initContainers: [{name: init}]`))
	w.writeAs("user", workload(t, `hostname: both, securityContext: {runAsNonRoot: true}, containers: [{name: both}, {name: sidecar}]`))
	want := applying(workload(t, `subdomain: a`), children.Adopt(), fromHelm)
	lines, _, err := w.logged(want)
	require.NoError(t, err)
	assert.Equal(t, corev1.PodSpec{
		Hostname: "both", Subdomain: "a", SecurityContext: &corev1.PodSecurityContext{RunAsNonRoot: ptr.To(true)}, Containers: []corev1.Container{{Name: "both"}, {Name: "sidecar"}},
	}, w.podSpec())
	assert.NotRegexp(t, "sidecar|hostname|runAsNonRoot", strings.Join(lines, "\n"))
	w.requireIdle(want)
}

func TestTakeFieldsTakesWhatAManagerWritesLater(t *testing.T) {
	for _, isStripped := range []bool{false, true} {
		w := newWorld(t)
		if isStripped {
			w.stripCache()
		}
		w.watched()
		w.sync(byApply("home", "a", v1))
		want := byApply("home", "a", v1, fromHelm)
		for range 2 {
			w.writeAs("helm", configMapOf(t, `data: {extra: "1"}`))
			w.sync(byApply("home", "a", v1))
			require.Contains(t, w.read("home", "a").Data, "extra")
			assert.Equal(t, ids("home/a"), w.sync(want).Updated)
			assert.Equal(t, v1, w.read("home", "a").Data)
			w.sync(want)
			assert.Empty(t, w.requests)
		}
		w.restart()
		w.sync(want)
		assert.Empty(t, w.writes())
	}
}

func TestTakeFieldsTakesWhatSyncWroteWithUpdate(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("home", "a", strs{"v": "1", "dropped": "1"}, retain))
	want := byApply("home", "a", v1, children.TakeFields(w.read("home", "a").ManagedFields[0].Manager))
	w.sync(want)
	assert.Equal(t, v1, w.read("home", "a").Data)
	w.requireIdle(want)
	assert.Equal(t, children.Report{Retained: ids("home/a")}, w.sync())
}

func TestTakeFieldsAloneAdoptsNothing(t *testing.T) {
	w := newWorld(t)
	w.createAs("helm", configMapOf(t, `data: {v: "0"}`))
	assert.ErrorAs(t, w.requireRefused(homeA, byApply("home", "a", v1, fromHelm)), new(*hashkey.ConflictError))
}

func TestATakeoverThatTheServerWouldRefuseChangesAndReplacesNothing(t *testing.T) {
	afterEachWriter(t, func(t *testing.T, install func(*world, *unstructured.Unstructured), take []children.Option) {
		for _, more := range [][]children.Option{nil, {retain}, {replace}} {
			w := newWorld(t)
			install(w, configMapOf(t, `immutable: true, data: {v: "1", extra: "1"}`))
			err := w.requireRefused(homeA, immutable(v1, append(more, take...)...))
			assert.True(t, apierrors.IsInvalid(err), "%v", err)
			assert.ErrorContains(t, err, ".data.extra")
		}
	})
}

func TestARefusalAfterTheHandoverReplacesNothing(t *testing.T) {
	w := newWorld(t)
	w.createAs("helm", configMapOf(t, `data: {v: "1", extra: "1"}`))
	want := byApply("home", "a", v1, children.Adopt(), fromHelm, replace)
	w.refuse("apply", assert.AnError)
	_, err := w.try(want)
	require.ErrorIs(t, err, assert.AnError)
	w.before = nil
	w.patchAsUser(objectNamed(homeA), `{"immutable":true}`)
	assert.True(t, apierrors.IsInvalid(w.requireRefused(homeA, want)))
}

func TestAConfigThatNeedsAReplacementGetsItDespiteTakeFields(t *testing.T) {
	w := newWorld(t)
	w.sync(immutable(v1))
	w.writeAs("helm", configMapOf(t, `immutable: true`))
	for range 2 {
		w.sync(immutable(v2, fromHelm, replace))
	}
	assert.Equal(t, v2, w.read("home", "a").Data)
}

func TestAHandoverLosesNoWriteThatItHasNotSeen(t *testing.T) {
	for n := range 2 {
		w := newWorld(t)
		w.createAs("helm", configMapOf(t, `data: {v: "1", extra: "1"}`))
		want := byApply("home", "a", v1, children.Adopt(), fromHelm)
		w.before = func(request string) error {
			if strings.HasPrefix(request, "patch ConfigMap") && w.count("patch ConfigMap") == n+1 {
				w.edit("home", "a", func(m *corev1.ConfigMap) { m.Data["extra"] = "mine" })
			}
			return nil
		}
		_, err := w.try(want)
		assert.True(t, apierrors.IsConflict(err), "%v", err)
		w.before = nil
		w.sync(want)
		assert.Equal(t, strs{"v": "1", "extra": "mine"}, w.read("home", "a").Data)
	}
}

func TestTheHashDuringAHandoverMatchesTheGoldenVector(t *testing.T) {
	hash, err := hashkey.Content(map[string]any{}, hashkey.KeepNulls())
	require.NoError(t, err)
	for _, v := range readVectors(t, "testdata/golden_handover.json") {
		assert.Equal(t, strs{v.Key + ".applied": "kinship" + hash}, v.Annotations)
		w := v.newWorld(t)
		w.createAs("helm", configMapOf(t, `data: {extra: "1"}`))
		w.refuse("apply", assert.AnError)
		_, err := w.try(byApply("home", "a", v1, children.Adopt(), fromHelm))
		require.ErrorIs(t, err, assert.AnError)
		assert.Subset(t, w.read("home", "a").Annotations, v.Annotations)
	}
}
