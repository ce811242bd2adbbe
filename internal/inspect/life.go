package inspect

import (
	"slices"
	"strings"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// life is what package children has recorded beside a stamp about the child's deletion: see docs/formats.md.
type life int

const (
	ordinary     life = iota // there is no record
	retained                 // it outlives its owner
	unretained               // its controller deletes it, and does not wait for it to go
	deletedFirst             // its controller deletes it before the owner's other children
	unreadable               // its controller never deletes it
)

var recordSuffixes = map[life]string{retained: ".retained", unretained: ".unretained", deletedFirst: ".delete-first"}

// recordKey returns the key of the record of l that goes with a stamp.
func recordKey(stampKey string, l life) string {
	cut := strings.IndexByte(stampKey, '/') + 1
	name, _ := names.LabelValue.Fit(stampKey[cut:] + recordSuffixes[l]) // if it fails, no Marker has that key
	return stampKey[:cut] + name
}

// stamp is a stamp, and what is recorded with it.
type stamp struct {
	hashkey.StampInfo
	life life
}

// stamps returns o's stamps. The record of a retained child is written as a second
// stamp, which counts as one of its own only if the first has been removed.
func (o *object) stamps() (stamps []stamp) {
	all, isRecord := hashkey.Stamps(o), map[string]bool{}
	byKey := map[string]hashkey.StampInfo{}
	for _, info := range all {
		byKey[info.Key] = info
		for l := range recordSuffixes {
			isRecord[recordKey(info.Key, l)] = true
		}
	}
	for _, info := range all {
		if !isRecord[info.Key] {
			stamps = append(stamps, stamp{info, o.lifeOf(info, byKey)})
		}
	}
	return stamps
}

func (o *object) lifeOf(s hashkey.StampInfo, stamps map[string]hashkey.StampInfo) life {
	if s.Owner.GroupKind() == retainedKind {
		return retained
	}
	found, ownerKey := ordinary, hashkey.Of(s.Owner)
	for l := range recordSuffixes {
		key := recordKey(s.Key, l)
		value, recorded := o.Annotations[key]
		if !recorded {
			continue
		}
		valid := value == ownerKey
		if l == retained {
			record := stamps[key]
			valid = record.Verdict == hashkey.Ours && record.Owner.GroupKind() == retainedKind && record.Owner.Name == ownerKey
		}
		if !valid || found != ordinary {
			return unreadable
		}
		found = l
	}
	return found
}

// linkWith returns the first of o's links that has the given life, or nil.
func (o *object) linkWith(life life) *link {
	if i := slices.IndexFunc(o.owners, func(l *link) bool { return l.life == life }); i >= 0 {
		return o.owners[i]
	}
	return nil
}
