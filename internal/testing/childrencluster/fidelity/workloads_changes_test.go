package fidelity

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

// A change is what a user does to a StatefulSet, a pod or a claim.
type change struct {
	text     string
	send     func(context.Context, client.Client) error
	cascades bool
}

const hold = "example.com/hold"

func oneOf[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func drawChange(random *rand.Rand, now workload, namespace string, plainRefs bool) change {
	var parts, held []client.Object
	for i := range now.pods {
		parts = append(parts, &now.pods[i])
	}
	for i := range now.claims {
		parts = append(parts, &now.claims[i])
	}
	for _, part := range parts {
		if slices.Contains(part.GetFinalizers(), hold) {
			held = append(held, part)
		}
	}
	switch n := random.IntN(20); {
	case len(held) > 0 && random.IntN(3) == 0:
		return patchChange(oneOf(random, held...), `{"metadata":{"finalizers":null}}`)
	case now.set == nil && n < 4 && !slices.ContainsFunc(parts, func(part client.Object) bool { return part.GetName() == "data-db-1" }):
		return createChange("a claim of the user's", newClaim(metav1.ObjectMeta{Namespace: namespace, Name: "data-db-1"}, "5Gi"))
	case now.set == nil:
		set := drawSet(random, namespace)
		return createChange(fmt.Sprint(*set.Spec.Replicas, " replicas from ", set.Spec.Ordinals.Start, ", ",
			set.Spec.PodManagementPolicy, ", ", *set.Spec.PersistentVolumeClaimRetentionPolicy), set)
	case n < 3:
		policy := oneOf(random, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan)
		if now.set.DeletionTimestamp != nil || plainRefs && len(held) > 0 && policy == metav1.DeletePropagationForeground {
			return drawChange(random, now, namespace, plainRefs)
		}
		return deleteChange(now.set, policy)
	case n < 5 && len(parts) > 0:
		return deleteChange(oneOf(random, parts...), metav1.DeletePropagationBackground)
	case n < 6 && len(parts) > 0:
		return holdChange(oneOf(random, parts...))
	case n < 7 && len(now.pods) > 0:
		pod := &now.pods[random.IntN(len(now.pods))]
		return change{text: "fail " + pod.Name, send: func(ctx context.Context, c client.Client) error {
			return setPhase(ctx, c, pod.DeepCopy(), corev1.PodFailed)
		}}
	case n < 8:
		return patchChange(now.set, fmt.Sprintf(`{"spec":{"template":{"spec":{"containers":[{"name":"db","image":"db:%d"}]}}}}`, random.IntN(3)))
	case n < 11:
		return patchChange(now.set, fmt.Sprintf(`{"spec":{"persistentVolumeClaimRetentionPolicy":{"whenScaled":%q,"whenDeleted":%q}}}`,
			drawRetention(random), drawRetention(random)))
	case n < 14:
		return patchChange(now.set, fmt.Sprintf(`{"spec":{"ordinals":{"start":%d}}}`, random.IntN(3)))
	}
	return patchChange(now.set, fmt.Sprintf(`{"spec":{"replicas":%d}}`, random.IntN(4)))
}

func drawRetention(random *rand.Rand) appsv1.PersistentVolumeClaimRetentionPolicyType {
	return oneOf(random, appsv1.RetainPersistentVolumeClaimRetentionPolicyType, appsv1.DeletePersistentVolumeClaimRetentionPolicyType)
}

func drawSet(random *rand.Rand, namespace string) *appsv1.StatefulSet {
	replicas, template := 1+random.Int32N(3), controlplane.Template("db")
	template.Labels["tier"] = "pods-only"
	template.Spec.Containers = []corev1.Container{{Name: "db", Image: "db:0"}}
	return &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "db"}, Spec: appsv1.StatefulSetSpec{
		Replicas: &replicas, Ordinals: &appsv1.StatefulSetOrdinals{Start: random.Int32N(2)},
		ServiceName: "peers", Selector: controlplane.Selector("db"), Template: template,
		PodManagementPolicy: oneOf(random, appsv1.OrderedReadyPodManagement, appsv1.ParallelPodManagement),
		PersistentVolumeClaimRetentionPolicy: &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{
			WhenScaled: drawRetention(random), WhenDeleted: drawRetention(random),
		},
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{
			*newClaim(metav1.ObjectMeta{Name: "data", Labels: map[string]string{"app": "overridden", "use": "data"}}, "1Gi"),
			*newClaim(metav1.ObjectMeta{Name: "log"}, "2Gi"),
		}[:1+random.IntN(2)],
	}}
}

func newClaim(meta metav1.ObjectMeta, size string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}},
	}}
}

func clone(obj client.Object) client.Object { return obj.DeepCopyObject().(client.Object) }

func createChange(text string, obj client.Object) change {
	return change{text: "create " + obj.GetName() + ": " + text, send: func(ctx context.Context, c client.Client) error {
		return c.Create(ctx, clone(obj))
	}}
}

func patchChange(obj client.Object, patch string) change {
	return change{text: "patch " + obj.GetName() + " " + patch, send: func(ctx context.Context, c client.Client) error {
		return c.Patch(ctx, clone(obj), mergePatch(patch))
	}}
}

func deleteChange(obj client.Object, policy metav1.DeletionPropagation) change {
	return change{
		text: fmt.Sprint("delete ", obj.GetName(), " ", policy), cascades: policy != metav1.DeletePropagationBackground,
		send: func(ctx context.Context, c client.Client) error {
			return c.Delete(ctx, clone(obj), client.PropagationPolicy(policy))
		},
	}
}

// holdChange leaves a pod or a claim terminating.
func holdChange(obj client.Object) change {
	return change{text: "hold and delete " + obj.GetName(), send: func(ctx context.Context, c client.Client) error {
		if err := c.Patch(ctx, clone(obj), mergePatch(fmt.Sprintf(`{"metadata":{"finalizers":[%q]}}`, hold))); err != nil {
			return err
		}
		return c.Delete(ctx, clone(obj))
	}}
}
