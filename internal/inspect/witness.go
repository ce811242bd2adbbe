package inspect

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// A witness is an empty ControllerRevision with a ref to its owner. Package children reads the loss of that ref as
// an orphaning delete: see docs/formats.md.

const witnessSuffix = ".witness"

// uidKey is the value of a mark that is about this incarnation of o.
func (o *object) uidKey() string {
	return hashkey.Of(names.ID{Group: "kinship", Kind: "UID", Name: string(o.UID)})
}

// hasWitness reports whether one of o's annotations says that it has a witness.
func (o *object) hasWitness() bool {
	for _, value := range o.Annotations {
		if strings.HasPrefix(value, "kinship") && value == o.uidKey() {
			return true
		}
	}
	return false
}

// linkWitnesses ties each of owner's witnesses to it, also one that has lost its ref.
func (c *cluster) linkWitnesses(owner *object) {
	if !owner.hasWitness() {
		return
	}
	// A long Marker key is shortened in the annotation's key, so only the children's stamps have it whole.
	var keys []string
	for key := range owner.Annotations {
		keys = append(keys, strings.TrimSuffix(key, witnessSuffix))
	}
	for _, l := range owner.dependents {
		keys = append(keys, l.stampKeys...)
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if owner.Annotations[derivedKey(key, witnessSuffix)] != owner.uidKey() {
			continue
		}
		id := names.ID{Group: revisionKind.Group, Kind: revisionKind.Kind, Namespace: owner.Namespace}
		if id.Namespace == "" {
			id.Namespace = metav1.NamespaceDefault
		}
		id.Name, _ = names.DNSLabel.Join("witness", owner.Name, key, string(owner.UID)) // it fails only with no parts
		witness := c.byID[id]
		switch {
		case witness == nil:
		case len(witness.OwnerReferences) == 0:
			l := &link{dependent: witness, ownerID: owner.id, owner: owner, witness: true}
			witness.owners, owner.dependents = append(witness.owners, l), append(owner.dependents, l)
		default:
			witness.owners[0].witness = witness.owners[0].owner == owner
		}
	}
}

// hasOrphanedWitness reports whether o's controller will take o's delete for an orphaning one.
func (o *object) hasOrphanedWitness() bool {
	return slices.ContainsFunc(o.dependents, func(l *link) bool { return l.witness && l.ref == nil })
}

// noteWitnesses names the witnesses that no object of the input has. They are no findings, since nothing on a witness
// says of what kind its owner is, and so whether the input would have it.
func noteWitnesses(c *cluster, note func(string)) {
	loose := slices.DeleteFunc(slices.Clone(c.byKind[revisionKind]), func(o *object) bool {
		return !strings.HasPrefix(o.Name, "witness-") || len(o.owners) > 0 || o.labelled
	})
	if len(loose) > 0 {
		note("witnesses of an orphaning delete or from a backup, whose owners are not in the input; " +
			"they hold no data, but delete one only once its owner is gone: " + some(loose))
	}
}
