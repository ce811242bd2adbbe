package childrentest

import "sigs.k8s.io/controller-runtime/pkg/client"

// This file has the stories in which a user chooses to keep the data.

// policyStories do each thing that would have deleted the data. If the reconciler has had time to settle, the story
// belongs to that thing's own hazard, so that Protect is still tested where LatePolicy is skipped.
func (h *harness) policyStories() (all []story) {
	if h.protected == nil {
		return nil
	}
	deletes := func(t *trial) { t.deleteOwner(background) }
	shrinks := func(t *trial) {
		if both := h.newVariant("Shrink", func(owner client.Object) { h.Protect(owner); h.Shrink(owner) }); both != nil {
			t.edit(h.ownerKey, h.protected, both)
		}
	}
	const protected = "the owner is changed by Protect, and "
	for _, then := range []struct {
		hazard Hazard
		when   string
		act    func(*trial)
		race   pace // the order of events that is worst for the data
	}{
		{BackgroundDelete, "deleted", deletes, collectorFirst},
		{ForegroundDelete, "deleted in the foreground", func(t *trial) { t.deleteOwner(foreground) }, collectorFirst},
		{UnwantedChild, "edited by Shrink", shrinks, afterEachWrite},
	} {
		needs := []Hazard{then.hazard}
		all = append(all, story{
			hazard: then.hazard, when: protected + then.when + " when all is settled", shared: true, needs: needs,
			play: func(t *trial) {
				t.protect()
				t.finish()
				then.act(t)
			},
		})
		for _, pace := range []pace{afterEachPass, then.race} {
			all = append(all, story{
				hazard: LatePolicy, when: protected + "at once " + then.when + string(pace), shared: true, needs: needs,
				play: func(t *trial) {
					t.pace = pace
					t.protect()
					then.act(t)
				},
			})
		}
	}
	// A StatefulSet mends the refs only of claims that have a pod.
	return append(all, story{
		hazard: LatePolicy, when: "the owner is edited by Shrink, later changed by Protect, and deleted when all is settled",
		setUp: (*trial).settleShrunk, needs: []Hazard{UnwantedChild, BackgroundDelete},
		play: func(t *trial) {
			t.protect()
			t.finish()
			deletes(t)
		},
	})
}
