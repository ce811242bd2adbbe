package inspect

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAnObjectIsShownThroughRefsAndStamps(t *testing.T) {
	stdout, stderr, exitCode := inspect(list(
		obj("Fleet.x.io/f").stamped(key, "Org.x.io/absent"),
		obj(app).controlledBy("Fleet.x.io/f").deleted("x.io/children", "foregroundDeletion"), obj(other),
		obj("Job.batch/a/j").controlledBy(app).stamped(key, app).deleted("x.io/logs"),
		obj("Pod/a/p").controlledBy("Job.batch/a/j").ownedBy(app),
		obj("Secret/b/far").stamped(key, app),
		obj("Secret/b/shared").stamped(key+"-1", app).stamped(key+"-2", other),
		obj("Secret/b/far").stamped(key, app).renamed("copy"),
	), "-object", app, "-")
	assert.Empty(t, stderr)
	assert.Zero(t, exitCode)
	assertLines(t, stdout,
		app,
		"It has been terminating since 2026-01-02T03:04:05Z, held by:",
		"  finalizer x.io/children, which may be waiting for Secret/b/far, Secret/b/shared",
		"  finalizer foregroundDeletion, which waits for Job.batch/a/j",
		"Owners:",
		"  Fleet.x.io/f (controller ref)",
		"    Org.x.io/absent (stamp x.io/owner): can't tell: it is not in the input",
		"Dependents:",
		"  Pod/a/p (ref)",
		"  Secret/b/far (stamp x.io/owner)",
		"  Secret/b/shared (stamp x.io/owner-1)",
		"  Job.batch/a/j [terminating, held by x.io/logs] (controller ref, stamp x.io/owner)",
		"    Pod/a/p (controller ref): shown above",
		"Deleting it would take along:",
		"  Secret/b/far: deleted by its controller, not by the garbage collector",
		"  Job.batch/a/j: deleted by the garbage collector; held until these finalizers are removed: x.io/logs",
		"  Pod/a/p: deleted by the garbage collector",
		"Other dependents:",
		"  Secret/b/shared: stays: it also belongs to "+other+" (stamp x.io/owner-2)",
	)
}

func TestWhatADeletionTakesAlong(t *testing.T) {
	const secret, taken = "Secret/a/s", "  Secret/a/s: deleted by the garbage collector"
	left := func(why string) []string { return []string{"Other dependents:", "  " + secret + ": " + why} }
	for name, tc := range map[string]struct {
		root  string
		input []*fixture
		want  []string
	}{
		"another owner keeps it":  {app, []*fixture{obj(other), obj(secret).controlledBy(app).ownedBy(other)}, left("stays: it also belongs to " + other + " (ref)")},
		"an owner that may exist": {app, []*fixture{obj(secret).ownedBy(app).ownedBy(other)}, left("can't tell: *not in the input")},
		"a replaced owner keeps nothing": {app,
			[]*fixture{obj(other), obj(secret).ownedBy(app).ownedBy(other).editRef(func(r *metav1.OwnerReference) { r.UID = "old" })}, []string{taken}},
		"a ref that can't be followed keeps it": {app, []*fixture{obj(secret).ownedBy(app).ownedBy("Job.extensions/a/j")}, left("stays: *not served*")},
		"a stamp does not stop the collector":   {app, []*fixture{obj(other), obj(secret).ownedBy(app).stamped(key, other)}, []string{taken}},
		"another controller has taken it":       {app, []*fixture{obj(other), obj(secret).stamped(key, app).controlledBy(other)}, left("stays: *(controller ref)")},
		"a gone owner's stamp keeps it":         {app, []*fixture{obj(secret).stamped(key, app).stamped(key+"-2", other)}, left("stays: *the owner is gone*")},
		"an unreadable stamp keeps it": {app,
			[]*fixture{obj(secret).annotated(map[string]string{key + "-2": "kinship:v2:x"}).stamped(key, app)}, left("stays: *can't be read*")},
		"an orphaning delete":                         {app, []*fixture{obj(app).deleted("orphan"), obj(secret).stamped(key, app)}, left("stays: " + app + " orphans its dependents")},
		"kubectl overrides a preset orphan finalizer": {app, []*fixture{obj(app).held("orphan"), obj(secret).ownedBy(app)}, []string{taken}},
		"a shared child goes with the last owner": {app,
			[]*fixture{obj(other).ownedBy(app), obj(secret).stamped(key+"-1", app).stamped(key+"-2", other)},
			[]string{"  " + other + ": *", "  " + secret + ": deleted by its controller, * has no finalizer to wait for that)"}},
		"a namespace": {"Namespace/a", []*fixture{obj("Namespace/a"), obj("Secret/b/s").stamped(key, app)},
			[]string{"  " + app + ": deleted with Namespace/a", "  Secret/b/s: deleted by its controller*"}},
		"a CustomResourceDefinition": {"CustomResourceDefinition/apps.x.io",
			[]*fixture{obj(secret).ownedBy(app), obj("CustomResourceDefinition.apiextensions.k8s.io/apps.x.io").with("group", "x.io").with("names", fields{"kind": "App"})},
			[]string{"  " + app + ": deleted with Custom*", taken}},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, _, _ := inspect(list(append([]*fixture{obj(app)}, tc.input...)...), "-object", tc.root, "-")
			_, rest, _ := strings.Cut(stdout, "Deleting it would take along:")
			_, rest, _ = strings.Cut(rest, "\n")
			assertLines(t, rest, tc.want...)
		})
	}
}

func TestATreeEndsAtACycleAndAtItsDepthLimit(t *testing.T) {
	stdout, _, _ := inspect("", "-object", "App.example.com/shop/loop-a")
	assert.Equal(t, 2, strings.Count(stdout, "    App.example.com/shop/loop-a (controller ref): ownership cycle\n"), stdout)

	var chain []*fixture
	for i := range 100 {
		chain = append(chain, obj(fmt.Sprint("Secret/a/s", i)).ownedBy(fmt.Sprint("Secret/a/s", i-1)))
	}
	stdout, _, _ = inspect(list(chain...), "-object", "Secret/a/s0", "-")
	assert.Contains(t, stdout, "the tree is cut at 64 levels")
	assert.Equal(t, 99, strings.Count(stdout, "deleted by the garbage collector"))
}

func TestAnIDMayBeWrittenAsForKubectl(t *testing.T) {
	for _, id := range []string{"Deployment.apps/shop/web", "deployment.apps/web", "deployments/shop/web", " Deployment/web ", "deploy/web", "Deploy.apps/shop/web"} {
		stdout, stderr, _ := inspect("", "-object", id)
		assert.True(t, strings.HasPrefix(stdout, "Deployment.apps/shop/web\n"), "%s: %s", id, stderr)
	}
	for id, message := range map[string]string{
		"statefulset/db":       "ambiguous; give one of StatefulSet.apps/shop/db, StatefulSet.apps.kruise.io/shop/db",
		"shop/debug":           "not in the input, which has Pod/shop/debug",
		"Pod/elsewhere/debug":  "not in the input, which has Pod/shop/debug",
		"Pod/shop/no-such-pod": "not in the input",
	} {
		stdout, stderr, exitCode := inspect("", "-object", id)
		assert.Empty(t, stdout, id)
		assert.Equal(t, 1, exitCode, id)
		assertLines(t, stderr, "inspect: shop.yaml: "+id+" is "+message)
	}
}

func TestAKindMayBeAShortNameOrAnIrregularPlural(t *testing.T) {
	meant := map[string]string{
		"sts": "StatefulSet.apps/a/x", "svc": "Service/a/x", "pv": "PersistentVolume/x", "pvc": "PersistentVolumeClaim/a/x",
		"ingresses": "Ingress.networking.k8s.io/a/x", "networkpolicies": "NetworkPolicy.networking.k8s.io/a/x", "gateways": "Gateway.x.io/a/x",
	}
	objs := []*fixture{obj("StatefulSet.apps.kruise.io/a/x"), obj("Service.serving.knative.dev/a/x")}
	for _, id := range meant {
		objs = append(objs, obj(id))
	}
	for word, id := range meant {
		stdout, stderr, _ := inspect(list(objs...), "-object", word+"/x", "-")
		assert.True(t, strings.HasPrefix(stdout, id+"\n"), "%s: %s", word, stderr)
	}
}

func TestAnObjectsTargetThatMayExistIsCantTell(t *testing.T) {
	stdout, _, _ := inspect(list(obj(hpa+"a/h").with("scaleTargetRef", web)), "-object", hpa+"a/h", "-")
	assert.Contains(t, stdout, "\n  can't tell about its target Deployment.apps/a/web: it is not in the input\n")
}
