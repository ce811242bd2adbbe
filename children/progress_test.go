package children_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children"
)

// watched gives the Set the memory that Watch does, with no events.
func (w *world) watched() *world {
	require.NoError(w.t, watchWithoutEvents(w.t.Context(), w.set, w.Cluster, w.Cluster))
	return w
}

// writeStatus changes the stored owner's status.
func (w *world) writeStatus() {
	patch := fmt.Appendf(nil, `{"status":{"observedGeneration":%d}}`, time.Now().UnixMicro())
	assert.NoError(w.t, w.Status().Patch(context.WithoutCancel(w.t.Context()), w.owner.DeepCopy(), client.RawPatch(types.MergePatchType, patch)))
}

func (w *world) keepWritingStatus() { w.before = func(string) error { w.writeStatus(); return nil } }

func TestADeletionFinishesThoughAChildWaitsForASiblingWithARef(t *testing.T) {
	onBothReaders(t, "", func(t *testing.T, indexed bool) {
		w := newWorld(t)
		w.sync(bare(homeA), bare(awayA), bare("ConfigMap/home/data", children.Retain()))
		w.hold(awayA)
		w.owner = w.terminate(w.owner)
		if indexed {
			children.SeeOwner(w.watched().set, w.owner)
		}
		assert.Equal(t, []string{"Terminating a"}, reasons(w.sync()))
		require.Nil(t, w.stored(homeA))
		w.patchAsUser(objectNamed(awayA), `{"metadata":{"finalizers":null}}`)
		w.sync()
		assert.False(t, w.exists(w.owner))
		assert.NotNil(t, w.stored("ConfigMap/home/data"))
	})
}

func TestABusyOwnerWithARetainedChildIsReleased(t *testing.T) {
	w := newWorld(t)
	w.sync(bare(awayA))
	w.owner = w.terminate(w.owner)
	w.keepWritingStatus()
	assert.Equal(t, ids("away/a"), w.sync(bare(awayA, children.Retain())).Retained)
	assert.False(t, w.exists(w.owner))
}

func TestABusyOwnerIsPrunedButNeverByAWantThatIsOlderThanTheChild(t *testing.T) {
	for name, c := range map[string]struct {
		between func(*world) // the pass that first sees the child, and the next
		pruned  bool
	}{
		"the owner is read again":  {(*world).rereadOwner, true},
		"the owner is the old one": {func(*world) {}, false},
		"its spec changes":         {func(w *world) { w.rereadOwner(); w.patchOwner(pause) }, false},
		"its labels change":        {func(w *world) { w.rereadOwner(); w.patchOwner(`{"metadata":{"labels":{"a":"b"}}}`) }, false},
		"it is being orphaned":     {func(w *world) { w.rereadOwner(); w.deleteOwner(metav1.DeletePropagationOrphan) }, false},
		"it has gone":              {func(w *world) { w.rereadOwner(); w.before = nil; w.dropOwner() }, false},
		"a newer status has the child made again": {func(w *world) {
			w.rereadOwner()
			older := w.owner
			require.NoError(w.t, w.Delete(w.t.Context(), objectNamed(homeA)))
			w.writeStatus()
			w.rereadOwner()
			w.sync(bare(homeA))
			w.owner = older
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).watched()
			w.sync(bare(homeA))
			w.keepWritingStatus()
			report, _ := w.try()
			require.Equal(t, []string{"Stale app"}, reasons(report))
			c.between(w)
			for i := 0; i < 3 && w.stored(homeA) != nil; i++ {
				_, err := w.try()
				assert.Equal(t, !c.pruned, apierrors.IsConflict(err), err)
			}
			assert.Equal(t, c.pruned, w.stored(homeA) == nil)
		})
	}
}

func TestATerminatingOwnersStatusWritesBringNoPass(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.sync(bare(awayA))
	o.hold(awayA)
	o.owner = o.terminate(o.owner)
	var passes atomic.Int32
	o.run(func() []children.Child { passes.Add(1); o.writeStatus(); return nil })
	o.eventually("the child is terminating", func() bool { return o.surviving(awayA) == nil })
	time.Sleep(300 * time.Millisecond)
	assert.Less(t, passes.Load(), int32(10))
}

func TestANamespaceThatWentWithItsRolesHoldsNoOwner(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(*world)
		says    string
	}{
		"it has gone":       {func(*world) {}, ""},
		"it is terminating": {func(w *world) { create(w, objectNamed("Namespace/lost")); w.linger("Namespace/lost") }, ""},
		"it is still there": {func(w *world) { create(w, objectNamed("Namespace/lost")) }, "forbidden"},
		"it can't be read":  {func(w *world) { w.refuse("get Namespace", forbidden("no role")) }, "lost was deleted, let the controller get namespaces"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, underRoles, func(c *children.Config) { c.Namespaces = []string{"home", "away", "lost"} })
			w.sync(bare(awayA))
			w.owner = w.terminate(w.owner)
			c.prepare(w)
			report, _ := w.try()
			condition, _ := report.Condition("Ready", 1)
			assert.Contains(t, condition.Message, c.says)
			assert.NotContains(t, condition.Message, "Config.")
			assert.Equal(t, c.says != "", w.exists(w.owner))
		})
	}
}

func TestNamespacesOfARemoteSetDoNotBoundItsOwners(t *testing.T) {
	remote := newWorld(t)
	w := newWorld(t, in(remote), func(c *children.Config) { c.Namespaces = []string{"away"} })
	assert.Equal(t, ids("away/a"), w.sync(bare(awayA)).Created)
	assert.Equal(t, ids("away/a"), w.finishDelete(metav1.DeletePropagationBackground).Deleted)
}

func TestTheManagerEndsWithAnErrorThatNamesAKindThatCannotBeListed(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.unlistable = "Secret"
	b := builder.ControllerManagedBy(o.mgr).For(&appsv1.Deployment{}).WithOptions(controller.Options{CacheSyncTimeout: 2 * time.Second})
	require.NoError(t, o.set.Watch(t.Context(), o.mgr, b))
	require.NoError(t, b.Complete(reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) { return reconcile.Result{}, nil })))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	assert.ErrorContains(t, o.mgr.Start(ctx), "Secret")
}

// flakyIndexer fails its second call.
type flakyIndexer struct {
	client.FieldIndexer
	calls int
}

func (f *flakyIndexer) IndexField(ctx context.Context, obj client.Object, field string, values client.IndexerFunc) error {
	if f.calls++; f.calls == 2 {
		return assert.AnError
	}
	return f.FieldIndexer.IndexField(ctx, obj, field, values)
}

func TestWatchCanBeCalledAgainAfterItFailed(t *testing.T) {
	o := newOperator(t)
	indexer := &flakyIndexer{FieldIndexer: o.mgr.GetCache()}
	require.ErrorIs(t, watchWithoutEvents(t.Context(), o.set, o.Cluster, indexer), assert.AnError)
	o.run(func() []children.Child { return []children.Child{byUpdate("home", "a", v1)} })
	o.awaitData("home", "a", v1)
}

func TestASetThatCannotBeThereHoldsNoOwner(t *testing.T) {
	for _, namespace := range []string{"lost", "outside", ""} {
		w := newDBWorld(t, underRoles, func(c *children.Config) { c.Namespaces = []string{"home", "lost"} })
		w.sync(password("old"))
		w.refuse("get StatefulSet", forbidden("no role"))
		w.finishDelete(background, password("old"), children.Apply(dbConfig(1).WithNamespace(namespace), children.Claims(), children.Replace(orphaning)))
		assert.Equal(t, namespace == "lost", w.count("get StatefulSet") > 0, "it asks only within Config.Namespaces")
	}
}
