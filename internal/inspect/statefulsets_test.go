package inspect

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const (
	dbSet   = "StatefulSet.apps/a/db"
	dbClaim = "PersistentVolumeClaim/a/data-db-0"
)

func TestAClaimShowsItsSetAndASetItsClaims(t *testing.T) {
	input := list(obj(app), child(dbSet).controlledBy(app), retainedChild(dbClaim).recording(".claim-of", "db"),
		retainedChild("PersistentVolumeClaim/b/data-db-0").recording(".claim-of", "db"),
		retainedChild("PersistentVolumeClaim/a/data-db-2-0").recording(".claim-of", "db-2"),
		retainedChild(dbClaim).recording(".claim-of", "db").renamed("copy"))

	stdout, _, _ := inspect(input, "-object", "pvc/a/data-db-0", "-")
	assertLines(t, stdout, dbClaim, "Owners:", "  "+app+" (stamp x.io/owner, retained, claim of "+dbSet+")", "Dependents: *", "Deleting *")

	stdout, _, _ = inspect(input, "-object", "sts/db", "-")
	assertLines(t, stdout, dbSet, "Owners:", "  "+app+" *", "Dependents: nothing in the input",
		"Its claims that have another owner:", "  "+dbClaim+": a child of "+app,
		"Deleting it would take along: nothing in the input")

	stdout, _, _ = inspect(input, "-object", app, "-")
	assert.Contains(t, stdout, dbSet+": deleted by the garbage collector")
	assert.Contains(t, stdout, dbClaim+": stays: it is retained")
}

func TestCheckFindsAPodThatAStatefulSetLeftBehind(t *testing.T) {
	pod := func() *fixture { return obj("Pod/a/db-0").labelled(map[string]string{podNameLabel: "db-0"}) }
	const line = "Pod/a/db-0: a StatefulSet left it behind, and it has no controller"
	for name, tc := range map[string]struct {
		input string
		lines []string
	}{
		"the set is gone":          {list(pod()), []string{line}},
		"a new set passes it over": {list(obj(dbSet), pod()), []string{line + ": " + dbSet + " has not adopted it"}},
		"it has a plain ref":       {list(obj(app), pod().ownedBy(app)), []string{line}},
		"it has been adopted":      {list(obj(dbSet), pod().controlledBy(dbSet)), nil},
		"it is going":              {list(pod().graceEnds(time.Now())), nil},
		"it is a copy":             {list(pod().renamed("db-1")), nil},
		"it only has such a name":  {list(obj(dbSet), obj("Pod/a/db-0")), nil},
		"it is the pod's Service":  {list(obj("Service/a/db-0").labelled(pod().Labels)), nil},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, _, exitCode := inspect(tc.input, "-check", "-")
			assertLines(t, stdout, tc.lines...)
			assert.Equal(t, len(tc.lines), exitCode)
		})
	}
	stdout, _, _ := inspect(list(pod()), "-object", "po/db-0", "-")
	assert.Contains(t, stdout, "\n  a StatefulSet left it behind")
}
