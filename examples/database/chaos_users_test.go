//go:build cluster

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

// This file has what users do. Each act goes by what look saw, and does nothing if that has changed since.

const (
	clonePrefix = "clone-"
	chaosHold   = "example.com/hold" // another controller's finalizer
)

func chaosPick[T any](c *chaos, from ...T) T { return from[c.rand.IntN(len(from))] }

func (c *chaos) act() {
	t := chaosPick(c, c.active...)
	place := chaosPick(c, t.places...)
	switch n := c.rand.IntN(100); {
	case n < 4:
		c.killReplica()
	case n < 8:
		c.releaseHolds()
	case n < 16:
		c.deleteUsersObject()
	case n < 26:
		c.takeName(place)
	case n < 30:
		c.losePassword(t)
	case n < 36:
		c.tendState()
	case n < 60:
		if child := c.childAt(place); child != nil {
			chaosPick(c, c.deleteChild, c.editChild, c.editChild, c.unmarkChild, c.cloneChild, c.holdChild)(t, child)
		}
	case t.cache == nil && n < 70:
		// The next Cache of this name would take over what has leaked, so some names are never used again.
		c.active[slices.Index(c.active, t)] = c.addTenant(t.key.namespace)
	case t.cache == nil:
		c.createCache(t)
	case n < 65:
		c.editPolicy(t)
	case !t.isLive():
	case n < 73:
		c.setFlaw(t, chaosPick(c, "", forgetsRetain, failsBuild))
	case n < 84:
		c.editCache(t)
	case n < 87:
		c.hold(c.objects[t.key])
	case n < 90:
		c.orphanWhileDown(t)
	case n < 93:
		c.editPolicy(t) // so late that the operator's cache may lack it
		c.deleteCache(t, chaosPick(c, controlplane.Policies...))
	default:
		c.deleteCache(t, chaosPick(c, controlplane.Policies...))
	}
}

// succeeded reports whether a user's write did, and allows only the errors of a lost race.
func (c *chaos) succeeded(err error) bool {
	if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		require.NoError(c.t, client.IgnoreNotFound(err))
	}
	return err == nil
}

func (c *chaos) update(u *unstructured.Unstructured, edit func(*unstructured.Unstructured)) bool {
	edited := u.DeepCopy()
	edit(edited)
	patch := client.MergeFromWithOptions(u, client.MergeFromWithOptimisticLock{})
	return c.succeeded(admin.Patch(c.t.Context(), edited, patch))
}

func (c *chaos) delete(u *unstructured.Unstructured, policy metav1.DeletionPropagation) bool {
	return c.succeeded(admin.Delete(c.t.Context(), u, client.Preconditions{UID: new(u.GetUID())}, client.PropagationPolicy(policy)))
}

func (c *chaos) drawSpec(t *tenant) CacheSpec {
	spec := CacheSpec{
		SecretName: "auth", Replicas: chaosPick[int32](c, 0, 1, 2), MaxUnavailable: chaosPick[int32](c, 0, 1, 2),
		Config: map[string]string{"cache.conf": chaosPick(c, "small", "large")},
	}
	for _, namespace := range c.namespaces {
		if c.rand.IntN(4) > 0 {
			spec.CopySecretTo = append(spec.CopySecretTo, namespace)
		}
	}
	c.drawState(t, &spec)
	return spec
}

func (c *chaos) specText(spec CacheSpec) string {
	text, err := json.Marshal(spec)
	require.NoError(c.t, err)
	return string(text)
}

func (c *chaos) createCache(t *tenant) {
	cache := &Cache{ObjectMeta: metav1.ObjectMeta{Namespace: t.key.namespace, Name: t.key.name}, Spec: c.drawSpec(t)}
	controlplane.Create(c.t, admin, cache)
	t.deleted = nil
	c.note("create a Cache", t.key, c.specText(cache.Spec))
}

func (c *chaos) editCache(t *tenant) {
	drawn := c.drawSpec(t)
	if t.cache.Annotations[flawKey] == failsBuild {
		c.unbuilt.Insert(drawn.Image)
	}
	if drawn.Replicas < t.cache.Spec.Replicas {
		c.counts["edit a Cache, and scale it down"]++
	}
	if drawn.Volume == nil && t.cache.Spec.Volume != nil {
		c.counts["edit a Cache, and drop its volume"]++
	}
	spec := c.specText(drawn)
	patch := fmt.Appendf(nil, `[{"op":"replace","path":"/spec","value":%s}]`, spec)
	require.NoError(c.t, admin.Patch(c.t.Context(), t.key.blank(), client.RawPatch(types.JSONPatchType, patch)))
	c.note("edit a Cache", t.key, spec)
}

// editPolicy switches the deletion policy, also of a Cache that is being deleted.
func (c *chaos) editPolicy(t *tenant) {
	if t.cache.Spec.Volume == nil {
		return
	}
	policy := map[string]string{"Retain": "Delete", "Delete": "Retain"}[t.cache.Spec.Volume.DeletionPolicy]
	patch := fmt.Appendf(nil, `{"spec":{"volume":{"deletionPolicy":%q}}}`, policy)
	if c.succeeded(admin.Patch(c.t.Context(), t.cache, client.RawPatch(types.MergePatchType, patch))) {
		c.note("edit the policy", t.key, policy)
		if t.isBeingDeleted() {
			t.deleted = nil // the operator may have finished under the other policy
		}
	}
}

// orphanWhileDown lets the garbage collector finish before any replica can see the delete.
func (c *chaos) orphanWhileDown(t *tenant) {
	if slices.ContainsFunc(c.replicas[:], func(r *replica) bool { return !r.isWorking() }) {
		return
	}
	for _, r := range c.replicas {
		r.kill()
	}
	c.look()
	if c.deleteCache(t, metav1.DeletePropagationOrphan); c.ledger.isOrphaned(t.cache.UID) {
		c.await("the garbage collector has orphaned the children", func() []string {
			if t.cache != nil && slices.Contains(t.cache.Finalizers, metav1.FinalizerOrphanDependents) {
				return []string{t.key.String()}
			}
			return nil
		})
		c.note("orphan while the operator is down", t.key)
	}
	for _, r := range c.replicas {
		r.restart()
	}
}

func (c *chaos) deleteCache(t *tenant, policy metav1.DeletionPropagation) {
	children := c.childrenOf(t)
	lacksMarks := func(child *unstructured.Unstructured) bool { return !hasLabelAndStamp(child) }
	if policy == metav1.DeletePropagationOrphan && slices.ContainsFunc(children, lacksMarks) {
		return // with no ref either, nothing would show whose it was
	}
	if policy == metav1.DeletePropagationOrphan {
		c.ledger.orphan(t.cache.UID)
	}
	require.True(c.t, c.delete(c.objects[t.key], policy))
	t.deleted = t.cache.DeepCopyObject().(*Cache)
	t.deleted.DeletionTimestamp = new(metav1.Now())
	c.note("delete a Cache: "+strings.ToLower(string(policy)), t.key)
	if t.orphans = policy == metav1.DeletePropagationOrphan; t.orphans {
		c.guardOrphans(t)
		return
	}
	for _, place := range t.places {
		delete(c.guarded, place)
	}
}

func (c *chaos) deleteChild(t *tenant, child *unstructured.Unstructured) {
	if t.isBeingDeleted() {
		return // the child may be the only sign of an orphaning delete
	}
	if c.delete(child, chaosPick(c, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground)) {
		c.note("delete a child", chaosKeyOf(child))
		delete(c.guarded, chaosKeyOf(child))
	}
}

func (c *chaos) editChild(_ *tenant, child *unstructured.Unstructured) {
	path, value := []string{"metadata", "labels", "team"}, any(chaosPick(c, "blue", "green"))
	switch child.GroupVersionKind() {
	case chaosConfigMap, chaosSecret:
		path, value = []string{"data", "edited"}, "eWVz"
	case chaosBudget:
		path, value = []string{"spec", "maxUnavailable"}, int64(9)
	}
	if c.update(child, func(u *unstructured.Unstructured) {
		require.NoError(c.t, unstructured.SetNestedField(u.Object, value, path...))
	}) {
		c.note("edit a child", chaosKeyOf(child))
	}
}

// unmarkChild removes one mark from a child that is always wanted and has them all, so that the others can repair it.
func (c *chaos) unmarkChild(t *tenant, child *unstructured.Unstructured) {
	kind := child.GroupVersionKind()
	if kind == chaosSecret || kind == chaosBudget || !t.isIntact(child) {
		return
	}
	path := chaosPick(c, []string{"metadata", "ownerReferences"}, []string{"metadata", "labels", chaosMark}, []string{"metadata", "annotations", chaosMark})
	if c.update(child, func(u *unstructured.Unstructured) { unstructured.RemoveNestedField(u.Object, path...) }) {
		c.note("remove a child's mark", chaosKeyOf(child), path[1])
		delete(c.steady, child.GetUID())
	}
}

// cloneChild copies a child with its marks, under another name or into another namespace.
func (c *chaos) cloneChild(_ *tenant, child *unstructured.Unstructured) {
	key := chaosKeyOf(child)
	clone := child.DeepCopy()
	clone.Object["metadata"] = map[string]any{}
	clone.SetLabels(child.GetLabels())
	clone.SetAnnotations(child.GetAnnotations())
	if key.namespace = chaosPick(c, c.namespaces...); key.namespace == child.GetNamespace() {
		key.name = fmt.Sprint(clonePrefix, c.counts["clone a child"])
		clone.SetOwnerReferences(chaosPick(c, nil, child.GetOwnerReferences()))
	}
	clone.SetNamespace(key.namespace)
	clone.SetName(key.name)
	if c.createUsersObject(clone) {
		c.note("clone a child", chaosKeyOf(child), "to", key)
	}
}

func (c *chaos) takeName(place chaosKey) {
	if c.objects[place] == nil && c.createUsersObject(place.usersObject()) {
		c.note("make an object at a child's name", place)
	}
}

func (c *chaos) createUsersObject(u *unstructured.Unstructured) bool {
	ok := c.succeeded(admin.Create(c.t.Context(), u))
	if ok {
		c.theirs[chaosKeyOf(u)] = u
	}
	return ok
}

func (c *chaos) deleteUsersObject() {
	keys := slices.SortedFunc(maps.Keys(c.theirs), func(a, b chaosKey) int { return strings.Compare(a.String(), b.String()) })
	if len(keys) > 0 {
		c.giveUp(chaosPick(c, keys...))
	}
}

func (c *chaos) giveUp(key chaosKey) {
	c.delete(c.theirs[key], metav1.DeletePropagationBackground)
	delete(c.theirs, key)
	c.note("delete a user's object", key)
}

// deleteBlockers deletes the users' objects that have a child's name. Other clones stay.
func (c *chaos) deleteBlockers() {
	for _, t := range c.tenants {
		for _, place := range t.places {
			if c.theirs[place] != nil {
				c.giveUp(place)
			}
		}
	}
}

func (c *chaos) holdChild(_ *tenant, child *unstructured.Unstructured) { c.hold(child) }

func (c *chaos) hold(u *unstructured.Unstructured) {
	if u.GetDeletionTimestamp() != nil || slices.Contains(u.GetFinalizers(), chaosHold) {
		return
	}
	if c.update(u, func(u *unstructured.Unstructured) { u.SetFinalizers(append(u.GetFinalizers(), chaosHold)) }) {
		c.note("add a finalizer", chaosKeyOf(u))
	}
}

// releaseHolds removes the finalizers that hold added, and tries again where it lost a race.
func (c *chaos) releaseHolds() {
	isHold := func(finalizer string) bool { return finalizer == chaosHold }
	for range 100 {
		c.look()
		done := true
		for key, u := range c.objects {
			if !slices.ContainsFunc(u.GetFinalizers(), isHold) {
				continue
			}
			if c.update(u, func(u *unstructured.Unstructured) { u.SetFinalizers(slices.DeleteFunc(u.GetFinalizers(), isHold)) }) {
				c.note("remove a finalizer", key)
			} else {
				done = false
			}
		}
		if done {
			return
		}
	}
	c.t.Fatal("can't remove a finalizer, since its object keeps changing")
}
