// Package errs holds the sentinel errors that several packages export, so that
// errors.Is matches one package's sentinel against another's.
package errs

import "errors"

// ErrInvalid is every package's ErrInvalid.
var ErrInvalid = errors.New("invalid argument")
