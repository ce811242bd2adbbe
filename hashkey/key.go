package hashkey

import (
	"github.com/kinship/kinship/internal/digest"
	"github.com/kinship/kinship/internal/mark"
	"github.com/kinship/kinship/names"
)

// Of returns the key of id: a label value that stands for id. A key has 33
// characters: "kinship", then 128 bits of a SHA-256 hash in lower-case base32.
// It is the same in every release.
//
// labels.Inherit recognises the "kinship" prefix and drops the label.
func Of(id names.ID) string {
	return string(appendKey(make([]byte, 0, mark.KeyLen), id))
}

func appendKey(dst []byte, id names.ID) []byte {
	// Any ID that a server would store fits, so the input stays on the stack.
	input := append(make([]byte, 0, 640), digest.Key)
	input = digest.AppendFields(input, id.Group, id.Kind, id.Namespace, id.Name)
	return digest.AppendLong(append(dst, mark.KeyPrefix...), input)
}
