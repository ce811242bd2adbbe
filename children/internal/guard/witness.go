package guard

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/children/internal/reader"
)

// MakeWitness gives the owner the finalizer and a witness, if it lacks them.
func (g *Guard) MakeWitness(ctx context.Context) error {
	if err := cmp.Or(g.AddFinalizer(ctx), g.stale); err != nil || g.owner.HasWitness() {
		return err
	}
	witness := g.owner.Witness()
	if err := g.cluster.Client.Create(ctx, witness); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("can't create its witness, without which an orphaning delete can be missed; "+
			"the controller needs create, get and delete on controllerrevisions.apps in the namespace %s: %w", witness.GetNamespace(), err)
	}
	logr.FromContextOrDiscard(ctx).Info("Created witness", "name", witness.GetName())
	return g.patchAnnotation(ctx, func(owner client.Object) { marks.Annotate(owner, g.owner.WitnessKey, g.owner.UIDKey()) })
}

// AskWitness learns from a terminating owner's witness whether the delete was an orphaning one.
func (g *Guard) AskWitness(ctx context.Context) error {
	if g.Deletion.Orphan || g.Deletion.Witnessed || !g.owner.HasWitness() {
		return nil
	}
	want, witness := g.owner.Witness(), &unstructured.Unstructured{}
	witness.SetGroupVersionKind(want.GroupVersionKind())
	err := g.cluster.Live.Get(ctx, client.ObjectKeyFromObject(want), witness)
	if client.IgnoreNotFound(err) != nil { // a foreground delete takes the witness
		return fmt.Errorf("can't read its witness: %w", err)
	}
	learn := func(d *reader.Deletion) {
		d.Witnessed, d.Orphan = true, d.Orphan || err == nil && !marks.HasRefTo(witness, g.owner.Object)
	}
	learn(&g.Deletion)
	g.history.Update(learn)
	return nil
}

func (g *Guard) patchAnnotation(ctx context.Context, edit func(owner client.Object)) error {
	owner, reply := g.owner.Object, kinds.Clone(g.owner.Object)
	edit(reply)
	switch err := g.cluster.Client.Patch(ctx, reply, client.MergeFromWithOptions(owner, client.MergeFromWithOptimisticLock{})); {
	case apierrors.IsNotFound(err), apierrors.IsConflict(err):
		return g.MarkStale()
	case err != nil:
		return fmt.Errorf("can't write its annotation %s: %w", g.owner.WitnessKey, err)
	}
	logWrite(ctx, ".metadata.annotations."+g.owner.WitnessKey)
	edit(owner)
	owner.SetGeneration(reply.GetGeneration()) // a Deployment counts its annotations
	owner.SetResourceVersion(reply.GetResourceVersion())
	g.confirmed = time.Now()
	return nil
}
