package children_test

import (
	"slices"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/fakeserver"
	"github.com/kinship/kinship/names"
)

// This file judges what is left when the controller has nothing more to do.

// syncTwice checks that one call does all that can be done. A child that it deleted may linger, and need
// the finalizer. If that child had DeleteFirst, its siblings get their refs back once it has gone.
func (s *sim) syncTwice(owner int) {
	s.catchUp("")
	first := s.sync(owner, simInterruption{})
	if first == nil || first.err != nil || len(first.report.Pending) > 0 {
		return
	}
	s.catchUp("")
	second := s.sync(owner, simInterruption{})
	s.require(second == nil || second.writes == 0 || (len(second.report.Pending) > 0 || hasWitness(second.given)) && len(first.report.Deleted) > 0, "a second Sync wrote")
}

// settle runs passes until nothing changes. Under Watch, only an event or an error brings a pass.
func (s *sim) settle() {
	const maxRounds = 20
	for range maxRounds {
		before, q := s.changes, s.process.queue
		s.collect()
		for owner, key := range s.owners {
			s.catchUp("")
			if request := client.ObjectKeyFromObject(objectAt(key)); !s.Watch || q.now.Has(request) || q.later.Has(request) {
				s.sync(owner, simInterruption{})
			}
		}
		if s.changes == before && (!s.Watch || q.now.Len() == 0) {
			return
		}
	}
	s.require(false, "the controller does not settle")
}

func (s *sim) settleAndCheck() {
	s.settle()
	before := s.changes
	for owner := range s.owners {
		p := s.sync(owner, simInterruption{})
		if p == nil || s.wantsMisuse(p) {
			continue
		}
		s.require(s.changes == before && (p.err != nil || p.writes == 0), "a second Sync wrote")
		if isGoing(p.given) {
			s.checkHeldOwner(p)
			continue
		}
		s.require(p.err != nil || len(p.report.Suspect) > 0 || p.requests == 0, "an idle pass sent a request")
		blocked := slices.DeleteFunc(slices.Clone(p.want), func(w simWish) bool { return s.checkWanted(p, w) })
		s.require(p.err == nil || len(blocked) > 0, "Sync failed, though nothing is in the way")
		s.checkUnwanted(p, blocked)
		s.checkSignOfOrphaning(p)
	}
	s.checkLeaks()
	s.checkStrays()
}

// checkWanted checks that a child is as it is wanted. It returns false if the manual gives a reason why it need not be.
func (s *sim) checkWanted(p *simPass, w simWish) (isFree bool) {
	u, stays := s.stored[w.Place], w.By == "Keep" || p.waits(w.Place)
	if u == nil {
		s.require(stays || w.Fails, "%s does not exist", w.Place)
		return stays
	}
	record := recordOn(u, p.id)
	switch isChild := s.isChild(p, u); {
	case !isChild && (stays || !s.mayTake(p, w, u)), isGoing(u), record == lifeUnreadable:
		return false
	case s.hasOtherOwners(u, p.id) && (w.Life != "" || !w.Shared && !stays), s.NoFinalizer && record != "":
		return false
	case record == lifeRetained && (w.Shared && !stays || w.Life == lifeFirst), w.Fails && !stays:
		return false
	case !stays && isFrozen(u) && p.err != nil && !slices.Contains(p.report.Pending, idAt(w.Place)) && s.isStuck(w, u):
		s.require(w.Life == "" || record == w.Life, "%s lacks its record, which must not wait for its content", w.Place)
		return false
	case stays && w.Life == "":
		w.Life, w.Shared = record, s.isShared(u)
	case stays:
		w.Shared = false
	}
	if record == lifeRetained {
		w.Life = record
	}
	hasRef := s.mayHaveRef(p.id, w) && !s.keepsOrder(p)
	s.require(stays || !w.differs(u), "%s has other content than is wanted", w.Place)
	s.require(s.isStamped(u, p.id) && isLabelled(u) && record == w.Life && s.isShared(u) == w.Shared, "%s has the wrong marks", w.Place)
	s.require(metav1.IsControlledBy(u, p.given) == hasRef, "%s must have a ref exactly if one may hold it", w.Place)
	s.require(hasRef || finalizer.In(p.given), "the owner of %s lacks the finalizer", w.Place)
	return true
}

// keepsOrder reports whether the owner has a child with DeleteFirst, so that no child may have a ref.
func (s *sim) keepsOrder(p *simPass) bool {
	return hasWitness(p.given) && slices.ContainsFunc(simPlaces, func(place fakeserver.Key) bool {
		u := s.stored[place]
		w, isWanted := p.wanted(place)
		isRecorded := u != nil && recordOn(u, p.id) == lifeFirst
		if isWanted {
			return w.Life == lifeFirst && (w.By != "Keep" || s.isStamped(u, p.id)) || w.By == "Keep" && w.Life == "" && isRecorded
		}
		return isRecorded && s.isStamped(u, p.id) && !s.hasOtherRefs(u, p.id) && (p.process.isWatched() || isLabelled(u))
	})
}

// checkSignOfOrphaning checks that an orphaning delete would leave a sign, if Sync would otherwise delete a child.
func (s *sim) checkSignOfOrphaning(p *simPass) {
	hasRef, mayDelete := false, false
	for _, place := range simPlaces {
		if u := s.stored[place]; s.isStamped(u, p.id) && !isGoing(u) && !s.excused.Has(u.GetUID()) && (!s.Namespaces || place.Namespace != "") {
			isNoted := annotationOf(u, "wanted-by") == uidKeyOf(p.given)
			mayDelete = mayDelete || len(u.GetOwnerReferences()) == 0 && (!isRetained(recordOn(u, p.id)) || s.DeleteData && isNoted)
		}
		hasRef = hasRef || s.stored[place] != nil && metav1.IsControlledBy(s.stored[place], p.given)
	}
	s.require(!mayDelete || hasRef || !finalizer.In(p.given) || hasWitness(p.given) && s.witnessOf(p.given) != nil, "an orphaning delete would leave no sign")
	s.require(finalizer.In(p.given) || !hasWitness(p.given) || p.err != nil || len(p.report.Pending) > 0, "the owner has a witness that it does not need")
}

// isStuck reports whether an immutable child may be neither changed nor replaced.
func (s *sim) isStuck(w simWish, u simObject) bool {
	return w.Replace == "" || annotationOf(u, lifeRetained) != "" || s.wasAppliedFrom(u, w) || w.CreateOnly && dataOf(u, "seed") != w.Seed || s.excused.Has(u.GetUID())
}

// checkUnwanted checks that a live owner has no unwanted child, and no finalizer, without a reason.
func (s *sim) checkUnwanted(p *simPass, blocked []simWish) {
	waitsForFirst := slices.ContainsFunc(simPlaces, func(place fakeserver.Key) bool { return s.goesFirst(p, s.stored[place]) })
	mayHold := len(blocked) > 0 || len(p.report.Suspect) > 0 || len(p.report.Pending) > 0
	for _, place := range simPlaces {
		u := s.stored[place]
		if w, isWanted := p.wanted(place); isWanted {
			mayHold = mayHold || !s.mayHaveRef(p.id, w) || s.isStamped(u, p.id) && !metav1.IsControlledBy(u, p.given)
			continue
		}
		if !s.isStamped(u, p.id) || !p.process.isWatched() && !isLabelled(u) || s.Namespaces && place.Namespace == "" {
			continue
		}
		heldBack := p.waits(place) || waitsForFirst || slices.ContainsFunc(blocked, func(w simWish) bool {
			return w.Place.Namespace == place.Namespace || place.Namespace == "" || isRetained(recordOn(u, p.id))
		})
		switch id, record := idAt(place), recordOn(u, p.id); {
		case isGoing(u):
		case s.hasOtherRefs(u, p.id), record == lifeUnreadable:
			s.require(slices.Contains(p.report.Suspect, id), "%s is not reported as Suspect", place)
		case isRetained(record):
			mayBeAsked := s.DeleteData && (record == lifeUnretained || annotationOf(u, "wanted-by") == uidKeyOf(p.given))
			s.require(!mayBeAsked || finalizer.In(p.given), "DeleteData will not be asked about %s", place)
			if mayHold = mayHold || mayBeAsked; mayBeAsked && givesUp(p.given) {
				s.require(heldBack && slices.Contains(p.report.Pending, id), "%s was given up, and was not deleted", place)
			} else {
				s.require(slices.Contains(p.report.Retained, id), "%s is not reported as Retained", place)
			}
		default:
			s.require(heldBack && slices.Contains(p.report.Pending, id), "%s is unwanted, and was not pruned", place)
		}
	}
	s.require(mayHold || !finalizer.In(p.given), "the owner has a finalizer that it does not need")
}

// checkHeldOwner checks that a terminating owner has a reason to stay.
func (s *sim) checkHeldOwner(p *simPass) {
	s.require(p.err == nil, "the cleanup failed")
	s.require(!finalizer.In(p.given) || slices.ContainsFunc(simPlaces, func(place fakeserver.Key) bool {
		u := s.stored[place]
		if u == nil {
			return false
		}
		life := s.lifeOfUnwanted(p, u)
		return slices.Contains(u.GetFinalizers(), usersHold) && isGoing(u) && life != lifeRetained && life != lifeUnretained ||
			s.excused.Has(u.GetUID()) && slices.Contains(p.report.Suspect, idAt(place))
	}), "the owner is held, and no child is in the way")
}

func (s *sim) exists(owner names.ID) bool {
	return s.stored[fakeserver.Key{Kind: owner.GroupKind(), Namespace: owner.Namespace, Name: owner.Name}] != nil
}

// checkLeaks checks that each child of an owner that has gone is the collector's, or is left on purpose.
func (s *sim) checkLeaks() {
	for _, place := range simPlaces {
		if u := s.stored[place]; u != nil && !isGoing(u) && len(u.GetOwnerReferences()) == 0 && !s.excused.Has(u.GetUID()) {
			for _, owner := range s.stampedOwners(u) {
				s.require(s.exists(owner) || isRetained(recordOn(u, owner)), "%s has leaked from %s", place, owner)
			}
		}
	}
}

// checkStrays checks that Strays lists what has been left, except for retained children.
func (s *sim) checkStrays() {
	var want, got []fakeserver.Key
	for _, place := range simPlaces {
		u := s.stored[place]
		if u == nil {
			continue
		}
		owners := s.stampedOwners(u)
		if len(owners) > 0 && !slices.ContainsFunc(owners, s.exists) && isLabelled(u) &&
			!isRetained(recordOn(u, owners[0])) && !s.hasOtherController(u, owners[0]) && recordOn(u, owners[0]) != lifeUnreadable {
			want = append(want, place)
		}
	}
	strays, err := s.process.set.Strays(s.ctx)
	require.NoError(s.t, err)
	for _, stray := range strays {
		got = append(got, s.keyOf(stray))
	}
	slices.SortFunc(want, fakeserver.Key.Compare)
	s.require(slices.Equal(want, got), "Strays lists %v, and not %v", got, want)
}

func (s *sim) hasOtherController(u simObject, owner names.ID) bool {
	ref := metav1.GetControllerOf(u)
	return ref != nil && !s.refersTo(u, *ref, owner)
}
