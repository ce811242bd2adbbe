package hashkey

import (
	"github.com/kinship/kinship/internal/mark"
	"github.com/kinship/kinship/internal/quote"
	"github.com/kinship/kinship/internal/syntax"
	"github.com/kinship/kinship/names"
)

// Marker ties children to their owners with a label and an annotation. The label
// holds the owner's key (see [Of]), and is used only to list candidates. The
// annotation is the stamp: it holds the owner's full ID and the child's own
// namespace and name. So neither a colliding key nor a copy under another name
// can make an object pass for a child.
//
// One Marker serves all of a controller's owners. It is safe for concurrent use.
type Marker struct {
	key    string
	hash   func(names.ID) string // nil means Of
	legacy []Legacy
}

// Option configures a [Marker].
type Option interface{ apply(*Marker) error }

type option func(*Marker) error

func (o option) apply(m *Marker) error { return o(m) }

// WithHash makes the Marker take its label's value from hash instead of [Of].
// A test can use it to make every key collide. The hash function must return a
// valid label value.
//
// labels.Inherit does not recognise such a value. If you use Inherit, pass the
// Marker's key to labels.Deny.
func WithHash(hash func(names.ID) string) Option {
	return option(func(m *Marker) error {
		if hash == nil {
			return invalid("WithHash needs a function")
		}
		m.hash = hash
		return nil
	})
}

// NewMarker returns a Marker whose label and annotation are both called key,
// such as "example.com/owner". Use the key for nothing else.
//
// [NewPlan] lists for deletion every child of an owner that is not wanted. So if
// you plan two sets of children of one kind separately, give each set its own
// key. Likewise, if controllers in several clusters write into one cluster, give
// each controller its own key.
func NewMarker(key string, opts ...Option) (*Marker, error) {
	if err := syntax.CheckKey(key); err != nil {
		return nil, invalid("key %s: %w", quote.String(key), err)
	}
	m := &Marker{key: key}
	for _, opt := range opts {
		if opt == nil {
			continue
		}
		if err := opt.apply(m); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// MustNewMarker is like [NewMarker] but panics on an error. It is for
// package-level variables.
func MustNewMarker(key string, opts ...Option) *Marker {
	m, err := NewMarker(key, opts...)
	if err != nil {
		panic(err)
	}
	return m
}

// Key returns the name of the Marker's label and annotation, as given to
// [NewMarker]. It returns "" for a nil or zero Marker.
func (m *Marker) Key() string {
	if m == nil {
		return ""
	}
	return m.key
}

func checkHash(label, value string) error {
	if err := syntax.CheckValue(value); err != nil {
		return invalid("the hash for label %q returned %s: %w", label, quote.String(value), err)
	}
	return nil
}

// usable returns an error if m is the zero Marker or owner is incomplete.
func (m *Marker) usable(owner names.ID) error {
	switch {
	case m == nil || m.key == "":
		return invalid("the zero Marker; use NewMarker")
	case !complete(owner):
		return invalid("owner %s needs a kind and a name", owner)
	}
	return nil
}

func (m *Marker) keyOf(owner names.ID) string {
	if m.hash != nil {
		return m.hash(owner)
	}
	return Of(owner)
}

// hasKey reports, without allocating, whether the Marker's label holds owner's key.
func (m *Marker) hasKey(labels map[string]string, owner names.ID) bool {
	value, ok := labels[m.key]
	switch {
	case !ok:
		return false
	case m.hash != nil:
		return value == m.hash(owner)
	}
	return value == string(appendKey(make([]byte, 0, mark.KeyLen), owner))
}
