// Package hazards puts a reconciler through what goes wrong in real clusters, on a fake API server, and reports what
// was lost, leaked or overwritten. It is the code behind childrentest.TestReconciler.
package hazards

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// A Scenario is a childrentest.Scenario, where each field is described.
type Scenario struct {
	Scheme  *runtime.Scheme
	Objects []client.Object
	Owner   client.Object
	Shrink  func(owner client.Object)
	New     func(cached client.Client, live client.Reader) reconcile.Reconciler
	Skip    []Hazard

	Index    func(context.Context, client.FieldIndexer) error
	Default  func(obj client.Object)
	Advance  func(context.Context, client.Client) error
	Edit     func(owner client.Object)
	Retained func(child client.Object) bool
}

// Test is childrentest.TestReconciler. A pass that takes passTimeout has failed.
func Test(ctx context.Context, s Scenario, passTimeout time.Duration) error {
	h := &harness{Scenario: s, passTimeout: passTimeout, maxChanges: 1000}
	h.abort(h.setUp(ctx))
	if h.aborted == nil && h.learn(ctx) {
		for _, s := range h.stories() {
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
