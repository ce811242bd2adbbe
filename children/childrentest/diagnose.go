package childrentest

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// This file finds the cause of a problem from what happened in the trial.

// unlessOvertaken returns usual, unless the reconciler could not have seen the object as it was when written.
func (t *trial) unlessOvertaken(usual *cause) *cause {
	if t.raced || t.misled() {
		return writesBlindly
	}
	return usual
}

// unlessConfused returns usual, unless the trial holds a lookalike. The same steps have passed without it.
func (t *trial) unlessConfused(usual *cause) *cause { return cmp.Or(t.confusion, usual) }

func (t *trial) whyDeleted(m moment) *cause {
	switch {
	case t.confusion != nil:
		return t.confusion
	case t.byRetentionPolicy(m):
		return leavesToPolicy
	case m.stale:
		return deletesWhenStale
	case m.actor == byCollector:
		return wrongRef
	case t.hazard == RefusedWrite:
		return deletesOnRefusal
	case t.interrupted:
		return undoesWrite
	case t.history[t.birth(m.Before)].actor == byUser:
		return deletesRestored
	}
	return deletesWanted
}

func whyNotOrphaned(m moment) *cause {
	if m.stale {
		return deletesWhenStale
	}
	return deletesOrphans
}

func (t *trial) whyNotRetained(m moment) *cause {
	switch {
	case t.chosen != nil && t.namesakes == nil:
		return usesOldPolicy
	case t.byRetentionPolicy(m):
		return leavesToPolicy
	case m.actor == byCollector:
		return retainsWithRef
	case t.namesakes.Has(m.Before.GetUID()):
		return t.confusion
	}
	return deletesRetained
}

// whyLeaked is about a slot that has these children, and should have only the given number.
func (t *trial) whyLeaked(children []*unstructured.Unstructured, wanted int) *cause {
	birth := t.birth(children[wanted])
	born := t.history[birth]
	byUserToOwner := func(m moment) bool { return m.actor == byUser && m.Key == t.ownerKey }
	deleted := t.last(func(m moment) bool { return byUserToOwner(m) && m.Deletes() })
	released := t.last(func(m moment) bool {
		removesFinalizer := m.Before != nil && (m.After == nil || len(m.After.GetFinalizers()) < len(m.Before.GetFinalizers()))
		return m.actor == byReconciler && m.Key == t.ownerKey && removesFinalizer
	})
	edited := t.last(byUserToOwner)
	newer := slices.DeleteFunc(slices.Clone(children), func(u *unstructured.Unstructured) bool { return t.birth(u) < edited })
	switch {
	case born.actor == byReconciler && t.ownerless(born):
		return createsForGone
	case birth > deleted && wanted > 0 && (born.stale || len(newer) > wanted):
		return duplicates
	case birth > deleted:
		return neverPrunes
	case released < deleted:
		return holdsNothing
	case t.history[released].stale:
		return releasesWhenStale
	}
	return releasesEarly
}

func whyDiffers(d difference) *cause {
	if isAboutRefs(d) {
		return losesRef
	}
	return neverUpdates
}

func (t *trial) whyFailing() *cause {
	lacksRef := func(u *unstructured.Unstructured) bool {
		return slices.ContainsFunc(t.mismatch(u, t.want), isAboutRefs)
	}
	switch {
	case t.hazard == noHazard:
		return lacksSetUp
	case t.want != nil && slices.ContainsFunc(t.children(), lacksRef):
		return t.unlessConfused(losesRef)
	}
	return t.unlessConfused(neverRecovers)
}
