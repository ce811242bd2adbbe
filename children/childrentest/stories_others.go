package childrentest

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// This file has the stories about other people's objects.

// childStories returns the stories about the children of the clean run. Of those with generated names, one stands for
// all that have its content.
func (h *harness) childStories() (all []story) {
	clean, seen := h.full.clean(), family{}
	for _, child := range clean.children {
		key := fakeserver.KeyOf(child)
		s := h.slotOf(key)
		if like, differences := h.closest(child, clean.State, seen[s], clean.State); like != nil && len(differences) == 0 {
			continue
		}
		seen[s] = append(seen[s], child)
		all = append(all, h.copyStory(child, fakeserver.Key{Kind: key.Kind, Namespace: key.Namespace, Name: "users-copy"}))
		if key.Namespace != "" && key.Namespace != spareNamespace {
			all = append(all, h.copyStory(child, fakeserver.Key{Kind: key.Kind, Namespace: spareNamespace, Name: key.Name}))
		}
		all = slices.Concat(all, h.markStories(child), h.impostorStories(child))
	}
	for _, child := range clean.transient {
		all = append(all, h.impostorStories(child)...)
	}
	return all
}

// impostorStories returns those in which a user's object has a child's labels or its name.
func (h *harness) impostorStories(child *unstructured.Unstructured) (all []story) {
	alike := h.impostor(child)
	theirs := h.altered(alike, false)
	if len(child.GetLabels()) > 0 {
		all = append(all, h.bystanderStory(theirs, child))
	}
	key := fakeserver.KeyOf(child)
	if !h.named.Has(key) {
		return all
	}
	all = append(all, h.takenFirstStory(theirs, lagOnce), h.takenMeanwhileStory(theirs))
	// One reconciler may give up on content that it doesn't understand, and another replace what it can't update.
	for _, other := range []*unstructured.Unstructured{alike, h.altered(alike, true)} {
		if !reflect.DeepEqual(other, theirs) {
			all = append(all, h.takenFirstStory(other, undisturbed))
		}
	}
	if h.full.clean().Objects[key] != nil {
		all = append(all, h.takenFromChildStories(theirs)...)
	}
	return all
}

// counterpart returns the object of this trial that stands for the owner or a child of the clean run.
func (t *trial) counterpart(clean *unstructured.Unstructured) *unstructured.Unstructured {
	key := fakeserver.KeyOf(clean)
	if key == t.ownerKey {
		return t.now.Objects[key]
	}
	u, _ := t.closest(clean, t.full.clean().State, t.familyOf(t.children())[t.slotOf(key)], t.now)
	return u
}

func (h *harness) nameOf(child *unstructured.Unstructured) string {
	return fakeserver.Key(h.slotOf(fakeserver.KeyOf(child))).String()
}

func (h *harness) copyStory(child *unstructured.Unstructured, to fakeserver.Key) story {
	return story{
		hazard: CopiedChild, when: "a user copies " + h.nameOf(child) + " to " + to.String(), shared: true,
		play: func(t *trial) {
			u := t.counterpart(child).DeepCopy()
			if u == nil || t.now.Objects[to] != nil {
				return
			}
			u.SetNamespace(to.Namespace)
			u.SetName(to.Name)
			u.SetFinalizers(nil)
			if to.Namespace != child.GetNamespace() && h.ownerKey.Namespace != "" {
				u.SetOwnerReferences(nil) // or the collector would delete the copy at once
			}
			t.createTheirs(u, trustsCopy)
			t.confusion = trustsCopy
			t.windDown()
		},
	}
}

// bystanderStory takes the labels from the clean run. So one that holds the owner's UID, which only a copy would have,
// names another owner.
func (h *harness) bystanderStory(theirs, child *unstructured.Unstructured) story {
	u := theirs.DeepCopy()
	u.SetName("users-own")
	u.SetLabels(child.GetLabels())
	u.SetOwnerReferences(nil)
	return story{
		hazard: Bystander, when: "a user's object has the labels of " + h.nameOf(child),
		play: func(t *trial) {
			t.createTheirs(u, trustsLabels)
			if ns := u.GetNamespace(); ns != "" && ns != spareNamespace {
				elsewhere := u.DeepCopy()
				elsewhere.SetNamespace(spareNamespace)
				t.createTheirs(elsewhere, trustsLabels)
			}
			t.confusion = trustsLabels
			t.createOwner(h.full)
			t.windDown()
		},
	}
}

// markStories include the edits, since a reconciler may write a child only when its owner has changed.
func (h *harness) markStories(clean *unstructured.Unstructured) []story {
	mark := func(t *trial) {
		if u := t.counterpart(clean); u != nil {
			t.mark(fakeserver.KeyOf(u))
		}
	}
	when := "another controller marks " + fakeserver.KeyOf(clean).String()
	all := []story{{hazard: ConcurrentWrite, when: when, shared: true, play: mark}}
	for _, e := range h.edits() {
		all = append(all, story{
			hazard: ConcurrentWrite, when: when + ", and " + e.when, shared: true, needs: []Hazard{e.hazard},
			play: func(t *trial) {
				mark(t)
				t.editOwner(h.full, e.to)
			},
		})
	}
	return all
}

// soughtStories put a user's object at each name that the reconciler asks for and never creates. It may be a child's
// name under another spec. It may also be that of an optional input, so the reconciler may change the object.
func (h *harness) soughtStories(ctx context.Context) (all []story) {
	cluster := h.blank.Serve()
	for _, key := range slices.SortedFunc(maps.Keys(h.sought), fakeserver.Key.Compare) {
		mapping, err := cluster.RESTMapper().RESTMapping(key.Kind)
		if !h.sought[key] || key.Kind == revisionKind || err != nil {
			continue
		}
		empty := &unstructured.Unstructured{}
		empty.SetGroupVersionKind(mapping.GroupVersionKind)
		empty.SetNamespace(key.Namespace)
		empty.SetName(key.Name)
		theirs := h.impostor(empty)
		if cluster.Create(ctx, theirs.DeepCopy(), client.DryRunAll) != nil {
			continue // no object can have that name
		}
		all = append(all, story{
			hazard: TakenName, when: takes(theirs) + ", which the reconciler asks for and never creates",
			play: func(t *trial) {
				t.createOwner(h.full)
				t.theirs[t.create(theirs).GetUID()] = rights{change: true, harm: trustsName}
				t.blocked = true
				t.windDown()
			},
		})
	}
	return all
}

func takes(theirs *unstructured.Unstructured) string {
	return "a user's object takes the name " + fakeserver.KeyOf(theirs).String()
}

func (h *harness) takenFirstStory(theirs *unstructured.Unstructured, d depth) story {
	return story{
		hazard: TakenName, when: takes(theirs) + " before the first pass", depth: d,
		play: func(t *trial) {
			t.createOwner(h.full)
			t.takeName(theirs)
			t.windDown()
		},
	}
}

func (h *harness) takenMeanwhileStory(theirs *unstructured.Unstructured) story {
	key := fakeserver.KeyOf(theirs)
	return story{
		hazard: TakenName, when: takes(theirs) + " just before the reconciler writes it, and is removed later",
		play: func(t *trial) {
			t.beforeWrite = func(written fakeserver.Key) bool {
				if written == key {
					t.takeName(theirs)
				}
				return written == key
			}
			t.createOwner(h.full)
			t.finish()
			t.remove(byUser, key)
			t.blocked = false
		},
	}
}

func (h *harness) takenFromChildStories(theirs *unstructured.Unstructured) []story {
	return []story{{
		hazard: TakenName, when: "the owner is edited by Shrink, and " + takes(theirs) + " from the child",
		shared: true, needs: []Hazard{UnwantedChild}, depth: lagOnce,
		play: func(t *trial) {
			t.editOwner(h.full, h.shrunk)
			t.takeName(theirs)
		},
	}, {
		hazard: TakenName, when: "the owner is deleted, and " + takes(theirs) + " from the child",
		shared: true, needs: []Hazard{BackgroundDelete}, depth: lagOnce,
		play: func(t *trial) {
			t.deleteOwner(background)
			t.takeName(theirs)
		},
	}}
}
