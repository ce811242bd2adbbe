package guard

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/children/internal/reader"
)

// Release removes the finalizer, and then the witness.
func (g *Guard) Release(ctx context.Context) error {
	terminating := kinds.IsTerminating(g.owner.Object)
	err := g.patchFinalizer(ctx, g.finalizer.RemovePatch)
	if apierrors.IsConflict(err) && terminating && g.removeFinalizerFromAnyVersion(ctx) == nil {
		err = nil
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("can't remove the finalizer %s: %w", g.finalizer, err)
	}
	g.history.Update(func(d *reader.Deletion) { d.Released = terminating })
	return g.dropWitness(ctx)
}

// removeFinalizerFromAnyVersion releases an owner whose UID and finalizers are as the caller gave them.
// The caller's copy keeps its resourceVersion, since it lacks what has changed.
func (g *Guard) removeFinalizerFromAnyVersion(ctx context.Context) error {
	owner, released := g.owner.Object, kinds.Clone(g.owner.Object)
	g.finalizer.Remove(released)
	patch, err := json.Marshal([]map[string]any{
		{"op": "test", "path": "/metadata/uid", "value": owner.GetUID()},
		{"op": "test", "path": "/metadata/finalizers", "value": owner.GetFinalizers()},
		{"op": "replace", "path": "/metadata/finalizers", "value": append([]string{}, released.GetFinalizers()...)},
	})
	if err == nil {
		err = g.cluster.Client.Patch(ctx, released, client.RawPatch(types.JSONPatchType, patch))
	}
	if err == nil {
		logWrite(ctx, ".metadata.finalizers")
		g.finalizer.Remove(owner)
	}
	return err
}

// dropWitness deletes the witness of an owner that has lost the finalizer, unless the garbage collector will.
func (g *Guard) dropWitness(ctx context.Context) error {
	terminating := kinds.IsTerminating(g.owner.Object)
	if !g.owner.HasWitness() || terminating && !g.Deletion.Orphan {
		return nil
	}
	if !terminating {
		if err := g.patchAnnotation(ctx, func(owner client.Object) { marks.DropKeys(owner, g.owner.WitnessKey) }); err != nil {
			return err
		}
	}
	witness := g.owner.Witness()
	if err := g.cluster.Client.Delete(ctx, witness); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("can't delete its witness, the ControllerRevision %s: %w", witness.GetName(), err)
	}
	logr.FromContextOrDiscard(ctx).Info("Deleted witness", "name", witness.GetName())
	return nil
}
