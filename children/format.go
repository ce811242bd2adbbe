package children

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// markScheme derives from a Marker's key the other keys and values that a Set
// stores. They are in users' clusters, so they must never change: see docs/formats.md.
type markScheme struct {
	marker    *hashkey.Marker
	ownerKind schema.GroupVersionKind
	remote    bool // the children are in another cluster than the owners
	notes     bool // there is a DeleteData, so data is noted as wanted

	prefix, name string // the Marker's key, cut after its slash

	// sharedValue is the value of the Marker's label on a shared child. It keeps
	// the child in a cache that is filtered by that label.
	sharedValue string
	// appliedKey is the annotation that holds the hash of the last applied config.
	appliedKey   string
	fieldManager string

	// recordKeys has the annotation that records each life but the ordinary one.
	recordKeys [unreadable]string
	// retainer writes the record of a retained child, as the stamp of a second owner.
	retainer *hashkey.Marker
	// wantedByKey is the annotation that says which incarnation of its owner has wanted a child that is data.
	wantedByKey string
	// witnessKey is the annotation that says that an owner has a witness.
	witnessKey string
}

func newMarkScheme(marker *hashkey.Marker, ownerKind schema.GroupVersionKind) (markScheme, error) {
	key := marker.Key()
	cut := strings.IndexByte(key, '/') + 1
	m := markScheme{
		marker: marker, ownerKind: ownerKind, prefix: key[:cut], name: key[cut:],
		sharedValue:  hashkey.Of(names.ID{Group: ownerKind.Group, Kind: ownerKind.Kind}),
		fieldManager: fieldManagerFor(key),
	}
	for suffix, derived := range map[string]*string{
		".applied":      &m.appliedKey,
		".wanted-by":    &m.wantedByKey,
		".witness":      &m.witnessKey,
		".retained":     &m.recordKeys[retained],
		".unretained":   &m.recordKeys[unretained],
		".delete-first": &m.recordKeys[deletedFirst],
	} {
		name, err := names.LabelValue.Fit(m.name + suffix)
		if err != nil {
			return m, err
		}
		*derived = m.prefix + name
	}
	var err error
	m.retainer, err = hashkey.NewMarker(m.recordKeys[retained])
	return m, err
}

func fieldManagerFor(key string) string {
	const limit = 128 // the server's
	return key[max(0, len(key)-limit):]
}

// key returns the value of the records other than a retained child's. It is no
// stamp, and labels.Inherit does not copy it to another object.
func (c *claimant) key() string { return hashkey.Of(c.id) }

// uidKey stands for this incarnation of the owner. It too has the form of a key.
func (c *claimant) uidKey() string {
	return hashkey.Of(names.ID{Group: "kinship", Kind: "UID", Name: string(c.owner.GetUID())})
}

// witnessName returns the name of the owner's witness.
func (c *claimant) witnessName() string {
	name, _ := names.DNSLabel.Join("witness", c.id.Name, c.marker.Key(), string(c.owner.GetUID())) // it fails only with no parts
	return name
}

// hasRetainedRecord reports whether obj has a record that keeps it, for whichever owner and however damaged.
func (m *markScheme) hasRetainedRecord(obj metav1.Object) bool {
	annotations := obj.GetAnnotations()
	return annotations[m.recordKeys[retained]] != "" || annotations[m.recordKeys[unretained]] != ""
}

// retainedID returns the second owner of the owner's retained children. There is no such object.
func (c *claimant) retainedID() names.ID {
	return names.ID{Group: "kinship", Kind: "Retained", Name: c.key()}
}

// shareKey returns the key of owner's stamp on a shared child. It returns "" for
// the zero ID, and for an owner of another kind than the Set's.
func (m *markScheme) shareKey(owner names.ID) string {
	name, err := names.LabelValue.Child(owner, m.name)
	if err != nil || owner.GroupKind() != m.ownerKind.GroupKind() {
		return ""
	}
	return m.prefix + name
}

// appliedValue returns the value for the annotation appliedKey. It has the form of
// an owner's key, so that labels.Inherit does not copy it to another object.
func appliedValue(config map[string]any) (string, error) {
	hash, err := hashkey.Content(config, hashkey.KeepNulls())
	return "kinship" + hash, err
}
