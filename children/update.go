package children

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/claims"
	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/writer"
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
		if have, err = kinds.Convert(have, obj); err != nil {
			return nil, err
		}
		kinds.Load(obj, have)
		if err := w.disarm(obj); err != nil {
			return nil, err
		}
	}
	if err := p.markAndMutate(w); err != nil {
		return nil, err
	}
	switch {
	case w.claims && claims.Of(obj).DeletesClaims:
		return nil, fmt.Errorf("%w: %w", hashkey.ErrInvalid, errDeletesClaims)
	case have == nil:
		if err = p.scope.Client.Create(ctx, obj); err == nil {
			writer.Log(ctx, w.id, nil, obj)
		}
		return obj, err
	case reflect.DeepEqual(obj, have), equality.Semantic.DeepEqual(obj, have):
		return obj, nil
	}
	if err := p.allowEdit(ctx, w, have); err != nil {
		return nil, err
	}
	if w.claims && w.Former != nil {
		if err := p.writer.TryPatch(ctx, have, kinds.Clone(obj)); err != nil {
			return nil, err
		}
		if err := p.moveClaims(ctx, w, have); err != nil {
			return nil, err
		}
	}
	// An update would erase whatever a cache's transform or an older Go type has dropped.
	return obj, p.writer.SendPatch(ctx, w.kind.With(have), obj)
}

func (p *pass) markAndMutate(w *wanted) error {
	obj := w.obj
	if err := p.judge.Remark(obj, w.Put); err != nil || w.mutate == nil {
		return err
	}
	version := obj.GetResourceVersion()
	var others []hashkey.StampInfo
	if w.Shared {
		others = p.judge.OtherStamps(obj)
	}
	if err := w.mutate(); err != nil {
		return explain.Advise(explain.Hide(err, obj, w.have), "that is from its mutate function")
	}
	switch {
	case w.kind.IDOf(obj) != w.id, obj.GetResourceVersion() != version:
		return fmt.Errorf("%w: mutate changed the object's name, namespace or resourceVersion; set the name before calling Update",
			hashkey.ErrInvalid)
	case !p.judge.IsMarked(obj, w.Marking), w.Shared && !slices.Equal(others, p.judge.OtherStamps(obj)):
		return fmt.Errorf("%w: mutate removed or changed the marks that say whose the object is; "+
			"merge labels and annotations instead of assigning them, and leave the owner's ownerRef to Sync", hashkey.ErrInvalid)
	}
	return nil
}

// preview returns the child as it would be created.
func (p *pass) preview(w *wanted) client.Object {
	if w.mutate == nil {
		return w.content()
	}
	given := kinds.Clone(w.obj)
	defer kinds.Load(w.obj, given)
	_ = p.markAndMutate(w) // it may need the very child that is missing
	return kinds.Clone(w.obj)
}
