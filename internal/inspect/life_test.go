package inspect

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

const claim = "PersistentVolumeClaim/a/data"

var appKey = hashkey.Of(names.MustParseID(app))

// retainedChild returns a child of app, as children leaves it with Retain(true).
func retainedChild(id string) *fixture {
	return obj(id).stamped(key, app).stamped(key+".retained", "Retained.kinship/"+appKey)
}

func (f *fixture) recording(suffix, value string) *fixture {
	f.Annotations[key+suffix] = value
	return f
}

func child(id string) *fixture { return obj(id).stamped(key, app) }

func TestARetainedChildIsNoProblem(t *testing.T) {
	longName := strings.Repeat("k", 63)
	long := obj(claim).stamped("x.io/"+longName, app).stamped("x.io/"+must(names.LabelValue.Fit(longName+".retained")), "Retained.kinship/"+appKey)
	workload := retainedChild("Deployment.apps/a/web")
	for name, tc := range map[string]struct{ input, note string }{
		"its owner lives":           {list(obj(app), retainedChild(claim)), "retained, so they will outlive their owners: " + claim},
		"its owner is gone":         {list(obj(other), retainedChild(claim)), claim + " is retained for " + app + ": the owner is gone*"},
		"its owner is not in sight": {list(retainedChild(claim)), claim + " is retained for " + app + ": it is not in the input"},
		"its key is long":           {list(obj(other), long), claim + " is retained for *"},
		"an older release has removed its stamp": {
			list(obj(claim).stamped(key+".retained", "Retained.kinship/"+appKey)), claim + " is retained for Retained.kinship/" + appKey + ": its stamp was removed*"},
		"its annotations are copied down": {
			list(obj(app), workload, obj("ReplicaSet.apps/a/r").controlledBy("Deployment.apps/a/web").annotated(workload.Annotations)),
			"retained, *: Deployment.apps/a/web"},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, stderr, exitCode := inspect(tc.input, "-check", "-")
			assert.Empty(t, stdout)
			assert.Zero(t, exitCode)
			assertLines(t, stderr, "inspect: standard input: "+tc.note)
		})
	}
}

func TestEveryViewShowsThatAChildIsRetained(t *testing.T) {
	input := list(obj(app).deleted("x.io/children"), retainedChild("Pod/a/p"))
	stdout, _, _ := inspect(input, "-")
	assertLines(t, stdout, "a/p|- (retained)|none: it has no controller")

	stdout, _, _ = inspect(input, "-object", app, "-")
	assertLines(t, stdout, app, "It has been terminating *", "  finalizer x.io/children", "Owners: nothing in the input",
		"Dependents:", "  Pod/a/p (stamp x.io/owner, retained)",
		"Deleting it would take along: nothing in the input", "Other dependents:", "  Pod/a/p: stays: it is retained")

	stdout, _, _ = inspect(list(obj(other), retainedChild(claim)), "-object", claim, "-")
	assertLines(t, stdout, claim, "Owners:", "  "+app+" (stamp x.io/owner, retained): the owner is gone*", "Dependents: *", "Deleting *")
}

func TestARecordHidesNoOtherProblem(t *testing.T) {
	unreadable := []string{claim + ": the record beside stamp x.io/owner can't be read*"}
	for name, tc := range map[string]struct {
		input string
		lines []string
	}{
		"an overwritten record": {list(obj(app), retainedChild(claim).recording(".retained", "true")), unreadable},
		"a later release's":     {list(obj(app), child(claim).recording(".unretained", "kinship:v2:x")), unreadable},
		"an empty one":          {list(obj(app), child(claim).recording(".delete-first", "")), unreadable},
		"another owner's":       {list(obj(app), child(claim).stamped(key+".retained", "Retained.kinship/other")), unreadable},
		"two records":           {list(obj(app), retainedChild(claim).recording(".unretained", appKey)), unreadable},
		"a copy":                {list(obj(app), retainedChild(claim).renamed("copy")), []string{"*/copy: stamp x.io/owner is copied*"}},
		"a damaged stamp":       {list(obj(app), retainedChild(claim).recording("", "oops")), []string{claim + ": stamp x.io/owner is damaged*"}},
		"children that were to be deleted": {
			list(obj(other), child(claim).recording(".unretained", appKey), child("Secret/a/s").recording(".delete-first", appKey)),
			[]string{claim + ": *owner is gone*", "Secret/a/s: *owner is gone*"}},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, stderr, _ := inspect(tc.input, "-check", "-")
			assertLines(t, stdout, tc.lines...)
			assert.Empty(t, stderr)
		})
	}
}

func TestTheRecordDecidesWhatADeletionTakesAlong(t *testing.T) {
	for name, tc := range map[string]struct {
		root  string
		child *fixture
		fate  string
	}{
		"Retain(false)":        {app, child(claim).recording(".unretained", appKey), "deleted by its controller"},
		"DeleteFirst":          {app, child(claim).recording(".delete-first", appKey), "deleted by its controller"},
		"an unreadable record": {app, child(claim).recording(".unretained", "oops"), "stays: its record can't be read"},
		"a second stamp":       {other, retainedChild(claim).stamped(key+"-2", other), "stays: it is retained"},
		"another owner's ref":  {other, retainedChild(claim).ownedBy(other), "deleted by the garbage collector"},
		"its namespace":        {"Namespace/a", retainedChild(claim), "deleted with Namespace/a"},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, _, _ := inspect(list(obj("Namespace/a"), obj(app), obj(other), tc.child), "-object", tc.root, "-")
			assert.Contains(t, stdout, "\n  "+claim+": "+tc.fate)
		})
	}
}

func TestAnOwnerDoesNotWaitForAChildWithRetainFalseToGo(t *testing.T) {
	stdout, _, _ := inspect(list(obj(app).deleted("x.io/children"),
		child(claim).recording(".unretained", appKey).deleted("x.io/a"), child("Secret/a/first").recording(".delete-first", appKey).deleted("x.io/a"), child("Secret/a/live").recording(".unretained", appKey),
	), "-object", app, "-")
	assert.Contains(t, stdout, "which may be waiting for Secret/a/first, Secret/a/live\n")
}

func TestRecordsAreReadAsChildrenWritesThem(t *testing.T) {
	var vectors []struct {
		Option              string
		Labels, Annotations map[string]string
	}
	require.NoError(t, json.Unmarshal(must(os.ReadFile("../../children/testdata/golden_records.json")), &vectors))
	require.NotEmpty(t, vectors)
	lives := map[string]life{"Retain(true)": retained, "Retain(false)": unretained, "DeleteFirst()": deletedFirst}
	for _, v := range vectors {
		var o object
		o.Namespace, o.Name, o.Labels, o.Annotations = "home", "child", v.Labels, v.Annotations
		stamps := o.stamps()
		require.Len(t, stamps, 1)
		assert.Equal(t, lives[v.Option], stamps[0].life, v.Option)
	}
}
