package children

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/hashkey"
	kinlabels "github.com/kinship/kinship/labels"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// claimant reads and writes one owner's marks, in memory.
type claimant struct {
	*markScheme
	owner client.Object
	id    names.ID
	share *hashkey.Marker // stamps the owner's shared children
	// lastWanted has the children to which a terminating owner's want gives Retain.
	lastWanted sets.Set[names.ID]
	// containers has each Namespace and CustomResourceDefinition that holds a retained child.
	containers sets.Set[names.ID]
	// inOrder says that a child has DeleteFirst, and that the owner has a witness.
	inOrder bool
}

func newClaimant(m *markScheme, owner client.Object) (c claimant, err error) {
	c = claimant{markScheme: m, owner: owner, id: names.IDOf(m.ownerKind.GroupKind(), owner), containers: sets.New[names.ID]()}
	c.share, err = hashkey.NewMarker(m.shareKey(c.id))
	return c, err
}

// shares reports whether obj is a shared child of the owner.
func (c *claimant) shares(obj metav1.Object) bool { return c.share.Check(obj, c.id) == hashkey.Ours }

// isNamedBy reports whether a ref on obj names the owner, whatever its UID.
func (c *claimant) isNamedBy(obj metav1.Object, ref metav1.OwnerReference) bool {
	return c.canRef(obj.GetNamespace()) && ref.Name == c.id.Name && kindOfRef(ref) == c.id.GroupKind()
}

func kindOfRef(ref metav1.OwnerReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
}

// isShareStamp reports whether a stamp is one that this Set puts on shared children.
func (m *markScheme) isShareStamp(stamp hashkey.StampInfo) bool {
	return stamp.Key == m.shareKey(stamp.Owner)
}

// ownersOf returns the owners that this Set's stamps on obj prove.
func (m *markScheme) ownersOf(obj metav1.Object) (owners []names.ID) {
	for _, stamp := range hashkey.Stamps(obj) {
		if stamp.Verdict != hashkey.Ours || stamp.Owner.GroupKind() != m.ownerKind.GroupKind() {
			continue
		}
		if stamp.Key == m.marker.Key() || m.isShareStamp(stamp) {
			owners = append(owners, stamp.Owner)
		}
	}
	return owners
}

// labelOf returns the value of the Marker's label on the children of owner.
func (m *markScheme) labelOf(owner names.ID) string {
	value, _ := m.marker.Selector(owner).RequiresExactMatch(m.marker.Key())
	return value
}

// selectorOf selects the children whose label has one of the values, and all shared children.
func (m *markScheme) selectorOf(values ...string) labels.Selector {
	in, err := labels.NewRequirement(m.marker.Key(), selection.In, append(slices.Clip(values), m.sharedValue))
	if err != nil {
		return m.selectorOfAll() // one owner's custom hash is no label value
	}
	return labels.NewSelector().Add(*in)
}

// selectorOfAll selects the children of all owners.
func (m *markScheme) selectorOfAll() labels.Selector {
	exists, _ := labels.NewRequirement(m.marker.Key(), selection.Exists, nil) // NewMarker has checked the key
	return labels.NewSelector().Add(*exists)
}

// mark gives obj the marks of the wanted child. It takes whatever it is given,
// so judge a stored object first.
func (c *claimant) mark(obj metav1.Object, w *wanted) error {
	if w.adopt {
		c.dropCopiedShares(obj)
	}
	if !w.shared && c.shares(obj) {
		if err := c.unmark(obj); err != nil {
			return err
		}
	}
	if err := c.record(obj, w.life); err != nil {
		return err
	}
	if w.noted {
		annotate(obj, c.wantedByKey, c.uidKey())
	}
	if w.shared {
		return c.markShared(obj)
	}
	_, err := c.marker.Stamp(obj, c.id, hashkey.Adopt())
	if w.hold != byRef {
		c.dropRefs(obj)
	} else if err == nil {
		_, err = ownership.SetController(obj, c.owner, c.ownerKind, ownership.Adopt())
	}
	return err
}

func (c *claimant) markShared(obj metav1.Object) error {
	key := c.marker.Key()
	if _, stamped := obj.GetAnnotations()[key]; stamped || c.marker.Check(obj, c.id) == hashkey.Ours {
		// Stamp refuses what must not be overwritten, and Unstamp then removes the rest.
		if _, err := c.marker.Stamp(obj, c.id, hashkey.Adopt(), hashkey.DropLegacy()); err != nil {
			return err
		}
		if _, err := c.marker.Unstamp(obj, c.id); err != nil {
			return err
		}
	}
	c.dropRefs(obj)
	if labels, changed := kinlabels.Merge(obj.GetLabels(), map[string]string{key: c.sharedValue}); changed {
		obj.SetLabels(labels)
	}
	_, err := c.share.Stamp(obj, c.id, hashkey.Adopt())
	return err
}

// unmark removes the owner's marks from one of its children.
func (c *claimant) unmark(obj metav1.Object) error {
	_, err := c.markerOn(obj).Unstamp(obj, c.id)
	c.dropRefs(obj)
	dropKeys(obj, c.wantedByKey)
	return cmp.Or(err, c.record(obj, ordinary))
}

// markerOn returns the Marker whose marks tie obj to the owner, if any do.
func (c *claimant) markerOn(obj metav1.Object) *hashkey.Marker {
	if c.share.Check(obj, c.id) != hashkey.Unmarked {
		return c.share
	}
	return c.marker
}

func (c *claimant) dropRefs(obj metav1.Object) {
	isOurs := func(ref metav1.OwnerReference) bool { return c.isNamedBy(obj, ref) }
	if refs := obj.GetOwnerReferences(); slices.ContainsFunc(refs, isOurs) {
		obj.SetOwnerReferences(slices.DeleteFunc(slices.Clone(refs), isOurs))
	}
}

// dropCopiedShares removes the stamps that came along when a shared child was copied.
func (c *claimant) dropCopiedShares(obj metav1.Object) {
	var keys []string
	for _, stamp := range hashkey.Stamps(obj) {
		if stamp.Verdict == hashkey.Cloned && c.isShareStamp(stamp) {
			keys = append(keys, stamp.Key)
		}
	}
	dropKeys(obj, keys...)
}

// dropKeys removes the labels and annotations that have the keys.
func dropKeys(obj metav1.Object, keys ...string) {
	if labels, changed := kinlabels.Without(obj.GetLabels(), keys...); changed {
		obj.SetLabels(labels)
	}
	if annotations, changed := kinlabels.Without(obj.GetAnnotations(), keys...); changed {
		obj.SetAnnotations(annotations)
	}
}

// isMarked reports whether obj has all the marks of the wanted child.
func (c *claimant) isMarked(obj metav1.Object, w *wanted) bool {
	marked := &metav1.ObjectMeta{
		Namespace: obj.GetNamespace(), Name: obj.GetName(),
		Labels: obj.GetLabels(), Annotations: obj.GetAnnotations(), OwnerReferences: obj.GetOwnerReferences(),
	}
	return c.mark(marked, w) == nil &&
		maps.Equal(marked.Labels, obj.GetLabels()) &&
		maps.Equal(marked.Annotations, obj.GetAnnotations()) &&
		reflect.DeepEqual(marked.OwnerReferences, obj.GetOwnerReferences())
}

// isStamped reports whether obj has the owner's stamp, shared or not.
func (c *claimant) isStamped(obj metav1.Object) bool {
	return c.markerOn(obj).Check(obj, c.id) == hashkey.Ours
}
