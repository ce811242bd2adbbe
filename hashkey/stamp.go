package hashkey

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/names"
)

// StampOption changes what [Marker.Stamp] does.
type StampOption interface{ stampOption() }

type stampFlags uint8

const (
	adopt stampFlags = 1 << iota
	dropLegacy
)

func (stampFlags) stampOption() {}

// Adopt lets [Marker.Stamp] take an object that is already on the server and is
// [Unmarked], [Cloned] or [Damaged]. The object becomes a child like any other,
// so it is deleted when its owner no longer wants it.
func Adopt() StampOption { return adopt }

// DropLegacy makes [Marker.Stamp] remove the owner's [Legacy] labels, and not put
// them on new children. Use it at the end of a migration: afterwards, a
// controller that knows only the old scheme can't find the child.
func DropLegacy() StampOption { return dropLegacy }

// Stamp marks obj as a child of owner, or repairs its marks. The stamp holds
// obj's name and namespace, so set them first. An error leaves obj untouched.
//
// An object with a resourceVersion is treated as already on the server. Stamp
// returns a [*ConflictError] for such an object unless it is [Ours] or [Adopt] is
// given. Stamp never takes a [Foreign] object, and never overwrites a stamp of a
// later release.
//
// Stamp can judge only the object that it is given. So send a new object with
// Create, which fails if the name is taken. Server-side apply would overwrite
// whatever has that name.
//
// An object with only a generateName can be stamped. It is then Ours under any
// name that the server could have generated, so a copy could pass for it. A
// second Stamp pins the stamp to the object's real name. Until then [NewPlan]
// won't delete the child, and the child holds up its owner's deletion. Pin only
// the object that Create returned: stamping what [Find] returns pins copies too.
func (m *Marker) Stamp(obj metav1.Object, owner names.ID, opts ...StampOption) (changed bool, err error) {
	var flags stampFlags
	for _, opt := range opts {
		flag, _ := opt.(stampFlags)
		flags |= flag
	}
	f := m.examine(obj, owner)
	switch {
	case f.verdict == Unknown:
		return false, f.err
	case f.verdict == Foreign, f.locked():
		return false, f.conflict(nameOf(obj), owner)
	case f.verdict != Ours && flags&adopt == 0 && obj.GetResourceVersion() != "":
		return false, f.conflict(nameOf(obj), owner)
	}

	edit := objmeta.NewEdit(f.labels, f.annotations)
	if flags&dropLegacy != 0 {
		m.dropLegacy(&edit, obj, owner)
	} else if f.verdict != Ours {
		if err := m.markLegacy(&edit, obj, owner); err != nil {
			return false, err
		}
	}
	if !m.hasKey(edit.Labels.Map(), owner) {
		key := m.keyOf(owner)
		if err := checkHash(m.key, key); err != nil {
			return false, err
		}
		edit.Labels.Set(m.key, key)
	}
	if !f.current {
		s := stampFor(obj, owner)
		if s.name == "" {
			return false, invalid("a child of %s needs a name or generateName before it is stamped", owner)
		}
		edit.Annotations.Set(m.key, string(s.append(nil)))
	}
	return apply(&edit, obj)
}

// Unstamp releases a child of owner: it removes the stamp, the label and owner's
// legacy labels. It leaves an [Unmarked] object as it is, and returns a
// [*ConflictError] for a [Foreign], [Cloned] or [Damaged] one.
func (m *Marker) Unstamp(obj metav1.Object, owner names.ID) (changed bool, err error) {
	f := m.examine(obj, owner)
	switch f.verdict {
	case Unknown:
		return false, f.err
	case Unmarked:
		return false, nil
	case Ours:
		edit := objmeta.NewEdit(f.labels, f.annotations)
		edit.Labels.Delete(m.key)
		edit.Annotations.Delete(m.key)
		m.dropLegacy(&edit, obj, owner)
		return apply(&edit, obj)
	}
	return false, f.conflict(nameOf(obj), owner)
}

func apply(edit *objmeta.Edit, obj metav1.Object) (changed bool, err error) {
	if changed, err = edit.Apply(obj); err != nil {
		return false, invalid("%s: %w", objmeta.Describe(obj), err)
	}
	return changed, nil
}
