package judge

import (
	"github.com/kinship/kinship/children/internal/claims"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/hashkey"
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
