package childrencluster

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

var percent = flag.Int("cost.percent", 100, "the size of BenchmarkCost's work, in percent")

// BenchmarkCost does each piece of work once, and prints a table. Run it with -benchtime 1x.
func BenchmarkCost(b *testing.B) {
	sharers, owners := *percent*5, *percent*20
	fmt.Printf("%-48s %-18s %14s %8s %6s\n", "Work", "By", "Requests/owner", "Seconds", "Ratio")
	compare := func(work, baseName string, base cost, name string, c cost) {
		const row = "%-48s %-18s %14.1f %8.1f"
		fmt.Printf(row+"\n", work, baseName, base.perOwner(), base.time.Seconds())
		fmt.Printf(row+" %6.2f\n", "", name, c.perOwner(), c.time.Seconds(), c.time.Seconds()/base.time.Seconds())
	}

	join1, leave1 := shareAChild(b, sharers, 1)
	join4, leave4 := shareAChild(b, sharers, 4)
	compare(fmt.Sprint(sharers, " owners join a shared child"), "Sync, one worker", join1, "Sync, four workers", join4)
	compare(fmt.Sprint(sharers, " owners leave it"), "Sync, one worker", leave1, "Sync, four workers", leave4)

	for _, secrets := range []int{0, *percent * 100} {
		namespace := controlplane.Namespace(b, admin)
		atOnce(b, secrets, func(name string) error {
			return admin.Create(b.Context(), &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, StringData: strs{"token": strings.Repeat("x", 1024)},
			})
		})
		compare(fmt.Sprintf("%d owners are deleted, beside %d Secrets", owners, secrets),
			"hand", deleteOwners(b, owners, (*operator).runByHand), "Sync", deleteOwners(b, owners, (*operator).runSync))
	}
}

// cost is what an operator spent on some owners.
type cost struct {
	owners   int
	requests []string
	time     time.Duration
}

func (c cost) perOwner() float64 { return float64(len(c.requests)) / float64(c.owners) }

// atOnce calls do with n names, from eight goroutines.
func atOnce(t testing.TB, n int, do func(name string) error) {
	workqueue.ParallelizeUntil(t.Context(), 8, n, func(i int) { assert.NoError(t, do(fmt.Sprint("n", i))) })
}

// measure does something to each owner, and counts until isDone.
func (o *operator) measure(owners int, do func(shop) error, isDone func() bool) cost {
	before, start := len(o.Requests()), time.Now()
	atOnce(o.t, owners, func(name string) error { return do(o.shop(name)) })
	require.NoError(o.t, wait.PollUntilContextTimeout(o.t.Context(), 100*time.Millisecond, 10*time.Minute, true,
		func(context.Context) (bool, error) { return isDone(), nil }))
	return cost{owners, o.Requests()[before:], time.Since(start)}
}

// holds reports whether the operator's cache has n objects of the list's kind in a namespace.
func (o *operator) holds(n int, list client.ObjectList, namespace string) bool {
	require.NoError(o.t, o.mgr.GetCache().List(o.t.Context(), list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy))
	return meta.LenList(list) == n
}

func (o *operator) createAll(owners int, isDone func() bool) cost {
	return o.measure(owners, func(owner shop) error { return admin.Create(o.t.Context(), owner) }, isDone)
}

// deleteAll deletes the owners, waits until they and their children are gone, and stops the operator.
func (o *operator) deleteAll(owners int) cost {
	defer o.Stop()
	return o.measure(owners, func(owner shop) error { return admin.Delete(o.t.Context(), owner) }, func() bool {
		return o.holds(0, &unstructured.UnstructuredList{Object: custom("ShopList", "", "").Object}, o.home) && o.holds(0, &corev1.ConfigMapList{}, o.away)
	})
}

// deleteOwners measures the deletion of owners that each have a child in another namespace.
func deleteOwners(t testing.TB, owners int, run func(*operator)) cost {
	o := newOperator(t)
	o.workers = 4
	run(o)
	o.createAll(owners, func() bool { return o.holds(owners, &corev1.ConfigMapList{}, o.away) })
	return o.deleteAll(owners)
}

func (o *operator) runSync() { o.run(o.childAway) }

// runByHand starts the usual reconciler without kinship, whose finalizer deletes the child by name.
func (o *operator) runByHand() {
	o.runReconciler(func(manager.Manager, *builder.Builder) error { return nil }, func(ctx context.Context, owner shop) error {
		c, child, before := o.mgr.GetClient(), configMap(o.away, owner.GetName()), client.MergeFrom(owner.DeepCopy())
		if owner.GetDeletionTimestamp() == nil {
			if !controllerutil.AddFinalizer(owner, finalizer.String()) {
				return nil
			}
			if err := c.Patch(ctx, owner, before); err != nil {
				return err
			}
			return c.Create(ctx, child)
		}
		if err := c.Delete(ctx, child); client.IgnoreNotFound(err) != nil {
			return err
		}
		controllerutil.RemoveFinalizer(owner, finalizer.String())
		return client.IgnoreNotFound(c.Patch(ctx, owner, before))
	})
}

// shareAChild measures owners that are created, and then deleted, and that all want one child.
func shareAChild(t testing.TB, owners, workers int) (join, leave cost) {
	o := newOperator(t)
	o.workers = workers
	o.run(func(shop) []children.Child {
		return []children.Child{byUpdate(o.away, "shared", nil, children.Shared())}
	})
	join = o.createAll(owners, func() bool {
		child := configMap(o.away, "shared")
		require.NoError(t, client.IgnoreNotFound(o.mgr.GetCache().Get(t.Context(), client.ObjectKeyFromObject(child), child)))
		return len(child.Annotations) == owners // a stamp for each
	})
	return join, o.deleteAll(owners)
}

func TestOwnersThatAreDeletedAtOnceShareTheirLists(t *testing.T) {
	t.Parallel()
	assert.LessOrEqual(t, deleteOwners(t, 100, (*operator).runSync).perOwner(), 6.0)
}

func TestFourWorkersDoNotConflictOverASharedChild(t *testing.T) {
	t.Parallel()
	const owners = 60
	join, leave := shareAChild(t, owners, 4)
	for _, work := range []cost{join, leave} {
		writes := slices.DeleteFunc(work.requests, func(request string) bool {
			return strings.HasPrefix(request, "GET ") || !strings.Contains(request, "/configmaps")
		})
		assert.LessOrEqual(t, len(writes), owners*5/4, "each owner needs one write of the child, and the rest were refused")
	}
}

func TestARetainedChildIsCreatedWithOneRequest(t *testing.T) {
	t.Parallel()
	for name, style := range styles {
		for _, deleteData := range []func(_, _ client.Object) bool{nil, always} {
			c := start(t, manager.Options{}, func(config *children.Config) { config.DeleteData = deleteData })
			report, requests, err := c.try(style(c.home, "a", nil, children.Retain()))
			require.NoError(t, err)
			assert.Len(t, report.Created, 1)
			assert.Len(t, about(requests, "/configmaps"), 1, name)
			assert.Contains(t, controlplane.Await(t, admin, configMap(c.home, "a")).Labels, markerKey+".retained")
			c.Stop()
		}
	}
}

func about(requests []string, text string) []string {
	return slices.DeleteFunc(slices.Clone(requests), func(request string) bool { return !strings.Contains(request, text) })
}

func TestAnIdlePassSendsNoRequestWhateverHoldsTheChildren(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string][]children.Option{
		"Retain": {children.Retain()}, "DeleteFirst": {children.DeleteFirst()}, "Shared": {children.Shared()},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			asks := func(config *children.Config) { config.DeleteData = func(_, _ client.Object) bool { return false } }
			c, away := start(t, manager.Options{}, asks), controlplane.Namespace(t, admin)
			want := []children.Child{byApply(c.home, "a", nil, opts...), byUpdate(c.home, "b", nil, opts...), byApply(away, "c", nil)}
			c.settle(wanting(append(want, byApply(c.home, "unwanted", nil, children.Retain()))...))
			c.settle(wanting(want...))
			require.Len(t, witnesses(t, c.home, ""), 1)

			c.Stop()
			c.startSet(manager.Options{}, asks)
			c.owner = controlplane.Await(t, admin, c.owner)
			report, requests, err := c.try(want...)
			require.NoError(t, err)
			assert.Len(t, report.Retained, 1)
			assert.Empty(t, requests)
		})
	}
}

func TestAWitnessAddsTwoRequestsToACreationAndOneToADeletion(t *testing.T) {
	t.Parallel()
	// An owner needs no witness if its second child has a ref.
	life := func(withRef bool, policy metav1.DeletionPropagation) (creation, deletion []string) {
		c, away := start(t, manager.Options{}), controlplane.Namespace(t, admin)
		defer c.Stop()
		want := []children.Child{byApply(away, "a", nil)}
		if withRef {
			want = append(want, byApply(c.home, "b", nil))
		}
		_, creation, err := c.try(want...)
		require.NoError(t, err)
		c.settle(wanting(want...))
		require.Equal(t, withRef, len(witnesses(t, c.home, "")) == 0)

		deleteBy(t, c.owner, policy)
		c.owner = controlplane.Await(t, admin, c.owner)
		before := len(c.Requests())
		controlplane.Eventually(t, func(collect *assert.CollectT) {
			_, _, err := c.try(want...)
			assert.NoError(collect, err)
			assert.False(collect, finalizer.In(c.owner))
		})
		return slices.DeleteFunc(creation, func(request string) bool { return strings.HasSuffix(request, "/b") }), c.Requests()[before:]
	}
	for _, policy := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground} {
		plainCreation, plainDeletion := life(true, policy)
		creation, deletion := life(false, policy)
		assert.LessOrEqual(t, len(creation), len(plainCreation)+2, "%q\n%q", creation, plainCreation)
		assert.LessOrEqual(t, len(deletion), len(plainDeletion)+1, "%q\n%q", deletion, plainDeletion)
	}
}
