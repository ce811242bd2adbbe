// Package marks reads and writes, in memory, what a children.Set stores on objects.
// These bytes are in users' clusters, so they must never change: see docs/formats.md.
package marks

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// Scheme derives from a Marker's key the other keys and values that a Set stores.
type Scheme struct {
	Marker    *hashkey.Marker
	OwnerKind schema.GroupVersionKind
	Remote    bool // the children are in another cluster than the owners

	// SharedValue is the value of the Marker's label on a shared child. It keeps
	// the child in a cache that is filtered by that label.
	SharedValue  string
	FieldManager string
	AppliedKey   string // holds the hash of the last applied config
	RetainedKey  string
	WitnessKey   string // says that an owner has a witness

	prefix, name                                                      string // the Marker's key, cut after its slash
	unretainedKey, deleteFirstKey, wantedByKey, claimOfKey, unusedKey string
	// retainer writes the record of a retained child, as the stamp of a second owner.
	retainer *hashkey.Marker
}

// NewScheme returns the Scheme of a Set.
func NewScheme(marker *hashkey.Marker, ownerKind schema.GroupVersionKind, remote bool) (_ *Scheme, err error) {
	const maxManager = 128 // the server's limit
	key := marker.Key()
	cut := strings.IndexByte(key, '/') + 1
	s := &Scheme{
		Marker: marker, OwnerKind: ownerKind, Remote: remote, prefix: key[:cut], name: key[cut:],
		SharedValue:  sharedValueOf(ownerKind.GroupKind()),
		FieldManager: key[max(0, len(key)-maxManager):],
	}
	for suffix, derived := range map[string]*string{
		".applied":      &s.AppliedKey,
		".retained":     &s.RetainedKey,
		".unretained":   &s.unretainedKey,
		".delete-first": &s.deleteFirstKey,
		".wanted-by":    &s.wantedByKey,
		".claim-of":     &s.claimOfKey,
		".unused":       &s.unusedKey,
		".witness":      &s.WitnessKey,
	} {
		name, err := names.LabelValue.Fit(s.name + suffix)
		if err != nil {
			return nil, err
		}
		*derived = s.prefix + name
	}
	s.retainer, err = hashkey.NewMarker(s.RetainedKey)
	return s, err
}

func sharedValueOf(owners schema.GroupKind) string {
	return hashkey.Of(names.ID{Group: owners.Group, Kind: owners.Kind})
}

// keys returns the keys of the marks that a child can have, other than a shared one's.
func (s *Scheme) keys() []string {
	return []string{s.Marker.Key(), s.AppliedKey, s.RetainedKey, s.unretainedKey, s.deleteFirstKey, s.wantedByKey, s.claimOfKey, s.unusedKey}
}

// ShareKey returns the key of owner's stamp on a shared child. It returns "" for
// the zero ID, and for an owner of another kind than the Set's.
func (s *Scheme) ShareKey(owner names.ID) string {
	name, err := names.LabelValue.Child(owner, s.name)
	if err != nil || owner.GroupKind() != s.OwnerKind.GroupKind() {
		return ""
	}
	return s.prefix + name
}

// IsShareStamp reports whether a stamp is one that this Set puts on shared children.
func (s *Scheme) IsShareStamp(stamp hashkey.StampInfo) bool {
	return stamp.Key == s.ShareKey(stamp.Owner)
}

// OwnersOf returns the owners that this Set's stamps on obj prove.
func (s *Scheme) OwnersOf(obj metav1.Object) (owners []names.ID) {
	for _, stamp := range hashkey.Stamps(obj) {
		if stamp.Verdict != hashkey.Ours || stamp.Owner.GroupKind() != s.OwnerKind.GroupKind() {
			continue
		}
		if stamp.Key == s.Marker.Key() || s.IsShareStamp(stamp) {
			owners = append(owners, stamp.Owner)
		}
	}
	return owners
}

// HasRetainedRecord reports whether obj has a record that keeps it, for whichever owner and however damaged.
func (s *Scheme) HasRetainedRecord(obj metav1.Object) bool {
	annotations := obj.GetAnnotations()
	return annotations[s.RetainedKey] != "" || annotations[s.unretainedKey] != ""
}

// SetOf returns the name of the StatefulSet that a claim records, or "".
func (s *Scheme) SetOf(claim metav1.Object) string { return claim.GetAnnotations()[s.claimOfKey] }

// LabelOf returns the value of the Marker's label on the children of owner.
func (s *Scheme) LabelOf(owner names.ID) string {
	value, _ := s.Marker.Selector(owner).RequiresExactMatch(s.Marker.Key())
	return value
}

// SelectorOf selects the children whose label has one of the values, and all shared children.
func (s *Scheme) SelectorOf(values ...string) labels.Selector {
	in, err := labels.NewRequirement(s.Marker.Key(), selection.In, append(slices.Clip(values), s.SharedValue))
	if err != nil {
		return s.SelectorOfAll() // one owner's custom hash is no label value
	}
	return labels.NewSelector().Add(*in)
}

// SelectorOfAll selects the children of all owners.
func (s *Scheme) SelectorOfAll() labels.Selector {
	exists, _ := labels.NewRequirement(s.Marker.Key(), selection.Exists, nil) // NewMarker has checked the key
	return labels.NewSelector().Add(*exists)
}

// AppliedValue returns the value for the annotation AppliedKey. It has the form of
// an owner's key, so that labels.Inherit does not copy it to another object.
func AppliedValue(config map[string]any) (string, error) {
	hash, err := hashkey.Content(config, hashkey.KeepNulls())
	return "kinship" + hash, err
}

// Unapplied returns the value for the annotation AppliedKey on a child whose fields were handed over, until the next apply.
func Unapplied() string {
	value, _ := AppliedValue(map[string]any{})
	return value
}
