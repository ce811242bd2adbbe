package childrentest

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// This file has the stories with two owners.

func (h *harness) secondOwnerStories() []story {
	namesake, sibling := h.ownerKey, h.ownerKey
	namesake.Namespace, sibling.Name = spareNamespace, siblingName(sibling.Name)
	return slices.Concat(
		h.twinStories(NamesakeOwner, namesake, confusesOwners, "an owner of the same name is created in another namespace"),
		h.twinStories(SiblingOwner, sibling, confusesSiblings, "a second owner, "+sibling.String()+", is created"))
}

// siblingName shortens a long name, which may be at the limit of its kind or of a label.
func siblingName(name string) string {
	if len(name) > 40 {
		return strings.TrimRight(name[:len(name)-1], "-.")
	}
	return name + "-2"
}

// twinStories add an owner at twin, and then edit and delete each of the two while the other's children must stay.
func (h *harness) twinStories(hazard Hazard, twin fakeserver.Key, confusion *cause, when string) []story {
	if h.full.clean().Objects[twin] != nil {
		return nil
	}
	// arrive returns the children that the twin created or joined, but for Jobs that have done their work.
	arrive := func(t *trial) sets.Set[types.UID] {
		before := t.now
		t.owners, t.namesakes = append(t.owners, twin), uidsOf(t.children())
		t.confusion = confusion
		t.create(h.ownerAt(twin))
		t.finish()
		written := sets.New[types.UID]()
		for _, u := range t.children() {
			if u != before.Objects[fakeserver.KeyOf(u)] && !hasSucceeded(u) {
				written.Insert(u.GetUID())
			}
		}
		return written
	}
	comeAndGo := func(t *trial) {
		arrive(t)
		if h.passes(UnwantedChild) {
			t.edit(twin, h.full, h.shrunk)
			t.finish()
		}
		if h.passes(BackgroundDelete) {
			t.delete(twin, background)
			t.settle()
			t.namesakes = nil
		}
	}
	all := []story{{
		hazard: hazard, when: when + ", edited and deleted", setUp: (*trial).settleFull, play: comeAndGo,
	}, {
		hazard: hazard, when: when + ", and the first is edited and deleted", setUp: (*trial).settleFull,
		needs: []Hazard{BackgroundDelete},
		play: func(t *trial) {
			t.namesakes = arrive(t)
			if h.passes(UnwantedChild) {
				t.editOwner(h.full, h.shrunk)
				t.finish()
			}
			t.deleteOwner(background)
			t.finish()
			t.namesakes = nil
			t.delete(twin, background)
		},
	}}
	if h.protected == nil {
		return all
	}
	return append(all, story{
		hazard: hazard, when: "the owner is changed by Protect; then " + when + " without that change, edited and deleted",
		setUp: func(t *trial) {
			t.settleFull()
			t.protect()
			t.finish()
		},
		play: comeAndGo,
	})
}
