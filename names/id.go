package names

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/internal/idtext"
	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/internal/quote"
)

// ID identifies an object. It has no API version and no UID, so it stays the same
// when the object is read at another version, re-created or restored from a
// backup. Group is empty for the core group, and Namespace is empty for a
// cluster-scoped object. The zero ID identifies no object.
type ID struct{ Group, Kind, Namespace, Name string }

// IDOf returns the ID of obj. The kind is an argument because clients often leave
// an object's TypeMeta empty. IDOf returns the zero ID if obj is nil, or is an
// Unstructured whose name or namespace is not a string.
func IDOf(kind schema.GroupKind, obj interface {
	GetNamespace() string
	GetName() string
}) ID {
	if objmeta.CheckName(obj) != nil {
		return ID{}
	}
	return ID{Group: kind.Group, Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// GroupKind returns id's group and kind.
func (id ID) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: id.Group, Kind: id.Kind}
}

// Compare orders IDs by group, kind, namespace and name, returning -1, 0 or +1.
func (id ID) Compare(other ID) int {
	return cmp.Or(
		strings.Compare(id.Group, other.Group),
		strings.Compare(id.Kind, other.Kind),
		strings.Compare(id.Namespace, other.Namespace),
		strings.Compare(id.Name, other.Name),
	)
}

// String returns text such as "Deployment.apps/shop/web" or "Node/node-1".
// Separators, spaces and bytes outside ASCII are percent-encoded, so distinct
// IDs never share a text.
func (id ID) String() string {
	var buf [128]byte
	return string(idtext.AppendID(buf[:0], id.Group, id.Kind, id.Namespace, id.Name))
}

// ParseID is the inverse of [ID.String]. It ignores surrounding white space,
// and accepts letters outside ASCII without percent-encoding.
func ParseID(s string) (ID, error) {
	id, err := parseID(strings.TrimSpace(s))
	if err != nil {
		return ID{}, invalid("ID %s: %w", quote.String(s), err)
	}
	return id, nil
}

// MustParseID is like [ParseID] but panics on an error. It is for constants in tests.
func MustParseID(s string) ID {
	id, err := ParseID(s)
	if err != nil {
		panic(err)
	}
	return id
}

func parseID(s string) (ID, error) {
	for _, r := range s {
		if r == ' ' || r == unicode.ReplacementChar || !unicode.IsPrint(r) {
			return ID{}, fmt.Errorf("%q must be percent-encoded", r)
		}
	}
	if slashes := strings.Count(s, "/"); slashes != 1 && slashes != 2 {
		return ID{}, errors.New("want Kind.group/namespace/name, where group and namespace are optional")
	}
	var id ID
	var kindErr, groupErr, namespaceErr, nameErr error
	kind, name, _ := strings.Cut(s, "/")
	kind, group, hasGroup := strings.Cut(kind, ".")
	if kind != idtext.Empty {
		id.Kind, kindErr = parseField("kind", kind)
	}
	if hasGroup {
		id.Group, groupErr = parseField("group", group)
	}
	if namespace, rest, ok := strings.Cut(name, "/"); ok {
		id.Namespace, namespaceErr = parseField("namespace", namespace)
		name = rest
	}
	if name != idtext.Empty {
		id.Name, nameErr = parseField("name", name)
	}
	return id, cmp.Or(kindErr, groupErr, namespaceErr, nameErr)
}

func parseField(what, text string) (string, error) {
	switch {
	case text == "":
		return "", fmt.Errorf("its %s is empty", what)
	case strings.Contains(text, `"`):
		return "", fmt.Errorf("its %s has a quotation mark", what)
	}
	return url.PathUnescape(text)
}

// MarshalText returns the text of [ID.String], or empty text for the zero ID.
func (id ID) MarshalText() ([]byte, error) {
	if id == (ID{}) {
		return []byte{}, nil
	}
	return []byte(id.String()), nil
}

// UnmarshalText is the inverse of [ID.MarshalText]. An error leaves id as it was.
func (id *ID) UnmarshalText(text []byte) error {
	if id == nil {
		return invalid("ID: nil pointer")
	}
	if len(text) == 0 {
		*id = ID{}
		return nil
	}
	parsed, err := ParseID(string(text))
	if err == nil {
		*id = parsed
	}
	return err
}
