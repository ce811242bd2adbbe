// Package mark recognises the label and annotation values that kinship stores on
// objects, so that packages hashkey and labels leave each other's values alone.
// These values are stored in clusters and must never change: see docs/formats.md.
package mark

import (
	"strings"

	"github.com/kinship/kinship/internal/digest"
)

const (
	reserved = "kinship:v"
	current  = reserved + "1:"

	// StampPrefix starts a Marker's annotation.
	StampPrefix = current + "stamp "
	// RecordPrefix starts a Tracker's annotation.
	RecordPrefix = current + "record "
	// KeyPrefix starts the value of a Marker's label. It lets code that sees
	// only labels tell one from a user's.
	KeyPrefix = "kinship"
	// KeyLen is the length of that value.
	KeyLen = len(KeyPrefix) + digest.LongLen
)

// Type says what an annotation's value is.
type Type uint8

// The types of value.
const (
	None    Type = iota // an ordinary value, without the reserved prefix
	Stamp               // starts like a stamp; the rest may be unreadable
	Record              // starts like a record; the rest may be unreadable
	Garbled             // of the current version, but neither a stamp nor a record
	Newer               // of a version that this release doesn't know
)

// TypeOf classifies an annotation's value by its prefix.
func TypeOf(value string) Type {
	rest, ok := strings.CutPrefix(value, reserved)
	switch {
	case !ok || rest == "" || rest[0] < '0' || rest[0] > '9':
		return None
	case strings.HasPrefix(value, StampPrefix):
		return Stamp
	case strings.HasPrefix(value, RecordPrefix):
		return Record
	case strings.HasPrefix(value, current):
		return Garbled
	}
	return Newer
}

// HasLabel reports whether an annotation of this type may have a label of the
// same key that goes with it, as a stamp does.
func (t Type) HasLabel() bool { return t != None && t != Record }

// IsKey reports whether value has the shape of an owner's key.
func IsKey(value string) bool {
	rest, ok := strings.CutPrefix(value, KeyPrefix)
	return ok && len(value) == KeyLen && strings.TrimLeft(rest, digest.Alphabet) == ""
}
