package hashkey

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kinship/kinship/internal/mark"
	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/names"
)

// ConflictError means that an owner wants an object that is not its child. The
// error's text names the object, says whose it is and suggests what to do.
type ConflictError struct {
	Verdict  Verdict
	Object   types.NamespacedName
	Claimant names.ID // the owner that wants the object
	Holder   names.ID // the owner in the object's stamp, or zero if it has no readable stamp

	occupant mark.Type
	cause    error
}

func (f *finding) conflict(object types.NamespacedName, claimant names.ID) *ConflictError {
	return &ConflictError{Verdict: f.verdict, Object: object, Claimant: claimant, Holder: f.holder, occupant: f.occupant, cause: f.err}
}

func (e *ConflictError) Error() string {
	if e == nil {
		return "<nil>"
	}
	return fmt.Sprintf("hashkey: %s is not a child of %s: %s", objmeta.DescribeName(e.Object.Namespace, e.Object.Name), e.Claimant, e.reason())
}

// Unwrap returns the cause if the verdict is [Unknown], and otherwise nil.
func (e *ConflictError) Unwrap() error {
	if e == nil {
		return nil
	}
	return e.cause
}

func (e *ConflictError) reason() string {
	const remedy = "; delete or rename it, or have the controller adopt it"
	switch {
	case e.occupant == mark.Newer:
		return "a later release of kinship stamped it; upgrade this controller"
	case e.occupant == mark.Record:
		return "a Tracker's record is where its stamp would go; give the Marker a key of its own"
	case e.Verdict == Unmarked:
		return "it is unmarked, so it is somebody's own object" + remedy
	case e.Verdict == Foreign && e.Holder == names.ID{}:
		return "it has another owner's legacy label; use another name, or remove that owner first"
	case e.Verdict == Foreign:
		return fmt.Sprintf("it belongs to %s; use another name, or have that owner give it up", e.Holder)
	case e.Verdict == Cloned:
		return fmt.Sprintf("it is somebody's copy of a child of %s", e.Holder) + remedy
	case e.Verdict == Damaged:
		return "it is marked, but has no readable stamp to say whose it is" + remedy
	}
	return fmt.Sprintf("it can't be checked (%v)", e.cause)
}
