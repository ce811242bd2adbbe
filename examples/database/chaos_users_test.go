//go:build cluster

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

// This file has what users do. Each act goes by what look saw, and does nothing if that has changed since.

const clonePrefix = "clone-"

func chaosPick[T any](c *chaos, from ...T) T { return from[c.rand.IntN(len(from))] }

func (c *chaos) act() {
	t := chaosPick(c, c.active...)
	place := chaosPick(c, t.places...)
	switch n := c.rand.IntN(100); {
	case n < 3:
		c.killReplica()
	case n < 9:
		c.releaseHolds()
	case n < 17:
		c.deleteUsersObject()
	case n < 21:
		c.takeName(place)
	case n < 24:
		c.losePassword(t)
	case n < 34:
		c.tend()
	case n < 48:
		if child := c.childAt(place); child != nil {
			chaosPick(c, c.deleteChild, c.editChild, c.editChild, c.unmarkChild, c.cloneChild, c.holdChild)(t, child)
		}
	case t.db == nil && n < 56:
		// The next Database of this name would take over what has leaked, so some names are never used again.
		c.active[slices.Index(c.active, t)] = c.addTenant(t.key.namespace)
	case t.db == nil:
		c.createDatabase(t)
	case n < 54:
		c.editPolicy(t)
	case !t.isLive():
	case n < 64:
		c.setFlaw(t, chaosPick(c, "", "", forgetsRetain, failsBuild))
	case n < 86:
		c.editDatabase(t)
	case n < 88:
		c.addHold(c.objects[t.key])
	case n < 90:
		c.orphanWhileDown(t)
	case n < 93:
		c.editPolicy(t) // so late that the operator's cache may lack it
		c.deleteDatabase(t, chaosPick(c, controlplane.Policies...))
	default:
		c.deleteDatabase(t, chaosPick(c, controlplane.Policies...))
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

func (c *chaos) drawSpec() DatabaseSpec {
	spec := newDatabase("", c.rand.Int32N(chaosReplicas+1), chaosPick(c, Retain, Delete), chaosPick(c, Retain, Delete)).Spec
	spec.Image, spec.Migration = chaosPick(c, spec.Image, spec.Image, "registry.example/database:2"), chaosPick(c, nil, nil, []string{"migrate"})
	return spec
}

func (c *chaos) specText(spec DatabaseSpec) string {
	text, err := json.Marshal(spec)
	require.NoError(c.t, err)
	return string(text)
}

func (c *chaos) createDatabase(t *tenant) {
	db := &Database{ObjectMeta: metav1.ObjectMeta{Namespace: t.key.namespace, Name: t.key.name}, Spec: c.drawSpec()}
	controlplane.Create(c.t, admin, db)
	t.deleted = nil
	c.note("create a Database", t.key, c.specText(db.Spec))
}

func (c *chaos) editDatabase(t *tenant) {
	drawn := c.drawSpec()
	if drawn.Replicas < t.db.Spec.Replicas {
		c.counts["edit a Database, and scale it down"]++
	}
	spec := c.specText(drawn)
	patch := fmt.Appendf(nil, `[{"op":"replace","path":"/spec","value":%s}]`, spec)
	require.NoError(c.t, admin.Patch(c.t.Context(), t.key.blank(), client.RawPatch(types.JSONPatchType, patch)))
	c.note("edit a Database", t.key, spec)
}

// editPolicy sets one of the two policies, also of a Database that is being deleted.
func (c *chaos) editPolicy(t *tenant) {
	field, policy := chaosPick(c, "whenScaled", "whenDeleted"), chaosPick(c, Retain, Delete)
	patch := fmt.Appendf(nil, `{"spec":{"storage":{%q:%q}}}`, field, policy)
	if c.succeeded(admin.Patch(c.t.Context(), t.db, client.RawPatch(types.MergePatchType, patch))) {
		c.note("edit a policy", t.key, field, policy)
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
	if c.deleteDatabase(t, metav1.DeletePropagationOrphan); c.ledger.isOrphaned(t.db.UID) {
		c.await("the garbage collector has orphaned the children", func() []string {
			if t.db != nil && slices.Contains(t.db.Finalizers, metav1.FinalizerOrphanDependents) {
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

func (c *chaos) deleteDatabase(t *tenant, policy metav1.DeletionPropagation) {
	children := c.childrenOf(t)
	lacksMarks := func(child *unstructured.Unstructured) bool { return canStray(child) && !hasLabelAndStamp(child) }
	if policy == metav1.DeletePropagationOrphan && slices.ContainsFunc(children, lacksMarks) {
		return // with no ref either, nothing would show whose it was
	}
	if policy == metav1.DeletePropagationOrphan {
		c.ledger.orphan(t.db.UID)
	}
	require.True(c.t, c.delete(c.objects[t.key], policy))
	t.deleted = t.db.DeepCopyObject().(*Database)
	t.deleted.DeletionTimestamp = new(metav1.Now())
	c.note("delete a Database: "+strings.ToLower(string(policy)), t.key)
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
	if child.GroupVersionKind() == chaosPods && c.rand.IntN(2) == 0 {
		path, value = []string{"spec", "replicas"}, c.rand.Int64N(chaosReplicas+1)
	}
	if c.update(child, func(u *unstructured.Unstructured) {
		require.NoError(c.t, unstructured.SetNestedField(u.Object, value, path...))
	}) {
		c.note("edit a child", chaosKeyOf(child), path, value)
	}
}

// unmarkChild removes one mark from a child that has them all, so that the others can repair it.
func (c *chaos) unmarkChild(t *tenant, child *unstructured.Unstructured) {
	if !t.isIntact(child) {
		return
	}
	path := chaosPick(c, []string{"metadata", "ownerReferences"}, []string{"metadata", "labels", markerKey}, []string{"metadata", "annotations", markerKey})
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
	if key.kind == chaosPods { // so that it makes no claims
		require.NoError(c.t, unstructured.SetNestedField(clone.Object, int64(0), "spec", "replicas"))
	}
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

func (c *chaos) holdChild(_ *tenant, child *unstructured.Unstructured) { c.addHold(child) }

func (c *chaos) addHold(u *unstructured.Unstructured) {
	if u.GetDeletionTimestamp() != nil || slices.Contains(u.GetFinalizers(), hold) {
		return
	}
	if c.update(u, func(u *unstructured.Unstructured) { u.SetFinalizers(append(u.GetFinalizers(), hold)) }) {
		c.note("add a finalizer", chaosKeyOf(u))
	}
}

// releaseHolds removes the finalizers that addHold added, and tries again where it lost a race.
func (c *chaos) releaseHolds() {
	isHold := func(finalizer string) bool { return finalizer == hold }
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

func (c *chaos) losePassword(t *tenant) {
	if password := c.objects[t.password]; password != nil && c.backupOf(t) != nil && c.delete(password, metav1.DeletePropagationBackground) {
		c.note("delete a password", t.password)
		delete(c.data, password.GetUID())
	}
}

// backupOf returns the password that t's claims know, if any.
func (c *chaos) backupOf(t *tenant) *unstructured.Unstructured {
	for _, claim := range c.present(t.claims) {
		if backup := c.passwords[claim.GetUID()]; backup != nil {
			return backup.DeepCopy()
		}
	}
	return nil
}

// tend does what the Databases wait for. It goes by their condition, so one that doesn't report a lost password never settles.
func (c *chaos) tend() {
	var pods corev1.PodList
	require.NoError(c.t, admin.List(c.t.Context(), &pods, client.MatchingFields{"status.phase": "Pending"}, client.HasLabels{batchv1.JobNameLabel}))
	for _, pod := range pods.Items {
		if c.succeeded(setPodStatus(c.t.Context(), &pod, podSucceeded)) {
			c.note("finish a migration", pod.Namespace, pod.Name)
		}
	}
	for _, t := range c.tenants {
		if t.wants(t.password) && c.objects[t.password] == nil && t.reason() == "Lost" {
			c.restorePassword(t)
		}
	}
}

func (c *chaos) restorePassword(t *tenant) {
	if backup := c.backupOf(t); backup != nil {
		backup.SetResourceVersion("")
		backup.SetOwnerReferences(nil)
		if c.succeeded(admin.Create(c.t.Context(), backup)) {
			c.note("restore a password", t.password)
		}
		return
	}
	// The password went before a look saw it beside these claims. checkData has judged that.
	for _, claim := range c.present(t.claims) {
		if c.delete(claim, metav1.DeletePropagationBackground) {
			c.note("delete a claim that has no password", chaosKeyOf(claim))
			delete(c.data, claim.GetUID())
		}
	}
}
