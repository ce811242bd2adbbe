package childrencluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// withEachHelm runs a test on a release that Helm wrote by update, as Helm 3 does, and on one that it applied.
func withEachHelm(t *testing.T, test func(t *testing.T, w *workload, install func())) {
	t.Parallel()
	for name, flag := range map[string]string{"ByUpdate": "--server-side=false", "ByApply": "--server-side=true"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkload(t)
			test(t, w, func() { w.helm(true, flag) })
		})
	}
}

var fromHelm = []children.Option{children.Adopt(), children.TakeFields("helm")}

func TestAContainerThatHelmNamedOtherwiseGoes(t *testing.T) {
	withEachHelm(t, func(t *testing.T, w *workload, install func()) {
		install()
		controlplane.Kubectl(t, "rollout", "restart", "deployment", "web", "--namespace", w.home)
		w.edit("- name: main", "- name: server")
		p := uncached(t, w.owner("a"), markerKey, admin)
		p.sync(w.want(fromHelm...))
		template := w.web().Spec.Template
		require.Len(t, template.Spec.Containers, 1)
		assert.Equal(t, "server", template.Spec.Containers[0].Name)
		assert.Contains(t, template.Annotations, "kubectl.kubernetes.io/restartedAt", "another manager has it")
		p.sync(w.want(children.TakeFields("kubectl-rollout")))
		assert.Empty(t, w.web().Spec.Template.Annotations)
	})
}

func TestAKeyThatHelmGaveAsStringDataGoesUnlessItIsCreateOnly(t *testing.T) {
	withEachHelm(t, func(t *testing.T, w *workload, install func()) {
		w.edit("password: secret", "password: secret, old: secret")
		install()
		w.edit("password: secret, old: secret", "password: generated")
		config := applying(w.configs()[1], children.Adopt(), children.TakeFields("helm"), children.CreateOnly("data", "password"))
		uncached(t, w.owner("a"), markerKey, admin).sync([]children.Child{config})
		secret := controlplane.Await(t, admin, &corev1.Secret{ObjectMeta: w.named("password")})
		assert.Equal(t, map[string][]byte{"user": []byte("shop"), "password": []byte("secret")}, secret.Data)
	})
}

func TestATakeoverWorksWithACacheThatStripsManagedFields(t *testing.T) {
	withEachHelm(t, func(t *testing.T, w *workload, install func()) {
		install()
		w.awaitRunning()
		p := cached(t, w.owner("a"), markerKey, manager.Options{Cache: cache.Options{DefaultTransform: cache.TransformStripManagedFields()}})
		p.settle(w.want(fromHelm...))
		w.assertUndisturbed()
		w.assertLeavesNothing(p)
	})
}

func TestTheFieldsOfAnObjectWithoutManagedFieldsCanBeTaken(t *testing.T) {
	t.Parallel()
	w := newWorkload(t)
	w.kubectlApply()
	w.awaitRunning()
	for _, config := range w.configs() {
		controlplane.Patch(t, admin, config, `{"metadata":{"managedFields":[{}]}}`)
		require.Empty(t, config.GetManagedFields())
	}
	w.assertLeavesNothing(w.takeOver(w.owner("a"), markerKey, children.Adopt(), children.TakeFields("before-first-apply")))
}

func TestAFieldThatUpdateWroteGoesOnlyWithTakeFields(t *testing.T) {
	withEachCache(t, &corev1.ConfigMap{}, func(t *testing.T, a *applier) {
		for name, appliedBefore := range map[string]bool{"before": false, "after": true} {
			a.settle(wanting(byUpdate(a.home, name, strs{"keep": "1", "drop": "1"})))
			child := refresh(a, configMap(a.home, name))
			if appliedBefore {
				a.settle(wanting(byApply(a.home, name, strs{"keep": "1"})))
				assert.Contains(t, refresh(a, child).Data, "drop")
			}
			a.settle(wanting(byApply(a.home, name, strs{"keep": "1"}, children.TakeFields(child.ManagedFields[0].Manager))))
			assert.Equal(t, strs{"keep": "1"}, refresh(a, child).Data, name)
		}
	})
}

func TestAConfigThatOnlyAnApplyRefusesLeavesTheObjectAsItWas(t *testing.T) {
	t.Parallel()
	for cause, field := range (strs{
		"duplicate entries":      "imagePullSecrets: [{name: a}, {name: a}]",
		"not declared in schema": "securityContext: {readOnlyRootFilesystem: true}",
	}) {
		w := newWorkload(t)
		w.edit("      containers:", "      "+field+"\n      containers:")
		w.helm(true, "--server-side=false")
		assertUnchanged := w.unchanged()
		_, err := uncached(t, w.owner("a"), markerKey, admin).finish(w.want(fromHelm...)[3:])
		assert.ErrorContains(t, err, cause)
		assertUnchanged()
	}
}

func TestATakeoverKeepsWhatKubernetesHasGivenAJob(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ labels, patch string }{
		"NullLabels":      {"null", `{}`},
		"EmptyLabels":     {"{}", `{}`},
		"NoManagedFields": {"{app: a}", `{"metadata":{"managedFields":[{}]}}`},
	} {
		t.Run(name, func(t *testing.T) {
			withEachHelm(t, func(t *testing.T, w *workload, install func()) {
				w.manifests = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: a}\n" +
					"spec: {template: {metadata: {labels: " + test.labels + "}, spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}"
				install()
				controlplane.Patch(t, admin, w.configs()[0], test.patch)
				owner := w.owner("a")
				config := takeoverConfig(owner, markerKey, admin)
				config.Kinds = []client.Object{&batchv1.Job{}}
				set, err := children.New(config)
				require.NoError(t, err)
				(&party{t: t, owner: owner, set: set}).sync(w.want(fromHelm...))
			})
		})
	}
}
