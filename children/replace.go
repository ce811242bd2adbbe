package children

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Replace makes [Apply] delete a child and create it again when the config changes
// a field that can't be changed, such as a Job's template. The policy says what
// becomes of the child's dependents: Foreground lets a Job's pods go before the new
// Job starts, and Orphan leaves a StatefulSet's pods for the new one to adopt.
//
// Sync deletes the child only if all of these hold. Otherwise it returns the
// server's error, and says why the child stays.
//
//   - The server refused the apply as Invalid.
//   - The child was written from another config. So somebody's edit that can't be
//     undone is an error, and a config that differs on every pass is replaced for ever.
//   - No [CreateOnly] field differs from the config, since its value would be lost.
//   - A dry run shows that the config can be created, so a typo destroys nothing.
//     It fails for a Service that asks for a nodePort that the old one holds.
//   - The child has no other owner's stamp, and is not a StatefulSet whose claims
//     would go with it (whenDeleted is Delete, and the policy is not Orphan).
//   - A live read shows that the owner has not changed.
//
// The child is then Pending until its name is free. A replacement takes five
// requests: the refused apply, the dry run, the read, the delete and an apply.
// Whatever others have written to the old child is lost.
//
// Only a Secret's data shows whether it was written from this config. So if a
// webhook rewrites the data of an immutable Secret at creation, the Secret is
// replaced after each start of the controller, and without [Set.Watch] for ever.
//
// Sync returns ErrInvalid for Replace with [Update], [Keep], [Shared] or [Retain],
// and for a PersistentVolumeClaim, PersistentVolume, Namespace or
// CustomResourceDefinition, whose deletion takes data with it.
func Replace(policy metav1.DeletionPropagation) Option { return replaceOption(policy) }

type replaceOption metav1.DeletionPropagation

func (r replaceOption) addTo(o *options) { o.replace = (*metav1.DeletionPropagation)(&r) }

var (
	policies      = []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan}
	irreplaceable = []schema.GroupKind{
		claimKind, {Kind: "PersistentVolume"}, {Kind: "Namespace"},
		{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"},
	}
)

func (w *wanted) checkReplace() error {
	switch {
	case w.replace == nil:
		return nil
	case !slices.Contains(policies, *w.replace):
		return fmt.Errorf("the policy %q of Replace is not one of %q", *w.replace, policies)
	}
	return w.checkReplaceable()
}

func (w *wanted) checkReplaceable() error {
	switch {
	case w.body == nil:
		return errors.New("the option Replace is for Apply")
	case w.shared:
		return errors.New("the option Replace would delete a Shared child under its other owners")
	case w.life == retained, w.life == unretained:
		return errors.New("the option Replace would delete a child whose deletion Retain decides")
	case slices.Contains(irreplaceable, w.id.GroupKind()):
		return fmt.Errorf("the option Replace would delete the data that a %s holds; change it by hand, or give it a new name", w.id.Kind)
	}
	return nil
}

// replace deletes a child whose apply was refused as Invalid, if that is asked for and safe. It then returns errPending.
func (wr *writer) replace(ctx context.Context, w *wanted, have client.Object, body *unstructured.Unstructured, refusal error) error {
	obstacle := wr.obstacleToReplacing(w, have, body)
	if w.replace == nil {
		if obstacle == nil && w.checkReplaceable() == nil {
			return fmt.Errorf("%w; if the field can't be changed, see the option children.Replace", refusal)
		}
		return refusal
	}
	if obstacle != nil {
		return fmt.Errorf("%w; it is not replaced, because %w", refusal, obstacle)
	}
	// The server validates an object before it finds that the name is taken.
	switch err := wr.client.Create(ctx, body.DeepCopy(), client.DryRunAll, client.FieldOwner(wr.fieldManager)); {
	case err == nil:
		return errPending // somebody else has deleted it
	case !apierrors.IsAlreadyExists(err):
		return fmt.Errorf("%w; it is not replaced, because the new one could not be created: %w", refusal, err)
	}
	if err := wr.guard.confirm(ctx); err != nil {
		return err
	}
	if err := wr.delete(ctx, have, *w.replace); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("can't delete it to replace it: %w", err)
	}
	return errPending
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
	whenDeleted, _, _ := unstructured.NestedString(stored, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
	ownsClaims := w.id.GroupKind() == schema.GroupKind{Group: "apps", Kind: "StatefulSet"} && whenDeleted == "Delete"
	switch {
	case c.configChanges(stored, body) == nil:
		return errors.New("it was written from this config, and then changed by a webhook or by somebody else")
	case len(c.otherStamps(have)) > 0:
		return errors.New("it has another owner's stamp")
	case ownsClaims && w.replace != nil && *w.replace != metav1.DeletePropagationOrphan:
		return errors.New("its claims would be deleted with it; use the policy Orphan")
	}
	return nil
}
