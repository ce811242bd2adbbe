package hashkey

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/internal/mark"
	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/names"
)

// StampInfo describes one stamp on an object.
type StampInfo struct {
	// Key is the key of the Marker that wrote the stamp.
	Key string
	// Owner is the owner that the stamp names, or zero if the stamp can't be read.
	Owner names.ID
	// Verdict is what [Marker.Check] would say for that key and owner: [Ours],
	// [Cloned] or [Damaged]. A stamp of a later release is Damaged.
	Verdict Verdict
}

// Stamps returns the stamps that any Marker has put on obj, sorted by key.
//
// A label without an annotation of the same key is not a stamp, and neither is
// a [Legacy] mark. If obj's metadata is malformed, the result is one entry with
// the verdict [Unknown], so that it is not mistaken for an object without stamps.
// A nil object has no stamps.
func Stamps(obj metav1.Object) []StampInfo {
	if objmeta.IsNil(obj) {
		return nil
	}
	labels, annotations, err := objmeta.Maps(obj)
	if err != nil {
		return []StampInfo{{Verdict: Unknown}}
	}
	var stamps []StampInfo
	for key, text := range annotations {
		// An overwritten stamp is still known by the label beside it.
		if !mark.TypeOf(text).HasLabel() && !mark.IsKey(labels[key]) {
			continue
		}
		info := StampInfo{Key: key, Verdict: Damaged}
		if s, ok := parseStamp(text); ok {
			info.Owner, info.Verdict = s.owner, Cloned
			if s.describes(obj) {
				info.Verdict = Ours
			}
		}
		stamps = append(stamps, info)
	}
	slices.SortFunc(stamps, func(a, b StampInfo) int { return strings.Compare(a.Key, b.Key) })
	return stamps
}
