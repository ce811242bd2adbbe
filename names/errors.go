package names

import (
	"fmt"

	"github.com/kinship/kinship/internal/errs"
)

// ErrInvalid is wrapped by every error of this package. It is the same value as
// the ErrInvalid of kinship's other packages.
var ErrInvalid = errs.ErrInvalid

// invalidError wraps ErrInvalid without repeating its text, so that a message
// can say "invalid name" to the user who chose the name.
type invalidError struct{ error }

func (e invalidError) Unwrap() []error { return []error{ErrInvalid, e.error} }

func invalid(format string, args ...any) error {
	return invalidError{fmt.Errorf("names: invalid %w", fmt.Errorf(format, args...))}
}
