package hashkey

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/internal/quote"
	"github.com/kinship/kinship/internal/syntax"
	"github.com/kinship/kinship/names"
)

// Legacy describes the way in which a controller labelled its children before it
// used a [Marker]. Pass it to [WithLegacy].
//
// Legacy marks don't name the object that they are on, so they can't tell a
// child from a user's copy of one. A copy at a wanted name is kept and stamped,
// and is later deleted like any child. Before you migrate, remove the old label
// from such copies.
type Legacy struct {
	// Label is the key of the label that the scheme set. An object that has this
	// label and no stamp is taken to be some owner's child.
	Label string
	// Hash returns the label's value for an owner, or [UnknownHash].
	Hash func(owner names.ID) string
	// Verify reports whether obj is owner's child. It must use other evidence
	// than the label, such as an annotation that holds the owner's name.
	Verify func(obj metav1.Object, owner names.ID) bool
	// Mark is optional. It gives new children the old marks too, so that the old
	// controller finds them after a rollback. It receives a copy of the child's
	// names, labels and annotations, and adds what Verify reads. If Verify then
	// reports true, [Marker.Stamp] sets the label.
	Mark func(obj metav1.Object, owner names.ID)
	// Prune lets [NewPlan] delete an unwanted object that has only the old marks,
	// although it may be a copy. Without Prune, such an object is Suspect.
	Prune bool
}

// UnknownHash is what a [Legacy] scheme's Hash returns if it must look the value
// up and can't, as when the owner is gone or is not in a cache yet.
//
// [Find] and [Gather] then list every object that has the scheme's label and
// lacks the Marker's, and Verify alone decides which are the owner's. If the
// scheme has a Mark, stamping a new child fails with [ErrUnknownHash].
const UnknownHash = "<unknown>" // not a valid label value

// WithLegacy makes a Marker recognise children that have old's label and pass
// old.Verify. If an object has a stamp, its legacy marks are ignored.
//
// List several schemes oldest first. If they share a Label, a new child gets
// the value of the last scheme that has a Mark.
//
// To migrate, stamp each child in [Plan.Keep] until every child has a stamp. In
// the next release, stamp with [DropLegacy]. In the one after, remove both options.
//
// If you copy the children's labels to objects below them, pass old.Label to
// labels.Deny. Otherwise those objects may pass for children.
func WithLegacy(old Legacy) Option {
	return option(func(m *Marker) error {
		if err := syntax.CheckKey(old.Label); err != nil {
			return invalid("legacy label %s: %w", quote.String(old.Label), err)
		}
		if old.Label == m.key {
			return invalid("legacy label %q is the Marker's own key, so stamping would overwrite it; choose a new key", old.Label)
		}
		if old.Hash == nil || old.Verify == nil {
			return invalid("legacy label %q needs both Hash and Verify", old.Label)
		}
		m.legacy = append(m.legacy, old)
		return nil
	})
}

// examineLegacy judges an object without a stamp by its legacy marks.
func (m *Marker) examineLegacy(obj metav1.Object, labels map[string]string, owner names.ID) finding {
	f := finding{verdict: Unmarked}
	for _, old := range m.legacy {
		value, ok := labels[old.Label]
		if !ok {
			continue
		}
		if !old.Verify(obj, owner) {
			if f.verdict == Unmarked {
				f.verdict = Foreign
			}
			continue
		}
		f.claimsUs = true
		if hash := old.Hash(owner); hash == value || hash == UnknownHash {
			f.verdict, f.proven = Ours, f.proven || old.Prune
		} else if f.verdict != Ours {
			f.verdict = Damaged
		}
	}
	f.proven = f.proven && !m.hasOthersLegacyLabel(obj, labels, owner)
	return f
}

// hasOthersLegacyLabel reports whether obj has a legacy label that no scheme
// verifies for owner. Such an object is not owner's alone to delete.
func (m *Marker) hasOthersLegacyLabel(obj metav1.Object, labels map[string]string, owner names.ID) bool {
	for _, old := range m.legacy {
		verifies := func(scheme Legacy) bool { return scheme.Label == old.Label && scheme.Verify(obj, owner) }
		if _, ok := labels[old.Label]; ok && !slices.ContainsFunc(m.legacy, verifies) {
			return true
		}
	}
	return false
}

// markLegacy adds to edit what the schemes' Mark functions add. They work on a
// copy, so that neither they nor a later error can harm obj.
func (m *Marker) markLegacy(edit *objmeta.Edit, obj metav1.Object, owner names.ID) error {
	scratch := &metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), GenerateName: obj.GetGenerateName()}
	for _, old := range m.legacy {
		if old.Mark == nil {
			continue
		}
		scratch.Labels, scratch.Annotations = map[string]string{}, map[string]string{}
		maps.Copy(scratch.Labels, edit.Labels.Map())
		maps.Copy(scratch.Annotations, edit.Annotations.Map())
		old.Mark(scratch, owner)
		for k, v := range scratch.Labels {
			edit.Labels.Set(k, v)
		}
		for k, v := range scratch.Annotations {
			edit.Annotations.Set(k, v)
		}
		// A scheme for another kind of owner must not label this one's child.
		if !old.Verify(scratch, owner) {
			continue
		}
		value := old.Hash(owner)
		if value == UnknownHash {
			return fmt.Errorf("hashkey: legacy label %q on %s, a child of %s: %w", old.Label, objmeta.Describe(obj), owner, ErrUnknownHash)
		}
		if err := checkHash(old.Label, value); err != nil {
			return err
		}
		edit.Labels.Set(old.Label, value)
	}
	return nil
}

// dropLegacy removes owner's legacy labels, and leaves another owner's.
func (m *Marker) dropLegacy(edit *objmeta.Edit, obj metav1.Object, owner names.ID) {
	for _, old := range m.legacy {
		value, ok := edit.Labels.Map()[old.Label]
		if !ok {
			continue
		}
		if value == old.Hash(owner) || old.Verify(obj, owner) {
			edit.Labels.Delete(old.Label)
		}
	}
}
