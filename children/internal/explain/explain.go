// Package explain turns errors and objects into sentences for the user of an owner.
package explain

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// advised is an error with advice that only an operator's author can act on.
type advised struct {
	error
	advice string
}

func (a *advised) Error() string { return a.error.Error() + a.advice }
func (a *advised) Unwrap() error { return a.error }

// Advise adds advice for the operator's author to err. Message leaves it out.
func Advise(err error, format string, args ...any) error {
	return &advised{err, "; " + fmt.Sprintf(format, args...)}
}

// walk calls visit for err and for each error that it wraps.
func walk(err error, visit func(error)) {
	visit(err)
	switch err := err.(type) { //nolint:errorlint // this is the unwrapping
	case interface{ Unwrap() error }:
		if inner := err.Unwrap(); inner != nil {
			walk(inner, visit)
		}
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			walk(inner, visit)
		}
	}
}

// IsTaken reports whether err says that a child's name holds somebody else's object.
func IsTaken(err error) bool {
	return errors.As(err, new(*hashkey.ConflictError)) || errors.As(err, new(*ownership.ControlledError))
}

// Message returns what err means to the owner's user.
func Message(err error) string {
	var conflict *hashkey.ConflictError
	var controlled *ownership.ControlledError
	switch {
	case errors.Is(err, ErrIllegible):
		return ErrIllegible.Error()
	case errors.As(err, &controlled):
		return fmt.Sprintf("the name is taken by an object that %s %s controls; delete that object, or remove its ownerRef", controlled.Controller.Kind, controlled.Controller.Name)
	case errors.As(err, &conflict):
		return "the name is taken by " + holder(conflict)
	case errors.Is(err, hashkey.ErrInvalid):
		return "the operator can't work with what it was asked for; its log has the cause"
	}
	text := err.Error()
	if strings.Contains(text, "failed to create typed patch object") { // each try may name other fields
		return "it has a field or a value that its kind doesn't allow; the operator's log names it"
	}
	walk(err, func(err error) {
		if a, ok := err.(*advised); ok { //nolint:errorlint // walk unwraps
			text = strings.Replace(text, a.advice, "", 1)
		}
	})
	return text
}

// ErrIllegible is the cause for a child whose record can't be read.
var ErrIllegible = errors.New("its record can't be read; remove the annotation that ends in .retained, .unretained or .delete-first")

func holder(c *hashkey.ConflictError) string {
	switch {
	case c.Verdict == hashkey.Cloned:
		return fmt.Sprintf("a copy of a child of %s; delete or rename that copy", c.Holder)
	case c.Holder == c.Claimant:
		return "a child that another controller keeps for this owner"
	case c.Holder != names.ID{}:
		return fmt.Sprintf("a child of %s; have that owner give it up, or use another name", c.Holder)
	case c.Verdict == hashkey.Unmarked:
		return "an object that was not made for this owner; delete or rename that object"
	}
	return "an object whose marks don't show that it is this owner's; delete or rename that object"
}

// Cut shortens text to at most limit bytes. It cuts in the middle, since a server puts the cause last.
func Cut(text string, limit int) string {
	const gap = " ... "
	if half := (limit - len(gap)) / 2; len(text) > limit {
		text = text[:half] + gap + text[len(text)-half:]
	}
	return strings.ToValidUTF8(text, "")
}

// List joins the first few items, and counts the others.
func List(items []string) string {
	const few = 10
	if len(items) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:few], ", "), len(items)-few)
	}
	return strings.Join(items, ", ")
}
