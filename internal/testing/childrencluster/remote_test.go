package childrencluster

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/testing/controlplane"
	"github.com/kinship/kinship/ownership"
)

// fleet is an operator whose children are in the second cluster, in a namespace with the name of the owners'.
type fleet struct {
	*operator
	far *controlplane.Cluster
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{newOperator(t), controlplane.Second(t)}
	controlplane.Create(t, f.far.Client, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.home}})
	_, err := envtest.InstallCRDs(f.far.Config, envtest.CRDInstallOptions{Paths: []string{"testdata/depots.yaml"}, ErrorIfPathMissing: true})
	require.NoError(t, err)
	f.configure = func(mgr manager.Manager, config *children.Config) error {
		far, err := cluster.New(f.far.Config)
		if err != nil {
			return err
		}
		config.Remote = &children.Remote{Client: far.GetClient(), Live: far.GetAPIReader(), Cache: far.GetCache()}
		config.Kinds = []client.Object{&corev1.ConfigMap{}, custom("Depot", "", "")} // only the second cluster serves Depots
		return mgr.Add(far)
	}
	return f
}

// oneChild wants a ConfigMap that has the owner's name, and its spec.text.
func (f *fleet) oneChild(owner shop) []children.Child {
	return []children.Child{byApply(f.home, owner.GetName(), strs{"text": specOf(owner, "text")})}
}

func hasText(text string) func(*assert.CollectT, *corev1.ConfigMap) {
	return func(collect *assert.CollectT, now *corev1.ConfigMap) { assert.Equal(collect, text, now.Data["text"]) }
}

// The subtests take turns, since some stop the second cluster.
func TestRemote(t *testing.T) {
	t.Parallel()
	t.Run("ChildrenHaveNoRefAndAreWatchedRepairedAndPruned", testRemoteLife)
	t.Run("NamespacesNeedNotListTheOwners", testRemoteNamespaces)
	t.Run("NoRefCountsAsTheOwners", testRemoteRefs)
	t.Run("TheCascadePolicyHoldsWhileTheControllerRuns", testRemoteCascade)
	t.Run("TheCascadePolicyHoldsThoughTheControllerAndTheClusterWereDown", testRemoteCascadeWhileDown)
	t.Run("AnOutageKeepsTheFinalizerAndHoldsUpNoLocalWork", testRemoteOutage)
	t.Run("AServerThatIsStartingIsNotTakenForOneWithoutTheKind", testRemoteStarting)
	t.Run("AServerThatNeverAnswersHoldsUpNoOtherController", testRemoteSilence)
}

func testRemoteLife(t *testing.T) {
	f := newFleet(t)
	f.run(func(owner shop) []children.Child {
		if specOf(owner, "depot") == "none" {
			return f.oneChild(owner)
		}
		return append(f.oneChild(owner), children.Update(custom("Depot", f.home, "a"), nil))
	})
	owner, depot := f.create("a"), custom("Depot", f.home, "a")
	f.awaitIdle(owner)
	child := controlplane.Await(t, f.far.Client, configMap(f.home, "a"))
	assert.Empty(t, child.OwnerReferences)
	assert.Empty(t, controlplane.Await(t, f.far.Client, depot).GetOwnerReferences())
	assert.True(t, finalizer.In(controlplane.Await(t, admin, owner)))
	controlplane.AwaitGone(t, admin, child)

	controlplane.Patch(t, f.far.Client, child, `{"data":{"text":"drift"}}`)
	controlplane.Await(t, f.far.Client, child, hasText(""))
	require.NoError(t, f.far.Client.Delete(t.Context(), child))
	controlplane.Await(t, f.far.Client, child)
	f.setSpec(owner, `{"depot":"none"}`)
	controlplane.AwaitGone(t, f.far.Client, depot)
}

func testRemoteNamespaces(t *testing.T) {
	f := newFleet(t)
	there := controlplane.Namespace(t, f.far.Client)
	f.also(func(config *children.Config) { config.Namespaces = []string{there} })
	f.run(wantingAlways(byApply(there, "a", nil)))
	owner := f.create("a")
	f.awaitIdle(owner)
	child := controlplane.Await(t, f.far.Client, configMap(there, "a"))
	strays, err := f.set.Strays(t.Context())
	require.NoError(t, err)
	assert.Empty(t, strays)

	require.NoError(t, admin.Delete(t.Context(), owner))
	controlplane.AwaitGone(t, admin, owner)
	controlplane.AwaitGone(t, f.far.Client, child)
}

func testRemoteRefs(t *testing.T) {
	f := newFleet(t)
	owner, theirs := f.create("a"), configMap(f.home, "a")
	// The second cluster doesn't serve Shops, so its collector leaves this ref alone.
	theirs.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
	controlplane.Create(t, f.far.Client, theirs)
	f.run(wantingAlways(byApply(f.home, "a", strs{"text": "ours"}, children.Adopt())))
	f.awaitPass(owner, func(collect *assert.CollectT, _ children.Report, err error) {
		assert.ErrorAs(collect, err, new(*ownership.ControlledError))
	})
	require.NoError(t, admin.Delete(t.Context(), owner))
	controlplane.AwaitGone(t, admin, owner)
	controlplane.AssertUntouched(t, f.far.Client, theirs)
}

func testRemoteCascade(t *testing.T) {
	f := newFleet(t)
	f.run(f.oneChild)
	for _, policy := range controlplane.Policies {
		owner := f.create(strings.ToLower(string(policy)))
		child := controlplane.Await(t, f.far.Client, configMap(f.home, owner.GetName()))
		f.awaitIdle(owner)
		require.NoError(t, admin.Delete(t.Context(), owner, client.PropagationPolicy(policy)))
		controlplane.AwaitGone(t, admin, owner)
		if policy == metav1.DeletePropagationOrphan {
			controlplane.AssertUntouched(t, f.far.Client, child)
		} else {
			controlplane.AwaitGone(t, f.far.Client, child)
		}
	}
	f.awaitIdle(f.create("living"))
	strays, err := f.set.Strays(t.Context())
	require.NoError(t, err)
	assert.Contains(t, keysOf(strays), f.home+"/orphan")
	assert.NotContains(t, keysOf(strays), f.home+"/living")
}

func testRemoteCascadeWhileDown(t *testing.T) {
	f := newFleet(t)
	f.run(f.oneChild)
	early, late, background := f.create("early"), f.create("late"), f.create("background")
	for _, owner := range []shop{early, late, background} {
		f.awaitIdle(owner)
	}
	kept := stored(t, f.far.Client, configMap(f.home, "early"), configMap(f.home, "late"))

	f.far.Stop(t)
	deleteBy(t, early, metav1.DeletePropagationOrphan)
	f.Stop()
	deleteBy(t, late, metav1.DeletePropagationOrphan)
	deleteBy(t, background, metav1.DeletePropagationBackground)
	f.run(f.oneChild)
	controlplane.AwaitGone(t, admin, early, late) // they have nothing to do in the second cluster

	f.far.Start(t)
	controlplane.AwaitGone(t, admin, background)
	controlplane.AwaitGone(t, f.far.Client, configMap(f.home, "background"))
	controlplane.AssertUntouched(t, f.far.Client, kept...)
}

var localFinalizer = finalizers.MustNew("example.com/local")

// runInBoth starts one worker that keeps a child in each cluster, the remote one first.
func (f *fleet) runInBoth() {
	var local *children.Set
	f.runReconciler(func(mgr manager.Manager, b *builder.Builder) (err error) {
		config := configFor(mgr)
		config.Owner, config.Marker, config.Finalizer = f.shop(""), hashkey.MustNewMarker("example.com/local"), localFinalizer
		if local, err = children.New(config); err != nil {
			return err
		}
		return errors.Join(local.Watch(f.t.Context(), mgr, b), f.watch(mgr, b))
	}, func(ctx context.Context, owner shop) error {
		farErr := f.sync(ctx, owner, f.oneChild(owner))
		_, err := local.Sync(ctx, owner, f.childAway(owner)...)
		return errors.Join(farErr, err)
	})
}

func testRemoteOutage(t *testing.T) {
	f := newFleet(t)
	f.runInBoth()
	edited, deleted, deletedLater := f.create("edited"), f.create("deleted"), f.create("deleted-later")
	for _, owner := range []shop{edited, deleted, deletedLater} {
		f.awaitIdle(owner)
		controlplane.Await(t, admin, configMap(f.away, owner.GetName()))
	}
	child := controlplane.Await(t, f.far.Client, configMap(f.home, "edited"))
	deleteAndSeeItHeld := func(owner shop) {
		require.NoError(t, admin.Delete(t.Context(), owner))
		controlplane.AwaitGone(t, admin, configMap(f.away, owner.GetName()))
		f.awaitError(owner, "connection refused")
		controlplane.Await(t, admin, owner, func(collect *assert.CollectT, now shop) {
			assert.Equal(collect, []string{finalizer.String()}, now.GetFinalizers())
		})
	}

	f.far.Stop(t)
	f.setSpec(edited, `{"text":"new"}`)
	f.awaitError(edited, "connection refused")
	deleteAndSeeItHeld(deleted)
	_, err := f.set.Strays(t.Context())
	assert.ErrorContains(t, err, "connection refused")

	f.Stop()
	f.runInBoth()
	created := f.create("created")
	controlplane.Await(t, admin, configMap(f.away, "created"))
	f.awaitError(created, "connection refused")
	deleteAndSeeItHeld(deletedLater)

	f.far.Start(t)
	controlplane.AwaitGone(t, admin, deleted, deletedLater)
	controlplane.AwaitGone(t, f.far.Client, configMap(f.home, "deleted"), configMap(f.home, "deleted-later"))
	controlplane.Await(t, f.far.Client, configMap(f.home, "created"))
	controlplane.Await(t, f.far.Client, child, hasText("new"))
	controlplane.AssertKept(t, f.far.Client, child)
	f.awaitIdle(edited)
	controlplane.Patch(t, f.far.Client, child, `{"data":{"text":"drift"}}`)
	controlplane.Await(t, f.far.Client, child, hasText("new"))
}

// For a moment after its start, an API server's discovery lacks the custom kinds.
func testRemoteStarting(t *testing.T) {
	f := newFleet(t)
	owner, depot := f.create("a"), custom("Depot", f.home, "a")
	newSet := func() *children.Set {
		far, err := client.New(f.far.Config, client.Options{})
		require.NoError(t, err)
		set, err := children.New(children.Config{
			Owner: owner, Kinds: []client.Object{depot}, Marker: marker, Finalizer: finalizer,
			Client: admin, Live: admin, Remote: &children.Remote{Client: far, Live: far},
		})
		require.NoError(t, err)
		return set
	}
	_, err := newSet().Sync(t.Context(), owner, children.Update(depot.DeepCopy(), nil))
	require.NoError(t, err)
	controlplane.Await(t, f.far.Client, depot)
	require.NoError(t, admin.Delete(t.Context(), owner))
	terminating, restarted := controlplane.Await(t, admin, owner), newSet()

	f.far.Stop(t)
	go func() {
		_ = wait.PollUntilContextCancel(t.Context(), 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			_, _ = restarted.Sync(ctx, terminating)
			return !finalizer.In(terminating), nil
		})
	}()
	f.far.Start(t)
	controlplane.AwaitGone(t, admin, owner)
	assert.True(t, apierrors.IsNotFound(f.far.Client.Get(t.Context(), client.ObjectKeyFromObject(depot), depot)), "the child has leaked")
}

func testRemoteSilence(t *testing.T) {
	f := newFleet(t)
	f.far = &controlplane.Cluster{Config: rest.CopyConfig(f.far.Config)}
	silent := make(silence)
	defer close(silent)
	f.far.Config.Wrap(func(http.RoundTripper) http.RoundTripper { return silent })
	configure := f.configure
	f.configure = func(mgr manager.Manager, config *children.Config) error {
		local := reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			if req.Namespace != f.home {
				return reconcile.Result{}, nil
			}
			return reconcile.Result{}, client.IgnoreAlreadyExists(mgr.GetClient().Create(ctx, configMap(f.away, req.Name)))
		})
		return errors.Join(configure(mgr, config), builder.ControllerManagedBy(mgr).For(f.shop("")).Complete(local))
	}
	f.run(f.oneChild)
	for _, name := range []string{"a", "b"} {
		f.create(name)
		controlplane.Await(t, admin, configMap(f.away, name))
	}
}

// silence answers no request until it is closed, like a network that drops packets.
type silence chan struct{}

func (s silence) RoundTrip(*http.Request) (*http.Response, error) {
	<-s
	return nil, errors.New("no answer")
}
