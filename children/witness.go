package children

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A witness is an empty object with a ref to the owner. The garbage collector removes that ref in an
// orphaning delete, and only then. So the witness shows such a delete where no child can.

// witness returns the owner's witness, with only its kind and name.
func (c *claimant) witness() *unstructured.Unstructured {
	witness := &unstructured.Unstructured{}
	witness.SetGroupVersionKind(schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "ControllerRevision"})
	witness.SetNamespace(cmp.Or(c.id.Namespace, metav1.NamespaceDefault))
	witness.SetName(c.witnessName())
	return witness
}

// staysWithoutRef reports whether an unwanted child outlasts this pass, and might be deleted by Sync with its owner.
func (p *pass) staysWithoutRef(obj object) bool {
	next := p.judge.judgeUnwanted(obj)
	return (next == retain || next == remove && p.isHeldBack(obj, next)) && p.holdsOwner(obj)
}

// makeWitness gives the owner the finalizer and a witness. A failure is reported, and holds back nothing.
func (p *pass) makeWitness(ctx context.Context) {
	if p.triedWitness || !p.set.hasFinalizer() {
		return
	}
	p.triedWitness = true
	if err := cmp.Or(p.guard.addFinalizer(ctx), p.guard.stale); err != nil || p.judge.hasWitness() {
		p.out.failOwner(err)
		return
	}
	witness := p.judge.witness()
	witness.Object["data"], witness.Object["revision"] = map[string]any{}, int64(0)
	// A workload controller would take a controller ref off a revision that it doesn't know.
	witness.SetOwnerReferences([]metav1.OwnerReference{{
		APIVersion: p.set.ownerKind.GroupVersion().String(), Kind: p.judge.id.Kind, Name: p.judge.id.Name, UID: p.judge.owner.GetUID(),
	}})
	if err := p.guard.client.Create(ctx, witness); client.IgnoreAlreadyExists(err) != nil {
		p.out.failOwner(fmt.Errorf("can't create its witness, without which an orphaning delete can be missed; "+
			"the controller needs create, get and delete on controllerrevisions.apps in the namespace %s: %w", witness.GetNamespace(), err))
		return
	}
	p.out.failOwner(p.guard.annotate(ctx, p.judge.witnessKey, p.judge.uidKey()))
}

// askWitness learns from a terminating owner's witness whether the delete was an orphaning one.
func (p *pass) askWitness(ctx context.Context) error {
	if known := p.guard.deletion; known.orphan || known.witnessed || !p.judge.hasWitness() {
		return nil
	}
	witness := p.judge.witness()
	err := p.guard.live.Get(ctx, client.ObjectKeyFromObject(witness), witness)
	if client.IgnoreNotFound(err) != nil { // a foreground delete takes the witness
		return fmt.Errorf("can't read its witness: %w", err)
	}
	learn := func(d *deletion) {
		d.witnessed, d.orphan = true, d.orphan || err == nil && !hasRefTo(witness, p.judge.owner)
	}
	learn(&p.guard.deletion)
	p.guard.history.update(learn)
	return nil
}

// dropWitness deletes the witness of an owner that has lost the finalizer, unless the garbage collector will.
func (p *pass) dropWitness(ctx context.Context) error {
	ownerLives := p.judge.owner.GetDeletionTimestamp() == nil
	if !p.judge.hasWitness() || !ownerLives && !p.guard.deletion.orphan {
		return nil
	}
	if ownerLives {
		if err := p.guard.annotate(ctx, p.judge.witnessKey, ""); err != nil {
			return err
		}
	}
	if err := p.guard.client.Delete(ctx, p.judge.witness()); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("can't delete its witness, the ControllerRevision %s: %w", p.judge.witnessName(), err)
	}
	return nil
}

func hasRefTo(obj, owner metav1.Object) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() })
}
