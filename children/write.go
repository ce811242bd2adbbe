package children

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/hashkey"
)

// writer sends the requests that change one owner's children. It writes what it is given, so judge first.
type writer struct {
	*claimant
	cluster
	guard  *guard
	reader reader
	// checked is what this pass knows about the Apply children.
	checked checked
}

// errPending is what a write returns if the child will be as wanted only in a later pass.
var errPending = errors.New("pending")

// write makes a child as it is wanted, and returns it as it then is.
func (wr *writer) write(ctx context.Context, w *wanted, next action) (_ client.Object, err error) {
	have := w.have
	// A record must not wait for content that may fail.
	if w.staysAsIs() || next == take && w.life != ordinary {
		if have, err = wr.remark(ctx, have, w); err != nil || w.staysAsIs() {
			return have, err
		}
		have = w.kind.withKind(have)
	}
	if w.body == nil {
		return wr.update(ctx, w, have)
	}
	return wr.apply(ctx, w, have)
}

func (wr *writer) update(ctx context.Context, w *wanted, have client.Object) (_ client.Object, err error) {
	obj := w.obj
	if have == nil {
		// The caller may reuse an object from an earlier pass.
		obj.SetUID("")
		obj.SetResourceVersion("")
	} else {
		if have, err = convert(have, obj); err != nil {
			return nil, err
		}
		load(obj, have)
	}
	if err := wr.markAndMutate(w); err != nil {
		return nil, err
	}
	switch {
	case have == nil:
		return obj, wr.client.Create(ctx, obj)
	case reflect.DeepEqual(obj, have), equality.Semantic.DeepEqual(obj, have):
		return obj, nil
	}
	// An update would erase whatever a cache's transform or an older Go type has dropped.
	return obj, wr.client.Patch(ctx, obj, client.MergeFromWithOptions(have, client.MergeFromWithOptimisticLock{}))
}

func (c *claimant) markAndMutate(w *wanted) error {
	obj := w.obj
	if err := c.mark(obj, w); err != nil || w.mutate == nil {
		return err
	}
	version, others := obj.GetResourceVersion(), c.otherStamps(obj)
	if err := w.mutate(); err != nil {
		return fmt.Errorf("mutate: %w", err)
	}
	switch {
	case w.kind.idOf(obj) != w.id, obj.GetResourceVersion() != version:
		return fmt.Errorf("%w: mutate changed the object's name, namespace or resourceVersion; set the name before calling Update",
			hashkey.ErrInvalid)
	case !c.isMarked(obj, w), w.shared && !slices.Equal(others, c.otherStamps(obj)):
		return fmt.Errorf("%w: mutate removed or changed the marks that say whose the object is; "+
			"merge labels and annotations instead of assigning them, and leave the owner's ownerRef to Sync", hashkey.ErrInvalid)
	}
	return nil
}

// remark gives a stored child the marks that it lacks, and returns it as it then is.
func (wr *writer) remark(ctx context.Context, have client.Object, w *wanted) (client.Object, error) {
	if wr.isMarked(have, w) {
		return have, nil
	}
	return wr.patch(ctx, have, func(obj client.Object) error { return wr.mark(obj, w) })
}

// patch sends what edit changes in a copy of have, unless have is out of date.
func (wr *writer) patch(ctx context.Context, have client.Object, edit func(client.Object) error) (client.Object, error) {
	obj := clone(have)
	if err := edit(obj); err != nil {
		return nil, err
	}
	return obj, wr.client.Patch(ctx, obj, client.MergeFromWithOptions(have, client.MergeFromWithOptimisticLock{}))
}

// drop deletes a child, or leaves it to its other owners. The server refuses
// either if the child has changed since it was judged, as when an owner joined it.
func (wr *writer) drop(ctx context.Context, have client.Object, next action) error {
	if next == leave {
		_, err := wr.patch(ctx, have, func(obj client.Object) error { return wr.unmark(obj) })
		return err
	}
	// By default the server would orphan a Job's pods.
	return wr.delete(ctx, have, metav1.DeletePropagationBackground)
}

func (wr *writer) delete(ctx context.Context, have client.Object, policy metav1.DeletionPropagation) error {
	// A background delete that removes a child's last finalizer conflicts with itself.
	switch finalizers := have.GetFinalizers(); {
	case policy != metav1.DeletePropagationBackground:
	case slices.Contains(finalizers, metav1.FinalizerOrphanDependents):
		policy = metav1.DeletePropagationOrphan
	case slices.Contains(finalizers, metav1.FinalizerDeleteDependents):
		policy = metav1.DeletePropagationForeground
	}
	return wr.client.Delete(ctx, clone(have), client.Preconditions(hashkey.Preconditions(have)), client.PropagationPolicy(policy))
}
