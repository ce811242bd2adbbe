package conformance

import (
	"fmt"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
	"github.com/kinship/kinship/ownership"
)

func createPodOwnedBy(t *testing.T, namespace, name, app string, refs ...metav1.OwnerReference) *corev1.Pod {
	template := controlplane.Template(app)
	return create(t, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: template.Labels, OwnerReferences: refs},
		Spec:       template.Spec,
	})
}

func podsByName(t *testing.T, namespace string) map[string]*corev1.Pod {
	var list corev1.PodList
	require.NoError(t, admin.List(t.Context(), &list, client.InNamespace(namespace)))
	pods := map[string]*corev1.Pod{}
	for i := range list.Items {
		pods[list.Items[i].Name] = &list.Items[i]
	}
	return pods
}

// controllerNames returns each pod's controller, or "" for an orphan.
func controllerNames(t *testing.T, namespace string) map[string]string {
	found := map[string]string{}
	for name, pod := range podsByName(t, namespace) {
		found[name] = ptr.Deref(metav1.GetControllerOf(pod), metav1.OwnerReference{}).Name
	}
	return found
}

func podCounts(t *testing.T, namespace string) map[string]int {
	counts := map[string]int{}
	for _, controller := range controllerNames(t, namespace) {
		counts[controller]++
	}
	return counts
}

func mergePatch(t *testing.T, obj client.Object, patch string) {
	require.NoError(t, admin.Patch(t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(patch))))
}

const (
	unselectPatch = `{"metadata": {"labels": {"app": "debug"}}}`
	holdPatch     = `{"metadata": {"finalizers": ["example.com/hold"]}}`
)

func sendRefs(t *testing.T, obj *unstructured.Unstructured) error {
	p := must(ownership.RefsPatch(obj))
	return admin.Patch(t.Context(), obj, client.RawPatch(p.Type, p.Data))
}

func TestRacingRefsPatchesLoseNoRef(t *testing.T) {
	const writers = 8
	for _, kind := range []schema.GroupVersionKind{configMap, widget} {
		t.Run(kind.Kind, func(t *testing.T) {
			namespace := controlplane.Namespace(t, admin)
			first := create(t, object(kind, namespace, "shared"))
			var owners []*unstructured.Unstructured
			for i := range 2 * writers {
				owners = append(owners, create(t, object(configMap, namespace, fmt.Sprint("owner-", i))))
			}
			// Every writer starts from the same version, so all but one must retry.
			race := func(add, remove []*unstructured.Unstructured) (left []string) {
				start := mustRead(t, first)
				var wg sync.WaitGroup
				write := func(edit func(metav1.Object)) {
					obj := start.DeepCopy()
					wg.Go(func() {
						assert.NoError(t, retry.RetryOnConflict(wait.Backoff{Steps: len(owners)}, func() error {
							edit(obj)
							err := sendRefs(t, obj)
							obj = must(read(t, first))
							return err
						}))
					})
				}
				for _, owner := range add {
					write(func(obj metav1.Object) { must(ownership.AddOwner(obj, owner, configMap, ownership.Adopt())) })
				}
				for _, owner := range remove {
					write(func(obj metav1.Object) { must(ownership.RemoveOwner(obj, owner)) })
				}
				wg.Wait()
				for _, ref := range mustRead(t, first).GetOwnerReferences() {
					left = append(left, ref.Name)
				}
				return left
			}
			namesOf := func(objs []*unstructured.Unstructured) (list []string) {
				for _, obj := range objs {
					list = append(list, obj.GetName())
				}
				return list
			}
			early, late := owners[:writers], owners[writers:]
			assert.ElementsMatch(t, namesOf(early), race(early, nil))
			assert.ElementsMatch(t, namesOf(late), race(late, early))
			assert.Empty(t, race(nil, late))

			require.NoError(t, admin.Delete(t.Context(), first))
			create(t, object(kind, namespace, "shared"))
			must(ownership.AddOwner(first, owners[0], configMap, ownership.Adopt()))
			assert.True(t, apierrors.IsConflict(sendRefs(t, first)), "a re-created object")
		})
	}
}

func TestClaimAgreesWithTheReplicaSetController(t *testing.T) {
	namespace := controlplane.Namespace(t, admin)
	other := *metav1.NewControllerRef(create(t, object(configMap, namespace, "other")), configMap)
	bystander := other
	bystander.Controller = nil
	for _, app := range []string{"web", "db"} {
		createPodOwnedBy(t, namespace, "orphan-"+app, app)
		createPodOwnedBy(t, namespace, "owned-"+app, app, bystander)
		createPodOwnedBy(t, namespace, "controlled-"+app, app, other)
		terminating := createPodOwnedBy(t, namespace, "terminating-"+app, app)
		mergePatch(t, terminating, holdPatch)
		require.NoError(t, admin.Delete(t.Context(), terminating))
	}
	pods := podsByName(t, namespace)
	rs := create(t, &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web", Finalizers: []string{"example.com/hold"}},
		Spec:       appsv1.ReplicaSetSpec{Replicas: ptr.To[int32](3), Selector: controlplane.Selector("web"), Template: controlplane.Template("web")},
	})

	// agree compares what Claim says of pods with what the controller has made of
	// them once its status counts so many replicas.
	agree := func(replicas int32) map[string]int {
		t.Helper()
		want, decisions := map[string]bool{}, map[string]int{}
		for name, pod := range pods {
			decision := ownership.Claim(pod, rs, pod.Labels["app"] == "web")
			decisions[decision.String()]++
			want[name] = decision == ownership.Take || decision == ownership.Keep
			if decision == ownership.Leave {
				want[name] = metav1.IsControlledBy(pod, rs)
			}
		}
		controlplane.Eventually(t, func(c *assert.CollectT) {
			require.NoError(c, admin.Get(t.Context(), client.ObjectKeyFromObject(rs), rs))
			require.Equal(c, replicas, rs.Status.Replicas)
			now, got := podsByName(t, namespace), map[string]bool{}
			for name := range want {
				got[name] = now[name] != nil && metav1.IsControlledBy(now[name], rs)
			}
			require.Empty(c, cmp.Diff(want, got))
		})
		pods = podsByName(t, namespace)
		return decisions
	}
	assert.Equal(t, map[string]int{"Take": 2, "Leave": 6}, agree(3))

	mergePatch(t, pods["orphan-web"], unselectPatch)
	assert.Equal(t, map[string]int{"Release": 1, "Keep": 2, "Leave": 6}, agree(3))

	// A terminating ReplicaSet neither adopts nor releases. A change of spec shows when the controller has seen the delete.
	controlplane.Eventually(t, func(c *assert.CollectT) { assert.Equal(c, 3, podCounts(t, namespace)["web"]) })
	require.NoError(t, admin.Delete(t.Context(), rs))
	mergePatch(t, rs, `{"spec": {"minReadySeconds": 1}}`)
	controlplane.Eventually(t, func(c *assert.CollectT) {
		require.NoError(c, admin.Get(t.Context(), client.ObjectKeyFromObject(rs), rs))
		assert.Equal(c, rs.Generation, rs.Status.ObservedGeneration)
		assert.EqualValues(c, 3, rs.Status.Replicas)
	})
	createPodOwnedBy(t, namespace, "late", "web")
	pods = podsByName(t, namespace)
	mergePatch(t, pods["owned-web"], unselectPatch)
	assert.Equal(t, map[string]int{"Keep": 2, "Leave": 9}, agree(2))
}
