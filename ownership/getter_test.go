package ownership_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
	"github.com/kinship/kinship/ownership/ownershiptest"
)

// reader has the shape of controller-runtime's, and records what it was asked.
type reader[O any] struct {
	key types.NamespacedName
	err error
}

func (r *reader[O]) Get(_ context.Context, key types.NamespacedName, _ O, _ ...string) error {
	r.key = key
	return r.err
}

type lister[T any] func(name string) (T, error)

func (l lister[T]) Get(name string) (T, error) { return l(name) }

func listerOf[T any](item T, err error) ownership.Getter {
	return ownership.FromLister(func(string) lister[T] { return func(string) (T, error) { return item, err } })
}

func TestOnlyRealAbsenceIsErrMissing(t *testing.T) {
	resource := schema.GroupResource{Group: "apps", Resource: "deployments"}
	pod := ownershiptest.New().Pod("shop", "p", deployment)
	for name, c := range map[string]struct{ cause, want error }{
		"404 for an object":         {apierrors.NewNotFound(resource, "web"), ownership.ErrMissing},
		"404 for a path":            {apierrors.NewNotFound(schema.GroupResource{}, ""), ownership.ErrUnknownKind},
		"404 that the client named": {apierrors.NewGenericServerResponse(404, "GET", resource, "web", "", 0, true), ownership.ErrUnknownKind},
		"no mapping":                {&meta.NoKindMatchError{}, ownership.ErrUnknownKind},
		"403":                       {apierrors.NewForbidden(resource, "web", errors.New("no")), nil},
		"timeout":                   {context.DeadlineExceeded, nil},
	} {
		for via, g := range map[string]ownership.Getter{
			"func":   failing(c.cause),
			"reader": ownership.FromReader(&reader[metav1.Object]{err: c.cause}, nil),
			"lister": listerOf[*metav1.ObjectMeta](nil, c.cause),
		} {
			t.Run(name+"/"+via, func(t *testing.T) {
				_, err := ownership.NewResolver(g).Chain(t.Context(), pod)
				require.ErrorContains(t, err, c.cause.Error())
				assert.Equal(t, errors.Is(c.want, ownership.ErrMissing), apierrors.IsNotFound(err))
				if !apierrors.IsNotFound(c.cause) {
					assert.ErrorIs(t, err, c.cause)
				}
				for _, sentinel := range []error{ownership.ErrMissing, ownership.ErrUnknownKind} {
					assert.Equal(t, errors.Is(c.want, sentinel), errors.Is(err, sentinel), err)
				}
			})
		}
	}
}

func TestAContextThatEndsDuringAReadStaysVisible(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	_, err := ownership.NewResolver(ownership.GetterFunc(func(context.Context, ownership.Ref) (metav1.Object, error) {
		cancel()
		return nil, apierrors.NewTimeoutError("failed waiting for the informer", 0)
	})).Chain(ctx, ownershiptest.New().Pod("shop", "p", deployment))
	assert.ErrorIs(t, err, context.Canceled)
	assert.True(t, apierrors.IsTimeout(err))
}

func TestFromReaderTakesScopeAndVersionFromTheMapper(t *testing.T) {
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{{Group: "apps", Version: "v1"}})
	mapper.Add(deployment.GroupKind().WithVersion("v1"), meta.RESTScopeNamespace)
	mapper.Add(fleet.GroupKind().WithVersion("v2"), meta.RESTScopeRoot)
	r := &reader[metav1.Object]{}
	g := ownership.FromReader(r, mapper)

	obj, err := g.Get(t.Context(), refTo(deployment, "v1beta1"))
	require.NoError(t, err)
	assert.Equal(t, "apps/v1", obj.(*metav1.PartialObjectMetadata).APIVersion)
	assert.Equal(t, types.NamespacedName{Namespace: "shop", Name: "web"}, r.key)
	_, err = g.Get(t.Context(), refTo(in("shop", fleet), "v2"))
	require.NoError(t, err)
	assert.Equal(t, types.NamespacedName{Name: "all"}, r.key)

	_, err = g.Get(t.Context(), refTo(app, "v1"))
	assert.ErrorIs(t, err, ownership.ErrUnknownKind)
	assert.True(t, meta.IsNoMatchError(err))
	_, err = g.Get(t.Context(), refTo(in("", deployment), "v1"))
	assert.ErrorIs(t, err, ownership.ErrScope)
}

// store has the shape of client-go's. An error as an item is returned as one.
type store map[string]any

func (s store) GetByKey(key string) (any, bool, error) {
	item, ok := s[key]
	err, _ := item.(error)
	return item, ok, err
}

func (s store) List() []any { return slices.Collect(maps.Values(s)) }

func TestFromStoreFindsOwnersOfEitherScope(t *testing.T) {
	local, global := &metav1.ObjectMeta{Name: "web"}, &metav1.ObjectMeta{Name: "all"}
	s := ownership.FromStore(store{"shop/web": local, "all": global, "shop/store": context.Canceled})
	g := ownership.ByKind(map[schema.GroupKind]ownership.Getter{deployment.GroupKind(): s, fleet.GroupKind(): s, app.GroupKind(): s})
	for id, want := range map[names.ID]metav1.Object{deployment: local, in("shop", fleet): global, fleet: global} {
		got, err := g.Get(t.Context(), refTo(id, "v1"))
		require.NoError(t, err)
		assert.Same(t, want, got, id)
	}
	for id, want := range map[names.ID]error{in("other", deployment): ownership.ErrMissing, app: context.Canceled} {
		_, err := ownership.Fallback(g, g).Get(t.Context(), refTo(id, "v1"))
		assert.ErrorIs(t, err, want, id)
	}
}

func TestByKindGoesByGroupAndKind(t *testing.T) {
	want := &metav1.PartialObjectMetadata{}
	getters := map[schema.GroupKind]ownership.Getter{deployment.GroupKind(): listerOf[runtime.Object](want, nil)}
	g := ownership.ByKind(getters)
	clear(getters)
	got, err := g.Get(t.Context(), refTo(deployment, "v9"))
	require.NoError(t, err)
	assert.Same(t, want, got)
	for _, other := range []names.ID{replicaSet, {Group: "other.example", Kind: "Deployment"}} {
		_, err = g.Get(t.Context(), refTo(other, "v1"))
		assert.ErrorIs(t, err, ownership.ErrUnknownKind)
	}
}

func TestFallbackAsksLiveOnlyWhenTheCacheMayBeBehind(t *testing.T) {
	live := ownershiptest.New()
	pod := live.Pod("shop", "p", replicaSet)
	current, err := live.Get(t.Context(), refTo(replicaSet, "v1"))
	require.NoError(t, err)
	forbidden := ownershiptest.New()
	forbidden.Forbid(replicaSet)
	for name, c := range map[string]struct {
		cache     ownership.Getter
		liveReads int
	}{
		"hit":          {ownershiptest.New(current), 0},
		"miss":         {ownershiptest.New(), 1},
		"unknown kind": {ownership.ByKind(nil), 1},
		"another UID":  {ownershiptest.New(&metav1.ObjectMeta{Namespace: "shop", Name: "web-1", UID: "old"}), 1},
		"forbidden":    {forbidden, 0},

		// The conformance tests get these from controller-runtime itself.
		"kind not cached":      {failing(errors.New("apps/v1, Kind=ReplicaSet is not cached")), 1},
		"namespace not cached": {failing(errors.New("unable to get: shop/web-1 because of unknown namespace for the cache")), 1},
		"cache not started":    {failing(errors.New("the cache is not started, can not read objects")), 1},
	} {
		before := live.Reads()
		matches, err := ownership.NewResolver(ownership.Fallback(c.cache, live)).Matches(t.Context(), pod, replicaSet)
		assert.Equal(t, name != "forbidden", matches, name)
		assert.Equal(t, name == "forbidden", apierrors.IsForbidden(err), name)
		assert.Equal(t, c.liveReads, live.Reads()-before, name)
	}

	before := live.Reads()
	_, err = ownership.NewResolver(ownership.Fallback(ownershiptest.New(current), live)).ChainFrom(t.Context(), refTo(replicaSet, "v1"))
	require.NoError(t, err)
	assert.Equal(t, before, live.Reads(), "a ref without a UID is content with the cached object")
}

func TestABadGetterIsAnError(t *testing.T) {
	var typedNil *ownershiptest.Cluster
	for name, g := range map[string]ownership.Getter{
		"nil reader":             ownership.FromReader((*reader[metav1.Object])(nil), nil),
		"reader of another type": ownership.FromReader(&reader[*metav1.ObjectMeta]{}, nil),
		"nil lister function":    ownership.FromLister[string, lister[string]](nil),
		"nil lister":             ownership.FromLister(func(string) interface{ Get(string) (string, error) } { return nil }),
		"lister of strings":      listerOf("no object", nil),
		"nil store":              ownership.FromStore(nil),
		"nil in a store":         ownership.FromStore(store{"shop/web": (*metav1.ObjectMeta)(nil)}),
		"nil in ByKind":          ownership.ByKind(map[schema.GroupKind]ownership.Getter{deployment.GroupKind(): nil}),
		"typed nil in ByKind":    ownership.ByKind(map[schema.GroupKind]ownership.Getter{deployment.GroupKind(): typedNil}),
		"nothing through ByKind": ownership.ByKind(map[schema.GroupKind]ownership.Getter{deployment.GroupKind(): returning(nil)}),
		"nil cache":              ownership.Fallback(nil, nil),
		"typed nil cache":        ownership.Fallback(typedNil, ownershiptest.New()),
		"typed nil live":         ownership.Fallback(ownershiptest.New(), typedNil),
	} {
		_, err := g.Get(t.Context(), refTo(deployment, "v1"))
		assert.ErrorIs(t, err, ownership.ErrInvalid, name)
	}
}

func TestAnUnknownKindIsNeverNotFound(t *testing.T) {
	path := apierrors.NewNotFound(schema.GroupResource{}, "")
	for name, cause := range map[string]error{
		"404 for a path":          path,
		"404 during discovery":    errors.Join(&meta.NoKindMatchError{}, path),
		"a getter's own sentinel": errors.Join(ownership.ErrUnknownKind, path),
	} {
		g := failing(cause)
		_, walked := ownership.NewResolver(g).Chain(t.Context(), ownershiptest.New().Pod("shop", "p", deployment))
		_, named := ownership.NewResolver(g).ChainFrom(t.Context(), refTo(deployment, "v1"))
		for _, err := range []error{walked, named, ownership.Confirm(t.Context(), g, owner, kind)} {
			assert.ErrorIs(t, err, ownership.ErrUnknownKind, name)
			assert.ErrorContains(t, err, cause.Error(), name)
			assert.False(t, apierrors.IsNotFound(err), name)
		}
	}
}
