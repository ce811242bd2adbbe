package children

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/immutable"
	"github.com/kinship/kinship/finalizers"
)

// Replace makes [Apply] delete a child and create it again when the config changes
// a field that can't be changed, such as a Job's template. The policy says what
// becomes of the child's dependents: Foreground lets a Job's pods go before the new
// Job starts, and Orphan leaves a StatefulSet's pods for the new one to adopt.
//
// The path names the field that is worth a replacement, as for [CreateOnly]. Repeat the
// option, with one policy, for each such field. No path stands for the immutable fields of a
// workload, Job, Service, ConfigMap, Secret, role binding, StorageClass or PriorityClass.
//
// Sync deletes the child only if all of these hold. Otherwise it returns the
// server's error, and says why the child stays.
//
//   - The server refused the apply as Invalid, and a dry run shows that it would accept the
//     config if those fields kept their stored values. So a rule against shrinking a disk,
//     or a policy against updates, destroys nothing.
//   - A dry run shows that the config can be created, so a typo destroys nothing. It
//     fails for a Service that asks for a nodePort that the old one holds. It can't show
//     that a clusterIP is free, so a Service that asks for another one is not replaced.
//   - The child was written from another config. So somebody's edit that can't be
//     undone is an error, and a config that differs on every pass is replaced for ever.
//   - The child is not retained, has no other owner's stamp, and has no [CreateOnly] field
//     that differs from the config.
//   - With Orphan, a workload keeps its selector and gains no claim template, so that the new
//     one can take the pods over. With another policy, no claim would go with a StatefulSet.
//     To see that, Sync needs to list PersistentVolumeClaims.
//   - A live read shows that the owner has not changed.
//
// The child is then Pending until its name is free. Whatever others have written to the
// old child is lost. If the owner is deleted between the two halves of a replacement with
// Orphan, the pods run on, and a Warning Event says so.
//
// Only a Secret's data shows whether it was written from this config. So if a
// webhook rewrites the data of an immutable Secret at creation, the Secret is
// replaced after each start of the controller, and without [Set.Watch] for ever.
//
// Sync returns ErrInvalid for Replace with [Update], [Keep], [Shared] or [Retain], with no
// path on any other kind than those above, and for a PersistentVolumeClaim, PersistentVolume,
// Namespace or CustomResourceDefinition, whose deletion takes data with it.
func Replace(policy metav1.DeletionPropagation, path ...string) Option {
	return replaceOption{policy, slices.Clone(path)}
}

type replaceOption struct {
	policy metav1.DeletionPropagation
	path   fieldPath
}

func (r replaceOption) addTo(o *options) {
	if o.replace != nil && *o.replace != r.policy {
		o.misuse = errors.New("it has Replace with two policies; give each Replace the same one")
	}
	o.replace, o.replaceable = &r.policy, append(o.replaceable, r.path)
}

var (
	policies        = []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan}
	statefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}

	errReplacing = fmt.Errorf("%w: it is being replaced", errPending)
)

func (c *claimant) resolveReplace(w *wanted) error {
	if w.replace == nil {
		return nil
	}
	if !slices.Contains(policies, *w.replace) {
		return fmt.Errorf("the policy %q of Replace is not one of %q", *w.replace, policies)
	}
	if err := w.checkReplaceable(); err != nil {
		return err
	}
	for _, path := range w.replaceable {
		if len(path) == 0 && !immutable.Has(w.id.GroupKind()) {
			return fmt.Errorf("the option Replace doesn't know which fields of a %s are immutable; give it the path of each", w.id.Kind)
		}
		if err := c.checkPath(w, path.in(w.body)); len(path) > 0 && err != nil {
			return fmt.Errorf("the path %q of Replace: %w", path, err)
		}
	}
	return nil
}

func (w *wanted) checkReplaceable() error {
	switch {
	case w.body == nil:
		return errors.New("the option Replace is for Apply")
	case w.shared:
		return errors.New("the option Replace would delete a Shared child under its other owners")
	case w.life == retained:
		return errors.New("the option Replace would delete a child that has Retain")
	case isDataKind(w.id.GroupKind()):
		return fmt.Errorf("the option Replace would delete the data that a %s holds; change it by hand, or give it a new name", w.id.Kind)
	}
	return nil
}

// isBeingReplaced reports whether a terminating child may have been deleted to be replaced.
func (c *claimant) isBeingReplaced(w *wanted) bool {
	if w.replace == nil {
		return false
	}
	body, bodyErr := c.markedBody(w, w.have)
	stored, err := runtime.DefaultUnstructuredConverter.ToUnstructured(w.have)
	return bodyErr != nil || err != nil || c.configChanges(stored, body) != nil
}

// replace deletes a child whose apply was refused as Invalid, if that is asked for and safe. It then returns errReplacing.
func (wr *writer) replace(ctx context.Context, w *wanted, have client.Object, body *unstructured.Unstructured, refusal error) error {
	if w.replace == nil {
		if w.checkReplaceable() == nil && wr.obstacleToReplacing(w, have, body) == nil {
			return fmt.Errorf("%w; if the field can't be changed, see the option children.Replace", refusal)
		}
		return refusal
	}
	obstacle := wr.obstacleToReplacing(w, have, body)
	if obstacle == nil {
		obstacle = wr.tryReplacing(ctx, w, have, body)
	}
	switch {
	case errors.Is(obstacle, errPending), apierrors.IsConflict(obstacle):
		return obstacle
	case obstacle != nil:
		return fmt.Errorf("%w; it is not replaced, because %w", refusal, obstacle)
	}
	err := wr.guard.confirm(ctx)
	if err == nil && *w.replace == metav1.DeletePropagationOrphan && wr.guard.finalizer != (finalizers.Finalizer{}) {
		err = wr.guard.addFinalizer(ctx) // for a last pass, which tells of the pods
	}
	if err != nil {
		return err
	}
	if err := wr.delete(ctx, have, *w.replace); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("can't delete it to replace it: %w", err)
	}
	return errReplacing
}

// tryReplacing asks the server whether a replacement is needed, and would work.
func (wr *writer) tryReplacing(ctx context.Context, w *wanted, have client.Object, body *unstructured.Unstructured) error {
	stored, err := wr.readWhole(ctx, w, have)
	if err != nil {
		return err
	}
	probe := withStoredFields(body, stored, w.replaceable)
	if err := wr.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(probe), client.DryRunAll, client.FieldOwner(wr.fieldManager), client.ForceOwnership); err != nil {
		return fmt.Errorf("the server also refuses it for another cause than an immutable field: %w", err)
	}
	// The server validates an object before it finds that the name is taken.
	switch err := wr.client.Create(ctx, body.DeepCopy(), client.DryRunAll, client.FieldOwner(wr.fieldManager)); {
	case err == nil:
		return errPending // somebody else has deleted it
	case !apierrors.IsAlreadyExists(err):
		return fmt.Errorf("the new one could not be created: %w", err)
	}
	if len(immutable.ClaimTemplates(stored.Object)) == 0 || w.id.GroupKind() != statefulSetKind || *w.replace == metav1.DeletePropagationOrphan {
		return nil
	}
	// A claim that a scale-down left keeps the ref that an earlier policy gave it.
	claims := &metav1.PartialObjectMetadataList{}
	claims.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(claimKind.Kind + "List"))
	if err := wr.live.List(ctx, claims, client.InNamespace(w.id.Namespace)); err != nil {
		return fmt.Errorf("its claims can't be checked: %w", err)
	}
	for _, claim := range claims.Items {
		if hasRefTo(&claim, have) {
			return fmt.Errorf("its claim %s has an ownerRef to it, and would be deleted with it; remove that ref", claim.Name)
		}
	}
	return nil
}

// withStoredFields returns an apply of body to stored that leaves the replaceable fields as they are.
func withStoredFields(body, stored *unstructured.Unstructured, replaceable []fieldPath) *unstructured.Unstructured {
	var paths [][]string
	for _, path := range replaceable {
		if len(path) == 0 {
			kind := stored.GroupVersionKind().GroupKind()
			paths = slices.Concat(paths, immutable.Paths(kind, stored.Object), immutable.Dependents(kind, stored.Object, body.Object))
		} else {
			paths = append(paths, path.in(body))
		}
	}
	if slices.ContainsFunc(paths, func(path []string) bool { return slices.Equal(path, []string{"spec", "selector"}) }) {
		for _, key := range selectorOf(stored.Object).keys() {
			paths = append(paths, []string{"spec", "template", "metadata", "labels", key})
		}
	}
	probe := body.DeepCopy()
	for _, path := range paths {
		if value, ok, _ := unstructured.NestedFieldNoCopy(stored.Object, path...); ok {
			_ = unstructured.SetNestedField(probe.Object, value, path...) // if the config has no map there, the server refuses it
		} else {
			unstructured.RemoveNestedField(probe.Object, path...)
		}
	}
	probe.SetUID(stored.GetUID())
	probe.SetResourceVersion(stored.GetResourceVersion())
	return probe
}

type selector metav1.LabelSelector

func selectorOf(workload map[string]any) (s selector) {
	fields, _, _ := unstructured.NestedMap(workload, "spec", "selector")
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &s) // another sort of selector names no label
	return s
}

func (s selector) keys() []string {
	keys := slices.Collect(maps.Keys(s.MatchLabels))
	for _, requirement := range s.MatchExpressions {
		keys = append(keys, requirement.Key)
	}
	return keys
}

// obstacleToReplacing says why a child made from the marked config body must not take have's place.
func (c *claimant) obstacleToReplacing(w *wanted, have client.Object, body *unstructured.Unstructured) error {
	stored, err := runtime.DefaultUnstructuredConverter.ToUnstructured(have)
	if err != nil {
		return err
	}
	for _, path := range w.createOnly {
		old, _, _ := unstructured.NestedFieldNoCopy(stored, path...)
		if given, _, _ := unstructured.NestedFieldNoCopy(body.Object, path...); !reflect.DeepEqual(old, given) {
			return fmt.Errorf("the stored value of CreateOnly%q would be lost; give that value in the config, or delete the child", path)
		}
	}
	kind := w.id.GroupKind()
	whenDeleted, _, _ := unstructured.NestedString(stored, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
	orphans := w.replace != nil && *w.replace == metav1.DeletePropagationOrphan
	switch {
	case c.configChanges(stored, body) == nil:
		return errors.New("it was written from this config, and then changed by a webhook or by somebody else")
	case w.life == retained:
		return errors.New("it is retained")
	case len(c.otherStamps(have)) > 0:
		return errors.New("it has another owner's stamp")
	case kind == schema.GroupKind{Kind: "Service"} && !clusterIPsOf(stored).Insert("", corev1.ClusterIPNone).IsSuperset(clusterIPsOf(body.Object)):
		return errors.New("the clusterIP that it asks for may be taken; if it is free, delete the Service")
	case orphans && kind.Group == "apps" && !equality.Semantic.DeepEqual(selectorOf(stored), selectorOf(body.Object)):
		return errors.New("with another selector, the new one would not take over the pods")
	case orphans && kind == statefulSetKind && !immutable.ClaimTemplates(stored).IsSuperset(immutable.ClaimTemplates(body.Object)):
		return errors.New("the pods that it leaves would lack a new claim template's volume, and could not be updated")
	case !orphans && w.replace != nil && kind == statefulSetKind && whenDeleted == "Delete":
		return errors.New("its claims would be deleted with it; use the policy Orphan")
	}
	return nil
}

func clusterIPsOf(service map[string]any) sets.Set[string] {
	first, _, _ := unstructured.NestedString(service, "spec", "clusterIP")
	all, _, _ := unstructured.NestedStringSlice(service, "spec", "clusterIPs")
	return sets.New(all...).Insert(first)
}
