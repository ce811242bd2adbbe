package childrentest

import (
	"context"
	"maps"
	"slices"
	"time"
)

// RunWithPassTimeout is TestReconciler with less patience.
func RunWithPassTimeout(ctx context.Context, s Scenario, timeout time.Duration) error {
	h, err := newHarness(s)
	if err != nil {
		return err
	}
	h.passTimeout = timeout
	return h.test(ctx)
}

// Hazards returns every Hazard.
func Hazards() []Hazard {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(advice)), func(h Hazard) bool { return h == noHazard })
}
