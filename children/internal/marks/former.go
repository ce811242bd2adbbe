package marks

import (
	"maps"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// Former is what the marks of an object's former owners amount to.
type Former struct {
	Owners   []names.ID
	Managers []string // the field managers of their Sets
	Retained bool

	keys []string
	refs []types.UID
}

// FormerOn returns the marks that any of the owners have on obj, under any Marker key. It returns nil if there
// are none. It leaves out a shared child's marks, and those that it can't read, so that they stay in the way.
func (o *Owner) FormerOn(obj metav1.Object, owners []names.ID) *Former {
	var f Former
	for _, id := range owners {
		before := len(f.keys) + len(f.refs)
		isShared := slices.Contains(slices.Collect(maps.Values(obj.GetLabels())), sharedValueOf(id.GroupKind()))
		for _, stamp := range hashkey.Stamps(obj) {
			switch {
			case isShared, id == o.ID && (stamp.Key == o.Marker.Key() || stamp.Key == o.RetainedKey || stamp.Key == o.share.Key()):
			case stamp.Owner == (&Owner{ID: id}).retainedID():
				f.keys, f.Retained = append(f.keys, stamp.Key), true
			case stamp.Owner == id:
				f.addSet(obj, stamp)
			}
		}
		for _, ref := range obj.GetOwnerReferences() {
			if id != o.ID && !o.Remote && ref.Name == id.Name && KindOfRef(ref) == id.GroupKind() && (id.Namespace == "" || id.Namespace == obj.GetNamespace()) {
				f.refs = append(f.refs, ref.UID)
			}
		}
		if len(f.keys)+len(f.refs) > before {
			f.Owners = append(f.Owners, id)
		}
	}
	if f.Owners == nil {
		return nil
	}
	return &f
}

// addSet adds the marks that go with a former owner's stamp.
func (f *Former) addSet(obj metav1.Object, stamp hashkey.StampInfo) {
	marker, err := hashkey.NewMarker(stamp.Key)
	if err != nil {
		return
	}
	s, err := NewScheme(marker, stamp.Owner.GroupKind().WithVersion(""), false)
	if err != nil || stamp.Verdict == hashkey.Ours && (&Owner{Scheme: s, ID: stamp.Owner}).LifeOf(obj) == Unreadable {
		return
	}
	f.keys, f.Managers = append(f.keys, s.keys()...), append(f.Managers, s.FieldManager)
	f.Retained = f.Retained || s.HasRetainedRecord(obj)
}

// Remove takes the marks off obj. A nil Former has none.
func (f *Former) Remove(obj metav1.Object) {
	if f == nil {
		return
	}
	DropKeys(obj, f.keys...)
	if f.refs != nil {
		obj.SetOwnerReferences(slices.DeleteFunc(slices.Clone(obj.GetOwnerReferences()), func(ref metav1.OwnerReference) bool { return slices.Contains(f.refs, ref.UID) }))
	}
}

// IsAnybodys reports whether a label or an annotation of obj is a mark or a record of kinship's, whoever wrote it.
func IsAnybodys(obj metav1.Object, key string) bool {
	return markValue.MatchString(obj.GetAnnotations()[key]) || markValue.MatchString(obj.GetLabels()[key])
}

var markValue = regexp.MustCompile(`^kinship(:v[0-9]|[a-z2-7]{26}$)`)
