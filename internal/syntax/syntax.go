// Package syntax checks Kubernetes names, label keys and label values.
//
// apimachinery has validators for the same things, but a frozen format depends
// on the answers: names.Rule.Fit keeps a valid name and hashes an invalid one.
// If an upgrade of apimachinery relaxed a rule, existing children would get new
// names. So the rules are fixed here, and tests compare them with apimachinery's.
package syntax

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Syntax is the shape of a name, apart from its length.
type Syntax uint8

// The shapes that the API server knows. The zero Syntax is none of them.
const (
	Subdomain Syntax = iota + 1
	DNSLabel
	Service
	LabelValue
	PortName
	PathSegment
	ConfigKey
)

// Limits that the API server sets.
const (
	MaxSubdomain = 253
	MaxLabel     = 63
)

// The classes of character, as bits so that they form sets.
const (
	lower = 1 << iota
	upper
	digit
	dash
	dot
	underscore
	other

	alphanumeric = lower | upper | digit
)

func classOf(c byte) uint8 {
	switch {
	case 'a' <= c && c <= 'z':
		return lower
	case 'A' <= c && c <= 'Z':
		return upper
	case '0' <= c && c <= '9':
		return digit
	case c == '-':
		return dash
	case c == '.':
		return dot
	case c == '_':
		return underscore
	}
	return other
}

func isAlphanumeric(c byte) bool { return classOf(c)&alphanumeric != 0 }

var (
	errEmpty   = errors.New("it is empty")
	errEnds    = errors.New("it must start and end with a letter or digit")
	errDot     = errors.New("a dot must stand between letters or digits")
	errDots    = errors.New(`it must not be "." or start with ".."`)
	errStart   = errors.New("it must start with a letter")
	errPort    = errors.New(`it must have a letter, and no "--"`)
	errSegment = errors.New(`it must be UTF-8 without "/" or "%", and not "." or ".."`)
)

// Check returns an error unless s is a name of this shape with at most limit bytes.
func (x Syntax) Check(s string, limit int) error {
	switch {
	case len(s) > limit:
		return fmt.Errorf("it is %d bytes long, and the limit is %d", len(s), limit)
	case s == "" && x == LabelValue:
		return nil
	case s == "":
		return errEmpty
	case x == PathSegment:
		if s == "." || s == ".." || strings.ContainsAny(s, "/%") || !utf8.ValidString(s) {
			return errSegment
		}
		return nil
	}

	var seen uint8
	for i := range len(s) {
		seen |= classOf(s[i])
	}
	switch {
	case seen&^x.allowed() != 0:
		return x.badCharacter(s)
	case x == ConfigKey:
		if s == "." || strings.HasPrefix(s, "..") {
			return errDots
		}
	case !isAlphanumeric(s[0]) || !isAlphanumeric(s[len(s)-1]):
		return errEnds
	case x == Subdomain:
		if strings.Contains(s, "..") || strings.Contains(s, ".-") || strings.Contains(s, "-.") {
			return errDot
		}
	case x == Service:
		if classOf(s[0]) != lower {
			return errStart
		}
	case x == PortName:
		if seen&lower == 0 || strings.Contains(s, "--") {
			return errPort
		}
	}
	return nil
}

func (x Syntax) allowed() uint8 {
	switch x {
	case Subdomain:
		return lower | digit | dash | dot
	case LabelValue, ConfigKey:
		return alphanumeric | dash | dot | underscore
	default:
		return lower | digit | dash
	}
}

func (x Syntax) badCharacter(s string) error {
	i := 0
	for classOf(s[i])&x.allowed() != 0 {
		i++
	}
	r, _ := utf8.DecodeRuneInString(s[i:])
	if classOf(s[i]) == upper {
		return fmt.Errorf("upper-case %q is not allowed", r)
	}
	return fmt.Errorf("%q is not allowed", r)
}
