// Package idtext writes the text form of an ID, which is also part of a stamp.
// That text is stored in clusters, so it must never change: see docs/formats.md.
package idtext

// Empty stands for an empty kind or name in an ID's text.
const Empty = `""`

// AppendEscaped appends s percent-encoded, so that it holds only printable ASCII and no slash.
func AppendEscaped(dst []byte, s string) []byte {
	return appendEscaped(dst, s, '/')
}

// AppendPath appends "namespace/name", or the name alone.
func AppendPath(dst []byte, namespace, name string) []byte {
	if namespace != "" {
		dst = append(AppendEscaped(dst, namespace), '/')
	}
	if name == "" {
		return append(dst, Empty...)
	}
	return AppendEscaped(dst, name)
}

// AppendID appends the text form of an ID.
func AppendID(dst []byte, group, kind, namespace, name string) []byte {
	if kind == "" {
		dst = append(dst, Empty...)
	}
	dst = appendEscaped(dst, kind, '.')
	if group != "" {
		dst = AppendEscaped(append(dst, '.'), group)
	}
	return AppendPath(append(dst, '/'), namespace, name)
}

// appendEscaped also encodes the separator that ends this field. url.PathEscape
// does not serve, because it encodes a different set of bytes.
func appendEscaped(dst []byte, s string, separator byte) []byte {
	const hex = "0123456789ABCDEF"
	for _, c := range []byte(s) {
		if c <= ' ' || c > '~' || c == '%' || c == '/' || c == '"' || c == separator {
			dst = append(dst, '%', hex[c>>4], hex[c&15])
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}
