//go:build cluster

package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// This file has what must hold during a run, and at its end.

const (
	// A child must be kept once it has been wanted for this long. Before that, a pass that rightly decided to delete
	// it may still be under way.
	chaosSteady   = 2 * time.Second
	chaosIdle     = 3 * time.Second
	chaosPatience = 150 * time.Second // retries back off, and an informer can take a minute to reconnect

	guardedCount = "checked: children that had to be kept"
)

// look reads the cluster, and fails if a user's object has changed or a guarded child is lost.
func (c *chaos) look() {
	c.objects = map[chaosKey]*unstructured.Unstructured{}
	for _, kind := range []schema.GroupVersionKind{databaseKind, chaosService, chaosClaim, chaosSecret, chaosPods, chaosJob, chaosRevision} {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind)
		require.NoError(c.t, admin.List(c.t.Context(), list))
		for _, u := range list.Items {
			c.objects[chaosKeyOf(&u)] = &u
		}
	}
	for _, t := range c.tenants {
		t.db = nil
		if u := c.objects[t.key]; u != nil {
			t.db = &Database{}
			require.NoError(c.t, runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, t.db))
		}
		for _, place := range t.places {
			c.watchOver(t, place)
		}
		if t.orphans && !t.isLive() {
			// Also those that were created while the delete was on its way.
			for _, child := range c.childrenOf(t) {
				c.orphaned.Insert(child.GetUID())
			}
		}
		for _, claim := range c.present(t.claims) {
			c.checkPassword(t, claim)
			if t.wants(chaosKeyOf(claim)) && t.reason() == "Synced" && isRetained(claim) {
				c.usedBy[claim.GetUID()] = t.db.UID
			}
		}
	}
	c.checkData()
	c.noteDeadRefs()
	for key, made := range c.theirs {
		if len(made.GetOwnerReferences()) > 0 {
			continue // the garbage collector may take it; the proxies check that the operator doesn't
		}
		require.NotNil(c.t, c.objects[key], "the user's %s was deleted", key)
		if diff := cmp.Diff(usersPart(made), usersPart(c.objects[key])); diff != "" {
			c.t.Fatalf("the user's %s was changed (-made +now):\n%s", key, diff)
		}
	}
}

// usersPart leaves out what changes when a built-in controller writes the status.
func usersPart(u *unstructured.Unstructured) map[string]any {
	u = u.DeepCopy()
	delete(u.Object, "status")
	u.SetResourceVersion("")
	u.SetManagedFields(nil)
	return u.Object
}

// watchOver guards the child in a place from when it is steady until a user deletes it or stops wanting it. The guard
// lasts through an orphaning delete, and on under the next Database of that name.
func (c *chaos) watchOver(t *tenant, place chaosKey) {
	child := c.childAt(place)
	if t.isLive() && !t.wants(place) {
		delete(c.guarded, place)
	}
	if uid, ok := c.guarded[place]; ok {
		kept := child != nil && child.GetUID() == uid && child.GetDeletionTimestamp() == nil
		require.True(c.t, kept, "%s, a wanted or orphaned child, was deleted", place)
	}
	switch {
	case child == nil:
	case !t.wants(place) || !t.isIntact(child):
		delete(c.steady, child.GetUID())
	case c.steady[child.GetUID()].IsZero():
		c.steady[child.GetUID()] = time.Now()
	case c.isSteady(child) && c.guarded[place] == "":
		c.guarded[place] = child.GetUID()
		c.counts[guardedCount]++
	}
}

func (c *chaos) isSteady(child *unstructured.Unstructured) bool {
	since, ok := c.steady[child.GetUID()]
	return ok && time.Since(since) > chaosSteady
}

// guardOrphans keeps guarding the steady children of a Database that was just deleted with the orphan policy.
func (c *chaos) guardOrphans(t *tenant) {
	for _, child := range c.childrenOf(t) {
		if place := chaosKeyOf(child); !c.isSteady(child) {
			delete(c.guarded, place)
		} else if c.guarded[place] != "" {
			c.counts["checked: orphaned children that had to be kept"]++
		}
	}
}

// await looks until problems returns none.
func (c *chaos) await(what string, problems func() []string) {
	c.log.add("waiting until", what)
	for end := time.Now().Add(chaosPatience); ; time.Sleep(200 * time.Millisecond) {
		c.look()
		left := problems()
		if len(left) == 0 {
			return
		}
		if time.Now().After(end) {
			c.t.Fatalf("gave up waiting until %s:\n%s", what, strings.Join(left, "\n"))
		}
	}
}

// awaitSettled waits until nothing is stuck. It restarts no replica, since that would mend what one has missed.
func (c *chaos) awaitSettled() {
	c.await("every Database has its children", func() (problems []string) {
		c.tend()
		problems = c.clearOverlooked()
		for _, t := range c.tenants {
			problems = append(problems, c.unsettled(t)...)
		}
		return problems
	})
}

func (c *chaos) unsettled(t *tenant) (problems []string) {
	if t.isBeingDeleted() {
		return []string{fmt.Sprint(t.key, " is held by ", t.db.Finalizers, t.db.Status.Conditions)}
	}
	reason := "Synced"
	if slices.ContainsFunc(t.places, func(place chaosKey) bool { return c.theirs[place] != nil }) {
		reason = "Conflict"
	}
	if t.isLive() && t.reason() != reason {
		return []string{fmt.Sprintf("%s should report %s for generation %d, and reports %v", t.key, reason, t.db.Generation, t.db.Status.Conditions)}
	}
	for _, place := range t.allPlaces() {
		problem := ""
		switch child := c.childAt(place); {
		case child != nil && child.GetDeletionTimestamp() != nil:
			problem = fmt.Sprint("is held by ", child.GetFinalizers())
		case !t.isLive(), reason == "Conflict", child == nil && !t.wants(place):
		case child == nil:
			problem = "is missing"
		case !t.isIntact(child):
			problem = "lacks a mark"
		case t.wants(place):
			if image := imageOf(child); image != "" && image != t.db.Spec.Image {
				problem = "is out of date"
			}
		case place.kind != chaosClaim, t.db.Spec.Storage.WhenScaled == Delete && c.usedBy[child.GetUID()] == t.db.UID:
			problem = "is not wanted"
		}
		if problem != "" {
			problems = append(problems, place.String()+" "+problem)
		}
	}
	return problems
}

// imageOf returns "" for an object that is no workload.
func imageOf(u *unstructured.Unstructured) string {
	containers, found, _ := unstructured.NestedSlice(u.Object, "spec", "template", "spec", "containers")
	if !found {
		return ""
	}
	return containers[0].(map[string]any)["image"].(string)
}

// checkIdle waits for the replicas to stop writing, and then checks that new ones write nothing.
func (c *chaos) checkIdle() {
	writes, since := c.writes.Load(), time.Now()
	c.await("the operator is idle", func() []string {
		if now := c.writes.Load(); now != writes {
			writes, since = now, time.Now()
		}
		if time.Since(since) < chaosIdle {
			return []string{"it still writes"}
		}
		return nil
	})
	c.awaitSettled()
	for _, r := range c.replicas {
		r.kill()
	}
	writes = c.writes.Load()
	c.log.add("starting new replicas")
	c.restartReplicas()
	time.Sleep(chaosIdle)
	require.Equal(c.t, writes, c.writes.Load(), "a replica wrote when all was settled")
}

// checkStrays checks that Strays lists exactly the children that have no Database, and returns their UIDs.
func (c *chaos) checkStrays() sets.Set[types.UID] {
	c.look()
	want, uids := sets.New[string](), sets.New[types.UID]()
	for _, t := range c.tenants {
		for _, child := range c.childrenOf(t) {
			if t.db == nil && canStray(child) {
				want.Insert(chaosKeyOf(child).String())
				uids.Insert(child.GetUID())
			}
		}
	}

	r, err := newReconciler(admin, admin, nil)
	require.NoError(c.t, err)
	strays, err := r.children.Strays(c.t.Context())
	require.NoError(c.t, err)
	got := sets.New[string]()
	for _, stray := range strays {
		kind, err := admin.GroupVersionKindFor(stray)
		require.NoError(c.t, err)
		// Other tests may have left strays in their namespaces.
		if namespace := stray.GetNamespace(); slices.Contains(c.namespaces, namespace) {
			got.Insert(chaosKey{kind, namespace, stray.GetName()}.String())
		}
	}
	require.Empty(c.t, cmp.Diff(sets.List(want), sets.List(got)), "-children with no Database +Strays")
	return uids
}

// checkCleanExit deletes the Databases that are left. With no chaos, an orphaning delete must keep every child, and the
// other two must leave none but the data that DeleteData does not give up.
func (c *chaos) checkCleanExit(strays sets.Set[types.UID]) {
	leaked := c.givenUpButLeft()
	policies := []metav1.DeletionPropagation{metav1.DeletePropagationOrphan, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground}
	for i, t := range slices.DeleteFunc(slices.Clone(c.tenants), func(t *tenant) bool { return !t.isLive() }) {
		policy := policies[i%len(policies)]
		if policy == metav1.DeletePropagationOrphan {
			for _, child := range c.childrenOf(t) {
				if canStray(child) {
					strays.Insert(child.GetUID())
				}
			}
		}
		c.deleteDatabase(t, policy)
	}
	c.awaitSettled()
	require.Equal(c.t, leaked, c.givenUpButLeft(), "data that its policy gave up")
	require.Equal(c.t, sets.List(strays), sets.List(c.checkStrays()), "the children that outlive their Databases")
}

// canStray is false for a claim that Sync has yet to take, too.
func canStray(child *unstructured.Unstructured) bool {
	return !isRetained(child) && child.GroupVersionKind() != chaosClaim
}
