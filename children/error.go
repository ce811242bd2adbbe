package children

import (
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/names"
)

// few is how many errors a pass spells out, and how many Events it records.
const few = 5

// passError joins the errors of a pass, worst first.
type passError []error

func (e passError) Unwrap() []error { return e }

// As keeps a stale read from hiding another error. apierrors.IsConflict goes by the first
// status that it finds. The stale reads come last, but the other errors may have no status.
func (e passError) As(target any) bool {
	status, ok := target.(*apierrors.APIStatus)
	if !ok || apierrors.IsConflict(e[0]) || !apierrors.IsConflict(errors.Join(e...)) {
		return false
	}
	*status = apierrors.NewInternalError(e[0])
	return true
}

func (e passError) Error() string {
	const limit = 2048
	var lines []string
	for _, err := range e[:min(len(e), few)] {
		lines = append(lines, explain.Cut(err.Error(), limit))
	}
	if len(e) > few {
		lines = append(lines, fmt.Sprintf("children: and %d more errors", len(e)-few))
	}
	return strings.Join(lines, "\n")
}

var (
	errGone = errors.New("it has gone")
	errLost = errors.New("it is missing, and a new one would not fit the data; restore it from a backup")
)

// staleChild is the error for a child that has changed or gone since it was read.
func staleChild(id names.ID) error {
	return apierrors.NewConflict(schema.GroupResource{Group: id.Group, Resource: id.Kind}, id.Name,
		errors.New("the child has changed or gone since it was read; reconcile its owner again"))
}

// waitError says what a child waits for before it can be taken over.
type waitError string

func (e waitError) Error() string { return string(e) }

const errClaimsFirst waitError = "it waits until its claims have moved"
