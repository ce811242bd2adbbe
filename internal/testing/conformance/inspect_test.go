package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/testing/controlplane"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// inspected is two namespaces, and the means to run kubectl-kinship on them.
type inspected struct {
	t         *testing.T
	program   string
	home, far string
}

// dump returns the server's own lists of the namespaces' objects, as "kubectl get --raw" prints them.
func (in inspected) dump() []byte {
	server := must(kubernetes.NewForConfig(config)).RESTClient()
	var lists []byte
	for _, namespace := range []string{in.home, in.far} {
		for prefix, resources := range map[string][]string{
			"/api/v1":        {"configmaps", "pods"},
			"/apis/apps/v1":  {"deployments", "replicasets", "statefulsets", "controllerrevisions"},
			"/apis/batch/v1": {"jobs"},
		} {
			for _, resource := range resources {
				lists = append(lists, must(server.Get().AbsPath(prefix, "namespaces", namespace, resource).DoRaw(in.t.Context()))...)
			}
		}
	}
	return lists
}

// ids returns the sorted IDs of the objects that exist now.
func (in inspected) ids() (ids []string) {
	for lists := json.NewDecoder(bytes.NewReader(in.dump())); lists.More(); {
		var list unstructured.UnstructuredList
		require.NoError(in.t, lists.Decode(&list))
		for _, item := range list.Items {
			ids = append(ids, names.IDOf(item.GroupVersionKind().GroupKind(), &item).String())
		}
	}
	slices.Sort(ids)
	return ids
}

func (in inspected) run(args ...string) (stdout, stderr string, exitCode int) {
	var out, errs strings.Builder
	cmd := exec.Command(in.program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(in.dump()), &out, &errs
	if err := cmd.Run(); cmd.ProcessState == nil {
		require.NoError(in.t, err)
	}
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

func (in inspected) id(obj *unstructured.Unstructured) string {
	return names.IDOf(obj.GroupVersionKind().GroupKind(), obj).String()
}

func (in inspected) stamp(obj metav1.Object, key string, owner *unstructured.Unstructured) {
	must(must(hashkey.NewMarker(key)).Stamp(obj, names.MustParseID(in.id(owner))))
}

func TestInspect(t *testing.T) {
	program := filepath.Join(t.TempDir(), "kubectl-kinship")
	build := exec.Command("go", "build", "-o", program, "./cmd/kubectl-kinship")
	build.Dir = "../../.."
	output, err := build.CombinedOutput()
	require.NoError(t, err, string(output))

	for name, test := range map[string]func(*testing.T, inspected){
		"predicts what the collector takes":  inspectPredictsTheCollector,
		"finds what is broken or stuck":      inspectFindsProblems,
		"finds a pod that a set left behind": inspectFindsALeftPod,
		"knows the server's short names":     inspectKnowsShortNames,
	} {
		t.Run(name, func(t *testing.T) {
			test(t, inspected{t, program, controlplane.Namespace(t, admin), controlplane.Namespace(t, admin)})
		})
	}
}

func inspectPredictsTheCollector(t *testing.T, in inspected) {
	const key = "example.com/owner"
	named := func(name string) *unstructured.Unstructured { return object(configMap, in.home, name) }
	root, other := create(t, named("root")), create(t, named("other"))
	child := func(name string) metav1.ObjectMeta {
		meta := metav1.ObjectMeta{Namespace: in.home, Name: name}
		in.stamp(&meta, key, root)
		must(ownership.SetController(&meta, root, configMap))
		return meta
	}
	create(t, controlplane.Deployment(child("web"), "web"))
	create(t, &appsv1.StatefulSet{ObjectMeta: child("db"), Spec: appsv1.StatefulSetSpec{
		Selector: controlplane.Selector("db"), Template: controlplane.Template("db"),
	}})
	create(t, &batchv1.Job{ObjectMeta: child("job"), Spec: controlplane.JobSpec("job")})

	middle := create(t, controlled(named("middle"), root))
	twice, shared := controlled(named("twice"), root), controlled(named("shared"), root)
	must(ownership.AddOwner(twice, middle, configMap))
	must(ownership.AddOwner(shared, other, configMap))
	create(t, twice)
	create(t, controlled(named("below-shared"), create(t, shared)))

	orphaning := controlled(named("orphaning"), root)
	orphaning.SetFinalizers([]string{metav1.FinalizerOrphanDependents})
	orphan := create(t, controlled(named("orphan"), create(t, orphaning)))

	far := object(configMap, in.far, "far")
	in.stamp(far, key, root)
	create(t, far)

	controlplane.Eventually(t, func(c *assert.CollectT) {
		var pods corev1.PodList
		require.NoError(c, admin.List(t.Context(), &pods, client.InNamespace(in.home)))
		assert.Len(c, pods.Items, 3)
	})
	var replicaSets appsv1.ReplicaSetList
	require.NoError(t, admin.List(t.Context(), &replicaSets, client.InNamespace(in.home)))
	require.Equal(t, hashkey.Cloned, hashkey.Stamps(&replicaSets.Items[0])[0].Verdict, "Kubernetes copies the stamp")
	stdout, stderr, exitCode := in.run("-check")
	assert.Empty(t, stdout+stderr, "the cluster is healthy")
	assert.Zero(t, exitCode)

	stdout, _, _ = in.run("-object", in.id(root))
	assert.Contains(t, stdout, in.id(far)+": deleted by its controller, not by the garbage collector")
	predicted := []string{in.id(root)}
	for _, match := range regexp.MustCompile(`(?m)^  (\S+): deleted by the garbage collector`).FindAllStringSubmatch(stdout, -1) {
		predicted = append(predicted, match[1])
	}
	survivors := slices.DeleteFunc(in.ids(), func(id string) bool { return slices.Contains(predicted, id) })
	require.Len(t, predicted, 12, stdout)

	require.NoError(t, admin.Delete(t.Context(), root, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	controlplane.Eventually(t, func(c *assert.CollectT) {
		assert.Empty(c, cmp.Diff(survivors, in.ids()), stdout)
		// With these refs removed, the collector has nothing left to do.
		assert.Len(c, mustRead(t, shared).GetOwnerReferences(), 1)
		assert.Empty(c, mustRead(t, orphan).GetOwnerReferences())
	})

	// No controller runs here, so the child without a ref is left behind.
	stdout, _, _ = in.run("-check")
	assert.Regexp(t, "^"+in.id(far)+": .*the owner is gone.*\n$", stdout)
}

func inspectFindsProblems(t *testing.T, in inspected) {
	const key, hold = "example.com/owner", "example.com/hold"
	named := func(name string) *unstructured.Unstructured { return object(configMap, in.home, name) }
	owner := create(t, named("owner"))
	var want []string
	expect := func(obj *unstructured.Unstructured, cause string) { want = append(want, in.id(obj)+": .*"+cause) }

	// The collector deletes each of these while its owner lives. A finalizer keeps the evidence.
	for _, broken := range []struct {
		obj   *unstructured.Unstructured
		edit  func(*metav1.OwnerReference)
		cause string
	}{
		{object(configMap, in.far, "far"), func(*metav1.OwnerReference) {}, "can't cross namespaces"},
		{named("uid"), func(r *metav1.OwnerReference) { r.UID = "earlier" }, "the owner was replaced"},
		{named("name"), func(r *metav1.OwnerReference) { r.Name = "typo" }, "the name is wrong"},
		{named("kind"), func(r *metav1.OwnerReference) { r.Kind = "Secret" }, "the kind is wrong"},
	} {
		ref := metav1.NewControllerRef(owner, configMap)
		broken.edit(ref)
		broken.obj.SetOwnerReferences([]metav1.OwnerReference{*ref})
		broken.obj.SetFinalizers([]string{hold})
		create(t, broken.obj)
		expect(broken.obj, broken.cause+".*the garbage collector takes the owner to be gone")
		expect(broken.obj, "terminating since .*, held by finalizer "+hold)
	}

	loop := create(t, named("loop-a"))
	require.NoError(t, admin.Update(t.Context(), ownedAnyway(loop, create(t, ownedAnyway(named("loop-b"), loop)))))
	expect(loop, "ownership cycle")

	copied, damaged := named("original"), named("damaged")
	in.stamp(copied, key, owner)
	copied.SetName("copied")
	expect(create(t, copied), "is copied")
	in.stamp(damaged, key, owner)
	damaged.SetAnnotations(map[string]string{key: "overwritten"})
	expect(create(t, damaged), "is damaged")

	waiting := create(t, named("waiting"))
	blocker := controlled(named("blocker"), waiting)
	blocker.SetFinalizers([]string{hold})
	create(t, blocker)
	// Once the collector has deleted a later dependent, it knows of the blocker too.
	awaitGone(t, create(t, ownedAnyway(object(configMap, in.far, "later"), owner)))
	require.NoError(t, admin.Delete(t.Context(), waiting, client.PropagationPolicy(metav1.DeletePropagationForeground)))
	expect(waiting, "held by finalizer foregroundDeletion, which waits for "+in.id(blocker))
	expect(blocker, "held by finalizer "+hold)

	controlplane.Eventually(t, func(c *assert.CollectT) {
		stdout, stderr, exitCode := in.run("-check")
		assert.Empty(c, stderr)
		assert.Equal(c, 1, exitCode)
		assert.Equal(c, len(want), strings.Count(stdout, "\n"), stdout)
		for _, line := range want {
			assert.Regexp(c, "(?m)^"+line, stdout)
		}
	})
	stdout, _, _ := in.run("-object", in.id(waiting))
	assert.Contains(t, stdout, in.id(blocker)+" [terminating, held by "+hold+"] (controller ref)")

	// What inspect blames is all that holds the owner.
	require.NoError(t, admin.Patch(t.Context(), blocker, client.RawPatch("application/merge-patch+json", []byte(`{"metadata":{"finalizers":null}}`))))
	awaitGone(t, waiting)
}

func inspectFindsALeftPod(t *testing.T, in inspected) {
	set := func(app string) *appsv1.StatefulSet {
		return create(t, &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: in.home, Name: "db"}, Spec: appsv1.StatefulSetSpec{
			Selector: controlplane.Selector(app), Template: controlplane.Template(app),
		}})
	}
	orphan := func(set *appsv1.StatefulSet) {
		require.NoError(t, admin.Delete(t.Context(), set, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
		controlplane.AwaitGone(t, admin, set)
	}
	awaitCheck := func(pattern string) {
		t.Helper()
		controlplane.Eventually(t, func(c *assert.CollectT) {
			stdout, _, _ := in.run("-check")
			assert.Regexp(c, pattern, stdout)
		})
	}
	first := set("db")
	pod := controlplane.Await(t, admin, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: in.home, Name: "db-0"}})
	awaitCheck("^$")

	// Once the collector has deleted a later pod, it knows of this one too.
	later := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: in.far, Name: "later", OwnerReferences: pod.OwnerReferences}, Spec: controlplane.Template("db").Spec}
	later.OwnerReferences[0].UID = "nobody"
	controlplane.AwaitGone(t, admin, create(t, later))
	orphan(first)
	awaitCheck("^Pod/" + in.home + "/db-0: a StatefulSet left it behind, and it has no controller\n$")

	second := set("other")
	awaitCheck("has not adopted it\n$")
	orphan(second)
	set("db")
	awaitCheck("^$")
}

func inspectKnowsShortNames(t *testing.T, in inspected) {
	lists := must(must(kubernetes.NewForConfig(config)).Discovery().ServerPreferredResources())
	var tried int
	for _, list := range lists {
		for _, resource := range list.APIResources {
			// kubectl takes "ev" for the core group's Event.
			if list.GroupVersion == "events.k8s.io/v1" || !scheme.Scheme.IsGroupRegistered(must(schema.ParseGroupVersion(list.GroupVersion)).Group) {
				continue
			}
			for _, word := range resource.ShortNames {
				cmd := exec.Command(in.program, "-object", word+"/x")
				cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"name":"x"}}`, list.GroupVersion, resource.Kind))
				output, err := cmd.CombinedOutput()
				assert.NoError(t, err, "%s: %s", resource.Kind, output)
				tried++
			}
		}
	}
	assert.Greater(t, tried, 20)
}
