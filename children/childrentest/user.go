package childrentest

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// This file is what a user does in a trial, and how that changes what is expected.

func (t *trial) create(u *unstructured.Unstructured) *unstructured.Unstructured {
	u = manifest(u)
	t.must(byUser, "create", t.blank.Kinds.KeyFor(u), func() error { return t.cluster.Create(t.ctx, u) })
	return u
}

// createTheirs creates an object that the reconciler must leave alone. harm is why it would not.
func (t *trial) createTheirs(u *unstructured.Unstructured, harm *cause) {
	u = withoutNodePorts(u)
	t.theirs[t.create(u).GetUID()] = rights{collect: len(u.GetOwnerReferences()) > 0, harm: harm}
}

// edit sends a patch, which keeps what the reconciler has put on the owner.
func (t *trial) edit(key fakeserver.Key, from, to *variant) {
	t.must(byUser, "edit", key, func() error {
		data, err := client.MergeFrom(from.owner).Data(to.owner)
		if err != nil {
			return err
		}
		return t.cluster.Patch(t.ctx, t.ownerAt(key), client.RawPatch(types.MergePatchType, data))
	})
}

func (t *trial) delete(key fakeserver.Key, policy metav1.DeletionPropagation) {
	t.must(byUser, "delete --cascade="+strings.ToLower(string(policy)), key, func() error {
		return t.cluster.Delete(t.ctx, t.ownerAt(key), client.PropagationPolicy(policy))
	})
}

// ownerAt returns the owner, or a second one, as a user would create it.
func (h *harness) ownerAt(key fakeserver.Key) *unstructured.Unstructured {
	u := h.full.owner.DeepCopy()
	if key == h.ownerKey {
		return u
	}
	u.SetName(key.Name)
	if key.Namespace == h.ownerKey.Namespace {
		return u
	}
	u.SetNamespace(key.Namespace)
	refs := u.GetOwnerReferences()
	for i, ref := range refs {
		if h.blank.HasUID(ref.UID + copySuffix) {
			refs[i].UID += copySuffix
		}
	}
	u.SetOwnerReferences(refs)
	return u
}

func (t *trial) createOwner(v *variant) {
	if t.orphans == nil {
		t.doomed = uidsOf(t.children()) // an earlier owner's
	}
	t.create(v.owner)
	t.want, t.orphans = v, nil
}

func (t *trial) editOwner(from, to *variant) {
	t.edit(t.ownerKey, from, to)
	t.want = to
	for _, u := range t.children() {
		if t.mayReplace(u) {
			t.doomed.Insert(u.GetUID())
		}
	}
}

// protect makes the edit in Scenario.Protect. No clean run shows what the children should then be, so any may go
// that is not retained.
func (t *trial) protect() {
	t.edit(t.ownerKey, t.full, t.protected)
	t.want, t.chosen = nil, uidsOf(t.now.Sorted())
}

func (t *trial) deleteOwner(policy metav1.DeletionPropagation) {
	if owner := t.now.Objects[t.ownerKey]; owner != nil {
		t.formerOwner = owner.GetUID()
	}
	t.delete(t.ownerKey, policy)
	t.want, t.blocked = nil, false
	if policy == metav1.DeletePropagationOrphan {
		t.orphans = uidsOf(t.children())
	}
}

// takeName puts a user's object at a child's name, in place of whatever is there.
func (t *trial) takeName(theirs *unstructured.Unstructured) {
	t.doomed = uidsOf(t.children()) // they may have refs to the child
	t.remove(byUser, fakeserver.KeyOf(theirs))
	t.createTheirs(theirs, trustsName)
	t.blocked = t.want != nil
	t.inUse = fakeserver.KeyOf(theirs).Kind == statefulSetKind && len(t.claims) > 0
}

// remove gets rid of an object, if it exists, whatever its finalizers.
func (t *trial) remove(who actor, key fakeserver.Key) {
	if u := t.now.Objects[key]; u != nil && len(u.GetFinalizers()) > 0 {
		t.update(who, key, func(u *unstructured.Unstructured) { u.SetFinalizers(nil) })
	}
	if u := t.now.Objects[key]; u != nil {
		t.must(who, "delete", key, func() error {
			return t.cluster.Delete(t.ctx, u, client.PropagationPolicy(metav1.DeletePropagationBackground))
		})
	}
}

func (t *trial) update(who actor, key fakeserver.Key, mutate func(*unstructured.Unstructured)) {
	u := t.now.Objects[key].DeepCopy()
	mutate(u)
	t.must(who, "update", key, func() error { return t.cluster.Update(t.ctx, u, client.FieldOwner(who)) })
}
