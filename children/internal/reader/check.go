package reader

import (
	"crypto/sha256"

	"github.com/kinship/kinship/children/internal/fields"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/names"
)

// Checks spares an owner's next pass the comparison of its Apply children with
// their configs, and applies that would change nothing. Once stored, it is never written to.
type Checks map[names.ID]Check

// Check is what is known about one Apply child.
type Check struct {
	Revision // the last one that needed no apply
	// How the server's reply to the last apply differed from the config, with and
	// without its managedFields. Another apply would not mend that.
	Rewritten, RewrittenIfStripped fields.Drift
}

// Revision is one version of a child, and the config that it was compared with.
type Revision struct {
	ResourceVersion string
	Config          [sha256.Size]byte
	Marking         marks.Marking
}

// CheckReply notes how the server's reply to an apply differs from the config, as a cache will show it.
func CheckReply(revision Revision, reply kinds.Object, config fields.Marked) Check {
	check := Check{Revision: revision}
	// An error here costs only another apply.
	if cached, err := kinds.Convert(kinds.Clone(reply.Object), reply.Kind.Example); err == nil {
		check.Rewritten = config.DriftOf(cached)
		cached.SetManagedFields(nil)
		check.RewrittenIfStripped = config.DriftOf(cached)
	}
	return check
}
