package canonical

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// fields encodes a struct.
func (e *encoder) fields(v reflect.Value, t *typeInfo, skip *exclusions) error {
	if t.opaque && !v.IsZero() {
		return fmt.Errorf("type %s has only unexported fields, so all its values would hash alike", v.Type())
	}
	e.buf = append(e.buf, '{')
	for i := range t.fields {
		f := &t.fields[i]
		fv, ok := f.in(v)
		if !ok {
			continue
		}
		below, excluded := skip.below(f.name)
		if excluded {
			continue
		}
		start := len(e.buf)
		value, err := e.member(f.name, fv, f.typ, below)
		if err != nil {
			return err
		}
		if string(value) == null || f.typ.isBlank(value, e.keepNulls) {
			e.buf = e.buf[:start]
		}
	}
	e.buf = append(e.buf, '}')
	return nil
}

// entries encodes a map.
func (e *encoder) entries(v reflect.Value, t *typeInfo, skip *exclusions) error {
	type entry struct {
		key   string
		value reflect.Value
	}
	entries := make([]entry, 0, v.Len())
	for it := v.MapRange(); it.Next(); {
		key, err := keyText(it.Key())
		if err != nil {
			return err
		}
		entries = append(entries, entry{key, it.Value()})
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.key, b.key) })
	e.buf = append(e.buf, '{')
	for i, entry := range entries {
		if i > 0 && entry.key == entries[i-1].key {
			return fmt.Errorf("two keys of a %s have the text %q", v.Type(), entry.key)
		}
		below, excluded := skip.below(entry.key)
		if excluded {
			continue
		}
		start := len(e.buf)
		value, err := e.member(entry.key, entry.value, t.elem, below)
		switch {
		case err != nil:
			return err
		case string(value) == null && !e.keepNulls:
			e.buf = e.buf[:start]
		case string(value) == emptyObject && below != nil: // it may exist only to hold something excluded
			e.buf = e.buf[:start]
		}
	}
	e.buf = append(e.buf, '}')
	return nil
}

func keyText(key reflect.Value) (string, error) {
	if key.Kind() == reflect.String {
		return key.String(), nil
	}
	if !key.Type().Implements(textMarshaler) {
		if key.CanInt() {
			return strconv.FormatInt(key.Int(), 10), nil
		}
		return strconv.FormatUint(key.Uint(), 10), nil
	}
	if key.Kind() == reflect.Pointer || key.Kind() == reflect.Interface {
		if key.IsNil() {
			return "", nil
		}
	}
	text, err := key.Interface().(encoding.TextMarshaler).MarshalText()
	return string(text), err
}

// member writes a name and its value, and returns the value's encoding.
func (e *encoder) member(name string, v reflect.Value, t *typeInfo, skip *exclusions) ([]byte, error) {
	e.string(name)
	start := len(e.buf)
	if err := e.value(v, t, skip); err != nil {
		return nil, at(name, err)
	}
	return e.buf[start:], nil
}
