package outcome

import (
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kinship/kinship/children/internal/explain"
)

// few is how many errors a pass spells out, and how many Events it records.
const few = 5

// Err joins the errors of the outcomes, or returns nil.
func (l *List) Err() error {
	var errs passError
	for _, c := range l.WorstFirst() {
		if c.Err != nil {
			errs = append(errs, c.Err)
		}
	}
	if errs == nil {
		return nil
	}
	return errs
}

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
