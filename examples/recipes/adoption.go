package recipes

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	corev1listers "k8s.io/client-go/listers/core/v1"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/ownership"
)

// Put your owner's kind in place of configmaps.
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get
// +kubebuilder:rbac:groups="",resources=configmaps/finalizers,verbs=update

// poolController keeps a number of pods, as the ReplicaSet controller does.
type poolController struct {
	kind   schema.GroupVersionKind
	client corev1client.PodsGetter
	cache  corev1listers.PodLister
	live   ownership.Getter // reads owners from the API server
}

// pool stands for a custom resource.
type pool struct {
	metav1.Object
	selector labels.Selector
	replicas int
	template corev1.PodTemplateSpec
}

// claim adopts and releases pods, and returns the ones that count as replicas.
func (c *poolController) claim(ctx context.Context, owner *pool, pods []*corev1.Pod) (mine []*corev1.Pod, err error) {
	confirm := sync.OnceValue(func() error { return ownership.Confirm(ctx, c.live, owner, c.kind) })
	for _, pod := range pods {
		selected, changed := owner.selector.Matches(labels.Set(pod.Labels)), false
		switch ownership.Claim(pod, owner, selected) {
		case ownership.Leave:
			continue
		case ownership.Take:
			if err = confirm(); err == nil {
				pod = pod.DeepCopy() // the original is the cache's
				changed, err = ownership.SetController(pod, owner, c.kind, ownership.Adopt())
			}
		case ownership.Release:
			pod = pod.DeepCopy()
			changed, err = ownership.RemoveOwner(pod, owner)
		}
		if changed {
			pod, err = c.patchRefs(ctx, pod)
		}
		if err != nil {
			return nil, err // requeue: a 409 or a 404 means that the cache is behind
		}
		if selected && pod.DeletionTimestamp == nil {
			mine = append(mine, pod)
		}
	}
	return mine, nil
}

func (c *poolController) patchRefs(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	p, err := ownership.RefsPatch(pod)
	if err != nil {
		return nil, err
	}
	return c.client.Pods(pod.Namespace).Patch(ctx, pod.Name, p.Type, p.Data, metav1.PatchOptions{})
}

func (c *poolController) reconcile(ctx context.Context, owner *pool) error {
	if owner.GetDeletionTimestamp() != nil {
		return nil
	}
	cached, err := c.cache.Pods(owner.GetNamespace()).List(labels.Everything()) // unselected pods may need releasing
	if err != nil {
		return err
	}
	mine, err := c.claim(ctx, owner, cached)
	if err != nil || len(mine) == owner.replicas {
		return err
	}
	list, err := c.client.Pods(owner.GetNamespace()).List(ctx, metav1.ListOptions{LabelSelector: owner.selector.String()})
	if err != nil {
		return err
	}
	if mine, err = c.claim(ctx, owner, hashkey.Pointers(list.Items)); err != nil {
		return err
	}
	return c.scale(ctx, owner, mine)
}

// scale creates the missing pods, or deletes the extra ones.
func (c *poolController) scale(ctx context.Context, owner *pool, mine []*corev1.Pod) error {
	pods := c.client.Pods(owner.GetNamespace())
	for range owner.replicas - len(mine) {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: owner.GetNamespace(), GenerateName: owner.GetName() + "-", Labels: owner.template.Labels},
			Spec:       owner.template.Spec,
		}
		if _, err := ownership.SetController(pod, owner, c.kind); err != nil {
			return err
		}
		if _, err := pods.Create(ctx, pod, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	for _, pod := range mine[min(owner.replicas, len(mine)):] {
		unchanged := hashkey.Preconditions(pod)
		if err := pods.Delete(ctx, pod.Name, metav1.DeleteOptions{Preconditions: &unchanged}); err != nil {
			return err
		}
	}
	return nil
}
