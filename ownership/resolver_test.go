package ownership_test

import (
	"context"
	"errors"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
	"github.com/kinship/kinship/ownership/ownershiptest"
)

func TestMatchesGoesByOwnersAndReadsNoFurther(t *testing.T) {
	for name, c := range map[string]struct {
		target  names.ID
		matches bool
		reads   int
	}{
		"the controller":                     {replicaSet, true, 1},
		"its controller":                     {deployment, true, 2},
		"a custom resource above":            {app, true, 3},
		"a cluster-scoped owner":             {fleet, true, 4},
		"the same, from the pod's namespace": {in("shop", fleet), true, 4},
		"the same, from another namespace":   {in("other", fleet), false, 0},
		"a namesake in another namespace":    {in("other", deployment), false, 0},
		"a cluster-scoped namesake":          {in("", deployment), false, 4},
		"a namesake in another group":        {names.MustParseID("Deployment.apps.kruise.io/shop/web"), false, 4},
		"a namesake of another kind":         {names.MustParseID("StatefulSet.apps/shop/web"), false, 4},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := ownershiptest.New()
			pod := cluster.Pod("shop", "", replicaSet, deployment, app, fleet)
			pod.UID = "" // as at admission
			matches, err := ownership.NewResolver(cluster).Matches(t.Context(), pod, c.target)
			require.NoError(t, err)
			assert.Equal(t, c.matches, matches)
			assert.Equal(t, c.reads, cluster.Reads())
		})
	}
}

func TestAnObjectWithoutAControllerIsAPlainNo(t *testing.T) {
	cluster := ownershiptest.New()
	pod := cluster.Pod("shop", "p", deployment)
	for _, flag := range []*bool{nil, &no} {
		pod.OwnerReferences[0].Controller = flag
		for _, obj := range []metav1.Object{pod, cluster.Pod("shop", "orphan"), cluster.Pod("shop", "static", names.MustParseID("Node/node-1"))} {
			chain, err := ownership.NewResolver(cluster).Chain(t.Context(), obj)
			require.NoError(t, err)
			assert.Empty(t, chain)
		}
	}
	assert.Zero(t, cluster.Reads())
}

func TestAFailedReadMattersOnlyUpToTheTarget(t *testing.T) {
	for name, c := range map[string]struct {
		fail func(*ownershiptest.Cluster)
		want error
	}{
		"deleted":    {func(c *ownershiptest.Cluster) { c.Delete(app) }, ownership.ErrMissing},
		"re-created": {func(c *ownershiptest.Cluster) { c.Recreate(app) }, ownership.ErrReplaced},
		"forbidden":  {func(c *ownershiptest.Cluster) { c.Forbid(app) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := ownershiptest.New()
			pod, r := cluster.Pod("shop", "p", replicaSet, deployment, app), ownership.NewResolver(cluster)
			c.fail(cluster)
			matches, err := r.Matches(t.Context(), pod, deployment)
			require.NoError(t, err)
			assert.True(t, matches)

			matches, err = r.Matches(t.Context(), pod, app)
			assert.False(t, matches)
			require.ErrorContains(t, err, `owner App.example.com/shop/store of "shop/web"`)
			for _, sentinel := range []error{ownership.ErrMissing, ownership.ErrReplaced} {
				assert.Equal(t, errors.Is(c.want, sentinel), errors.Is(err, sentinel))
			}
			assert.Equal(t, c.want == nil, apierrors.IsForbidden(err))

			top, found, err := r.Topmost(t.Context(), pod, nil)
			assert.Error(t, err)
			assert.True(t, found)
			assert.Equal(t, deployment, top.ID)
		})
	}
}

func TestTopmostSeesPastAnOwnerThatItDoesNotAccept(t *testing.T) {
	cluster := ownershiptest.New()
	pod, r := cluster.Pod("shop", "p", replicaSet, app, deployment, fleet), ownership.NewResolver(cluster)
	top, found, err := r.Topmost(t.Context(), pod, func(o ownership.Owner) bool { return o.ID.Group == "apps" })
	require.NoError(t, err)
	assert.True(t, found)
	assert.Equal(t, deployment, top.ID)
	_, found, err = r.Topmost(t.Context(), pod, func(ownership.Owner) bool { return false })
	require.NoError(t, err)
	assert.False(t, found)
}

func TestWalkReadsOnDemandAndEndsWithItsError(t *testing.T) {
	cluster := ownershiptest.New()
	pod, r := cluster.Pod("shop", "p", replicaSet, deployment), ownership.NewResolver(cluster)
	for range r.Walk(t.Context(), pod) {
		break
	}
	assert.Equal(t, 1, cluster.Reads())

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var errs []error
	for _, err := range r.Walk(ctx, pod) {
		errs = append(errs, err)
		cancel()
	}
	require.Len(t, errs, 2)
	assert.ErrorIs(t, errs[1], context.Canceled)
	assert.NotErrorIs(t, errs[1], ownership.ErrMissing)
}

func TestStopBeforeHidesAKind(t *testing.T) {
	cluster := ownershiptest.New()
	pod := cluster.Pod("shop", "p", replicaSet, deployment, app)
	r := ownership.NewResolver(cluster, nil, ownership.StopBefore(nil), ownership.StopBefore(func(k schema.GroupKind) bool { return k.Group != "apps" }))
	chain, err := r.Chain(t.Context(), pod)
	require.NoError(t, err)
	requireSame(t, []names.ID{replicaSet, deployment}, idsOf(chain))
	assert.Equal(t, 2, cluster.Reads())
	_, err = r.Matches(t.Context(), pod, app)
	assert.ErrorIs(t, err, ownership.ErrHidden)
}

func TestACycleIsReportedWithItsPath(t *testing.T) {
	cluster := ownershiptest.New()
	_, err := ownership.NewResolver(cluster).Chain(t.Context(), cluster.Pod("shop", "p", app, deployment, app))
	require.ErrorIs(t, err, ownership.ErrCycle)
	assert.ErrorContains(t, err, `"shop/p" -> App.example.com/store -> Deployment.apps/web -> App.example.com/store`)
}

func TestAChainIsAtMost64Long(t *testing.T) {
	for length, want := range map[int]error{64: nil, 65: ownership.ErrTooDeep, 10_000: ownership.ErrTooDeep} {
		var owners []names.ID
		for i := range length {
			owners = append(owners, names.ID{Kind: "Link", Name: strconv.Itoa(i)})
		}
		cluster := ownershiptest.New()
		chain, err := ownership.NewResolver(cluster).Chain(t.Context(), cluster.Pod("shop", "p", owners...))
		assert.ErrorIs(t, err, want, "length %d", length)
		assert.Len(t, chain, 64)
		assert.Equal(t, 64, cluster.Reads())
	}
}

func TestVersionsAndOldSpellingsOfARefDoNotMatter(t *testing.T) {
	cluster := ownershiptest.New()
	pod := cluster.Pod("shop", "p", deployment)
	for _, ref := range [][2]string{{"apps/v1beta2", "Deployment"}, {"extensions/v1beta1", "Deployment"}, {"apps/v1", "deployment"}} {
		pod.OwnerReferences[0].APIVersion, pod.OwnerReferences[0].Kind = ref[0], ref[1]
		matches, err := ownership.NewResolver(cluster).Matches(t.Context(), pod, deployment)
		require.NoError(t, err)
		assert.True(t, matches, ref)
	}
}

func TestBadInputIsAnErrorRatherThanANo(t *testing.T) {
	cluster := ownershiptest.New()
	pod, r := cluster.Pod("shop", "p", deployment), ownership.NewResolver(cluster)
	noUID, two := pod.DeepCopy(), pod.DeepCopy()
	noUID.OwnerReferences[0].UID = ""
	two.OwnerReferences = append(two.OwnerReferences, cluster.Pod("shop", "q", app).OwnerReferences...)
	for name, obj := range map[string]metav1.Object{"a ref without a UID": noUID, "two controllers": two} {
		_, err := r.Chain(t.Context(), obj)
		assert.ErrorIs(t, err, ownership.ErrInvalid, name)
		assert.False(t, ownership.ControlledBy(obj, &metav1.ObjectMeta{Name: "web", UID: obj.GetOwnerReferences()[0].UID}), name)
	}
	for name, r := range map[string]*ownership.Resolver{
		"nil":                    nil,
		"zero":                   {},
		"no getter":              ownership.NewResolver(nil),
		"an owner without a UID": ownership.NewResolver(returning(&metav1.ObjectMeta{})),
	} {
		_, err := r.Matches(t.Context(), pod, deployment)
		assert.ErrorIs(t, err, ownership.ErrInvalid, name)
		_, err = r.ChainFrom(t.Context(), ownership.Ref{Kind: kind, Name: "web", UID: "web"})
		assert.ErrorIs(t, err, ownership.ErrInvalid, name)
	}
	_, err := r.Matches(t.Context(), pod, names.ID{})
	assert.ErrorIs(t, err, ownership.ErrInvalid)
	_, err = r.Chain(nil, pod) //nolint:staticcheck // the nil context is under test
	assert.ErrorIs(t, err, ownership.ErrInvalid)
	_, err = ownership.NewResolver(returning(&metav1.ObjectMeta{Namespace: "other", UID: pod.OwnerReferences[0].UID})).Chain(t.Context(), pod)
	assert.ErrorIs(t, err, ownership.ErrScope)
}

func TestChainFromReadsTheObjectAndThenItsOwners(t *testing.T) {
	cluster := ownershiptest.New()
	uid := cluster.Pod("shop", "p", deployment, app, fleet).OwnerReferences[0].UID
	r := ownership.NewResolver(cluster)
	for name, c := range map[string]struct {
		ref  ownership.Ref
		want []names.ID
		err  error
	}{
		"by name":                          {refTo(deployment, ""), []names.ID{deployment, app, fleet}, nil},
		"by UID":                           {ownership.Ref{Kind: kind, Namespace: "shop", Name: "web", UID: uid}, []names.ID{deployment, app, fleet}, nil},
		"in a retired group":               {refTo(names.MustParseID("Deployment.extensions/shop/web"), "v1beta1"), []names.ID{deployment, app, fleet}, nil},
		"cluster-scoped, from a namespace": {refTo(in("shop", fleet), "v1"), []names.ID{fleet}, nil},
		"another UID":                      {ownership.Ref{Kind: kind, Namespace: "shop", Name: "web", UID: "old"}, nil, ownership.ErrReplaced},
		"absent":                           {refTo(replicaSet, "v1"), nil, ownership.ErrMissing},
		"a Node":                           {refTo(names.MustParseID("Node/node-1"), "v1"), nil, ownership.ErrHidden},
		"no name":                          {ownership.Ref{Kind: kind}, nil, ownership.ErrInvalid},
	} {
		t.Run(name, func(t *testing.T) {
			chain, err := r.ChainFrom(t.Context(), c.ref)
			require.ErrorIs(t, err, c.err)
			requireSame(t, c.want, idsOf(chain))
		})
	}
}

func TestAWalkOfTypedObjectsAllocatesOnlyInItsGetter(t *testing.T) {
	ctx, pod := t.Context(), stored(ref("web", "web-2", &yes, nil))
	r := ownership.NewResolver(ownership.ByKind(map[schema.GroupKind]ownership.Getter{kind.GroupKind(): returning(owner)}))
	var matches bool
	assert.Zero(t, testing.AllocsPerRun(10, func() { matches, _ = r.Matches(ctx, pod, deployment) }))
	assert.True(t, matches)
}
