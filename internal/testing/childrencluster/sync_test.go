package childrencluster

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/testing/controlplane"
	kinlabels "github.com/kinship/kinship/labels"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

func TestCreatingNChildrenTakesNRequestsAndAnIdlePassNone(t *testing.T) {
	for name, child := range styles {
		t.Run(name, func(t *testing.T) {
			c := start(t, manager.Options{})
			want := func() (want []children.Child) {
				for i := range 20 {
					want = append(want, child(c.home, fmt.Sprint("child-", i), strs{"a": "1"}))
				}
				return want
			}
			report, requests, err := c.try(want()...)
			require.NoError(t, err)
			assert.Len(t, report.Created, 20)
			assert.Len(t, requests, 20)

			c.Stop()
			c.startSet(manager.Options{})
			report, requests, err = c.try(want()...)
			require.NoError(t, err)
			assert.Zero(t, report)
			assert.Empty(t, requests)
		})
	}
}

func TestACachedOwnerAdoptsNothingAfterAnOrphaningDelete(t *testing.T) {
	c := start(t, manager.Options{})
	want := wanting(byUpdate(c.home, "a", nil), byApply(c.home, "b", nil))
	c.settle(want)
	require.NoError(t, admin.Delete(t.Context(), c.owner.DeepCopy(), client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	controlplane.AwaitGone(t, admin, c.owner)
	a, b := controlplane.Await(t, admin, configMap(c.home, "a")), controlplane.Await(t, admin, configMap(c.home, "b"))
	c.awaitCached(a)
	c.awaitCached(b)
	_, _, err := c.try(want()...)
	assert.True(t, apierrors.IsConflict(err), err)
	controlplane.AssertUntouched(t, admin, a, b)
}

func TestOtherWritersRefsSurviveARaceWithSync(t *testing.T) {
	for name, child := range styles {
		t.Run(name, func(t *testing.T) {
			c := start(t, manager.Options{})
			c.settle(wanting(child(c.home, "a", nil)))
			var writers sync.WaitGroup
			for i := range 4 {
				other := controlplane.Create(t, admin, configMap(c.home, fmt.Sprint("other-", i)))
				writers.Add(1)
				go func() {
					defer writers.Done()
					backoff := retry.DefaultRetry
					backoff.Steps = 100
					assert.NoError(t, retry.RetryOnConflict(backoff, func() error { return addOwner(t.Context(), admin, configMap(c.home, "a"), other) }))
				}()
			}
			for i := range 10 {
				c.settle(wanting(child(c.home, "a", strs{"round": fmt.Sprint(i)})))
			}
			writers.Wait()
			assert.Len(t, controlplane.Await(t, admin, configMap(c.home, "a")).OwnerReferences, 5)
		})
	}
}

func addOwner(ctx context.Context, c client.Client, obj, owner *corev1.ConfigMap) error {
	if err := c.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
		return err
	}
	if _, err := ownership.AddOwner(obj, owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"), ownership.Adopt()); err != nil {
		return err
	}
	patch, err := ownership.RefsPatch(obj)
	if err != nil {
		return err
	}
	return c.Patch(ctx, obj, client.RawPatch(patch.Type, patch.Data))
}

func TestAnUnwantedChildThatAnotherControllerTookIsLeftAndReported(t *testing.T) {
	c := start(t, manager.Options{})
	c.settle(wanting(byUpdate(c.home, "a", nil)))
	other, child := controlplane.Create(t, admin, configMap(c.home, "other")), configMap(c.home, "a")
	c.patch(child, `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":"other","controller":true,"uid":"`+string(other.UID)+`"}]}}`)
	assert.Equal(t, []names.ID{{Kind: "ConfigMap", Namespace: c.home, Name: "a"}}, c.settle(wanting()).Suspect)
	controlplane.AssertUntouched(t, admin, child)
}

func TestASecretWithAMarkerForEachOwnerStaysUntilTheLastGoes(t *testing.T) {
	home, away := controlplane.Namespace(t, admin), controlplane.Namespace(t, admin)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: away, Name: "pull"}}
	var passes []func()
	for i := range 6 {
		owner := controlplane.Create(t, admin, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: fmt.Sprint("owner-", i)}})
		marker := hashkey.MustNewMarker(fmt.Sprint("example.com/owner-", i))
		_, err := marker.Stamp(secret, names.ID{Kind: "ServiceAccount", Namespace: home, Name: owner.Name})
		require.NoError(t, err)
		// These Sets have neither a cache nor Watch.
		set, err := children.New(children.Config{Owner: owner, Kinds: []client.Object{secret}, Marker: marker, Finalizer: finalizer, Client: admin, Live: admin})
		require.NoError(t, err)
		passes = append(passes, func() {
			_, err := set.Sync(t.Context(), owner)
			require.NoError(t, err)
		})
	}
	controlplane.Create(t, admin, secret)
	for i, pass := range passes {
		assert.Len(t, hashkey.Stamps(controlplane.Await(t, admin, secret)), 6-i)
		pass()
	}
	controlplane.AwaitGone(t, admin, secret)
}

// earlierDeployment creates a Deployment as a controller without kinship would.
func (c *controller) earlierDeployment() *appsv1.Deployment {
	web := controlplane.Deployment(c.named("web"), "web")
	web.Spec.Template.Labels["team"] = "blue"
	web.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(c.owner, corev1.SchemeGroupVersion.WithKind("ServiceAccount"))}
	controlplane.Create(c.t, admin, web)
	return c.awaitRevision(web, "1")
}

func (c *controller) awaitRevision(web *appsv1.Deployment, revision string) *appsv1.Deployment {
	c.t.Helper()
	return controlplane.Await(c.t, admin, web, func(collect *assert.CollectT, now *appsv1.Deployment) {
		assert.Equal(collect, now.Generation, now.Status.ObservedGeneration)
		assert.Equal(collect, revision, now.Annotations["deployment.kubernetes.io/revision"])
	})
}

func TestAStampThatARolloutUndoErasedIsRepairedFromTheRef(t *testing.T) {
	c := start(t, manager.Options{})
	web := c.earlierDeployment()
	want := wanting(children.Update(web.DeepCopy(), nil))
	c.settle(want)
	// kubectl replaces all of the Deployment's annotations with those of the old ReplicaSet.
	c.patch(web, `{"metadata":{"annotations":null}}`)
	c.settle(want)
	assert.Equal(t, hashkey.Ours, marker.Check(controlplane.Await(t, admin, web), names.ID{Kind: "ServiceAccount", Namespace: c.home, Name: "owner"}))
	c.settle(wanting())
	controlplane.AwaitGone(t, admin, web)
}

func TestMovingAPodTemplatesLabelsToATrackerStartsNoRollout(t *testing.T) {
	c := start(t, manager.Options{})
	web, tracker := c.earlierDeployment(), kinlabels.MustNewTracker("example.com/pod-keys")
	withLabels := func(labels strs) func() []children.Child {
		return wanting(children.Update(web, func() error {
			_, err := tracker.Sync(&web.Spec.Template, labels, nil, kinlabels.Adopt(), kinlabels.RecordOn(web))
			return err
		}))
	}
	c.settle(withLabels(strs{"team": "blue"}))
	c.awaitRevision(web, "1")
	c.settle(withLabels(nil))
	assert.Equal(t, strs{"app": "web"}, c.awaitRevision(web, "2").Spec.Template.Labels)
}

func TestACacheFilteredByTheMarkersLabelHidesNoChildAndCostsNoUsersObject(t *testing.T) {
	selector, err := labels.Parse(markerKey)
	require.NoError(t, err)
	for name, child := range styles {
		t.Run(name, func(t *testing.T) {
			c := start(t, manager.Options{Cache: cache.Options{ByObject: map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {Label: selector}}}})
			users := controlplane.Create(t, admin, configMap(c.home, "users"))
			_, _, err := c.try(child(c.home, "users", strs{"a": "1"}))
			var conflict *hashkey.ConflictError
			assert.ErrorAs(t, err, &conflict)
			controlplane.AssertUntouched(t, admin, users)

			want := wanting(child(c.home, "a", nil), child(c.home, "shared", nil, children.Shared()))
			c.settle(want)
			controlplane.Patch(t, admin, configMap(c.home, "a"), `{"metadata":{"labels":null}}`)
			controlplane.Await(t, admin, configMap(c.home, "a"), func(collect *assert.CollectT, now *corev1.ConfigMap) {
				_, _, _ = c.try(want()...)
				assert.Contains(collect, now.Labels, markerKey)
			})
		})
	}
}

func TestAClusterScopedOwnersChildrenAreCollectedInAnyScope(t *testing.T) {
	c := start(t, manager.Options{}, func(config *children.Config) {
		config.Owner, config.Kinds = &corev1.Namespace{}, []client.Object{&corev1.ConfigMap{}, &rbacv1.ClusterRole{}}
	})
	owner := controlplane.Await(t, admin, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: controlplane.Namespace(t, admin)}})
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: owner.Name}}
	_, err := c.set.Sync(t.Context(), owner, byApply(c.home, "a", nil), children.Update(role, nil))
	require.NoError(t, err)
	assert.Empty(t, owner.Finalizers)
	require.NoError(t, admin.Delete(t.Context(), owner))
	controlplane.AwaitGone(t, admin, role, configMap(c.home, "a"))
}

func TestAnOptionalKindMayBeMissingAndBeInstalledLater(t *testing.T) {
	c := start(t, manager.Options{}, func(config *children.Config) { config.Kinds = append(config.Kinds, custom("Monitor", "", "")) })
	away := controlplane.Namespace(t, admin)
	c.settle(wanting(byUpdate(away, "a", nil)))
	_, _, err := c.try(byUpdate(away, "a", nil), children.Update(custom("Monitor", c.home, "m"), nil))
	assert.ErrorContains(t, err, "the server doesn't serve its kind")

	require.NoError(t, admin.Delete(t.Context(), c.owner))
	c.owner = controlplane.Await(t, admin, c.owner)
	controlplane.Eventually(t, func(collect *assert.CollectT) {
		_, _, err := c.try()
		assert.NoError(collect, err)
		assert.False(collect, finalizer.In(c.owner))
	})
	controlplane.AwaitGone(t, admin, c.owner, configMap(away, "a"))

	_, err = envtest.InstallCRDs(adminConfig, envtest.CRDInstallOptions{Paths: []string{"testdata/monitors.yaml"}, ErrorIfPathMissing: true})
	require.NoError(t, err)
	c.owner = controlplane.Create(t, admin, &corev1.ServiceAccount{ObjectMeta: c.named("second")})
	monitor := custom("Monitor", c.home, "m")
	c.settle(wanting(children.Update(monitor, nil)))
	controlplane.Await(t, admin, monitor)
	c.settle(wanting())
	controlplane.AwaitGone(t, admin, monitor)
}

func TestAListThatIsForbiddenKeepsTheFinalizer(t *testing.T) {
	c := start(t, manager.Options{})
	away := controlplane.Namespace(t, admin)
	c.settle(wanting(byUpdate(away, "a", nil)))
	set, err := children.New(children.Config{
		Owner: c.owner, Kinds: []client.Object{&corev1.ConfigMap{}, &corev1.PersistentVolumeClaim{}},
		Marker: marker, Finalizer: finalizer, Client: c.mgr.GetClient(), Live: c.mgr.GetAPIReader(),
	})
	require.NoError(t, err)
	require.NoError(t, admin.Delete(t.Context(), c.owner))
	_, err = set.Sync(t.Context(), controlplane.Await(t, admin, c.owner))
	assert.True(t, apierrors.IsForbidden(err), err)
	assert.True(t, finalizer.In(controlplane.Await(t, admin, c.owner)))
}
