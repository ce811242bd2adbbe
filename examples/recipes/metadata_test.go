//go:build cluster

package recipes

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/kinship/kinship/internal/testing/controlplane"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

func TestTheMetadataRecipeGivesTheDocumentedResults(t *testing.T) {
	ctx, namespace := t.Context(), controlplane.Namespace(t, admin)
	var want []names.ID
	var owners []*unstructured.Unstructured
	var refs []metav1.OwnerReference
	for _, obj := range []*unstructured.Unstructured{object(fleet, "", namespace), object(widget, namespace, "w"), object(configMap, namespace, "c")} {
		obj.SetOwnerReferences(refs)
		owners = append(owners, create(t, obj))
		refs = []metav1.OwnerReference{*metav1.NewControllerRef(obj, obj.GroupVersionKind())}
		want = slices.Insert(want, 0, names.IDOf(obj.GroupVersionKind().GroupKind(), obj))
	}
	resolverOf := func(config *rest.Config) *ownership.Resolver {
		return ownership.NewResolver(fromMetadata(metadata.NewForConfigOrDie(config), admin.RESTMapper()))
	}
	resolver := resolverOf(userWith(t, adminConfig, may("get", "", "configmaps"), may("get", "example.com", "widgets;fleets")))
	walk := func(r *ownership.Resolver, edit func(*metav1.OwnerReference)) (ids []names.ID, err error) {
		ref := refs[0]
		edit(&ref)
		chain, err := r.Chain(ctx, &metav1.ObjectMeta{Namespace: namespace, OwnerReferences: []metav1.OwnerReference{ref}})
		for _, owner := range chain {
			ids = append(ids, owner.ID)
		}
		return ids, err
	}

	for _, version := range []string{"v1", "v1beta1"} { // the second is not served
		ids, err := walk(resolver, func(r *metav1.OwnerReference) { r.APIVersion = version })
		require.NoError(t, err)
		assert.Equal(t, want, ids)
	}

	// The collector also honours a kind in lower case.
	lower := owners[2].DeepCopy()
	lower.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owners[1], widget.GroupVersion().WithKind("widget"))})
	matches, err := resolver.Matches(ctx, lower, want[1])
	require.NoError(t, err)
	assert.True(t, matches)

	chain, err := resolver.ChainFrom(ctx, ownership.Ref{Kind: configMap.GroupKind().WithVersion(""), Namespace: namespace, Name: "c"})
	require.NoError(t, err)
	assert.Len(t, chain, len(want))

	for sentinel, edit := range map[error]func(*metav1.OwnerReference){
		ownership.ErrMissing:     func(r *metav1.OwnerReference) { r.Name = "absent" },
		ownership.ErrReplaced:    func(r *metav1.OwnerReference) { r.UID = "old" },
		ownership.ErrUnknownKind: func(r *metav1.OwnerReference) { r.APIVersion, r.Kind = "unknown.example/v1", "Gadget" },
	} {
		_, err := walk(resolver, edit)
		assert.ErrorIs(t, err, sentinel)
		assert.Equal(t, errors.Is(sentinel, ownership.ErrMissing), errors.Is(err, ownership.ErrMissing))
	}

	t.Log("A forbidden owner is never missing.")
	ids, err := walk(resolverOf(userWith(t, adminConfig, may("get", "", "configmaps"))), func(*metav1.OwnerReference) {})
	assert.Len(t, ids, 1)
	assert.True(t, apierrors.IsForbidden(err))
	assert.NotErrorIs(t, err, ownership.ErrMissing)
}
