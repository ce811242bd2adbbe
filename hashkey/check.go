package hashkey

import (
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/internal/mark"
	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/names"
)

// Verdict says whether an object is a child of a given owner, and if not, why
// not. Only [Ours] means yes, and [Unknown] does not mean no.
type Verdict int

// The verdicts.
const (
	// Unknown means that the object is nil or malformed, or that the Marker or owner is bad.
	Unknown Verdict = iota
	// Unmarked means that the object has no stamp, no label and no legacy label of this Marker.
	Unmarked
	// Ours means that the object is the owner's child. The label may have been
	// removed or changed; [Marker.Stamp] repairs it.
	Ours
	// Foreign means that the object is another owner's child, even if the two owners' keys collide.
	Foreign
	// Cloned means that the stamp was written for an object of another name or
	// namespace, so this object is a copy of a child.
	Cloned
	// Damaged means that the object is marked, but has no stamp that this release can read.
	Damaged
)

// String returns the name of the constant.
func (v Verdict) String() string {
	if v < Unknown || v > Damaged {
		return "Verdict(" + strconv.Itoa(int(v)) + ")"
	}
	return [...]string{"Unknown", "Unmarked", "Ours", "Foreign", "Cloned", "Damaged"}[v]
}

// Check says whether obj is a child of owner.
//
// Don't delete an object just because it is [Ours]. It may have other owners too.
// And an object with only legacy marks, or one that was stamped by its
// generateName, may be a copy of a child. [NewPlan] says what is safe to delete.
func (m *Marker) Check(obj metav1.Object, owner names.ID) Verdict {
	return m.examine(obj, owner).verdict
}

// Owner returns the owner that obj's stamp names. Use it to map a watch event on
// a child to the owner to reconcile. It reports false if obj has no readable
// stamp, as with only legacy marks, or if obj is a copy of a child.
func (m *Marker) Owner(obj metav1.Object) (names.ID, bool) {
	_, annotations, err := objmeta.Maps(obj)
	if m == nil || m.key == "" || err != nil {
		return names.ID{}, false
	}
	if s, ok := parseStamp(annotations[m.key]); ok && s.describes(obj) {
		return s.owner, true
	}
	return names.ID{}, false
}

// finding is a verdict and the evidence for it.
type finding struct {
	verdict  Verdict
	holder   names.ID  // the owner in the stamp, if it is readable
	claimsUs bool      // the marks point to this owner, rightly or not
	proven   bool      // the verdict is Ours, and the object can't be a copy, so it may be deleted
	current  bool      // the stamp is exactly the one that Stamp would write
	occupant mark.Type // what the annotation holds, if it is not a readable stamp
	err      error     // why the verdict is Unknown

	labels, annotations map[string]string
}

func (m *Marker) examine(obj metav1.Object, owner names.ID) finding {
	if err := m.usable(owner); err != nil {
		return finding{err: err}
	}
	labels, annotations, err := objmeta.Maps(obj)
	if err != nil {
		return finding{err: invalid("%s: %w", objmeta.Describe(obj), err)}
	}
	var f finding
	if text, ok := annotations[m.key]; ok {
		f = examineStamp(text, obj, owner)
	} else {
		f = m.examineUnstamped(obj, labels, owner)
	}
	if f.verdict == Damaged && m.hasKey(labels, owner) {
		f.claimsUs = true
	}
	f.labels, f.annotations = labels, annotations
	return f
}

func (m *Marker) examineUnstamped(obj metav1.Object, labels map[string]string, owner names.ID) finding {
	f := m.examineLegacy(obj, labels, owner)
	// The Marker's label shows that there once was a stamp.
	_, labelled := labels[m.key]
	if f.verdict == Unmarked && labelled {
		f.verdict = Damaged
	} else if f.verdict == Foreign && m.hasKey(labels, owner) {
		f.verdict = Damaged
	}
	return f
}

func examineStamp(text string, obj metav1.Object, owner names.ID) finding {
	if want := stampFor(obj, owner); want.name != "" && want.is(text) {
		return finding{verdict: Ours, holder: owner, claimsUs: true, proven: !want.unpinned, current: true}
	}
	s, ok := parseStamp(text)
	switch {
	case !ok:
		return finding{verdict: Damaged, occupant: mark.TypeOf(text)}
	case !s.describes(obj):
		return finding{verdict: Cloned, holder: s.owner, claimsUs: s.owner == owner}
	case s.owner != owner:
		return finding{verdict: Foreign, holder: s.owner}
	}
	return finding{verdict: Ours, holder: owner, claimsUs: true}
}

// locked reports whether the annotation holds something that nothing may overwrite.
func (f *finding) locked() bool { return f.occupant == mark.Newer || f.occupant == mark.Record }

// mayBeChild reports whether the object is a child, or could be one for all that this release can tell.
func (f *finding) mayBeChild() bool {
	if f.occupant == mark.Newer {
		return f.claimsUs
	}
	return f.verdict == Ours || f.verdict == Unknown
}
