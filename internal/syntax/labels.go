package syntax

import (
	"errors"
	"fmt"
	"strings"
)

// CheckKey returns an error unless s is a valid label key or finalizer name.
func CheckKey(s string) error {
	name := s
	if prefix, rest, ok := strings.Cut(s, "/"); ok {
		if err := Subdomain.Check(prefix, MaxSubdomain); err != nil {
			return fmt.Errorf("before the slash, %w", err)
		}
		name = rest
	}
	if name == "" {
		return errors.New("its name part is empty")
	}
	return LabelValue.Check(name, MaxLabel)
}

// CheckAnnotationKey is like [CheckKey] for an annotation key, whose prefix may have upper case.
func CheckAnnotationKey(s string) error {
	if CheckKey(s) == nil {
		return nil
	}
	return CheckKey(strings.ToLower(s))
}

// CheckValue returns an error unless s is a valid label value.
func CheckValue(s string) error {
	return LabelValue.Check(s, MaxLabel)
}
