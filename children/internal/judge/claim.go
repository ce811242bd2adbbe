package judge

import (
	"maps"
	"slices"

	"github.com/kinship/kinship/children/internal/claims"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// Claim decides about a claim that has one of a StatefulSet's names, given the wish for that set.
// It reports false if the claim is not the owner's to have.
func (j *Judge) Claim(set claims.Set, claim kinds.Object, w Wish) (Put, bool) {
	have := set.Unref(claim.Object)
	// A restore into another namespace makes a claim a copy.
	isCopy := j.Marker.Check(have, j.ID) == hashkey.Cloned
	mayTake := set.Labelled(have) && (w.Adopt || !isCopy) || w.Adopt && set.Uses(have.GetName()) || j.FormerOn(have, w.Formers) != nil
	put, err := j.Wanted(Wish{ID: claim.ID(), Life: marks.Retained, Adopt: mayTake, Formers: w.Formers}, have)
	put.ClaimOf = set.Name
	return put, err == nil
}

// RemainsOf returns what the claims of a set that has gone show of it.
func (j *Judge) RemainsOf(set names.ID, found []kinds.Object) (remains []claims.Set) {
	for _, obj := range found {
		known := slices.ContainsFunc(remains, func(s claims.Set) bool { return s.Names(obj.GetName()) })
		if known || obj.Kind.GroupKind() != kinds.Claim || obj.GetNamespace() != set.Namespace || j.SetOf(obj.Object) != set.Name || !j.IsChild(obj.Object) {
			continue
		}
		labels := maps.Clone(obj.GetLabels())
		if maps.DeleteFunc(labels, func(key, _ string) bool { return j.IsMarkKey(key) }); len(labels) > 0 {
			remains = append(remains, claims.Like(obj.Object, set.Name, labels))
		}
	}
	return remains
}

// HoldsDataOf reports whether a claim stays, and is or would become a claim of the wanted StatefulSet, in any of its versions.
func (j *Judge) HoldsDataOf(w Wish, versions []claims.Set, claim kinds.Object) bool {
	isSets := func(set claims.Set) bool {
		_, ok := j.Claim(set, claim, j.Lenient(w, claim.Object))
		return ok && set.Names(claim.GetName())
	}
	return !kinds.IsTerminating(claim) && (j.SetOf(claim.Object) == w.ID.Name && j.IsChild(claim.Object) || slices.ContainsFunc(versions, isSets))
}

// GoesBeforeItsClaims reports whether Sync deletes a terminating owner's set, which the garbage collector would take only
// after the owner. While the set exists, it makes a deleted claim again for a pod that is Pending.
func (j *Judge) GoesBeforeItsClaims(set Prune, found []kinds.Object, isGivenUp func(Prune) bool) bool {
	all := j.AllBut(nil, found)
	if set.Fate != Collect || !set.IsSole || kinds.IsTerminating(set) || !j.Asks || slices.ContainsFunc(all, func(p Prune) bool { return p.GoesFirst }) {
		return false
	}
	its := slices.DeleteFunc(all, func(p Prune) bool {
		return p.Kind.GroupKind() != kinds.Claim || j.SetOf(p.Object.Object) != set.GetName()
	})
	return len(its) == 0 || slices.ContainsFunc(its, func(p Prune) bool { return p.Fate == Retain && p.MayBeAsked && isGivenUp(p) })
}

// IsNew reports whether a claim has been made in the owner's lifetime, and not yet taken.
func (j *Judge) IsNew(claim kinds.Object) bool {
	return !j.IsStamped(claim.Object) && !claim.GetCreationTimestamp().Time.Before(j.Object.GetCreationTimestamp().Time)
}
