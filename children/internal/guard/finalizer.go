package guard

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/finalizers"
)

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
