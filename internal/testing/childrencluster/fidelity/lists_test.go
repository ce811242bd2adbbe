package fidelity

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/childrentest"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// createSecrets creates three Secrets, of which two have labels.
func createSecrets(t *testing.T, c client.Client, namespace string) {
	for name, labels := range map[string]map[string]string{"a": {"x": "1", "y": "2"}, "a-b": {"x": ""}, "c": nil} {
		controlplane.Create(t, c, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels}})
	}
}

func itemNames(t *testing.T, list client.ObjectList) (names []string) {
	require.NoError(t, meta.EachListItem(list, func(obj runtime.Object) error {
		names = append(names, obj.(client.Object).GetName())
		return nil
	}))
	return names
}

func byFields(text string) client.ListOption {
	return client.MatchingFieldsSelector{Selector: fields.ParseSelectorOrDie(text)}
}

func secretLists() []client.ObjectList {
	kind := corev1.SchemeGroupVersion.WithKind("SecretList")
	untyped, partial := &unstructured.UnstructuredList{}, &metav1.PartialObjectMetadataList{}
	untyped.SetGroupVersionKind(kind)
	partial.SetGroupVersionKind(kind)
	return []client.ObjectList{&corev1.SecretList{}, untyped, partial}
}

func TestListsAreTheServers(t *testing.T) {
	namespace := controlplane.Namespace(t, admin)
	alike(t, func(p *probe) {
		createSecrets(t, p, namespace)
		for _, tc := range []struct {
			name string
			opt  client.ListOption
		}{
			{"all", &client.ListOptions{}},
			{"empty value", client.MatchingLabels{"x": ""}},
			{"bad value", client.MatchingLabels{"x": "not valid"}},
			{"spliced value", client.MatchingLabels{"x": "1,y"}},
			{"nothing", &client.ListOptions{LabelSelector: labels.Nothing()}},
			{"not equal", client.MatchingLabelsSelector{Selector: must(labels.Parse("x!=1"))}},
			{"name", byFields("metadata.name=a")},
			{"not name", byFields("metadata.name!=a")},
			{"unknown field", byFields("data.a=b")},
		} {
			for _, list := range secretLists() {
				err := p.List(t.Context(), list, client.InNamespace(namespace), tc.opt)
				p.note(tc.name, outcome(err), itemNames(t, list), "has a version", list.GetResourceVersion() != "")
			}
		}
		p.note("delete all", outcome(p.DeleteAllOf(t.Context(), &corev1.Secret{}, client.InNamespace(namespace), client.HasLabels{"x"})))
		p.note("delete all namespaces", outcome(p.DeleteAllOf(t.Context(), &corev1.Namespace{}, client.HasLabels{"none"}, client.DryRunAll)))
		left := &corev1.SecretList{}
		require.NoError(t, p.List(t.Context(), left, client.InNamespace(namespace)))
		p.note("left", itemNames(t, left))
	})
}

func TestIndexedListsAreAControllerRuntimeCaches(t *testing.T) {
	namespace := controlplane.Namespace(t, admin)
	informers := must(cache.New(config, cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}}))
	go func() { assert.NoError(t, informers.Start(t.Context())) }()
	keys := func(obj client.Object) (keys []string) {
		for key := range obj.GetLabels() {
			keys = append(keys, key)
		}
		return keys
	}
	alike(t, func(p *probe) {
		createSecrets(t, p, namespace)
		var indexed interface {
			client.Reader
			client.FieldIndexer
		} = informers
		if cluster, ok := p.Client.(*childrentest.Cluster); ok {
			indexed = cluster
		}
		ctx := t.Context()
		for _, index := range []string{"keys", "same", "keys"} {
			p.note("index "+index, indexed.IndexField(ctx, &corev1.Secret{}, index, keys) == nil)
		}
		controlplane.Eventually(t, func(c *assert.CollectT) {
			all := &corev1.SecretList{}
			assert.NoError(c, indexed.List(ctx, all))
			assert.Len(c, all.Items, 3)
		})
		for _, tc := range []struct {
			fields string
			opt    client.ListOption
		}{
			{"keys=x", &client.ListOptions{}}, {"keys==y", &client.ListOptions{}}, {"keys=", &client.ListOptions{}},
			{"keys=x,same=y", &client.ListOptions{}}, {"keys!=x", &client.ListOptions{}}, {"other=x", &client.ListOptions{}},
			{"keys=x,metadata.name=a", &client.ListOptions{}},
			{"keys=x", client.InNamespace(namespace)}, {"keys=x", client.MatchingLabels{"x": "1"}},
			{"keys=x", client.MatchingLabels{"x": "not valid"}}, {"keys=x", &client.ListOptions{LabelSelector: labels.Nothing()}},
		} {
			for _, list := range secretLists() {
				err := indexed.List(ctx, list, byFields(tc.fields), tc.opt)
				p.note(tc.fields, err == nil, slices.Sorted(slices.Values(itemNames(t, list))))
			}
		}
		first := &corev1.SecretList{}
		require.NoError(t, indexed.List(ctx, first, byFields("keys=x"), client.Limit(1)))
		p.note("limit", len(first.Items), first.Items[0].Kind)
	})
}
