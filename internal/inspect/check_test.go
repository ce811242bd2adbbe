package inspect

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	key   = "x.io/owner"
	app   = "App.x.io/a/app"
	other = "App.x.io/a/other"
)

func TestCheckFindsTheSamplesProblems(t *testing.T) {
	stdout, stderr, exitCode := inspect("", "-check")
	assert.Equal(t, 1, exitCode)
	assertLines(t, stdout,
		"ReplicaSet.apps/shop/search-*: controller ref names Deployment.apps/shop/search: the owner was replaced*",
		vpa+"shop/a-later-vpa: it contends with "+vpa+"shop/web-vpa for Deployment.apps/shop/web",
		"App.example.com/shop/loop-a: ownership cycle: it is its own owner, through App.example.com/shop/loop-b",
	)
	assertLines(t, stderr, "inspect: shop.yaml: can't tell *: Node/node-1")
}

func TestCheckNamesTheObjectAndTheCause(t *testing.T) {
	type ref = metav1.OwnerReference
	anHourAgo := time.Now().Add(-time.Hour)
	secret := func(edit func(*ref)) string { return list(obj(app), obj("Secret/a/s").ownedBy(app).editRef(edit)) }
	for name, tc := range map[string]struct{ input, line string }{
		"a ref across namespaces": {
			list(obj(app), obj("Secret/b/s").ownedBy(app)), "Secret/b/s: ref names App.x.io/b/app: a ref can't cross namespaces: *" + app + ";*"},
		"a ref across namespaces, with a namesake": {
			list(obj(app), obj("App.x.io/b/app"), obj("Secret/b/s").ownedBy(app)), "Secret/b/s: *can't cross namespaces*"},
		"a namespaced owner of a cluster-scoped object": {
			list(obj(app), obj("Fleet.x.io/f").ownedBy(app)), "Fleet.x.io/f: *can't have a namespaced owner*"},
		"the same, with the owner not in the input": {
			list(obj("PersistentVolume/v").ownedBy("Secret/a/s")), "PersistentVolume/v: *can't have a namespaced owner*"},
		"another UID":   {secret(func(r *ref) { r.UID = "old" }), `Secret/a/s: *replaced*not "old"*`},
		"another name":  {secret(func(r *ref) { r.Name = "typo" }), "Secret/a/s: ref names App.x.io/a/typo: the name is wrong*"},
		"another kind":  {secret(func(r *ref) { r.Kind = "APP" }), "Secret/a/s: *the kind is wrong*"},
		"another group": {secret(func(r *ref) { r.APIVersion = "y.io/v1" }), "Secret/a/s: *the kind is wrong*"},
		"no UID":        {secret(func(r *ref) { r.UID = "" }), "Secret/a/s: *a ref needs*"},
		"a retired group": {
			list(obj("Secret/a/s").ownedBy("Deployment.extensions/a/web")), `Secret/a/s: *"extensions/v1" is not served*`},
		"two controllers": {
			list(obj(app), obj(other), obj("Secret/a/s").controlledBy(app).controlledBy(other)), "Secret/a/s: it has more than one controller*"},
		"a ref to itself": {list(obj(app).ownedBy(app)), app + ": ownership cycle: it is its own owner"},
		"a cycle of a ref and a stamp": {
			list(obj("Secret/a/s").ownedBy(app), obj(app).ownedBy(other), obj(other).stamped(key, app)), app + ": ownership cycle*through " + other},
		"a copy": {
			list(obj(app), obj("Secret/a/s").controlledBy(app).stamped(key, app).renamed("copy")), "Secret/a/copy: stamp " + key + " is copied*" + app},
		"a copy of a ReplicaSet that is a child itself": {
			list(obj(app), obj("ReplicaSet.apps/a/r").controlledBy(app).stamped(key, app).renamed("copy")), "ReplicaSet.apps/a/copy: *is copied*"},
		"an overwritten stamp": {
			list(obj("Secret/a/s").stamped(key, app).annotated(map[string]string{key: "oops"})), "Secret/a/s: stamp " + key + " is damaged*"},
		"a later release's stamp": {
			list(obj("Secret/a/s").annotated(map[string]string{key: "kinship:v2:x"})), "Secret/a/s: *later release*"},
		"a stamp whose owner is gone": {
			list(obj(other), obj("Secret/b/s").stamped(key, app)), "Secret/b/s: stamp " + key + " names " + app + ": the owner is gone: *"},
		"a stamp whose cluster-scoped owner is gone": {
			list(obj("Fleet.x.io/other"), obj("Secret/b/s").stamped(key, "Fleet.x.io/f")), "Secret/b/s: *the owner is gone: *"},
		"a finalizer": {
			list(obj(app).deleted("x.io/a", "x.io/b")), app + ": terminating since 2026-01-02T03:04:05Z, held by finalizer x.io/a; finalizer x.io/b"},
		"a pod long past its grace period": {
			list(obj("Pod/a/p").graceEnds(anHourAgo).with("nodeName", "n1")), "Pod/a/p: terminating since *, held by its kubelet*: check Node/n1"},
		"the same, with a finalizer": {
			list(obj("Pod/a/p").graceEnds(anHourAgo).held("x.io/a")), "Pod/a/p: *held by finalizer x.io/a; its kubelet*: check its node"},
		"a pod that its kubelet has stopped": {list(obj("Pod/a/p").deleted("x.io/a")), "Pod/a/p: *held by finalizer x.io/a"},
		"a deletion that did not finish":     {list(obj(app).deleted()), app + ": *no finalizer*: delete it again"},
		"a namespace's contents": {
			list(obj("Namespace/a").deleted().with("finalizers", []string{"kubernetes"}), obj(app)), "Namespace/a: *kubernetes, which waits for " + app},
		"two autoscalers": {
			list(obj(hpa+"a/h1").with("scaleTargetRef", web), obj(hpa+"a/h2").with("scaleTargetRef", web)), hpa + "a/h2: it contends with " + hpa + "a/h1 for *"},
		"one shared target of several": {
			list(obj("Retry.x.io/a/r1").with("targetRefs", []fields{web, service}), obj("Retry.x.io/a/r2").with("targetRefs", []fields{service})),
			"Retry.x.io/a/r2: it contends with Retry.x.io/a/r1 for Service/a/web"},
		"an invalid target": {
			list(obj(hpa+"a/h").with("scaleTargetRef", fields{"kind": "Deployment", "name": "web"})), hpa + "a/h: it controls nothing: *"},
		"targetRefs that are no list": {list(obj("Retry.x.io/a/r").with("targetRefs", web)), "Retry.x.io/a/r: *not a list"},
		"a target that does not exist": {
			list(obj("Deployment.apps/a/www"), obj(vpa+"a/v").with("targetRef", web)), vpa + "a/v: its target Deployment.apps/a/web does not exist*"},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, _, exitCode := inspect(tc.input, "-check", "-")
			assert.Equal(t, 1, exitCode)
			assertLines(t, stdout, tc.line)

			// -object has other words only for a cycle, and puts each hold on a line of its own.
			id, problem, _ := strings.Cut(strings.TrimSpace(stdout), ": ")
			shown, _, _ := inspect(tc.input, "-object", id, "-")
			if _, holds, ok := strings.Cut(problem, ", held by "); ok {
				assert.Contains(t, shown, strings.ReplaceAll(holds, "; ", "\n  "))
			} else if strings.HasPrefix(problem, "ownership cycle") {
				assert.Contains(t, shown, "ownership cycle")
			} else {
				assert.Contains(t, shown, regexp.MustCompile(`^.*? names \S+: `).ReplaceAllString(problem, ""))
			}
		})
	}
}

func TestASavedFileIsJudgedAtTheTimeThatItWasSaved(t *testing.T) {
	file, end := filepath.Join(t.TempDir(), "dump.json"), time.Now().Add(-24*time.Hour)
	require.NoError(t, os.WriteFile(file, []byte(list(obj("Pod/a/p").graceEnds(end))), 0o600))
	for after, want := range map[time.Duration]int{time.Second: 0, time.Hour: 1} {
		require.NoError(t, os.Chtimes(file, time.Time{}, end.Add(after)))
		_, _, exitCode := inspect("", "-check", file)
		assert.Equal(t, want, exitCode, after)
	}
}

func TestCheckSaysNothingAboutHealthyObjects(t *testing.T) {
	const deployment = "Deployment.apps/a/web"
	child := obj(deployment).controlledBy(app).stamped(key, app)
	section := func(name string) fields {
		ref := maps.Clone(service)
		ref["sectionName"] = name
		return ref
	}
	for name, input := range map[string]string{
		"a ref in lower case, or in another version": list(obj(app),
			obj("Secret/a/s").ownedBy(app).editRef(func(r *metav1.OwnerReference) { r.Kind, r.APIVersion = "app", "x.io/v2" })),
		"a cluster-scoped owner": list(obj("Fleet.x.io/f"), obj("Secret/a/s").ownedBy("Fleet.x.io/f"), obj("Node/n").ownedBy("Fleet.x.io/f")),
		"two ways to one owner":  list(obj(app), obj(other).ownedBy(app), obj("Secret/a/s").ownedBy(app).ownedBy(other)),
		"a shared child":         list(obj(app), obj(other), obj("Secret/b/s").stamped(key+"-1", app).stamped(key+"-2", other)),
		"annotations that a controller copies down": list(obj(app), child,
			obj("Secret/a/s").controlledBy(deployment).annotated(child.Annotations)),
		"revisions with an earlier stamp": list(obj(deployment),
			obj("ReplicaSet.apps/a/web-1").controlledBy(deployment).annotated(child.Annotations),
			obj("ReplicaSet.apps/a/orphaned").annotated(child.Annotations).labelled(map[string]string{"pod-template-hash": "1"}),
			obj("ControllerRevision.apps/a/r").annotated(child.Annotations)),
		"a Service's labels on its Endpoints": list(obj("Endpoints/a/web").labelled(child.Labels)),
		"a finalizer on a live object":        list(obj(app).held("x.io/a")),
		"a pod in its grace period":           list(obj("Pod/a/p").graceEnds(time.Now().Add(time.Minute))),
		"a pod just past its grace period":    list(obj("Pod/a/p").graceEnds(time.Now().Add(-time.Minute))),
		"policies of two kinds":               list(obj(deployment), obj(hpa+"a/h").with("scaleTargetRef", web), obj(vpa+"a/v").with("targetRef", web)),
		"a VPA that only recommends": list(obj(deployment), obj(vpa+"a/v").with("targetRef", web),
			obj(vpa+"a/advice").with("targetRef", web).with("updatePolicy", fields{"updateMode": "Off"})),
		"policies on different sections": list(obj("Service/a/web"), obj("TLS.x.io/a/all").with("targetRefs", []fields{service, service}),
			obj("TLS.x.io/a/http").with("targetRef", section("http")), obj("TLS.x.io/a/grpc").with("targetRef", section("grpc"))),
		"service meshes' policies": list(obj("Service/a/web"), obj("MeshRetry.kuma.io/a/r").with("targetRef", fields{"kind": "Mesh"}),
			obj("AuthorizationPolicy.security.istio.io/a/allow").with("targetRefs", []fields{service}),
			obj("AuthorizationPolicy.security.istio.io/a/deny").with("targetRef", fields{"kind": "Service", "name": "web"})),
	} {
		t.Run(name, func(t *testing.T) {
			stdout, stderr, exitCode := inspect(input, "-check", "-")
			assert.Empty(t, stdout+stderr)
			assert.Zero(t, exitCode)
		})
	}
}

func TestAnOwnerThatIsMerelyAbsentIsSummarisedAsCantTell(t *testing.T) {
	objects := []*fixture{
		obj("App.x.io/elsewhere/app"), obj("Secret/b/s").stamped(key, app),
		obj("ReplicaSet.apps/a/listed"), obj(vpa+"a/v").with("targetRef", web),
	}
	for i := range 14 {
		objects = append(objects, obj(fmt.Sprint("Pod/a/p", i)).controlledBy(fmt.Sprint("ReplicaSet.apps/a/r", i/2)))
	}
	stdout, stderr, exitCode := inspect(list(objects...), "-check", "-")
	assert.Empty(t, stdout)
	assert.Zero(t, exitCode)
	assertLines(t, stderr, "*can't tell *: Deployment.apps/a/web", "*can't tell *: ReplicaSet.apps/a/r0, */r4 and 2 more", "*can't tell *: "+app)
}
