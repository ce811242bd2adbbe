package recipes

import (
	"context"
	"errors"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;patch
// +kubebuilder:rbac:groups=apps,resources=deployments/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;create;update;delete
// +kubebuilder:rbac:groups=apps,resources=controllerrevisions,verbs=get;create;delete

// configController keeps a Deployment's ConfigMaps, in any namespace, with client-go alone.
type configController struct {
	client    kubernetes.Interface
	marker    *hashkey.Marker
	finalizer finalizers.Finalizer
}

var deploymentKind = appsv1.SchemeGroupVersion.WithKind("Deployment")

// sync makes want the ConfigMaps of owner, which may come from a lister. Call it again after
// an error, and when a child changes or goes: marker.Owner maps the event to its owner.
func (c *configController) sync(ctx context.Context, owner *appsv1.Deployment, want map[types.NamespacedName]map[string]string) error {
	id, phase := names.IDOf(deploymentKind.GroupKind(), owner), c.finalizer.Phase(owner)
	switch phase {
	case finalizers.Released:
		return nil
	case finalizers.Cleanup:
		want = nil
	}
	wantNames := slices.Collect(maps.Keys(want))
	have, err := hashkey.Gather(ctx, c.marker, id, wantNames, c.listLive, c.getLive)
	if err != nil {
		return err
	}
	// Confirm the owner after reading the children, and before any write.
	now, err := c.client.AppsV1().Deployments(owner.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	if err != nil || now.UID != owner.UID || now.ResourceVersion != owner.ResourceVersion {
		return errors.Join(errors.New("the owner is out of date"), err)
	}
	plan := hashkey.NewPlan(c.marker, id, wantNames, have)
	if phase == finalizers.Cleanup {
		orphaning, err := c.isOrphaning(ctx, owner, slices.Concat(plan.Delete, plan.Leave))
		if err != nil {
			return err
		}
		if orphaning || plan.Remaining == 0 {
			return c.release(ctx, owner)
		}
	} else if err := c.hold(ctx, owner); err != nil {
		return err
	}

	for _, conflict := range plan.Conflicts {
		err = errors.Join(err, conflict)
	}
	for _, name := range plan.Create {
		plan.Keep = append(plan.Keep, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}})
	}
	for _, child := range plan.Keep {
		err = errors.Join(err, c.write(ctx, owner, id, child, want[types.NamespacedName{Namespace: child.Namespace, Name: child.Name}]))
	}
	if err != nil {
		return err // and prune nothing, since the child that failed may be a replacement
	}
	for _, child := range plan.Delete {
		preconditions := hashkey.Preconditions(child)
		err = errors.Join(err, c.client.CoreV1().ConfigMaps(child.Namespace).Delete(ctx, child.Name, metav1.DeleteOptions{Preconditions: &preconditions}))
	}
	for _, child := range plan.Leave {
		err = errors.Join(err, c.leave(ctx, owner, id, child.DeepCopy()))
	}
	return err
}

// witnessName names an empty ControllerRevision with a ref to owner. An orphaning
// delete removes that ref, and so leaves a sign even if no child has one.
func witnessName(owner *appsv1.Deployment) string { return "config-witness-" + string(owner.UID) }

// hold gives owner its witness, and then its finalizer.
func (c *configController) hold(ctx context.Context, owner *appsv1.Deployment) error {
	revisions := c.client.AppsV1().ControllerRevisions(owner.Namespace)
	_, err := revisions.Get(ctx, witnessName(owner), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		witness := &appsv1.ControllerRevision{
			ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, Name: witnessName(owner)},
			Data:       runtime.RawExtension{Raw: []byte("{}")},
		}
		if _, err = ownership.AddOwner(witness, owner, deploymentKind); err == nil {
			_, err = revisions.Create(ctx, witness, metav1.CreateOptions{})
		}
	}
	if err != nil {
		return err
	}
	return c.patch(ctx, owner, c.finalizer.AddPatch)
}

// isOrphaning reports whether a terminating owner's children are to stay.
func (c *configController) isOrphaning(ctx context.Context, owner *appsv1.Deployment, children []*corev1.ConfigMap) (bool, error) {
	if slices.Contains(owner.Finalizers, metav1.FinalizerOrphanDependents) {
		return true, nil
	}
	witness, err := c.client.AppsV1().ControllerRevisions(owner.Namespace).Get(ctx, witnessName(owner), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		// A foreground delete took the witness, or the owner never got one.
		return slices.ContainsFunc(children, func(child *corev1.ConfigMap) bool {
			return child.Namespace == owner.Namespace && metav1.GetControllerOf(child) == nil
		}), nil
	}
	return err == nil && len(witness.OwnerReferences) == 0, err
}

// release removes the finalizer before the witness. If the witness went first and
// the patch failed, the next pass would miss an orphaning delete.
func (c *configController) release(ctx context.Context, owner *appsv1.Deployment) error {
	if err := c.patch(ctx, owner, c.finalizer.RemovePatch); err != nil {
		return err
	}
	err := c.client.AppsV1().ControllerRevisions(owner.Namespace).Delete(ctx, witnessName(owner), metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (c *configController) write(ctx context.Context, owner *appsv1.Deployment, id names.ID, current *corev1.ConfigMap, data map[string]string) error {
	child, configMaps := current.DeepCopy(), c.client.CoreV1().ConfigMaps(current.Namespace)
	child.Data = data
	_, err := c.marker.Stamp(child, id)
	switch {
	case err != nil:
	case child.Namespace == owner.Namespace:
		// The stamp proves that the child is ours, so its ref may be put back, as after a restore.
		_, err = ownership.SetController(child, owner, deploymentKind, ownership.Adopt())
	case metav1.GetControllerOf(child) != nil:
		err = errors.New("another controller has taken " + child.Name)
	}
	switch {
	case err != nil, equality.Semantic.DeepEqual(child, current):
	case child.ResourceVersion == "":
		_, err = configMaps.Create(ctx, child, metav1.CreateOptions{})
	default:
		_, err = configMaps.Update(ctx, child, metav1.UpdateOptions{})
	}
	return err
}

// leave gives a child up to its other owners.
func (c *configController) leave(ctx context.Context, owner *appsv1.Deployment, id names.ID, child *corev1.ConfigMap) error {
	_, stampErr := c.marker.Unstamp(child, id)
	_, refErr := ownership.RemoveOwner(child, owner)
	if err := errors.Join(stampErr, refErr); err != nil {
		return err
	}
	_, err := c.client.CoreV1().ConfigMaps(child.Namespace).Update(ctx, child, metav1.UpdateOptions{})
	return err
}

func (c *configController) patch(ctx context.Context, owner *appsv1.Deployment, newPatch func(metav1.Object) (*finalizers.Patch, error)) error {
	p, err := newPatch(owner)
	if p != nil {
		_, err = c.client.AppsV1().Deployments(owner.Namespace).Patch(ctx, owner.Name, p.Type, p.Data, metav1.PatchOptions{})
	}
	return err
}

func (c *configController) listLive(ctx context.Context, selector labels.Selector) ([]*corev1.ConfigMap, error) {
	list, err := c.client.CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return nil, err
	}
	return hashkey.Pointers(list.Items), nil
}

func (c *configController) getLive(ctx context.Context, name types.NamespacedName) (*corev1.ConfigMap, error) {
	return c.client.CoreV1().ConfigMaps(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
}
