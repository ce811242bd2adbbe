//go:build cluster

package main

import (
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file finds what should have gone and has not. An object with a ref to a Database that is gone is the garbage
// collector's to delete, and any other is Sync's. The report names each.

const (
	overlooked    = "overlooked by the garbage collector, and deleted by the test"
	leakedChild   = "leaked by Sync: children, all in Strays"
	leakedData    = "leaked by Sync: data that its policy gave up"
	leakedWitness = "leaked by Sync: witnesses"

	chaosCollector = 20 * time.Second // how long the garbage collector gets for a dead ref
)

func (c *chaos) noteLeftOver(cause, name string) {
	c.leftOver[cause] = append(c.leftOver[cause], name)
	c.log.add(cause, name)
	c.log.print = true
}

func (c *chaos) hasDeadRef(u *unstructured.Unstructured) bool {
	return slices.Contains(c.namespaces, u.GetNamespace()) && u.GetDeletionTimestamp() == nil &&
		slices.ContainsFunc(u.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
			db := c.objects[chaosKey{databaseKind, u.GetNamespace(), ref.Name}]
			return ref.Kind == databaseKind.Kind && (db == nil || db.GetUID() != ref.UID)
		})
}

func (c *chaos) noteDeadRefs() {
	for key, u := range c.objects {
		if c.theirs[key] != nil || !c.hasDeadRef(u) {
			delete(c.deadRefs, u.GetUID())
		} else if c.deadRefs[u.GetUID()].IsZero() {
			c.deadRefs[u.GetUID()] = time.Now()
		}
	}
}

// clearOverlooked returns the objects that the garbage collector still has time for. It counts the others, and deletes
// them as a user would have to, since a new Database waits for their names. If a Database is deleted and created again while
// the collector's watch is down, the collector sees one update, and never deletes the first Database's children.
func (c *chaos) clearOverlooked() (waiting []string) {
	for key, u := range c.objects {
		since, dead := c.deadRefs[u.GetUID()]
		if !dead {
			continue
		}
		waiting = append(waiting, key.String()+" has a ref to a Database that is gone")
		if time.Since(since) > chaosCollector && c.delete(u, metav1.DeletePropagationBackground) {
			c.noteLeftOver(overlooked, key.String())
		}
	}
	return waiting
}

// findLeaks counts what Sync has left behind in a settled cluster.
func (c *chaos) findLeaks(strays sets.Set[types.UID]) {
	c.counts["at the end: orphaned children, all in Strays"] = strays.Intersection(c.orphaned).Len()
	for key, u := range c.objects {
		switch {
		case strays.Has(u.GetUID()) && !c.orphaned.Has(u.GetUID()):
			c.noteLeftOver(leakedChild, key.String())
		case key.kind == chaosRevision && strings.HasPrefix(key.name, "witness-") && len(u.GetOwnerReferences()) == 0 && slices.Contains(c.namespaces, key.namespace):
			c.noteLeftOver(leakedWitness, key.String())
		}
	}
	for _, name := range c.givenUpButLeft() {
		c.noteLeftOver(leakedData, name)
	}
}

// givenUpButLeft returns the data that has outlived a Database whose policy gave it up. That includes what the Database
// inherited, if it was deleted before the operator had a pass for it.
func (c *chaos) givenUpButLeft() (left []string) {
	for _, t := range c.tenants {
		for _, u := range c.dataOf(t) {
			child, err := admin.Scheme().New(u.GroupVersionKind())
			require.NoError(c.t, err)
			require.NoError(c.t, runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, child))
			if t.db == nil && t.deleted != nil && !t.orphans && deleteData(t.deleted, child.(client.Object)) {
				left = append(left, chaosKeyOf(u).String())
			}
		}
	}
	return left
}
