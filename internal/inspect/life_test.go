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

// retainedChild returns a child of app, as children leaves it with Retain.
func retainedChild(id string) *fixture {
	return obj(id).stamped(key, app).stamped(key+".retained", "Retained.kinship/"+appKey)
}

func (f *fixture) recording(suffix, value string) *fixture {
	f.Annotations[key+suffix] = value
	return f
}

// wantedBy adds the note of a Set that has DeleteData.
func (f *fixture) wantedBy(uid string) *fixture { return f.recording(".wanted-by", uidKey(uid)) }

func uidKey(uid string) string { return hashkey.Of(names.ID{Group: "kinship", Kind: "UID", Name: uid}) }

func child(id string) *fixture { return obj(id).stamped(key, app) }

func TestARetainedChildIsNoProblem(t *testing.T) {
	longName := strings.Repeat("k", 63)
	long := obj(claim).stamped("x.io/"+longName, app).stamped("x.io/"+must(names.LabelValue.Fit(longName+".retained")), "Retained.kinship/"+appKey)
	workload := retainedChild("Deployment.apps/a/web")
	for name, tc := range map[string]struct{ input, note string }{
		"its owner lives":               {list(obj(app), retainedChild(claim)), "retained, so they will outlive their owners: " + claim},
		"its owner is gone":             {list(obj(other), retainedChild(claim)), claim + " is retained for " + app + ": the owner is gone*"},
		"its owner is not in sight":     {list(retainedChild(claim)), claim + " is retained for " + app + ": it is not in the input"},
		"a policy may give it up":       {list(obj(app), retainedChild(claim).wantedBy(app)), "retained, unless * policy gives them up: " + claim},
		"it has the record .unretained": {list(obj(other), child(claim).recording(".unretained", appKey)), claim + " is retained for " + app + ": the owner is gone*"},
		"its key is long":               {list(obj(other), long), claim + " is retained for *"},
		"its stamp has been removed": {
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
		"a child that was to be deleted": {
			list(obj(other), child("Secret/a/s").recording(".delete-first", appKey)), []string{"Secret/a/s: *owner is gone*"}},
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
		"wanted by this owner": {app, retainedChild(claim).wantedBy(app), "can't tell: it is retained, unless"},
		"by an earlier owner":  {app, retainedChild(claim).wantedBy("earlier"), "stays: it is retained"},
		"by two owners":        {app, retainedChild(claim).wantedBy(app).stamped(key+"-2", other), "stays: it is retained"},
		".unretained":          {app, child(claim).recording(".unretained", appKey), "can't tell: it is retained, unless"},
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

func TestAnOwnerThatWantedOneRetainedChildMayTakeAlongThoseThatItInherited(t *testing.T) {
	stdout, _, _ := inspect(list(obj(app), retainedChild("Secret/a/s").wantedBy(app), retainedChild(claim).wantedBy("earlier")), "-object", app, "-")
	assert.Contains(t, stdout, claim+": can't tell: it is retained, unless")
}

func TestANamespaceStaysWhileItHoldsARetainedChildOfTheSameController(t *testing.T) {
	held := obj("Secret/b/s").stamped(key, other).stamped(key+".retained", "Retained.kinship/"+hashkey.Of(names.MustParseID(other)))
	stdout, _, _ := inspect(list(obj(app), child("Namespace/b"), held), "-object", app, "-")
	assert.Contains(t, stdout, "Namespace/b: stays for as long as it holds Secret/b/s, which is retained\n")

	stdout, _, _ = inspect(list(obj(app), obj("Namespace/b").stamped("y.io/owner", app), held), "-object", app, "-")
	assert.Contains(t, stdout, "Secret/b/s: deleted with Namespace/b\n")
}

func TestAnOwnerDoesNotWaitForDataToGo(t *testing.T) {
	stdout, _, _ := inspect(list(obj(app).deleted("x.io/children"), retainedChild(claim).wantedBy(app).deleted("x.io/a"),
		child("Secret/a/first").recording(".delete-first", appKey).deleted("x.io/a"), retainedChild("Secret/a/live").wantedBy(app),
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
	for _, v := range vectors {
		var o object
		o.Namespace, o.Name, o.Labels, o.Annotations = "home", "child", v.Labels, v.Annotations
		stamps := o.stamps()
		require.Len(t, stamps, 1)
		want := deletedFirst
		if strings.HasPrefix(v.Option, "Retain") {
			want = retained
		}
		assert.Equal(t, want, stamps[0].life, v.Option)
	}
}
