package marks

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// Owner reads and writes one owner's marks.
type Owner struct {
	*Scheme
	ID     names.ID
	Object client.Object // nil for an owner that has gone
	share  *hashkey.Marker
}

// For returns the marks of one owner.
func (s *Scheme) For(id names.ID, obj client.Object) (*Owner, error) {
	share, err := hashkey.NewMarker(s.ShareKey(id))
	return &Owner{s, id, obj, share}, err
}

// key is the value of the records other than a retained child's. It is no
// stamp, and labels.Inherit does not copy it to another object.
func (o *Owner) key() string { return hashkey.Of(o.ID) }

// UIDKey stands for this incarnation of the owner. It too has the form of a key.
func (o *Owner) UIDKey() string {
	return hashkey.Of(names.ID{Group: "kinship", Kind: "UID", Name: string(o.Object.GetUID())})
}

// retainedID returns the second owner of the owner's retained children. There is no such object.
func (o *Owner) retainedID() names.ID {
	return names.ID{Group: "kinship", Kind: "Retained", Name: o.key()}
}

// IsMarkKey reports whether a label or annotation of the key may be one of the owner's marks.
func (o *Owner) IsMarkKey(key string) bool {
	return key == o.share.Key() || slices.Contains(o.keys(), key)
}

// MarkerOn returns the Marker whose marks tie obj to the owner, if any do.
func (o *Owner) MarkerOn(obj metav1.Object) *hashkey.Marker {
	if o.share.Check(obj, o.ID) != hashkey.Unmarked {
		return o.share
	}
	return o.Marker
}

// IsStamped reports whether obj has the owner's stamp, shared or not.
func (o *Owner) IsStamped(obj metav1.Object) bool {
	return o.MarkerOn(obj).Check(obj, o.ID) == hashkey.Ours
}

// Shares reports whether obj is a shared child of the owner.
func (o *Owner) Shares(obj metav1.Object) bool { return o.share.Check(obj, o.ID) == hashkey.Ours }

// IsNoted reports whether obj has the note that this very owner has wanted it.
func (o *Owner) IsNoted(obj metav1.Object) bool {
	return obj.GetAnnotations()[o.wantedByKey] == o.UIDKey()
}

// OtherStamps returns the stamps of obj's other owners, whichever Marker wrote
// them. A stamp that can't be read counts as one. A copied stamp does not, nor
// does the record of a retained child.
func (o *Owner) OtherStamps(obj metav1.Object) []hashkey.StampInfo {
	return slices.DeleteFunc(hashkey.Stamps(obj), func(stamp hashkey.StampInfo) bool {
		return stamp.Verdict == hashkey.Cloned || stamp.Key == o.Marker.Key() || stamp.Key == o.share.Key() ||
			stamp.Key == o.RetainedKey && stamp.Owner == o.retainedID()
	})
}

// CanRef reports whether an object in namespace may have an ownerRef to the owner.
func (o *Owner) CanRef(namespace string) bool {
	return !o.Remote && (o.ID.Namespace == "" || o.ID.Namespace == namespace)
}

// IsNamedBy reports whether a ref on obj names the owner, whatever its UID.
func (o *Owner) IsNamedBy(obj metav1.Object, ref metav1.OwnerReference) bool {
	return o.CanRef(obj.GetNamespace()) && ref.Name == o.ID.Name && KindOfRef(ref) == o.ID.GroupKind()
}

// KindOfRef returns the group and kind that a ref names.
func KindOfRef(ref metav1.OwnerReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
}

// HasRefTo reports whether obj has a ref of any sort to this incarnation of owner.
func HasRefTo(obj, owner metav1.Object) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() })
}

// Control says whose controller ref an object has.
type Control int

// The controllers.
const (
	Nobody Control = iota
	ThisOwner
	EarlierOwner // one of the same name, with another UID
	SomebodyElse
)

// ControlOf reads the controller ref of obj.
func (o *Owner) ControlOf(obj metav1.Object) Control {
	ref := metav1.GetControllerOfNoCopy(obj)
	switch {
	case ref == nil:
		return Nobody
	case !o.Remote && ownership.ControlledBy(obj, o.Object):
		return ThisOwner
	case o.IsNamedBy(obj, *ref):
		return EarlierOwner
	}
	return SomebodyElse
}

// IsChild reports whether obj has the owner's stamp, and no other controller.
func (o *Owner) IsChild(obj metav1.Object) bool {
	control := o.ControlOf(obj)
	return o.IsStamped(obj) && (control == Nobody || control == ThisOwner)
}

// Controls reports whether obj has the owner's controller ref, and is not a user's copy, which may have that too.
func (o *Owner) Controls(obj metav1.Object) bool {
	return o.ControlOf(obj) == ThisOwner && o.Marker.Check(obj, o.ID) != hashkey.Cloned
}
