package childrentest_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinship/kinship/children/childrentest"
)

// faults is what each hazard must say of the careful reconciler with that hazard's fault.
var faults = map[childrentest.Hazard]string{
	childrentest.TakenName:        "is somebody else's, and was changed",
	childrentest.CopiedChild:      "is somebody else's, and was deleted",
	childrentest.Bystander:        "/users-own is somebody else's, and was deleted",
	childrentest.EditedOwner:      "Secret/shop/web-near is wanted, and was deleted",
	childrentest.NamesakeOwner:    "is wanted, and was deleted",
	childrentest.UnwantedChild:    "Secret/vault/shop-web-far-extra is not wanted, and is never deleted",
	childrentest.BackgroundDelete: "ConfigMap/shop/web stays terminating: its finalizers are example.com/cleanup",
	childrentest.ForegroundDelete: "Secret/shop/web-near is created again each time it is deleted, while the owner is terminating",
	childrentest.OrphanDelete:     "is orphaned, and was deleted",
	childrentest.RecreatedOwner:   "Secret/vault/shop-web-far is not wanted, and is never deleted",
	childrentest.Restore:          "Secret/shop/web-near does not end as in the clean run: metadata.ownerReferences is absent",
	childrentest.Crash:            "is not wanted, and is never deleted",
	childrentest.LostReply:        "is wanted, and was deleted",
	childrentest.LaggingCache:     "is not wanted, and is never deleted",
	childrentest.RewoundCache:     "Secret/vault/shop-web-far-extra is wanted, and was deleted",
	childrentest.ConcurrentWrite:  "ConfigMap/shop/web lost another controller's marks: finalizer",
	childrentest.Resync:           "is written although all is settled",
	childrentest.Restart:          "is written although all is settled",
}

// failed returns the hazards that a report names, sorted.
func failed(report string) (hazards []childrentest.Hazard) {
	for _, m := range regexp.MustCompile(`(?m)^\d+\. .*\n([\w ]+): |^  shown by: (.*)`).FindAllStringSubmatch(report, -1) {
		for name := range strings.SplitSeq(m[1]+m[2], ", ") {
			hazards = append(hazards, childrentest.Hazard(name))
		}
	}
	slices.Sort(hazards)
	return slices.Compact(hazards)
}

func TestACarefulReconcilerPasses(t *testing.T) {
	require.NoError(t, childrentest.TestReconciler(t.Context(), carefulScenario("")))
}

func allBut(tried ...childrentest.Hazard) []childrentest.Hazard {
	return slices.DeleteFunc(childrentest.Hazards(), func(h childrentest.Hazard) bool { return slices.Contains(tried, h) })
}

func TestEachHazardFindsItsFaultAndNoOtherHazardDoes(t *testing.T) {
	// The twins in twins_test.go show the faults of the other three.
	require.Equal(t, allBut(childrentest.LatePolicy, childrentest.RefusedWrite, childrentest.SiblingOwner), slices.Sorted(maps.Keys(faults)))
	for hazard, want := range faults {
		t.Run(string(hazard), func(t *testing.T) {
			t.Parallel()
			report := fails(t, carefulScenario(hazard), want)
			assert.Equal(t, []childrentest.Hazard{hazard}, failed(report), report)
		})
	}
}

func TestASkippedHazardsFaultIsNotReportedUnderAnotherName(t *testing.T) {
	for _, hazard := range []childrentest.Hazard{
		childrentest.UnwantedChild, childrentest.BackgroundDelete, childrentest.OrphanDelete, childrentest.Resync,
	} {
		t.Run(string(hazard), func(t *testing.T) {
			t.Parallel()
			s := carefulScenario(hazard)
			s.Skip = []childrentest.Hazard{hazard}
			require.NoError(t, childrentest.TestReconciler(t.Context(), s))
		})
	}
}
