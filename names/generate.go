package names

import (
	"slices"
	"strings"

	"github.com/kinship/kinship/internal/digest"
	"github.com/kinship/kinship/internal/quote"
	"github.com/kinship/kinship/internal/syntax"
)

// Child returns a name for a child of parent. The name is parent's name, the
// qualifiers and a 13-character digest, such as "web-metrics-fmebxj4kgmycu".
// Qualifiers tell one parent's children apart.
//
// The digest covers every field of parent and every qualifier exactly as given.
// So two inputs get different names even if their readable parts are equal.
//
// The parent's namespace is one of those fields, so a parent that is restored
// into another namespace gets new names for its children. To avoid that for
// children in the parent's own namespace, leave parent.Namespace empty.
//
// It is an error if parent has no kind or no name, or if the rule leaves no
// room for the digest.
func (r Rule) Child(parent ID, qualifiers ...string) (string, error) {
	if parent.Kind == "" || parent.Name == "" {
		return "", invalid("parent %s: it needs a kind and a name", parent)
	}
	var buf [inputLen]byte
	input := digest.AppendFields(append(buf[:0], digest.Child), parent.Group, parent.Kind, parent.Namespace, parent.Name)
	return r.generate(digest.AppendFields(input, qualifiers...), parent.Name, parent.Kind, qualifiers)
}

// Join is like [Rule.Child], but makes the name from one or more strings.
func (r Rule) Join(parts ...string) (string, error) {
	if len(parts) == 0 {
		return "", invalid("name: no parts to join")
	}
	var buf [inputLen]byte
	return r.generate(digest.AppendFields(append(buf[:0], digest.Join), parts...), parts[0], "", parts[1:])
}

// Fit returns name unchanged if it is valid. Otherwise it replaces the characters
// that are not allowed, shortens the name and appends a digest of the original.
//
// An invalid name and the valid name that it becomes therefore give the same
// result. If someone could choose the valid name in order to collide with the
// invalid one, use [Rule.Join], which always appends a digest.
func (r Rule) Fit(name string) (string, error) {
	if r.syntax != 0 && r.check(name) == nil {
		return name, nil
	}
	var buf [inputLen]byte
	return r.generate(digest.AppendField(append(buf[:0], digest.Fit), name), name, "", nil)
}

// QualifiedName returns a label key, annotation key or finalizer name, such as
// "example.com/cleanup". The prefix is a domain. A single part goes through
// [Rule.Fit], so a valid one is kept as it is. Several go through [Rule.Join].
func QualifiedName(prefix string, parts ...string) (string, error) {
	prefix = strings.TrimSuffix(prefix, "/")
	if err := syntax.Subdomain.Check(prefix, syntax.MaxSubdomain); err != nil {
		return "", invalid("prefix %s: %w", quote.String(prefix), err)
	}
	var name string
	var err error
	if len(parts) == 1 && parts[0] != "" {
		name, err = labelValue().Fit(parts[0])
	} else {
		name, err = labelValue().Join(parts...)
	}
	if err != nil {
		return "", err
	}
	return prefix + "/" + name, nil
}

// inputLen is how much hashed input fits on the stack. It covers a parent of any usual length.
const inputLen = 256

// generate returns a readable stem and the digest of input. The stem is made
// of first, or of fallback if nothing of first can be kept, and then of rest.
func (r Rule) generate(input []byte, first, fallback string, rest []string) (string, error) {
	if r.syntax == 0 {
		return "", errZeroRule
	}
	if r.limit < digest.ShortLen {
		return "", invalid("rule: its limit of %d has no room for a digest of %d", r.limit, digest.ShortLen)
	}
	room := max(r.limit-digest.ShortLen-1, 0)
	stem := appendWords(make([]byte, 0, syntax.MaxSubdomain), first, room)
	if len(stem) == 0 {
		stem = appendWords(stem, fallback, room)
	}
	for _, part := range rest {
		stem = appendWords(stem, part, room)
	}
	if r.syntax == syntax.Service && len(stem) > 0 && stem[0] <= '9' {
		stem = slices.Insert(stem, 0, 'x') // a Service's name can't start with a digit
	}
	stem = endWord(stem[:min(len(stem), room)])
	return string(digest.AppendShort(stem, input)), nil
}
