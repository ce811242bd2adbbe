package children

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/finalizers"
)

// guard is what one pass knows about its owner. It sends all requests about the owner itself.
type guard struct {
	cluster
	owner     object
	finalizer finalizers.Finalizer
	history   *history
	deletion  deletion // what the pass goes by

	confirmed time.Time     // when the owner was read live, if that was after the children were
	stale     error         // why the owner failed that check
	latest    client.Object // what the last live read returned
}

func (g *guard) hasFinalizer() bool { return g.finalizer.In(g.owner.Object) }

// confirmedFor is how long one check of the owner lasts, so that an edit stops a long pass.
const confirmedFor = time.Second

// confirm checks with a live read that the owner is as the caller gave it. If so,
// want is what the owner wanted after the children were read.
func (g *guard) confirm(ctx context.Context) error {
	if g.stale != nil || time.Since(g.confirmed) < confirmedFor {
		return g.stale
	}
	now, err := g.read(ctx)
	switch {
	case err != nil:
		g.stale = err
	case now == nil, !g.isAsGiven(now):
		return g.markStale()
	}
	g.confirmed = time.Now()
	return g.stale
}

// read returns nil if the owner has gone, whether or not it has a namesake.
func (g *guard) read(ctx context.Context) (_ client.Object, err error) {
	if g.latest, err = get(ctx, g.live, g.owner.kind, g.owner.id()); g.latest != nil && g.latest.GetUID() != g.owner.GetUID() {
		g.latest = nil
	}
	return g.latest, err
}

func (g *guard) isAsGiven(now client.Object) bool {
	if g.owner.GetDeletionTimestamp() == nil {
		return now.GetResourceVersion() == g.owner.GetResourceVersion()
	}
	// A terminating owner has every edit from before its delete, and writes to its status must not starve its cleanup.
	return g.finalizer.In(now) == g.hasFinalizer() && g.history.with(now).orphan == g.deletion.orphan
}

// doubt makes the next confirm read the owner again.
func (g *guard) doubt() { g.confirmed = time.Time{} }

func (g *guard) markStale() error {
	id := g.owner.id()
	g.stale = apierrors.NewConflict(schema.GroupResource{Group: id.Group, Resource: id.Kind}, id.Name,
		errors.New("the owner has changed or gone since it was read; reconcile it again"))
	return g.stale
}

// recheck reads the owner after the pass's writes. It returns nil if the owner has gone.
func (g *guard) recheck(ctx context.Context) (client.Object, error) {
	now, err := g.read(ctx)
	if now != nil && now.GetDeletionTimestamp() != nil {
		// The event handler is about to see how the owner was deleted.
		_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Second, true, func(context.Context) (bool, error) {
			return g.history.with(now).seen, nil
		})
	}
	return now, err
}

// isOrphaned reports whether any version of the owner that has been seen shows an orphaning delete.
func (g *guard) isOrphaned() bool {
	return g.history.get().orphan || g.latest != nil && g.history.with(g.latest).orphan
}

func (g *guard) addFinalizer(ctx context.Context) error {
	if g.hasFinalizer() {
		return nil
	}
	if g.stale != nil {
		return g.stale
	}
	err := g.patchFinalizer(ctx, g.finalizer.AddPatch)
	switch {
	case apierrors.IsNotFound(err), apierrors.IsConflict(err):
		return g.markStale()
	case err != nil:
		g.stale = fmt.Errorf("can't add the finalizer %s: %w", g.finalizer, err)
	}
	// The patch holds the UID and resourceVersion, so its success confirms the owner.
	g.confirmed = time.Now()
	return g.stale
}

// annotate sets an annotation of the owner, or with an empty value removes it.
func (g *guard) annotate(ctx context.Context, key, value string) error {
	edit := func(owner client.Object) {
		if value == "" {
			dropKeys(owner, key)
		} else {
			annotate(owner, key, value)
		}
	}
	reply := clone(g.owner.Object)
	edit(reply)
	switch err := g.client.Patch(ctx, reply, client.MergeFromWithOptions(g.owner.Object, client.MergeFromWithOptimisticLock{})); {
	case apierrors.IsNotFound(err), apierrors.IsConflict(err):
		return g.markStale()
	case err != nil:
		return fmt.Errorf("can't write its annotation %s: %w", key, err)
	}
	edit(g.owner.Object)
	g.owner.SetGeneration(reply.GetGeneration()) // a Deployment counts its annotations
	g.owner.SetResourceVersion(reply.GetResourceVersion())
	g.confirmed = time.Now()
	return nil
}

func (g *guard) removeFinalizer(ctx context.Context) error {
	err := g.patchFinalizer(ctx, g.finalizer.RemovePatch)
	if apierrors.IsConflict(err) && g.owner.GetDeletionTimestamp() != nil && g.removeFinalizerFromAnyVersion(ctx) == nil {
		return nil
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("can't remove the finalizer %s: %w", g.finalizer, err)
	}
	return nil
}

// removeFinalizerFromAnyVersion releases an owner whose UID and finalizers are as the caller gave them.
// The caller's copy keeps its resourceVersion, since it lacks what has changed.
func (g *guard) removeFinalizerFromAnyVersion(ctx context.Context) error {
	released := clone(g.owner.Object)
	g.finalizer.Remove(released)
	steps := []map[string]any{
		{"op": "test", "path": "/metadata/uid", "value": g.owner.GetUID()},
		{"op": "test", "path": "/metadata/finalizers", "value": g.owner.GetFinalizers()},
		{"op": "replace", "path": "/metadata/finalizers", "value": append([]string{}, released.GetFinalizers()...)},
	}
	patch, err := json.Marshal(steps)
	if err == nil {
		err = g.client.Patch(ctx, released, client.RawPatch(types.JSONPatchType, patch))
	}
	if err == nil {
		g.finalizer.Remove(g.owner.Object)
	}
	return err
}

func (g *guard) patchFinalizer(ctx context.Context, newPatch func(metav1.Object) (*finalizers.Patch, error)) error {
	patch, err := newPatch(g.owner.Object)
	if patch == nil {
		return err
	}
	// The reply goes into a copy, since the caller may have changed the owner's status in memory.
	reply := clone(g.owner.Object)
	if err := g.client.Patch(ctx, reply, client.RawPatch(patch.Type, patch.Data)); err != nil {
		return err
	}
	g.owner.SetFinalizers(reply.GetFinalizers())
	g.owner.SetResourceVersion(reply.GetResourceVersion())
	return nil
}
