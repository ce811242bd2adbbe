package childrencluster

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/testing/controlplane"
	"github.com/kinship/kinship/names"
)

// workload is the objects of testdata/takeover.yaml in a namespace, and the StatefulSet's claim.
type workload struct {
	t         *testing.T
	home      string
	manifests string
	running   []*unstructured.Unstructured // as awaitRunning found them
}

func newWorkload(t *testing.T) *workload {
	text, err := os.ReadFile("testdata/takeover.yaml")
	require.NoError(t, err)
	w := &workload{t: t, home: controlplane.Namespace(t, admin), manifests: string(text)}
	// The control plane has few addresses for Services.
	t.Cleanup(func() {
		assert.NoError(t, admin.DeleteAllOf(context.Background(), &corev1.Service{}, client.InNamespace(w.home)))
	})
	return w
}

// edit changes the manifests.
func (w *workload) edit(old, replacement string) {
	require.Contains(w.t, w.manifests, old)
	w.manifests = strings.ReplaceAll(w.manifests, old, replacement)
}

func (w *workload) configs() (configs []*unstructured.Unstructured) {
	for document := range strings.SplitSeq(w.manifests, "---\n") {
		obj := &unstructured.Unstructured{}
		require.NoError(w.t, yaml.Unmarshal([]byte(document), obj))
		obj.SetNamespace(w.home)
		configs = append(configs, obj)
	}
	return configs
}

func (w *workload) want(opts ...children.Option) (want []children.Child) {
	for _, config := range w.configs() {
		all := opts
		if config.GetKind() == "StatefulSet" {
			all = append(slices.Clip(opts), children.Claims())
		}
		want = append(want, applying(config, all...))
	}
	return want
}

func (w *workload) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.home, Name: name}
}

func (w *workload) settings() *corev1.ConfigMap {
	return controlplane.Await(w.t, admin, configMap(w.home, "settings"))
}

func (w *workload) web() *appsv1.Deployment {
	return controlplane.Await(w.t, admin, &appsv1.Deployment{ObjectMeta: w.named("web")})
}

func (w *workload) write(dir, name, text string) string {
	path := filepath.Join(dir, name)
	require.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(w.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// helm installs or upgrades the release "shop". With keep, each object has Helm's annotation against deletion.
func (w *workload) helm(keep bool, flags ...string) {
	chart, text := w.t.TempDir(), w.manifests
	if keep {
		text = strings.ReplaceAll(text, "\nmetadata: {", "\nmetadata: {annotations: {helm.sh/resource-policy: keep}, ")
	}
	w.write(chart, "Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
	w.write(chart, "templates/all.yaml", text)
	controlplane.Helm(w.t, append([]string{"upgrade", "--install", "shop", chart, "--namespace", w.home, "--disable-openapi-validation"}, flags...)...)
}

func (w *workload) kubectlApply(flags ...string) {
	file := w.write(w.t.TempDir(), "all.yaml", w.manifests)
	controlplane.Kubectl(w.t, append([]string{"apply", "--filename", file, "--namespace", w.home, "--validate=false"}, flags...)...)
}

// createOrUpdate is a pass of an operator that has no kinship, and the field manager "manager".
func (w *workload) createOrUpdate(owner client.Object) {
	for _, config := range w.configs() {
		controlplane.Eventually(w.t, func(collect *assert.CollectT) {
			obj := config.DeepCopy()
			_, err := controllerutil.CreateOrUpdate(w.t.Context(), client.WithFieldOwner(admin, "manager"), obj, func() error {
				for key, value := range config.DeepCopy().Object {
					if key != "metadata" {
						obj.Object[key] = value
					}
				}
				return controllerutil.SetControllerReference(owner, obj, admin.Scheme())
			})
			assert.NoError(collect, err)
		})
	}
}

// now returns the stored objects, once Kubernetes' controllers have caught up with them. The claim is the last.
func (w *workload) now() (objs []*unstructured.Unstructured) {
	claim := &unstructured.Unstructured{}
	claim.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"))
	claim.SetNamespace(w.home)
	claim.SetName("data-db-0")
	objs = append(w.configs(), claim)
	controlplane.Eventually(w.t, func(collect *assert.CollectT) {
		for _, obj := range objs {
			require.NoError(collect, admin.Get(w.t.Context(), client.ObjectKeyFromObject(obj), obj))
			observed, _, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
			assert.Equal(collect, obj.GetGeneration(), observed)
		}
	})
	return objs
}

func (w *workload) awaitRunning() { w.running = w.now() }

// contentOf leaves out the metadata and the status.
func contentOf(obj *unstructured.Unstructured) map[string]any {
	content := obj.DeepCopy().Object
	delete(content, "metadata")
	delete(content, "status")
	return content
}

// assertUndisturbed checks that each object has the UID and the content that it ran with, and that nothing was rolled out in between.
func (w *workload) assertUndisturbed() {
	w.t.Helper()
	for i, now := range w.now() {
		controlplane.AssertKept(w.t, admin, w.running[i])
		assert.Equal(w.t, contentOf(w.running[i]), contentOf(now), now.GetKind())
	}
	assert.Equal(w.t, "1", w.web().Annotations["deployment.kubernetes.io/revision"])
	var revisions appsv1.ControllerRevisionList
	require.NoError(w.t, admin.List(w.t.Context(), &revisions, client.InNamespace(w.home), client.MatchingLabels{"app": "db"}))
	assert.Len(w.t, revisions.Items, 1)
}

// assertOwnedBy checks that each object has the owner's marks under the key, and nobody else's.
func (w *workload) assertOwnedBy(owner shop, key string) {
	w.t.Helper()
	for _, obj := range w.now() {
		assert.Equal(w.t, hashkey.Ours, hashkey.MustNewMarker(key).Check(obj, idOf(owner)), obj.GetKind())
		for _, stamp := range hashkey.Stamps(obj) {
			assert.Contains(w.t, []string{key, key + ".retained"}, stamp.Key, obj.GetKind())
		}
		if obj.GetKind() == "PersistentVolumeClaim" {
			assert.Contains(w.t, obj.GetLabels(), key+".retained")
			assert.Empty(w.t, obj.GetOwnerReferences())
		} else if assert.Len(w.t, obj.GetOwnerReferences(), 1, obj.GetKind()) {
			assert.Equal(w.t, owner.GetUID(), obj.GetOwnerReferences()[0].UID)
		}
	}
}

// unchanged returns a check that nobody but Kubernetes' controllers has written to an object since.
func (w *workload) unchanged() func() {
	written := func() (all []map[string]any) {
		for _, obj := range w.now() {
			obj.SetResourceVersion("")
			obj.SetManagedFields(slices.DeleteFunc(obj.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "status" }))
			delete(obj.Object, "status")
			all = append(all, obj.Object)
		}
		return all
	}
	before := written()
	return func() {
		w.t.Helper()
		assert.Equal(w.t, before, written())
	}
}

func (w *workload) owner(name string) shop {
	return controlplane.Create(w.t, admin, custom("Shop", w.home, name))
}

func idOf(owner shop) names.ID { return names.IDOf(owner.GroupVersionKind().GroupKind(), owner) }

// takeoverConfig is for an owner of a workload, with a Marker key.
func takeoverConfig(owner shop, key string, c client.Client) children.Config {
	return children.Config{
		Owner: owner.DeepCopy(), Marker: hashkey.MustNewMarker(key), Finalizer: finalizer, Client: c, Live: c,
		Kinds: []client.Object{&corev1.ConfigMap{}, &corev1.Secret{}, &corev1.Service{}, &appsv1.Deployment{}, &appsv1.StatefulSet{}, &corev1.PersistentVolumeClaim{}},
	}
}

// party is an owner and a Set, whose passes the test runs itself.
type party struct {
	t        *testing.T
	owner    shop
	set      *children.Set
	requests func(...string) []string // nil without a cache
}

// uncached returns a party that reads and writes with c.
func uncached(t *testing.T, owner shop, key string, c client.Client) *party {
	set, err := children.New(takeoverConfig(owner, key, c))
	require.NoError(t, err)
	return &party{t: t, owner: owner, set: set}
}

// cached returns a party that has a manager. For example.com, it has just the permissions that Claims needs.
func cached(t *testing.T, owner shop, key string, options manager.Options) *party {
	require.NoError(t, permitClaims())
	c := &controller{Operator: &controlplane.Operator{}, t: t}
	if owner.GroupVersionKind().Group == "example.com" {
		c.User = "claims"
	}
	c.startSet(options, func(config *children.Config) {
		live := config.Live
		*config = takeoverConfig(owner, key, config.Client)
		config.Live = live
	})
	return &party{t: t, owner: owner, set: c.set, requests: c.Requests}
}

func (p *party) pass(ctx context.Context, want []children.Child) (children.Report, error) {
	owner := p.owner.DeepCopy()
	if err := admin.Get(ctx, client.ObjectKeyFromObject(owner), owner); err != nil {
		return children.Report{}, err
	}
	return p.set.Sync(ctx, owner, want...)
}

// finish runs a pass, and another only while one meets a stale read, as when Kubernetes has just written a status.
func (p *party) finish(want []children.Child) (report children.Report, err error) {
	controlplane.Eventually(p.t, func(collect *assert.CollectT) {
		report, err = p.pass(p.t.Context(), want)
		assert.False(collect, slices.ContainsFunc(report.Problems, func(problem children.Problem) bool { return problem.Reason == children.ReasonStale }), err)
	})
	return report, err
}

// sync finishes a pass, which must leave no Problem.
func (p *party) sync(want []children.Child) {
	p.t.Helper()
	report, err := p.finish(want)
	require.NoError(p.t, err)
	require.Empty(p.t, report.Problems)
}

// settle runs passes until one sends no request.
func (p *party) settle(want []children.Child) {
	p.t.Helper()
	controlplane.Eventually(p.t, func(collect *assert.CollectT) {
		before := len(p.requests())
		report, err := p.finish(want)
		assert.NoError(collect, err)
		assert.Empty(collect, report.Problems)
		assert.Empty(collect, p.requests()[before:])
	})
}

// assertIdle checks that a restarted operator's first pass sends no request, with the options and then without.
func (w *workload) assertIdle(owner shop, key string, opts ...children.Option) {
	w.t.Helper()
	p := cached(w.t, owner, key, manager.Options{})
	before := len(p.requests())
	p.sync(w.want(opts...))
	assert.Empty(w.t, p.requests()[before:], "with the options")
	before = len(p.requests())
	p.sync(w.want())
	assert.Empty(w.t, p.requests()[before:], "without the options")
}

// remove deletes the owner, and runs its passes until it has gone.
func (p *party) remove(policy metav1.DeletionPropagation, want []children.Child) {
	p.t.Helper()
	deleteBy(p.t, p.owner, policy)
	controlplane.Eventually(p.t, func(collect *assert.CollectT) {
		_, err := p.pass(p.t.Context(), want)
		assert.True(collect, apierrors.IsNotFound(admin.Get(p.t.Context(), client.ObjectKeyFromObject(p.owner), p.owner.DeepCopy())), err)
	})
}
