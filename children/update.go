package children

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/hashkey"
)

// update writes an Update child, and returns the child as it then is.
func (p *pass) update(ctx context.Context, w *wanted, have client.Object) (_ client.Object, err error) {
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
	if err := p.markAndMutate(w); err != nil {
		return nil, err
	}
	switch {
	case have == nil:
		return obj, p.client.Create(ctx, obj)
	case reflect.DeepEqual(obj, have), equality.Semantic.DeepEqual(obj, have):
		return obj, nil
	}
	return obj, p.client.Update(ctx, obj)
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
	case !c.isMarked(obj, w), w.is(shared) && !slices.Equal(others, c.otherStamps(obj)):
		return fmt.Errorf("%w: mutate removed or changed the marks that say whose the object is; "+
			"merge labels and annotations instead of assigning them, and leave the owner's ownerRef to Sync", hashkey.ErrInvalid)
	}
	return nil
}

// patch sends what edit changes in a copy of have, unless have is out of date.
func (p *pass) patch(ctx context.Context, have client.Object, edit func(client.Object) error) (client.Object, error) {
	obj := clone(have)
	if err := edit(obj); err != nil {
		return nil, err
	}
	return obj, p.client.Patch(ctx, obj, client.MergeFromWithOptions(have, client.MergeFromWithOptimisticLock{}))
}
