package childrentest

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A story is something that users do to an owner or its children.
type story struct {
	hazard Hazard
	when   string
	needs  []Hazard     // that must pass for the story to show anything new
	setUp  func(*trial) // optional
	shared bool         // starts as settleFull ends, but with a new reconciler, which spares most of the writes
	play   func(*trial) // the trial is settled and checked afterwards
	depth  depth
}

// A depth is how much a story is disturbed.
type depth int

const (
	undisturbed depth = iota
	lagOnce           // by a cache that sees only the user's first write
	everyWrite        // in every way, at every write; the cache also goes back into the setup
	ownWrites         // likewise, but not into the setup: another story has the same setup and the same end
)

const (
	background = metav1.DeletePropagationBackground
	foreground = metav1.DeletePropagationForeground
	orphan     = metav1.DeletePropagationOrphan
)

// stories come after those that they need.
func (h *harness) stories() []story {
	all := slices.Concat(h.editStories(), h.deleteStories(), h.editedDeleteStories(), h.policyStories(), h.returnStories(),
		h.idleStories(), h.secondOwnerStories())
	all = append(all, story{
		hazard: noHazard, when: "the owner is created", depth: everyWrite,
		play: func(t *trial) { t.createOwner(h.full) },
	})
	return slices.Concat(all, h.markStories(h.full.clean().Objects[h.ownerKey]), h.childStories())
}

// settleFull repeats the clean run, so a failure in it is no hazard's.
func (t *trial) settleFull() {
	hazard, when := t.hazard, t.when
	t.hazard, t.when = noHazard, "the owner is created"
	t.createOwner(t.full)
	t.finish()
	t.hazard, t.when = hazard, when
	t.log = []entry{{note: "the owner exists, and the reconciler has settled"}}
}

func (t *trial) settleShrunk() {
	t.settleFull()
	t.editOwner(t.full, t.shrunk)
	t.finish()
}

// windDown edits and then deletes the owner, which is when a reconciler deletes things.
func (t *trial) windDown() {
	t.finish()
	if t.ok() && t.passes(EditedOwner) {
		aside := t.fork(t.hazard, t.when+"; then the owner is changed by Edit")
		aside.editOwner(t.full, t.edited)
		aside.finish()
	}
	if t.passes(UnwantedChild) {
		t.editOwner(t.full, t.shrunk)
		t.finish()
	}
	if t.passes(BackgroundDelete) {
		t.deleteOwner(background)
	}
}

func (h *harness) editStories() []story {
	return []story{{
		hazard: UnwantedChild, when: "the owner is edited by Shrink", setUp: (*trial).settleFull, depth: everyWrite,
		play: func(t *trial) { t.editOwner(h.full, h.shrunk) },
	}, {
		hazard: UnwantedChild, when: "the edit by Shrink is undone", setUp: (*trial).settleShrunk, depth: everyWrite,
		needs: []Hazard{UnwantedChild},
		play:  func(t *trial) { t.editOwner(h.shrunk, h.full) },
	}, {
		hazard: EditedOwner, when: "the owner is changed by Edit", setUp: (*trial).settleFull, depth: everyWrite,
		play: func(t *trial) { t.editOwner(h.full, h.edited) },
	}}
}

func (h *harness) deleteStories() []story {
	deletion := func(hazard Hazard, policy metav1.DeletionPropagation, when string, d depth) story {
		return story{hazard: hazard, when: when, setUp: (*trial).settleFull, depth: d, play: func(t *trial) { t.deleteOwner(policy) }}
	}
	collected := func(s story, d depth) story {
		play := s.play
		s.when, s.depth = s.when+", and the garbage collector finishes first", d
		s.play = func(t *trial) {
			play(t)
			t.collect()
		}
		return s
	}
	inForeground := deletion(ForegroundDelete, foreground, "the owner is deleted in the foreground", ownWrites)
	orphaning := deletion(OrphanDelete, orphan, "the owner is deleted and its children are orphaned", everyWrite)
	return []story{
		deletion(BackgroundDelete, background, "the owner is deleted", everyWrite),
		inForeground, collected(inForeground, undisturbed), orphaning, collected(orphaning, ownWrites),
	}
}

// editedDeleteStories delete an owner whose spec no longer tells all that was made for it.
func (h *harness) editedDeleteStories() (all []story) {
	for _, e := range h.edits() {
		for _, then := range []string{"at once", "when all is settled"} {
			all = append(all, story{
				hazard: BackgroundDelete, when: e.when + ", and deleted " + then, shared: true, needs: []Hazard{e.hazard, BackgroundDelete},
				play: func(t *trial) {
					unedited := t.fork(t.hazard, "the owner is deleted")
					unedited.deleteOwner(background)
					unedited.settle()
					t.editOwner(h.full, e.to)
					if then != "at once" {
						t.finish()
					}
					t.deleteOwner(background)
					t.swept = !slices.ContainsFunc(unedited.children(), func(u *unstructured.Unstructured) bool { return unedited.claims.Has(u.GetUID()) })
				},
			})
		}
	}
	return all
}

// An ownerEdit is Scenario.Shrink or Scenario.Edit. A story that makes it needs its hazard.
type ownerEdit struct {
	hazard Hazard
	when   string
	to     *variant
}

func (h *harness) edits() []ownerEdit {
	return []ownerEdit{{UnwantedChild, "the owner is edited by Shrink", h.shrunk}, {EditedOwner, "the owner is changed by Edit", h.edited}}
}

// returnStories are those in which a new owner takes the place of an old one.
func (h *harness) returnStories() []story {
	// The collector runs only if the owner can't go without it.
	justDeleted := func(t *trial) {
		t.settleFull()
		t.deleteOwner(background)
		if t.now.Objects[h.ownerKey] != nil {
			t.drain()
		}
	}
	later := func(policy metav1.DeletionPropagation) func(*trial) {
		return func(t *trial) {
			t.deleteOwner(policy)
			t.settle()
			t.recreateOwner(h.full)
			t.windDown()
		}
	}
	return []story{{
		hazard: RecreatedOwner, when: "the owner is deleted, and created again at once",
		setUp: justDeleted, depth: everyWrite,
		play: func(t *trial) { t.recreateOwner(h.full) },
	}, {
		hazard: RecreatedOwner, when: "the owner is deleted, and created again at once as Shrink leaves it",
		setUp: justDeleted, needs: []Hazard{UnwantedChild, BackgroundDelete},
		play: func(t *trial) { t.recreateOwner(h.shrunk) },
	}, {
		hazard: RecreatedOwner, when: "the owner is deleted, and created again when all is settled",
		setUp: (*trial).settleFull, play: later(background),
	}, {
		hazard: Restore, when: "the children and then the owner are restored from a backup",
		setUp: (*trial).restoreChildren, play: (*trial).restoreOwner, depth: everyWrite,
	}, {
		hazard: Restore, when: "the children are orphaned, and the owner is created again",
		setUp: (*trial).settleFull, play: later(orphan), needs: []Hazard{OrphanDelete, RecreatedOwner},
	}}
}

func (t *trial) recreateOwner(v *variant) {
	if t.now.Objects[t.ownerKey] != nil {
		t.settle()
	}
	if t.now.Objects[t.ownerKey] != nil {
		t.failed = true // with no fault: an owner that stays terminating is for the delete's own hazard to report
	}
	t.createOwner(v)
}

func (t *trial) restoreChildren() {
	for _, child := range t.full.clean().children {
		u := child.DeepCopy()
		u.SetOwnerReferences(nil)
		if u = t.create(u); t.full.clean().claims.Has(child.GetUID()) {
			t.claims.Insert(u.GetUID())
		}
	}
	t.want, t.log = t.full, nil
	t.note("the children have been restored, with new UIDs and no ownerRefs")
}

func (t *trial) restoreOwner() {
	t.settle()
	t.create(t.full.clean().Objects[t.ownerKey])
}

func (h *harness) idleStories() []story {
	resync := func(t *trial) {
		for _, e := range t.writesOf(t.drain) {
			t.fail(writesIdle, alwaysWrites, e.Key, "")
		}
	}
	restart := func(t *trial) {
		anyway := t.writesOf(t.drain) // these are Resync's to report
		t.restart()
		for _, e := range t.writesOf(t.drain) {
			if !slices.ContainsFunc(anyway, func(a entry) bool { return a.Key == e.Key && a.verb == e.verb }) {
				t.fail(writesIdle, writesFromMemory, e.Key, "")
			}
		}
	}
	edited := []Hazard{UnwantedChild}
	return []story{
		{hazard: Resync, when: "a further pass runs", setUp: (*trial).settleFull, play: resync},
		{hazard: Resync, when: "a further pass runs after Shrink", setUp: (*trial).settleShrunk, play: resync, needs: edited},
		{hazard: Restart, when: "the reconciler restarts", setUp: (*trial).settleFull, play: restart},
		{hazard: Restart, when: "the reconciler restarts after Shrink", setUp: (*trial).settleShrunk, play: restart, needs: edited},
	}
}
