package fidelity

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/childrentest"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// storedKinds returns the kinds that the real server stores and the test knows, and whether each is namespaced.
func storedKinds(t *testing.T) map[schema.GroupVersionKind]bool {
	_, lists, err := must(discovery.NewDiscoveryClientForConfig(config)).ServerGroupsAndResources()
	require.NoError(t, err)
	kinds := map[schema.GroupVersionKind]bool{}
	for _, list := range lists {
		for _, r := range list.APIResources {
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, r.Kind)
			known := admin.Scheme().Recognizes(kind) || kind.Group == widget.Group
			if known && !strings.Contains(r.Name, "/") && slices.Contains(r.Verbs, "watch") {
				kinds[kind] = r.Namespaced
			}
		}
	}
	require.Greater(t, len(kinds), 50)
	return kinds
}

func TestScopesAreTheServers(t *testing.T) {
	mapper := childrentest.New(admin.Scheme(), definitions...).RESTMapper()
	for kind, namespaced := range storedKinds(t) {
		mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
		require.NoError(t, err)
		assert.Equal(t, namespaced, mapping.Scope.Name() == "namespace", kind)
	}
}

// Every kind is sent, as a dry run, names and finalizers that tell the rules apart. The objects are otherwise empty, so
// only a complaint about that field counts.
func TestNamesAndFinalizersOfEveryKindAreTheServers(t *testing.T) {
	t.Parallel()
	namespace := controlplane.Namespace(t, admin)
	names := []string{"a", "1", "a.b", "A.b", "A_b", "a:b"}
	for _, limit := range []int{52, 63, 253} {
		names = append(names, strings.Repeat("a", limit), strings.Repeat("a", limit+1))
	}
	// The server derives the one right name of these from their content.
	derived := []string{"ClusterTrustBundle", "CustomResourceDefinition", "IPAddress", "StorageVersion"}
	for kind := range storedKinds(t) {
		t.Run(kind.GroupVersion().String()+"/"+kind.Kind, func(t *testing.T) {
			t.Parallel()
			alike(t, func(p *probe) {
				for _, finalizer := range []string{"example.com", "kubernetes"} {
					u := slot{kind, namespace, "a"}.object()
					u.SetFinalizers([]string{finalizer})
					p.note("finalizer "+finalizer, blames(p.Create(t.Context(), u, client.DryRunAll), "metadata.finalizers"))
				}
				for _, name := range names {
					if !slices.Contains(derived, kind.Kind) {
						err := p.Create(t.Context(), slot{kind, namespace, name}.object(), client.DryRunAll)
						p.note(fmt.Sprintf("name %.3s of %d", name, len(name)), blames(err, "metadata.name"))
					}
				}
			})
		})
	}
}

func blames(err error, field string) bool {
	var status *apierrors.StatusError
	return apierrors.IsInvalid(err) && errors.As(err, &status) &&
		slices.ContainsFunc(status.ErrStatus.Details.Causes, func(c metav1.StatusCause) bool { return strings.HasPrefix(c.Field, field) })
}

// Each kind gets the same writes, whose results depend on whether it has a generation, needs a resourceVersion, is
// created by an update, lets a status write change its metadata, and orphans by default.
func TestRulesOfEachKindAreTheServers(t *testing.T) {
	t.Parallel()
	for _, s := range samples(t) {
		t.Run(s.Object.GetKind(), func(t *testing.T) {
			t.Parallel()
			if s.Since != "" && !controlplane.AtLeast(t, config, s.Since) {
				t.Skip("the Cluster follows Kubernetes", s.Since)
			}
			namespace := controlplane.Namespace(t, admin)
			alike(t, func(p *probe) {
				obj := s.in(namespace)
				tryWrites(t, p, obj, string(s.Edit.Raw))
				tryDelete(t, p, obj, namespace)
			})
		})
	}
}

func tryWrites(t *testing.T, p *probe, obj *unstructured.Unstructured, edit string) {
	ctx := t.Context()
	note := func(what string, err error) { p.note(what, outcome(err), "generation", obj.GetGeneration()) }
	patch := func(data string) error { return p.Patch(ctx, obj, mergePatch(data)) }

	note("update of nothing", p.Update(ctx, obj.DeepCopy(), client.DryRunAll))
	for _, name := range []string{"a%b", strings.Repeat("a", 63), strings.Repeat("a", 64)} {
		renamed := obj.DeepCopy()
		renamed.SetName(name)
		p.note("name "+name, apierrors.IsInvalid(p.Create(ctx, renamed, client.DryRunAll)))
	}
	restored := obj.DeepCopy()
	restored.SetGeneration(7)
	p.note("create with a generation", outcome(p.Create(ctx, restored, client.DryRunAll)), restored.GetGeneration())
	obj.SetFinalizers([]string{"example.com/a"})
	require.NoError(t, p.Create(ctx, obj))
	note("create", nil)
	note("label", patch(`{"metadata":{"labels":{"x":"1"}}}`))
	note("annotate", patch(`{"metadata":{"annotations":{"x":"1"}}}`))
	note("edit", patch(edit))
	note("no resourceVersion", patch(`{"metadata":{"resourceVersion":null}}`))
	note("finalizer with no slash", p.Patch(ctx, obj.DeepCopy(), mergePatch(`{"metadata":{"finalizers":["a"]}}`), client.DryRunAll))

	status := obj.DeepCopy()
	err := p.Status().Patch(ctx, status, mergePatch(`{"metadata":{"labels":{"x":"2"},"annotations":{"x":"2"},"finalizers":["example.com/b"],
		"ownerReferences":[{"apiVersion":"v1","kind":"Node","name":"a","uid":"a"}]}}`), client.DryRunAll)
	p.note("metadata through status", outcome(err), "label", status.GetLabels()["x"], "annotation", status.GetAnnotations()["x"],
		"finalizer", slices.Contains(status.GetFinalizers(), "example.com/b"), "refs", len(status.GetOwnerReferences()),
		"generation", status.GetGeneration())
}

func tryDelete(t *testing.T, p *probe, obj *unstructured.Unstructured, namespace string) {
	ctx := t.Context()
	dependent := controlplane.Create(t, p, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, GenerateName: "dependent-",
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(obj, obj.GroupVersionKind())},
	}})
	collect := func() { awaitCollector(t, []slot{{configMap, namespace, ""}}) }
	if cluster, ok := p.Client.(*childrentest.Cluster); ok {
		collect = func() { require.NoError(t, cluster.Collect(ctx)) }
	}
	collect()
	require.NoError(t, p.Delete(ctx, obj))
	controlplane.Eventually(t, func(wait *assert.CollectT) {
		collect()
		assert.NoError(wait, p.Get(ctx, client.ObjectKeyFromObject(obj), obj))
		assert.NotContains(wait, obj.GetFinalizers(), metav1.FinalizerOrphanDependents)
	})
	require.NoError(t, p.Get(ctx, client.ObjectKeyFromObject(dependent), dependent))
	p.note("delete", "generation", obj.GetGeneration(), "refs left", len(dependent.OwnerReferences))
}
