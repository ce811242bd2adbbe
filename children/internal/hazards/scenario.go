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
}

// Test is childrentest.TestReconciler. A pass that takes passTimeout has failed.
func Test(ctx context.Context, s Scenario, passTimeout time.Duration) error {
	h, err := newHarness(s, passTimeout)
	if err != nil {
		return fmt.Errorf("childrentest: %w", err)
	}
	return h.test(ctx)
}

func (h *harness) test(ctx context.Context) error {
	if h.learn(ctx) {
		for _, s := range h.stories() {
			h.try(ctx, s)
		}
	}
	errs := h.report()
	if h.aborted == nil && len(errs) == 0 && !h.tried {
		h.aborted = errors.New("Scenario.Skip leaves no hazard to try")
	}
	if h.aborted != nil {
		errs = append(errs, fmt.Errorf("childrentest: %w", h.aborted))
	}
	return errors.Join(errs...)
}
