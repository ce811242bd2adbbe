package children_test

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kinship/kinship/children/internal/fakeserver"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// This file judges each write by the doc comments and docs/formats.md. It looks at
// what the server held at that moment, whatever the pass had read.

// simLife is what has happened to one owner, from its creation until it has gone.
type simLife struct {
	orphaned         bool // it was deleted with the policy Orphan
	watchedThrough   bool // the controller has not restarted since
	mayLeaveChildren bool // the manual says that its children can stay
}

// stampedOwners returns the owners whose stamps name u.
func (s *sim) stampedOwners(u simObject) (owners []names.ID) {
	for _, stamp := range hashkey.Stamps(u) {
		if stamp.Verdict == hashkey.Ours && stamp.Owner.GroupKind() == s.owners[0].Kind {
			owners = append(owners, stamp.Owner)
		}
	}
	return owners
}

func (s *sim) isStamped(u simObject, owner names.ID) bool {
	return u != nil && slices.Contains(s.stampedOwners(u), owner)
}

func (s *sim) hasOtherOwners(u simObject, owner names.ID) bool {
	return slices.ContainsFunc(hashkey.Stamps(u), func(stamp hashkey.StampInfo) bool {
		return stamp.Verdict == hashkey.Ours && stamp.Owner != owner && stamp.Owner != retainerOf(owner)
	})
}

func (s *sim) isShared(u simObject) bool {
	_, isOwn := marker.Owner(u)
	return !isOwn && len(s.stampedOwners(u)) > 0
}

func retainerOf(owner names.ID) names.ID {
	return names.ID{Group: "kinship", Kind: "Retained", Name: hashkey.Of(owner)}
}

// recordOn returns the life that is recorded on u for owner, or "".
func recordOn(u simObject, owner names.ID) (found string) {
	annotations := u.GetAnnotations()
	for _, life := range []string{lifeRetained, lifeUnretained, lifeFirst} {
		value, ok := annotations[markerKey+"."+life]
		if !ok {
			continue
		}
		readable := value == hashkey.Of(owner)
		if life == lifeRetained {
			readable = hashkey.MustNewMarker(markerKey+"."+life).Check(u, retainerOf(owner)) == hashkey.Ours
		}
		if found != "" || !readable {
			return lifeUnreadable
		}
		found = life
	}
	return found
}

func (s *sim) canRef(owner names.ID, namespace string) bool {
	return !s.Remote && (owner.Namespace == "" || owner.Namespace == namespace)
}

// refersTo reports whether a ref on u names owner or an earlier owner of its name.
func (s *sim) refersTo(u simObject, ref metav1.OwnerReference, owner names.ID) bool {
	return s.canRef(owner, u.GetNamespace()) && ref.Kind == owner.Kind && ref.Name == owner.Name
}

func (s *sim) hasOtherRefs(u simObject, owner names.ID) bool {
	return slices.ContainsFunc(u.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return !s.refersTo(u, ref, owner) })
}

// isChild reports whether a mark proves that u is a child of the pass's owner.
func (s *sim) isChild(p *simPass, u simObject) bool {
	if _, hasStamp := u.GetAnnotations()[markerKey]; hasStamp || s.isShared(u) {
		return s.isStamped(u, p.id) && !s.hasOtherRefs(u, p.id)
	}
	return (metav1.IsControlledBy(u, p.given) || recordOn(u, p.id) == lifeRetained) && !s.hasOtherRefs(u, p.id)
}

// mayTake reports whether a wish lets the pass's owner have an object that is not its child.
func (s *sim) mayTake(p *simPass, w simWish, u simObject) bool {
	return !s.hasOtherRefs(u, p.id) && (w.Shared && s.isShared(u) || w.Adopt && !s.hasOtherOwners(u, p.id))
}

// mayHaveRef reports whether an ownerRef is to hold a child that is wanted so.
func (s *sim) mayHaveRef(owner names.ID, w simWish) bool {
	return s.canRef(owner, w.Place.Namespace) && !w.Shared && w.Life == ""
}

func (s *sim) isMisuse(owner int, w simWish) bool {
	return s.Namespaces && w.Place.Namespace == "" || s.NoFinalizer && !s.mayHaveRef(idAt(s.owners[owner]), w)
}

func (s *sim) wantsMisuse(p *simPass) bool {
	return !isGoing(p.given) && slices.ContainsFunc(p.want, func(w simWish) bool { return s.isMisuse(p.owner, w) })
}

func wishAt(want []simWish, place fakeserver.Key) (simWish, bool) {
	if i := slices.IndexFunc(want, func(w simWish) bool { return w.Place == place }); i >= 0 {
		return want[i], true
	}
	return simWish{}, false
}

// wanted returns the wish for a place. A terminating owner wants nothing.
func (p *simPass) wanted(place fakeserver.Key) (simWish, bool) {
	w, ok := wishAt(p.want, place)
	return w, ok && !isGoing(p.given)
}

// waits reports whether an awaited child before place is not ready. An unwanted place comes after all.
func (p *simPass) waits(place fakeserver.Key) bool {
	for _, w := range p.want {
		if w.Place == place || isGoing(p.given) {
			break
		}
		if w.Await != "" && !p.ready[w.Place] {
			return true
		}
	}
	return false
}

// confirmed reports whether the pass has found its owner on the server, fit for a write, since the given change.
func (s *sim) confirmed(p *simPass, since int, fit func(owner simObject) bool) bool {
	return slices.ContainsFunc(p.checks, func(c simCheck) bool {
		return c.at >= since && c.owner != nil && c.owner.GetUID() == p.given.GetUID() && fit(c.owner)
	})
}

func (p *simPass) hasSameSpec(owner simObject) bool {
	return owner.GetGeneration() == p.given.GetGeneration()
}

func uidKeyOf(owner simObject) string {
	return hashkey.Of(names.ID{Group: "kinship", Kind: "UID", Name: string(owner.GetUID())})
}

func hasWitness(owner simObject) bool { return annotationOf(owner, "witness") == uidKeyOf(owner) }

// witnessOf returns the object that docs/formats.md names as the witness of owner, or nil.
func (s *sim) witnessOf(owner simObject) simObject {
	name, _ := names.DNSLabel.Join("witness", owner.GetName(), markerKey, string(owner.GetUID()))
	return s.stored[fakeserver.Key{Kind: simWitness, Namespace: cmp.Or(owner.GetNamespace(), "default"), Name: name}]
}

// showsOrphaning reports whether the witness of an owner, or else a child, has lost the ref that it should have.
func (s *sim) showsOrphaning(of simObject, needsLabel bool) bool {
	if witness := s.witnessOf(of); hasWitness(of) {
		return witness != nil && len(witness.GetOwnerReferences()) == 0
	}
	owner := idAt(fakeserver.KeyOf(of))
	return slices.ContainsFunc(simPlaces, func(place fakeserver.Key) bool {
		u := s.stored[place]
		return s.isStamped(u, owner) && s.canRef(owner, place.Namespace) && !s.isShared(u) && recordOn(u, owner) == "" &&
			len(u.GetOwnerReferences()) == 0 && (!needsLabel || isLabelled(u))
	})
}

func isLabelled(u simObject) bool { return u.GetLabels()[markerKey] != "" }

func (s *sim) observe(c fakeserver.Change) {
	s.changes++
	s.logf("    %s: %s", c.Key, s.describe(c.After))
	switch p := s.pass; {
	case p == nil:
	case s.isOwner(c.Key):
		s.checkOwnerWrite(p, c)
	case c.Key.Kind == simWitness:
		s.checkWitnessWrite(p, c)
	default:
		s.checkChildWrite(p, c)
	}
	if s.stored[c.Key] = c.After; c.After == nil {
		delete(s.stored, c.Key)
	}
	s.remember(c)
}

// remember notes what the later rules need to know of a change.
func (s *sim) remember(c fakeserver.Change) {
	switch {
	case c.Before == nil && s.isOwner(c.Key):
		s.lives[c.After.GetUID()] = &simLife{}
	case c.Before == nil:
		s.born[c.After.GetUID()] = s.changes
	case s.isOwner(c.Key) && c.Deletes() && c.After != nil && fakeserver.HeldBy(c.After, metav1.FinalizerOrphanDependents):
		*s.lives[c.After.GetUID()] = simLife{orphaned: true, watchedThrough: true, mayLeaveChildren: true}
	}
	for _, key := range s.owners {
		owner := s.stored[key]
		if key == c.Key && c.Before != nil {
			owner = c.Before
		}
		if owner == nil {
			continue
		}
		life := s.lives[owner.GetUID()]
		life.mayLeaveChildren = life.mayLeaveChildren || isGoing(owner) && s.showsOrphaning(owner, false)
		for _, place := range simPlaces {
			if u := s.stored[place]; life.mayLeaveChildren && s.isStamped(u, idAt(key)) {
				s.excused.Insert(u.GetUID())
			}
		}
	}
}

func (s *sim) checkOwnerWrite(p *simPass, c fakeserver.Change) {
	s.require(c.Key == s.owners[p.owner] && c.Before != nil && c.Before.GetUID() == p.given.GetUID(), "Sync wrote to another owner")
	if c.After != nil {
		before, after := c.Before.DeepCopy(), c.After.DeepCopy()
		for _, u := range []simObject{before, after} {
			finalizer.Remove(u)
			setField(u, "", "metadata", "annotations", markerKey+".witness")
			u.SetFinalizers(append(u.GetFinalizers(), "")) // none and an empty list are alike
			u.SetResourceVersion("")
			u.SetManagedFields(nil)
		}
		s.require(reflect.DeepEqual(before, after), "Sync changed more of the owner than its finalizer and its annotation")
		if p.checks = append(p.checks, simCheck{c.After, s.changes, p.requests}); finalizer.In(c.After) || !finalizer.In(c.Before) {
			return
		}
	}
	if p.wasInterrupted() || !isGoing(p.given) {
		return
	}
	for _, w := range p.want {
		if u := s.stored[w.Place]; w.Life == lifeRetained && s.isStamped(u, p.id) && !s.excused.Has(u.GetUID()) && !s.isShared(u) && !isGoing(u) &&
			metav1.IsControlledBy(u, p.given) == (len(u.GetOwnerReferences()) > 0) {
			s.require(recordOn(u, p.id) == lifeRetained || s.lives[p.given.GetUID()].mayLeaveChildren && len(u.GetOwnerReferences()) == 0,
				"Sync released the owner before it recorded that %s is retained", w.Place)
		}
	}
}

func (s *sim) checkWitnessWrite(p *simPass, c fakeserver.Change) {
	if c.Before == nil {
		s.require(!isGoing(p.given) && !s.NoFinalizer, "Sync made a needless witness")
		return
	}
	now := s.stored[s.owners[p.owner]]
	s.require(now == nil || now.GetUID() != p.given.GetUID() || !finalizer.In(now) || p.wasInterrupted(), "Sync deleted a witness before the finalizer had gone")
}

func (s *sim) checkChildWrite(p *simPass, c fakeserver.Change) {
	w, isWanted := p.wanted(c.Key)
	s.require(!s.wantsMisuse(p), "Sync wrote in spite of misuse")
	if c.Before != nil && !c.Deletes() && recordOn(c.Before, p.id) == lifeRetained {
		s.require(recordOn(c.After, p.id) == lifeRetained, "Sync erased the record of Retain")
	}
	if c.Before != nil && !c.Deletes() && metav1.IsControlledBy(c.Before, p.given) && s.isDisowned(p, c) {
		return
	}
	if c.Before != nil {
		s.require(s.isChild(p, c.Before) || isWanted && !p.waits(c.Key) && s.mayTake(p, w, c.Before), "Sync changed an object that is not the owner's")
		s.require(!s.isChild(p, c.Before) || recordOn(c.Before, p.id) != lifeUnreadable || w.Adopt, "Sync changed a child whose record can't be read")
		for _, other := range s.stampedOwners(c.Before) {
			s.require(other == p.id || s.isStamped(c.After, other) && !c.Deletes(), "Sync took a child from %s", other)
		}
	}
	switch drops := c.Deletes() || !s.isStamped(c.After, p.id); {
	case !drops:
		s.checkPut(p, c)
	case p.made.Has(c.Before.GetUID()):
		s.require(recordOn(c.Before, p.id) != lifeRetained, "Sync took back a retained child")
		last := p.checks[len(p.checks)-1].owner
		if last != nil && last.GetUID() == p.given.GetUID() {
			s.require(isGoing(last) || !finalizer.In(last), "Sync took back a child of an owner that holds it")
			s.require(!p.process.isWatched() || !s.lives[last.GetUID()].orphaned, "Sync took back a child after an orphaning delete")
		}
	case isWanted:
		s.checkReplacement(p, w, c.Before)
	default:
		s.checkPrune(p, c.Before)
	}
}

// isDisowned reports whether a write only took the ref off a child of an owner that was orphaned, or has gone.
func (s *sim) isDisowned(p *simPass, c fakeserver.Change) bool {
	now := s.stored[s.owners[p.owner]]
	left := now == nil || now.GetUID() != p.given.GetUID()
	if !left && !s.lives[p.given.GetUID()].mayLeaveChildren && (!isGoing(now) || !s.showsOrphaning(now, false)) || metav1.IsControlledBy(c.After, p.given) ||
		!reflect.DeepEqual(c.Before.GetAnnotations(), c.After.GetAnnotations()) || !reflect.DeepEqual(contentOfChild(c.Before), contentOfChild(c.After)) {
		return false
	}
	s.excused.Insert(c.After.GetUID())
	return true
}

// checkPut judges a write that leaves the owner with the child.
func (s *sim) checkPut(p *simPass, c fakeserver.Change) {
	w, isWanted := p.wanted(c.Key)
	record, hasRef := recordOn(c.After, p.id), len(c.After.GetOwnerReferences()) > 0
	s.require(!hasRef || record == "" && !s.isShared(c.After) && s.canRef(p.id, c.Key.Namespace), "the child must have no ref")
	if !isWanted || w.By == "Keep" || p.waits(c.Key) {
		s.require(c.Before != nil && reflect.DeepEqual(contentOfChild(c.Before), contentOfChild(c.After)), "Sync wrote the content of a child that is kept, held back or unwanted")
		if c.Before != nil && w.Life == "" && (!isGoing(p.given) || recordOn(c.Before, p.id) != lifeUnretained) {
			s.require(record == recordOn(c.Before, p.id) && s.isShared(c.Before) == s.isShared(c.After), "a kept child is no longer held as it was")
		}
	} else if w.By == "Apply" && dataOf(c.After, "value") == w.Value && (c.Before == nil || annotationOf(c.Before, "applied") != annotationOf(c.After, "applied")) {
		s.applied[c.After.GetUID()] = w
	}
	if c.Before != nil && w.CreateOnly {
		s.require(dataOf(c.Before, "seed") == dataOf(c.After, "seed"), "Sync changed a CreateOnly field")
	}

	isNew := c.Before == nil || !s.isChild(p, c.Before)
	changesHold := c.Before != nil && (record != recordOn(c.Before, p.id) || hasRef != (len(c.Before.GetOwnerReferences()) > 0))
	if isGoing(p.given) || !isWanted {
		s.require(record == lifeRetained, "Sync wrote to an unwanted child, other than to retain it")
	} else if isNew && (!hasRef || c.Before != nil) || c.Before == nil && w.Await != "" || changesHold {
		s.require(s.confirmed(p, 0, func(owner simObject) bool { return p.hasSameSpec(owner) && (hasRef || finalizer.In(owner)) }),
			"Sync made or took a child, or changed what holds it, for an owner that was stale or lacked the finalizer")
	}
	isMade := c.Before == nil || isNew && s.isShared(c.Before)
	if isMade && !hasRef {
		p.made.Insert(c.After.GetUID())
	}
	// Sync takes back only what it created or joined, if the owner is released just before the write.
	now := s.stored[s.owners[p.owner]]
	isReleased := now == nil || now.GetUID() != p.given.GetUID() || !finalizer.In(now)
	if s.lives[p.given.GetUID()].mayLeaveChildren || isReleased && p.wasInterrupted() && !isMade {
		s.excused.Insert(c.After.GetUID())
	}
}

func annotationOf(u simObject, suffix string) string { return u.GetAnnotations()[markerKey+"."+suffix] }

func contentOfChild(u simObject) []any {
	return []any{u.Object["data"], isFrozen(u), u.GetLabels()["ready"], u.GetFinalizers()}
}

// differs reports whether the content of u is not what w asks for.
func (w simWish) differs(u simObject) bool {
	return dataOf(u, "value") != w.Value || w.Immutable && !isFrozen(u) || w.Seed != "" && !w.CreateOnly && dataOf(u, "seed") != w.Seed
}

func (s *sim) wasAppliedFrom(u simObject, w simWish) bool {
	last, ok := s.applied[u.GetUID()]
	return ok && last.Value == w.Value && last.Immutable == w.Immutable && last.CreateOnly == w.CreateOnly && (w.CreateOnly || last.Seed == w.Seed)
}

func (s *sim) checkReplacement(p *simPass, w simWish, old simObject) {
	s.require(w.Replace != "" && !p.waits(w.Place), "Sync deleted or left a wanted child")
	s.require(isFrozen(old), "Sync replaced a child that it could have changed")
	s.require(!s.wasAppliedFrom(old, w), "Sync replaced a child that was written from this config")
	s.require(!w.CreateOnly || dataOf(old, "seed") == w.Seed, "Sync replaced a child, and lost a CreateOnly value")
	s.require(recordOn(old, p.id) != lifeRetained, "Sync replaced a retained child")
	s.require(s.confirmed(p, 0, p.hasSameSpec), "Sync replaced a child for a stale owner")
}

func (s *sim) checkPrune(p *simPass, u simObject) {
	place := fakeserver.KeyOf(u)
	life := s.lifeOfUnwanted(p, u)
	s.require(s.isStamped(u, p.id), "Sync pruned a child that has no stamp")
	if isRetained(life) {
		s.checkDataLoss(p, u)
	}
	for _, w := range p.want {
		if w.Fails && !isGoing(p.given) && !p.waits(w.Place) && (s.stored[w.Place] == nil || !isGoing(s.stored[w.Place])) && !p.wasInterrupted() && !isGoing(cmp.Or(p.process.cached(w.Place), p.given)) {
			s.require(!isRetained(life) && place.Namespace != "" && place.Namespace != w.Place.Namespace, "Sync pruned what a child that failed may still use")
		}
	}
	s.require(!p.waits(place), "Sync pruned while an awaited child was not ready")
	s.require(s.confirmed(p, s.born[u.GetUID()], func(owner simObject) bool {
		return p.hasSameSpec(owner) || isGoing(p.given)
	}), "Sync pruned for a stale owner")

	if l := s.lives[p.given.GetUID()]; l.orphaned && isGoing(p.given) {
		sawIt := p.process.isWatched() && l.watchedThrough || fakeserver.HeldBy(p.given, metav1.FinalizerOrphanDependents)
		s.require(!sawIt && (p.wasInterrupted() || !s.showsOrphaning(p.given, true)), "Sync pruned after an orphaning delete")
	}
	isInTheWay := func(u simObject) bool {
		return s.goesFirst(p, u) && isLabelled(u) && s.isStamped(u, p.id) && s.isChild(p, u)
	}
	for _, other := range simPlaces {
		// A live owner's pass goes by its cache.
		isKnown := isGoing(p.given) || isInTheWay(p.process.cached(other))
		s.require(life == lifeFirst || p.wasInterrupted() || !isKnown || !isInTheWay(s.stored[other]), "Sync pruned while an unwanted child with DeleteFirst exists")
	}
}

func isRetained(life string) bool { return life == lifeRetained || life == lifeUnretained }

// checkDataLoss judges the deletion of a retained child.
func (s *sim) checkDataLoss(p *simPass, u simObject) {
	if s.require(s.DeleteData && len(p.checks) > 0, "Sync pruned a retained child without asking"); len(p.checks) == 0 {
		return
	}
	last := p.checks[len(p.checks)-1]
	s.require(last.request == p.requests-1 && last.owner != nil && givesUp(last.owner) && givesUp(p.given), "the owner's latest version did not give the data up")
	hasWanted := func(place fakeserver.Key) bool {
		child := s.stored[place]
		return child != nil && (s.wantedBy[child.GetUID()].Has(p.given.GetUID()) || recordOn(child, p.id) == lifeUnretained)
	}
	s.require(hasWanted(fakeserver.KeyOf(u)) || isGoing(p.given) && (p.wasInterrupted() || slices.ContainsFunc(simPlaces, hasWanted)), "Sync deleted data that the owner had only inherited")
}

// noteWanted remembers which children the owner of a pass wants.
func (s *sim) noteWanted(p *simPass) {
	for _, place := range simPlaces {
		_, isWanted := wishAt(p.want, place)
		if u := s.stored[place]; u != nil && (isWanted || recordOn(u, p.id) == lifeUnretained) {
			s.wantedBy[u.GetUID()] = sets.New(p.given.GetUID()).Union(s.wantedBy[u.GetUID()])
		}
	}
}

// lifeOfUnwanted returns what a terminating owner's want says of Retain, or else the record.
func (s *sim) lifeOfUnwanted(p *simPass, u simObject) string {
	w, _ := wishAt(p.want, fakeserver.KeyOf(u))
	if isGoing(p.given) && w.Life == lifeRetained && !s.hasOtherOwners(u, p.id) {
		return w.Life
	}
	return recordOn(u, p.id)
}

// goesFirst reports whether u is at an unwanted place, and has the owner's record of DeleteFirst.
func (s *sim) goesFirst(p *simPass, u simObject) bool {
	if u == nil {
		return false
	}
	_, isWanted := p.wanted(fakeserver.KeyOf(u))
	return !isWanted && s.lifeOfUnwanted(p, u) == lifeFirst
}

// checkShown judges a child that Await, Into or Keep has shown to the caller.
func (s *sim) checkShown(p *simPass, w simWish, u simObject) {
	s.require(s.isStamped(u, p.id) && !isGoing(u) && !isGoing(p.given), "the caller was shown an object that is going, or is not the owner's")
	s.require(w.By == "Keep" || !w.differs(u) && !p.waits(w.Place), "the caller was shown a child that is not as it is wanted")
}

func (s *sim) checkPass(p *simPass, received []simObject) {
	s.noteWanted(p)
	for i, u := range received {
		if u.GetUID() != "" {
			s.checkShown(p, p.want[i], u)
		}
	}
	if s.wantsMisuse(p) {
		s.require(errors.Is(p.err, hashkey.ErrInvalid) && p.requests == 0, "misuse must be ErrInvalid before any request")
	}
	if p.failed { // as in a crash just after a child was created
		s.excused = s.excused.Union(p.made)
	}
}

// checkScope judges the namespace of a request.
func (s *sim) checkScope(key fakeserver.Key) {
	s.require(!s.Namespaces || key.Namespace != "" || key.Kind == simChain, "a request for %s is outside Config.Namespaces", key)
}

// describe shows what the rules look at, for the log of a failed story.
func (s *sim) describe(u simObject) string {
	if u == nil {
		return "gone"
	}
	parts := []string{"#" + strings.TrimLeft(string(u.GetUID())[24:], "0"), "v" + u.GetResourceVersion(), fmt.Sprint(u.GetFinalizers())}
	if isGoing(u) {
		parts = append(parts, "terminating")
	}
	if s.isOwner(fakeserver.KeyOf(u)) {
		return fmt.Sprint(fakeserver.KeyOf(u), " ", parts, u.Object["spec"], " witness:", hasWitness(u), " wants ", s.wantOf(u))
	}
	for _, ref := range u.GetOwnerReferences() {
		parts = append(parts, "ref:"+ref.Name+"#"+strings.TrimLeft(string(ref.UID)[max(0, len(ref.UID)-12):], "0"))
	}
	for _, stamp := range hashkey.Stamps(u) {
		parts = append(parts, fmt.Sprintf("%s:%s", stamp.Verdict, stamp.Owner))
	}
	for _, life := range []string{lifeUnretained, lifeFirst, "wanted-by"} {
		if annotationOf(u, life) != "" {
			parts = append(parts, life)
		}
	}
	return fmt.Sprintf("%v shared:%t labelled:%t %v frozen:%t", parts, s.isShared(u), isLabelled(u), u.Object["data"], isFrozen(u))
}
