//go:build cluster

package recipes

import (
	"fmt"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	corev1listers "k8s.io/client-go/listers/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
	"github.com/kinship/kinship/ownership"
)

// newPool creates a ConfigMap that stands for an owner of pods with the label app=web.
func newPool(t *testing.T, namespace, name string, replicas int) *pool {
	template := controlplane.Template("web")
	return &pool{create(t, object(configMap, namespace, name)), labels.SelectorFromSet(template.Labels), replicas, template}
}

// controllerWithCache returns a poolController whose cache holds the namespace's pods of this moment for ever.
func controllerWithCache(t *testing.T, namespace string) *poolController {
	indexer := toolscache.NewIndexer(toolscache.MetaNamespaceKeyFunc, toolscache.Indexers{toolscache.NamespaceIndex: toolscache.MetaNamespaceIndexFunc})
	for _, pod := range podsByName(t, namespace) {
		require.NoError(t, indexer.Add(pod))
	}
	user := userWith(t, adminConfig, markersIn(t, "adoption.go"))
	return &poolController{configMap, corev1client.NewForConfigOrDie(user), corev1listers.NewPodLister(indexer), ownership.FromReader(must(client.New(user, client.Options{})), admin.RESTMapper())}
}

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

func TestThePoolRecipeAdoptsReleasesAndOutrunsItsCache(t *testing.T) {
	namespace := controlplane.Namespace(t, admin)
	owner, orphan := newPool(t, namespace, "pool", 3), createPodOwnedBy(t, namespace, "orphan", "web")
	createPodOwnedBy(t, namespace, "unrelated", "db")
	reconcileAndCount := func(c *poolController, want map[string]int) {
		t.Helper()
		require.NoError(t, c.reconcile(t.Context(), owner))
		require.Empty(t, cmp.Diff(want, podCounts(t, namespace)))
	}
	reconcileAndCount(controllerWithCache(t, namespace), map[string]int{"pool": 3, "": 1})
	assert.Equal(t, "pool", controllerNames(t, namespace)["orphan"])

	// This cache sees neither the creates nor, later, the deletes.
	lagging := controllerWithCache(t, namespace)
	for _, owner.replicas = range []int{5, 5, 5} {
		reconcileAndCount(lagging, map[string]int{"pool": 5, "": 1})
	}
	mergePatch(t, orphan, unselectPatch)
	reconcileAndCount(controllerWithCache(t, namespace), map[string]int{"pool": 5, "": 2})
	assert.Empty(t, podsByName(t, namespace)["orphan"].OwnerReferences)

	lagging = controllerWithCache(t, namespace)
	for _, owner.replicas = range []int{2, 2} {
		reconcileAndCount(lagging, map[string]int{"pool": 2, "": 2})
	}
}

func TestOwnersWithOverlappingSelectorsNeverTakeEachOthersPods(t *testing.T) {
	namespace := controlplane.Namespace(t, admin)
	owners := []*pool{newPool(t, namespace, "blue", 12), newPool(t, namespace, "green", 12)}
	for i := range 12 {
		createPodOwnedBy(t, namespace, fmt.Sprint("orphan-", i), "web")
	}
	race := func(c *poolController) {
		var wg sync.WaitGroup
		for _, owner := range owners {
			wg.Go(func() {
				if err := c.reconcile(t.Context(), owner); !apierrors.IsConflict(err) {
					assert.NoError(t, err)
				}
			})
		}
		wg.Wait()
	}
	allOrphans, firstController := controllerWithCache(t, namespace), map[string]string{}
	for range 30 { // each round adopts at least one pod
		race(controllerWithCache(t, namespace))
		race(allOrphans)
		now := controllerNames(t, namespace)
		for pod, controller := range firstController {
			require.Equal(t, controller, now[pod], pod)
		}
		for pod, controller := range now {
			if controller != "" {
				firstController[pod] = controller
			}
		}
		if len(firstController) == 24 {
			break
		}
	}
	assert.Empty(t, cmp.Diff(map[string]int{"blue": 12, "green": 12}, podCounts(t, namespace)))
}

func TestAnOwnerThatWasJustDeletedAdoptsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		held, recreated bool
		want            error
	}{
		"gone":        {want: ownership.ErrMissing},
		"re-created":  {recreated: true, want: ownership.ErrReplaced},
		"terminating": {held: true, want: ownership.ErrTerminating},
	} {
		t.Run(name, func(t *testing.T) {
			namespace := controlplane.Namespace(t, admin)
			cached, onServer := newPool(t, namespace, "pool", 2), object(configMap, namespace, "pool")
			createPodOwnedBy(t, namespace, "orphan", "web")
			if c.held {
				mergePatch(t, onServer, holdPatch)
			}
			require.NoError(t, admin.Delete(t.Context(), onServer, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
			if !c.held {
				controlplane.AwaitGone(t, admin, onServer)
			}
			if c.recreated {
				newPool(t, namespace, "pool", 2)
			}

			assert.ErrorIs(t, controllerWithCache(t, namespace).reconcile(t.Context(), cached), c.want)
			assert.Empty(t, cmp.Diff(map[string]string{"orphan": ""}, controllerNames(t, namespace)))
		})
	}
}
