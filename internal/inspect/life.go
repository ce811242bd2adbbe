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
	retained                 // it outlives its owner, unless its controller gives it up
	deletedFirst             // its controller deletes it before the owner's other children
	unreadable               // its controller never deletes it
)

const (
	retainedSuffix   = ".retained"
	unretainedSuffix = ".unretained" // stands for the other two at once
	wantedBySuffix   = ".wanted-by"
)

var records = map[string]life{retainedSuffix: retained, unretainedSuffix: retained, ".delete-first": deletedFirst}

// derivedKey returns the key of another mark that goes with a stamp.
func derivedKey(stampKey, suffix string) string {
	cut := strings.IndexByte(stampKey, '/') + 1
	name, _ := names.LabelValue.Fit(stampKey[cut:] + suffix) // if it fails, no Marker has that key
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
		for suffix := range records {
			isRecord[derivedKey(info.Key, suffix)] = true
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
	for suffix, l := range records {
		key := derivedKey(s.Key, suffix)
		value, recorded := o.Annotations[key]
		if !recorded {
			continue
		}
		valid := value == ownerKey
		if suffix == retainedSuffix {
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

// findAsked notes the retained children about which o's controller asks its DeleteData when o is deleted. Those are all
// that have one Marker's stamp, if one of them is noted as wanted by this very owner. Only a Set with that function notes any.
func (o *object) findAsked() {
	var kept []*link
	tookOver := map[string]bool{} // by stamp key
	for _, l := range o.dependents {
		if l.life != retained || len(l.stampKeys) == 0 {
			continue
		}
		key, annotations := l.stampKeys[0], l.dependent.Annotations
		kept = append(kept, l)
		if annotations[derivedKey(key, wantedBySuffix)] == o.uidKey() || annotations[derivedKey(key, unretainedSuffix)] != "" {
			tookOver[key] = true
		}
	}
	for _, l := range kept {
		l.asked = tookOver[l.stampKeys[0]] && len(l.dependent.stamps()) == 1
	}
}
