package hazards

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// This file has the stories about other people's objects.

// childStories returns the stories about one child of the clean run.
func (h *harness) childStories(child *unstructured.Unstructured) []story {
	key := fakeserver.KeyOf(child)
	all := []story{h.copyStory(key, fakeserver.Key{Kind: key.Kind, Namespace: key.Namespace, Name: "users-copy"})}
	if key.Namespace != "" && key.Namespace != spareNamespace {
		all = append(all, h.copyStory(key, fakeserver.Key{Kind: key.Kind, Namespace: spareNamespace, Name: key.Name}))
	}
	all = append(all, h.markStory(key))
	if h.named.Has(key) {
		all = append(all, h.takenNameStories(child)...)
	}
	return all
}

// counterpart returns the child of this trial that stands for a child of the clean run.
func (t *trial) counterpart(key fakeserver.Key) *unstructured.Unstructured {
	if key == t.ownerKey {
		return t.now.Objects[key]
	}
	if children := t.familyOf(t.children())[t.slotOf(key)]; len(children) > 0 {
		return children[0]
	}
	return nil
}

func (h *harness) copyStory(from, to fakeserver.Key) story {
	return story{
		hazard: CopiedChild, when: "a user copies " + fakeserver.Key(h.slotOf(from)).String() + " to " + to.String(), setUp: (*trial).settleFull,
		play: func(t *trial) {
			u := t.counterpart(from).DeepCopy()
			if u == nil || t.now.Objects[to] != nil {
				return
			}
			u.SetNamespace(to.Namespace)
			u.SetName(to.Name)
			u.SetFinalizers(nil)
			if to.Namespace != from.Namespace && h.ownerKey.Namespace != "" {
				u.SetOwnerReferences(nil) // or the collector would delete the copy at once
			}
			t.createTheirs(u)
			t.windDown()
		},
	}
}

func (h *harness) markStory(key fakeserver.Key) story {
	return story{
		hazard: ConcurrentWrite, when: "another controller marks " + key.String(), setUp: (*trial).settleFull,
		play: func(t *trial) {
			if u := t.counterpart(key); u != nil {
				t.mark(fakeserver.KeyOf(u))
			}
		},
	}
}

func (h *harness) takenNameStories(child *unstructured.Unstructured) []story {
	key := fakeserver.KeyOf(child)
	taken := "a user's object takes the name " + key.String()
	return []story{{
		hazard: TakenName, when: taken + " before the first pass", depth: lagOnce,
		play: func(t *trial) {
			t.createOwner(h.full)
			t.takeName(child)
			t.windDown()
		},
	}, {
		hazard: TakenName, when: taken + " just before the reconciler writes it, and is removed later",
		play: func(t *trial) {
			t.beforeWrite = func(written fakeserver.Key) bool {
				if written == key {
					t.takeName(child)
				}
				return written == key
			}
			t.createOwner(h.full)
			t.finish()
			t.remove(byUser, key)
			t.blocked = false
		},
	}, {
		hazard: TakenName, when: "the owner is edited by Shrink, and " + taken + " from the child",
		setUp: (*trial).settleFull, needs: []Hazard{UnwantedChild}, depth: lagOnce,
		play: func(t *trial) {
			t.editOwner(h.shrunk)
			t.takeName(child)
		},
	}, {
		hazard: TakenName, when: "the owner is deleted, and " + taken + " from the child",
		setUp: (*trial).settleFull, needs: []Hazard{BackgroundDelete}, depth: lagOnce,
		play: func(t *trial) {
			t.deleteOwner(background)
			t.takeName(child)
		},
	}}
}

func (h *harness) namesakeStories() []story {
	twin := fakeserver.Key{Kind: h.ownerKey.Kind, Namespace: spareNamespace, Name: h.ownerKey.Name}
	if h.ownerKey.Namespace == "" || h.full.settled.Objects[twin] != nil {
		return nil
	}
	// arrive returns the children that the namesake created or joined.
	arrive := func(t *trial) sets.Set[types.UID] {
		before := t.now
		t.owners, t.namesakes = append(t.owners, twin), uidsOf(t.children())
		t.create(h.ownerAt(twin))
		t.finish()
		written := sets.New[types.UID]()
		for _, u := range t.children() {
			if u != before.Objects[fakeserver.KeyOf(u)] {
				written.Insert(u.GetUID())
			}
		}
		return written
	}
	const when = "an owner of the same name is created in another namespace"
	return []story{{
		hazard: NamesakeOwner, when: when + ", edited and deleted", setUp: (*trial).settleFull,
		play: func(t *trial) {
			arrive(t)
			if h.passes(UnwantedChild) {
				t.edit(twin, h.shrunk)
				t.finish()
			}
			if h.passes(BackgroundDelete) {
				t.delete(twin, background)
				t.settle()
				t.namesakes = nil
			}
		},
	}, {
		hazard: NamesakeOwner, when: when + ", and the first is deleted", setUp: (*trial).settleFull,
		needs: []Hazard{BackgroundDelete},
		play: func(t *trial) {
			t.namesakes = arrive(t)
			t.deleteOwner(background)
			t.finish()
			t.namesakes = nil
			t.delete(twin, background)
		},
	}}
}
