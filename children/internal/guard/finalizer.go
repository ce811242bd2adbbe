package guard

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/reader"
	"github.com/kinship/kinship/finalizers"
)

// HasFinalizer reports whether the owner has the Set's finalizer.
func (g *Guard) HasFinalizer() bool { return g.finalizer.In(g.owner.Object) }

// AddFinalizer gives the owner the finalizer, if it lacks it.
func (g *Guard) AddFinalizer(ctx context.Context) error {
	if g.HasFinalizer() {
		return nil
	}
	if g.stale != nil {
		return g.stale
	}
	switch err := g.patchFinalizer(ctx, g.finalizer.AddPatch); {
	case apierrors.IsNotFound(err), apierrors.IsConflict(err):
		return g.MarkStale()
	case err != nil:
		g.stale = fmt.Errorf("can't add the finalizer %s: %w", g.finalizer, err)
	}
	// The patch holds the UID and resourceVersion, so its success is as good as a read.
	g.confirmed = time.Now()
	return g.stale
}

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

func (g *Guard) patchFinalizer(ctx context.Context, newPatch func(metav1.Object) (*finalizers.Patch, error)) error {
	owner := g.owner.Object
	patch, err := newPatch(owner)
	if patch == nil {
		return err
	}
	// The reply goes into a copy, since the caller may have changed the owner's status in memory.
	reply := kinds.Clone(owner)
	if err := g.cluster.Client.Patch(ctx, reply, client.RawPatch(patch.Type, patch.Data)); err != nil {
		return err
	}
	logWrite(ctx, ".metadata.finalizers")
	owner.SetFinalizers(reply.GetFinalizers())
	owner.SetResourceVersion(reply.GetResourceVersion())
	return nil
}
