package childrentest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// A Scenario is a reconciler, and one owner for it to reconcile. [TestReconciler] changes none of its objects.
type Scenario struct {
	// Scheme knows the owner's and the children's kinds. If it is nil, client-go's is used.
	Scheme *runtime.Scheme

	// Objects exist beforehand, such as namespaces and a user's Secret. The reconciler must never delete one, and may
	// change only those that it changes in the clean run. See [New] for how custom kinds get their scope.
	Objects []client.Object

	// Owner is created as a user would create it, so its UID and status are ignored.
	Owner client.Object

	// Shrink edits a copy of Owner so that at least one of its children is no longer wanted, or so that it has fewer
	// pods. It is optional, but pruning is not tested without it.
	Shrink func(owner client.Object)

	// New returns a reconciler as a new process would, sharing no memory with earlier ones. The first argument stands
	// for a manager's GetClient, and the second for its GetAPIReader. Only the first has the indexes from Index.
	New func(cached client.Client, live client.Reader) reconcile.Reconciler

	// Skip lists the hazards that the controller accepts on purpose.
	Skip []Hazard

	// Index registers the reconciler's field indexes, as with a manager's GetFieldIndexer. It is optional, as are the
	// fields below, and it is called once.
	Index func(context.Context, client.FieldIndexer) error

	// Default does what a schema's defaults or a mutating webhook would. It is called on a copy of each of Objects, and
	// on the object of every write, whoever makes it. obj has its Go type if Scheme has one, and is Unstructured
	// otherwise.
	Default func(obj client.Object)

	// Advance plays the other controllers, as [RunWorkloads] does. It is called after each pass, and during a pass that
	// polls, which is one that repeats a read twice with no write in between. It must write only what has yet to happen.
	// Its writes are never blamed on the reconciler. Its client reads from a cache that is never behind, and has the
	// indexes.
	//
	// A PersistentVolumeClaim that it creates is tried like a child, except that its content is not checked. Such a
	// claim counts as leaked only if a plain delete of the owner removes them all, and a delete after an edit does not.
	// A claim of somebody else's StatefulSet is no child, and the reconciler may change it but not delete it.
	// Anything else that it creates is no child, and the reconciler may change or delete that unless it is Retained.
	Advance func(context.Context, client.Client) error

	// Edit changes a copy of Owner in a way that changes its children's content, such as a new image. Upgrades are not
	// tested without it: see [EditedOwner].
	Edit func(owner client.Object)

	// Retained reports whether a child must outlive the owner, and its removal by Shrink. Such a child is never a leak,
	// and its deletion is a failure under every hazard. child has its Go type, as for Default.
	Retained func(child client.Object) bool

	// Protect is the edit by which a user chooses to keep the data, such as a deletion policy of Retain. Give it with an
	// Owner whose delete removes all the data. Retained then holds only after this edit. A delete and Shrink are each
	// tried once the reconciler has settled after it, and at once: see [LatePolicy].
	Protect func(owner client.Object)

	// Cached reports whether the manager's cache holds an object, for a cache that is filtered, as by a label. It is asked
	// about every kind, the owner's included. If it is nil, the cache holds everything.
	Cached func(obj client.Object) bool

	// Adopted reports whether the reconciler may take an unowned object at this child's name. [TakenName] then puts only
	// an object there that has another controller.
	Adopted func(child client.Object) bool
}

// TestReconciler tests that a reconciler keeps an owner's children safely. It learns the children from a clean run, in
// which the owner is created and nothing goes wrong. It then tries each [Hazard], at every child or write where that
// applies, and checks that:
//
//   - nothing of anybody else's is changed or deleted, and an owner that has gone is not created again;
//   - no wanted, retained or orphaned child is deleted, by the reconciler or by the garbage collector;
//   - no Job or Pod that has succeeded is run again, until a user changes something;
//   - nothing stays terminating, and no child leaks. A live owner may keep claims, volumes, Namespaces,
//     CustomResourceDefinitions, ControllerRevisions, and Jobs and Pods that have succeeded;
//   - the children end as in a clean run, apart from their status and whatever differs between two clean runs. After an
//     edit, a name or field may count revisions, and a child that is written by server-side apply may keep a field's
//     old value;
//   - the reconciler settles, and then writes nothing.
//
// The witness that children.Set gives some owners, an empty ControllerRevision, is not counted as a child.
//
// The error starts with a summary, the worst fault first. It then has a paragraph for each cause, which names the
// hazards that showed it, lists the writes that led there, and says what to do. Mending one fault can uncover another:
// for example, a crash during a foreground delete is tried only if ForegroundDelete passes and is not skipped. A
// Scenario that can show nothing, such as one with no children, is an error too, and so is one whose own functions fail
// or panic. If the reconciler is deterministic, so is the result. [Scenario.Untried] lists the hazards that are left out.
//
// A pass is one call of Reconcile. There are no watches: TestReconciler makes passes for the owner, even after it has
// gone, until one changes nothing. It never waits for RequeueAfter. A reconciler that still returns an error then has
// failed, unless a user's object or another owner holds a name that it wants. So has one that panics, or whose pass
// takes 10 seconds. No child becomes ready unless Scenario.Advance makes it so. If a pass polls after the reconciler has
// deleted something, the garbage collector runs meanwhile.
//
// A typical test is:
//
//	if err := childrentest.TestReconciler(t.Context(), scenario); err != nil {
//		t.Fatal(err)
//	}
func TestReconciler(ctx context.Context, s Scenario) error {
	return testReconciler(ctx, s, passTimeout)
}

const passTimeout = 10 * time.Second

// testReconciler fails a pass that takes passTimeout.
func testReconciler(ctx context.Context, s Scenario, passTimeout time.Duration) error {
	h := &harness{Scenario: s, passTimeout: passTimeout, maxChanges: 1000}
	h.abort(h.setUp(ctx))
	if h.aborted == nil && h.learn(ctx) {
		for _, s := range h.stories() {
			h.try(ctx, s)
		}
		for _, s := range h.soughtStories(ctx) { // the names are known only now
			h.try(ctx, s)
		}
	}
	if len(h.faults) == 0 && !h.tried {
		h.abort(errors.New("Scenario.Skip leaves no hazard to try"))
	}
	if h.aborted != nil {
		h.aborted = fmt.Errorf("childrentest: %w", h.aborted)
	}
	return errors.Join(report(h.ownerKey, h.faults), h.aborted)
}
