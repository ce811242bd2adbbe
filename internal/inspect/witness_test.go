package inspect

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kinship/kinship/names"
)

// witnessed returns an owner that has a witness, and the ID of that witness.
func witnessed(id, markerKey, namespace string) (owner *fixture, witness string) {
	owner = obj(id).annotated(map[string]string{derivedKey(markerKey, ".witness"): uidKey(id)})
	return owner, "ControllerRevision.apps/" + namespace + "/" + must(names.DNSLabel.Join("witness", owner.Name, markerKey, id))
}

func TestAWitnessIsNoProblemWhileItsOwnerExists(t *testing.T) {
	long := "x.io/" + strings.Repeat("k", 63)
	for name, tc := range map[string]struct{ owner, key, namespace string }{
		"a namespaced owner":     {app, key, "a"},
		"a cluster-scoped owner": {"Namespace/b", key, "default"},
		"a long key":             {app, long, "a"},
	} {
		t.Run(name, func(t *testing.T) {
			owner, witness := witnessed(tc.owner, tc.key, tc.namespace)
			far := obj("Secret/c/s").stamped(tc.key, tc.owner)
			stdout, stderr, _ := inspect(list(owner, obj(witness).ownedBy(tc.owner), far), "-check", "-")
			assert.Empty(t, stdout+stderr)

			stdout, stderr, _ = inspect(list(owner.deleted("x.io/children"), obj(witness), far), "-check", "-")
			assertLines(t, stdout, tc.owner+": terminating since *")
			assert.NotContains(t, stdout+stderr, "witness")
		})
	}
}

func TestALeftOverWitnessIsExplained(t *testing.T) {
	restored, witness := witnessed(app, key, "a")
	restored.UID = "another"
	history := obj("ControllerRevision.apps/a/witness-5d4b").labelled(map[string]string{"app": "witness"})
	stdout, stderr, exitCode := inspect(list(restored, obj(witness), history), "-check", "-")
	assert.Empty(t, stdout)
	assert.Zero(t, exitCode)
	assertLines(t, stderr, "*: witnesses of an orphaning delete *only once its owner is gone: "+witness)
}

func TestTheWitnessDecidesWhatADeletionTakesAlong(t *testing.T) {
	const (
		deleted   = "deleted by its controller, not by the garbage collector"
		stays     = "stays: " + app + " orphans its dependents"
		collected = "deleted by the garbage collector"
		dropped   = "deleted by its owner's controller, since it is only a witness"
	)
	_, witness := witnessed(app, key, "a")
	for name, tc := range map[string]struct {
		finalizer      string
		third          *fixture
		child, witness string
	}{
		"it has its ref":              {"x.io/other", obj(witness).ownedBy(app), deleted, collected},
		"it is about to lose its ref": {"orphan", obj(witness).ownedBy(app), stays, dropped},
		"it has lost its ref":         {"x.io/other", obj(witness), stays, dropped},
		"a foreground delete took it": {"foregroundDeletion", obj(other), deleted, ""},
		"it may be out of the input":  {"x.io/other", obj(other), deleted + " (unless " + app + " was deleted with --cascade=orphan)", ""},
	} {
		t.Run(name, func(t *testing.T) {
			owner, _ := witnessed(app, key, "a")
			stdout, _, _ := inspect(list(owner.deleted("x.io/children", tc.finalizer), child("Secret/a/s"), tc.third), "-object", app, "-")
			assert.Contains(t, stdout, "\n  Secret/a/s: "+tc.child+"\n")
			if tc.witness != "" {
				assert.Contains(t, stdout, "witness)\n")
				assert.Contains(t, stdout, "\n  "+witness+": "+tc.witness+"\n")
			}
		})
	}
}

func TestWitnessesAndNotesAreReadAsChildrenWritesThem(t *testing.T) {
	var vectors []struct {
		Owner                                 string
		UID                                   types.UID
		Labels, Annotations, OwnerAnnotations map[string]string
		Witness                               *fixture
	}
	require.NoError(t, json.Unmarshal(must(os.ReadFile("../../children/testdata/golden_witness.json")), &vectors))
	require.NotEmpty(t, vectors)
	for _, v := range vectors {
		id := "Deployment.apps/home/" + v.Owner
		owner, data := obj(id).annotated(v.OwnerAnnotations), obj("Secret/home/child").labelled(v.Labels).annotated(v.Annotations)
		owner.UID = v.UID
		stdout, _, _ := inspect(list(owner, data, v.Witness), "-object", id, "-")
		assert.Contains(t, stdout, v.Witness.Name+" (ref, witness)\n")
		assert.Contains(t, stdout, "Secret/home/child: can't tell: it is retained, unless")
	}
}
