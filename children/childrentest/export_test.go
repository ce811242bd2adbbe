package childrentest

import (
	"context"
	"time"

	"github.com/kinship/kinship/children/internal/hazards"
)

// RunWithPassTimeout is TestReconciler with less patience.
func RunWithPassTimeout(ctx context.Context, s Scenario, timeout time.Duration) error {
	return hazards.Test(ctx, s.internal(), timeout)
}

// Hazards returns every Hazard.
func Hazards() (all []Hazard) {
	for _, hazard := range hazards.All() {
		all = append(all, Hazard(hazard))
	}
	return all
}
