package hashkey

import (
	"errors"
	"fmt"

	"github.com/kinship/kinship/internal/errs"
)

var (
	// ErrInvalid means a bad key, an owner without a kind or name, a nil or
	// malformed object, annotations past the API server's 256 KiB limit, or a
	// value that [Content] can't hash. Retrying won't help. It is the same value
	// as the ErrInvalid of kinship's other packages.
	ErrInvalid = errs.ErrInvalid
	// ErrUnknownHash means that [Marker.Stamp] had to give a child a [Legacy]
	// label, but the scheme's Hash returned [UnknownHash]. Try again later.
	ErrUnknownHash = errors.New("the label's value is not known")
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("hashkey: %w: %w", ErrInvalid, fmt.Errorf(format, args...))
}
