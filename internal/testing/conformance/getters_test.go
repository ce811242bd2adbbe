package conformance

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/kinship/kinship/internal/testing/controlplane"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// family is a ConfigMap under a Widget under a cluster-scoped Fleet.
type family struct{ bottom, middle, top *unstructured.Unstructured }

func newFamily(t *testing.T) family {
	namespace := controlplane.Namespace(t, admin)
	top := create(t, object(fleet, "", namespace))
	middle := create(t, controlled(object(widget, namespace, "w"), top))
	return family{create(t, controlled(object(configMap, namespace, "c"), middle)), middle, top}
}

// walk starts from an object under f.bottom, whose ref edit has changed.
func (f family) walk(ctx context.Context, g ownership.Getter, edit func(*metav1.OwnerReference)) (ids []names.ID, err error) {
	ref := metav1.NewControllerRef(f.bottom, configMap)
	edit(ref)
	chain, err := ownership.NewResolver(g).Chain(ctx, &metav1.ObjectMeta{Namespace: f.bottom.GetNamespace(), OwnerReferences: []metav1.OwnerReference{*ref}})
	for _, owner := range chain {
		ids = append(ids, owner.ID)
	}
	return ids, err
}

func asItIs(*metav1.OwnerReference)     {}
func unserved(r *metav1.OwnerReference) { r.APIVersion = "v1beta1" }

func TestEveryGetterGivesTheDocumentedResults(t *testing.T) {
	f, ctx, mapper := newFamily(t), t.Context(), admin.RESTMapper()
	cached := must(cache.New(config, cache.Options{Mapper: mapper}))
	go func() { _ = cached.Start(ctx) }()
	require.True(t, cached.WaitForCacheSync(ctx))

	typed := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(config), 0)
	generic := dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(config), 0)
	configMaps, lister := typed.Core().V1().ConfigMaps().Informer(), typed.Core().V1().ConfigMaps().Lister()
	widgets, fleets := generic.ForResource(widget.GroupVersion().WithResource("widgets")), generic.ForResource(fleet.GroupVersion().WithResource("fleets"))
	typed.Start(ctx.Done())
	generic.Start(ctx.Done())
	require.True(t, toolscache.WaitForCacheSync(ctx.Done(), configMaps.HasSynced, widgets.Informer().HasSynced, fleets.Informer().HasSynced))
	byKind := func(a, b, c ownership.Getter) ownership.Getter {
		return ownership.ByKind(map[schema.GroupKind]ownership.Getter{configMap.GroupKind(): a, widget.GroupKind(): b, fleet.GroupKind(): c})
	}

	var want []names.ID
	for _, obj := range []*unstructured.Unstructured{f.bottom, f.middle, f.top} {
		want = append(want, names.IDOf(obj.GroupVersionKind().GroupKind(), obj))
	}
	for name, g := range map[string]ownership.Getter{
		"live":   ownership.FromReader(admin, mapper),
		"cached": ownership.FromReader(cached, mapper),
		"fake":   ownership.FromReader(fake.NewClientBuilder().WithObjects(f.bottom, f.middle, f.top).Build(), mapper),
		"stores": byKind(ownership.FromStore(configMaps.GetStore()), ownership.FromStore(widgets.Informer().GetStore()), ownership.FromStore(fleets.Informer().GetStore())),
		"listers": byKind(
			ownership.FromLister(lister.ConfigMaps),
			ownership.FromLister(widgets.Lister().ByNamespace),
			ownership.FromLister(func(string) toolscache.GenericLister { return fleets.Lister() }),
		),
	} {
		t.Run(name, func(t *testing.T) {
			controlplane.Eventually(t, func(c *assert.CollectT) {
				ids, err := f.walk(ctx, g, asItIs)
				require.NoError(c, err)
				assert.Empty(c, cmp.Diff(want, ids))
			})
			ids, err := f.walk(ctx, g, unserved)
			require.NoError(t, err)
			assert.Empty(t, cmp.Diff(want, ids))

			// The collector also honours a kind in lower case.
			lower := f.bottom.DeepCopy()
			lower.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(f.middle, widget.GroupVersion().WithKind("widget"))})
			matches, err := ownership.NewResolver(g).Matches(ctx, lower, want[1])
			require.NoError(t, err)
			assert.True(t, matches)

			chain, err := ownership.NewResolver(g).ChainFrom(ctx, ownership.Ref{Kind: configMap.GroupKind().WithVersion(""), Namespace: want[0].Namespace, Name: want[0].Name})
			require.NoError(t, err)
			assert.Len(t, chain, len(want))

			for sentinel, edit := range map[error]func(*metav1.OwnerReference){
				ownership.ErrMissing:     func(r *metav1.OwnerReference) { r.Name = "absent" },
				ownership.ErrReplaced:    func(r *metav1.OwnerReference) { r.UID = "old" },
				ownership.ErrUnknownKind: func(r *metav1.OwnerReference) { r.APIVersion, r.Kind = "unknown.example/v1", "Gadget" },
			} {
				_, err := f.walk(ctx, g, edit)
				assert.ErrorIs(t, err, sentinel)
				assert.Equal(t, errors.Is(sentinel, ownership.ErrMissing), errors.Is(err, ownership.ErrMissing))
			}
		})
	}
}

func TestFallbackAsksLiveForWhatACacheDoesNotHold(t *testing.T) {
	f, ctx, mapper := newFamily(t), t.Context(), admin.RESTMapper()
	started := func(opts cache.Options) cache.Cache {
		c := must(cache.New(config, opts))
		go func() { _ = c.Start(ctx) }()
		require.True(t, c.WaitForCacheSync(ctx))
		return c
	}
	for name, c := range map[string]cache.Cache{
		"another kind":      started(cache.Options{Mapper: mapper, ReaderFailOnMissingInformer: true}),
		"another namespace": started(cache.Options{Mapper: mapper, DefaultNamespaces: map[string]cache.Config{"default": {}}}),
		"not started":       must(cache.New(config, cache.Options{Mapper: mapper})),
	} {
		t.Run(name, func(t *testing.T) {
			cached := ownership.FromReader(c, mapper)
			_, err := f.walk(ctx, cached, asItIs)
			require.Error(t, err)
			assert.NotErrorIs(t, err, ownership.ErrMissing)

			ids, err := f.walk(ctx, ownership.Fallback(cached, ownership.FromReader(admin, mapper)), asItIs)
			require.NoError(t, err)
			assert.Len(t, ids, 3)
		})
	}
}

func TestAForbiddenOwnerIsNeverMissing(t *testing.T) {
	f, mapper := newFamily(t), admin.RESTMapper()
	user := userWith(t, f.bottom.GetNamespace(), "get configmaps")
	ids, err := f.walk(t.Context(), ownership.FromReader(must(client.New(user, client.Options{})), mapper), asItIs)
	assert.Len(t, ids, 1)
	assert.True(t, apierrors.IsForbidden(err))
	assert.NotErrorIs(t, err, ownership.ErrMissing)

	// A cache never sees the 403: it waits for an informer that can't sync.
	cached := must(cache.New(user, cache.Options{Mapper: mapper, DefaultWatchErrorHandler: func(context.Context, *toolscache.Reflector, error) {}}))
	go func() { _ = cached.Start(t.Context()) }()
	require.True(t, cached.WaitForCacheSync(t.Context()))
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err = f.walk(ctx, ownership.FromReader(cached, mapper), asItIs)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.NotErrorIs(t, err, ownership.ErrMissing)
}

func TestA404ForAPathIsNeverMissing(t *testing.T) {
	f := newFamily(t)
	_, err := f.walk(t.Context(), ownership.FromReader(admin, nil), unserved)
	assert.ErrorIs(t, err, ownership.ErrUnknownKind)

	metadataClient, dynamicClient := metadata.NewForConfigOrDie(config), dynamic.NewForConfigOrDie(config)
	for _, resource := range []schema.GroupVersionResource{
		{Version: "v1beta1", Resource: "configmaps"},
		{Version: "v1", Resource: "gadgets"},
		corev1.SchemeGroupVersion.WithResource("nodes"), // the wrong scope
		fleet.GroupVersion().WithResource("fleets"),
		{Group: "example.com", Version: "v2", Resource: "widgets"},
		{Group: "unknown.example", Version: "v1", Resource: "gadgets"},
	} {
		for _, g := range []ownership.GetterFunc{
			func(ctx context.Context, ref ownership.Ref) (metav1.Object, error) {
				return metadataClient.Resource(resource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
			},
			func(ctx context.Context, ref ownership.Ref) (metav1.Object, error) {
				return dynamicClient.Resource(resource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
			},
		} {
			_, err := f.walk(t.Context(), g, asItIs)
			assert.False(t, apierrors.IsNotFound(err), "%v: %v", resource, err)
			assert.ErrorIs(t, err, ownership.ErrUnknownKind, resource)
			assert.NotErrorIs(t, err, ownership.ErrMissing, resource)
		}
	}
}

func TestACacheOfOneKindCannotTellAboutAnother(t *testing.T) {
	f, ctx := newFamily(t), t.Context()
	typed := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(config), 0)
	generic := dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(config), 0)
	partial := metadatainformer.NewSharedInformerFactory(metadata.NewForConfigOrDie(config), 0)
	resource := configMap.GroupVersion().WithResource("configmaps")
	a, b, c := typed.Core().V1().ConfigMaps(), generic.ForResource(resource), partial.ForResource(resource)
	synced := []toolscache.InformerSynced{a.Informer().HasSynced, b.Informer().HasSynced, c.Informer().HasSynced}
	typed.Start(ctx.Done())
	generic.Start(ctx.Done())
	partial.Start(ctx.Done())
	require.True(t, toolscache.WaitForCacheSync(ctx.Done(), synced...))

	for name, c := range map[string]struct {
		getter ownership.Getter
		absent error // for a ConfigMap
	}{
		"typed lister":    {ownership.FromLister(a.Lister().ConfigMaps), ownership.ErrMissing},
		"typed store":     {ownership.FromStore(a.Informer().GetStore()), ownership.ErrMissing},
		"dynamic lister":  {ownership.FromLister(b.Lister().ByNamespace), ownership.ErrMissing},
		"dynamic store":   {ownership.FromStore(b.Informer().GetStore()), ownership.ErrMissing},
		"metadata lister": {ownership.FromLister(c.Lister().ByNamespace), ownership.ErrMissing},
		"metadata store":  {ownership.FromStore(c.Informer().GetStore()), ownership.ErrUnknownKind},
	} {
		t.Run(name, func(t *testing.T) {
			controlplane.Eventually(t, func(collect *assert.CollectT) {
				ids, _ := f.walk(ctx, c.getter, asItIs)
				assert.Len(collect, ids, 1)
			})
			for about, edit := range map[string]func(*metav1.OwnerReference){
				"the Widget above":           asItIs,
				"a Secret of the same name":  func(r *metav1.OwnerReference) { r.Kind, r.UID = "Secret", "other" },
				"a ConfigMap of other group": func(r *metav1.OwnerReference) { r.APIVersion, r.Name = "example.com/v1", "absent" },
			} {
				_, err := f.walk(ctx, c.getter, edit)
				assert.ErrorIs(t, err, ownership.ErrUnknownKind, about)
				assert.NotErrorIs(t, err, ownership.ErrMissing, about)
				assert.False(t, apierrors.IsNotFound(err), about)
			}
			absent := func(r *metav1.OwnerReference) { r.Name = "absent" }
			_, err := f.walk(ctx, c.getter, absent)
			assert.ErrorIs(t, err, c.absent)
			_, err = f.walk(ctx, ownership.ByKind(map[schema.GroupKind]ownership.Getter{configMap.GroupKind(): c.getter}), absent)
			assert.ErrorIs(t, err, ownership.ErrMissing)
		})
	}
}
