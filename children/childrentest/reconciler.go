package childrentest

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children/internal/hazards"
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

	// Shrink edits a copy of Owner so that at least one of its children is no longer wanted. It is optional, but
	// pruning is not tested without it.
	Shrink func(owner client.Object)

	// New returns a reconciler as a new process would, sharing no memory with earlier ones. The first argument stands
	// for a manager's GetClient, and the second for its GetAPIReader. Neither has field indexes.
	New func(cached client.Client, live client.Reader) reconcile.Reconciler

	// Skip lists the hazards that the controller accepts on purpose.
	Skip []Hazard
}

// TestReconciler tests that a reconciler keeps an owner's children safely. It learns the children from a clean run, in
// which the owner is created and nothing goes wrong. It then tries each [Hazard], at every child or write where that
// applies, and checks that:
//
//   - nothing of anybody else's is changed or deleted;
//   - no wanted or orphaned child is deleted, by the reconciler or by the garbage collector;
//   - no child leaks, and nothing stays terminating;
//   - the children end as in the clean run, apart from their status and whatever differs between two clean runs;
//   - the reconciler settles, and then writes nothing.
//
// The error has a paragraph for each failure, which names the hazard and the object, lists the writes that led there,
// and says what to do. Mending one failure can uncover another: for example, a crash during a foreground delete is
// tried only if ForegroundDelete passes and is not skipped. A Scenario that can show nothing, such as one with no
// children, is an error too. If the reconciler is deterministic, so is the result.
//
// A pass is one call of Reconcile. There are no watches: TestReconciler makes passes for the owner, even after it has
// gone, until one changes nothing. It never waits for RequeueAfter. A reconciler that still returns an error then has
// failed, unless a user's object or another owner holds a name that it wants. So has one that panics, or whose pass
// takes 10 seconds. No other controller runs, so no child ever becomes ready.
//
// A typical test is:
//
//	if err := childrentest.TestReconciler(t.Context(), scenario); err != nil {
//		t.Fatal(err)
//	}
func TestReconciler(ctx context.Context, s Scenario) error {
	return hazards.Test(ctx, s.internal(), passTimeout)
}

const passTimeout = 10 * time.Second

func (s Scenario) internal() hazards.Scenario {
	var skip []hazards.Hazard
	for _, hazard := range s.Skip {
		skip = append(skip, hazards.Hazard(hazard))
	}
	return hazards.Scenario{Scheme: s.Scheme, Objects: s.Objects, Owner: s.Owner, Shrink: s.Shrink, New: s.New, Skip: skip}
}
