package fidelity

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/childrentest"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

const workloadSteps = 15

// Each sequence changes one StatefulSet, its pods and its claims. After each change, the real controllers must come to
// the objects that RunWorkloads and Collect came to.
func TestRunWorkloadsIsTheStatefulSetController(t *testing.T) {
	// Before 1.31, the refs on a claim were not controller refs, and blocked no deletion.
	plainRefs := !controlplane.AtLeast(t, config, "1.31")
	for seed := *firstSeed; seed < *firstSeed+*sequences; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			ctx, namespace := t.Context(), controlplane.Namespace(t, admin)
			cluster := childrentest.New(admin.Scheme())
			model := &site{Client: cluster, namespace: namespace, plainRefs: plainRefs, born: map[types.UID]int{}}
			actual := &site{Client: admin, namespace: namespace, plainRefs: plainRefs, born: map[types.UID]int{}}
			random := rand.New(rand.NewPCG(seed, 1))
			var log strings.Builder

			for step := 1; step <= workloadSteps; step++ {
				next := drawChange(random, model.read(t), namespace, plainRefs)
				fmt.Fprintf(&log, "%d. %s\n", step, next.text)
				if next.cascades {
					awaitCollectorOfPodsAndClaims(t, namespace)
				}
				require.NoError(t, next.send(ctx, model), &log)
				require.NoError(t, next.send(ctx, actual), &log)
				for range 4 { // each may give the other more to do
					require.NoError(t, cluster.Collect(ctx))
					require.NoError(t, childrentest.RunWorkloads(ctx, cluster))
				}
				if diff := actual.await(t, step, model.describe(model.read(t), step)); diff != "" {
					t.Fatalf("the objects differ (-real +RunWorkloads):\n%s\n%s", diff, &log)
				}
			}
		})
	}
}

// A site is one namespace of the Cluster or of the real control plane.
type site struct {
	client.Client
	namespace string
	plainRefs bool
	born      map[types.UID]int // the step in which an object was first seen, which tells a kept one from a new one
}

type workload struct {
	set    *appsv1.StatefulSet // or nil
	pods   []corev1.Pod
	claims []corev1.PersistentVolumeClaim
}

func (s *site) read(t *testing.T) workload {
	var (
		sets   appsv1.StatefulSetList
		pods   corev1.PodList
		claims corev1.PersistentVolumeClaimList
	)
	for _, list := range []client.ObjectList{&sets, &pods, &claims} {
		require.NoError(t, s.List(t.Context(), list, client.InNamespace(s.namespace)))
	}
	now := workload{pods: pods.Items, claims: claims.Items}
	if len(sets.Items) > 0 {
		now.set = &sets.Items[0]
	}
	return now
}

// describe returns a line for each object, which is the same on both sites if they agree.
func (s *site) describe(now workload, step int) map[string]string {
	born := func(uid types.UID) int {
		if s.born[uid] == 0 {
			s.born[uid] = step
		}
		return s.born[uid]
	}
	lines := map[string]string{}
	add := func(obj client.Object, details ...any) {
		labels := maps.Clone(obj.GetLabels())
		if hash, ok := labels[appsv1.StatefulSetRevisionLabel]; ok { // its value is not modelled
			labels[appsv1.StatefulSetRevisionLabel] = fmt.Sprint(now.set != nil && hash == now.set.Status.UpdateRevision)
		}
		var refs []string
		for _, ref := range obj.GetOwnerReferences() {
			text := fmt.Sprint(ref.APIVersion, " ", ref.Kind, " ", ref.Name, " of step ", born(ref.UID))
			if _, isClaim := obj.(*corev1.PersistentVolumeClaim); !isClaim || !s.plainRefs {
				text += fmt.Sprint(" controls=", ptr.Deref(ref.Controller, false), " blocks=", ptr.Deref(ref.BlockOwnerDeletion, false))
			}
			refs = append(refs, text)
		}
		lines[obj.GetName()] = fmt.Sprintf("of step %d, terminating=%t, refs %v, labels %v, %v",
			born(obj.GetUID()), obj.GetDeletionTimestamp() != nil, refs, labels, details)
	}
	if set := now.set; set != nil {
		status := set.Status
		add(set, "observed", status.ObservedGeneration == set.Generation,
			"pods", status.Replicas, "ready", status.ReadyReplicas, "updated", status.UpdatedReplicas)
	}
	for _, pod := range now.pods {
		add(&pod, pod.Status.Phase, pod.Spec.Containers[0].Image, pod.Spec.Hostname, pod.Spec.Subdomain, claimsOfPod(&pod))
	}
	for _, claim := range now.claims {
		add(&claim, claim.Spec.Resources.Requests.Storage())
	}
	return lines
}

func claimsOfPod(pod *corev1.Pod) (claims []string) {
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	slices.Sort(claims)
	return claims
}

// await plays the kubelet until the site is as described, and otherwise returns the difference.
func (s *site) await(t *testing.T, step int, want map[string]string) (diff string) {
	deadline := time.Now().Add(patience)
	for round := 1; ; round++ {
		time.Sleep(15 * time.Millisecond)
		now := s.read(t)
		if diff = cmp.Diff(s.describe(now, step), want); diff == "" || time.Now().After(deadline) {
			return diff
		}
		for _, pod := range now.pods {
			if pod.Status.Phase == corev1.PodPending && hasClaims(now, &pod) {
				require.NoError(t, client.IgnoreNotFound(setPhase(t.Context(), s, &pod, corev1.PodRunning)))
			}
		}
		if now.set != nil && round%10 == 0 { // the controller doesn't watch claims, so it may not see that one has gone
			nudge := mergePatch(fmt.Sprintf(`{"metadata":{"annotations":{"nudge":"%d-%d"}}}`, step, round))
			require.NoError(t, client.IgnoreNotFound(s.Patch(t.Context(), now.set, nudge)))
		}
	}
}

func hasClaims(now workload, pod *corev1.Pod) bool {
	return !slices.ContainsFunc(claimsOfPod(pod), func(name string) bool {
		return !slices.ContainsFunc(now.claims, func(claim corev1.PersistentVolumeClaim) bool { return claim.Name == name })
	})
}

func setPhase(ctx context.Context, c client.Client, pod client.Object, phase corev1.PodPhase) error {
	ready := corev1.ConditionFalse
	if phase == corev1.PodRunning {
		ready = corev1.ConditionTrue
	}
	return c.Status().Patch(ctx, pod, mergePatch(fmt.Sprintf(`{"status":{"phase":%q,"conditions":[{"type":"Ready","status":%q}]}}`, phase, ready)))
}

// awaitCollectorOfPodsAndClaims is awaitCollector for two kinds that need a spec.
func awaitCollectorOfPodsAndClaims(t *testing.T, namespace string) {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: "bait", OwnerReferences: []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "ConfigMap", Name: "none", UID: types.UID("none-" + namespace)},
	}}
	pod := &corev1.Pod{ObjectMeta: *meta.DeepCopy(), Spec: controlplane.Template("bait").Spec}
	controlplane.AwaitGone(t, admin, controlplane.Create(t, admin, pod), controlplane.Create(t, admin, newClaim(meta, "1Gi")))
}
