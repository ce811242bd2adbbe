package hashkey

import (
	"net/url"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/internal/idtext"
	"github.com/kinship/kinship/internal/mark"
	"github.com/kinship/kinship/names"
)

// stamp is the content of a Marker's annotation. Its text is frozen: see docs/formats.md.
type stamp struct {
	owner           names.ID
	namespace, name string
	unpinned        bool // name is the child's generateName, because the child had no name yet
}

const (
	ownerField  = mark.StampPrefix + "owner="
	childField  = " child="
	prefixField = " prefix="
)

func stampFor(obj metav1.Object, owner names.ID) stamp {
	if name := obj.GetName(); name != "" {
		return stamp{owner: owner, namespace: obj.GetNamespace(), name: name}
	}
	return stamp{owner: owner, namespace: obj.GetNamespace(), name: obj.GetGenerateName(), unpinned: true}
}

func (s stamp) append(dst []byte) []byte {
	dst = idtext.AppendID(append(dst, ownerField...), s.owner.Group, s.owner.Kind, s.owner.Namespace, s.owner.Name)
	if s.unpinned {
		dst = append(dst, prefixField...)
	} else {
		dst = append(dst, childField...)
	}
	return idtext.AppendPath(dst, s.namespace, s.name)
}

// is reports whether text is the stamp's text. With names of usual length it does not allocate.
func (s stamp) is(text string) bool {
	var buf [1024]byte
	return string(s.append(buf[:0])) == text
}

// parseStamp accepts only the exact text that append writes.
func parseStamp(text string) (s stamp, ok bool) {
	rest, ok := strings.CutPrefix(text, ownerField)
	if !ok {
		return stamp{}, false
	}
	owner, child, pinned := strings.Cut(rest, childField)
	if !pinned {
		owner, child, s.unpinned = strings.Cut(rest, prefixField)
	}
	// A field that fails to decode is left empty, and one in another spelling fails the comparison.
	s.owner, _ = names.ParseID(owner)
	s.namespace, s.name = parsePath(child)
	return s, complete(s.owner) && s.name != "" && s.is(text)
}

func parsePath(text string) (namespace, name string) {
	if namespace, name, ok := strings.Cut(text, "/"); ok {
		return unescape(namespace), unescape(name)
	}
	return "", unescape(text)
}

func unescape(text string) string {
	s, _ := url.PathUnescape(text)
	return s
}

func complete(id names.ID) bool { return id.Kind != "" && id.Name != "" }

// describes reports whether the stamp was written for obj.
func (s stamp) describes(obj metav1.Object) bool {
	name := obj.GetName()
	switch {
	case s.namespace != obj.GetNamespace():
		return false
	case !s.unpinned:
		return s.name == name
	case name == "":
		return s.name == obj.GetGenerateName()
	}
	// The server keeps 58 characters of a generateName, and adds five of these.
	const kept, added, alphabet = 58, 5, "bcdfghjklmnpqrstvwxz2456789"
	suffix, ok := strings.CutPrefix(name, s.name[:min(len(s.name), kept)])
	return ok && len(suffix) == added && strings.TrimLeft(suffix, alphabet) == ""
}
