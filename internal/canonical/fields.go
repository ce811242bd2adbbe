package canonical

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
)

// field is a struct's field under its JSON name.
type field struct {
	name     string
	index    []int // through embedded structs
	tagged   bool
	omitZero bool // it has the omitzero option and an IsZero method
	typ      *typeInfo
}

type zeroer interface{ IsZero() bool }

// in returns the field of the struct v, or false if the field is left out whatever its encoding.
func (f *field) in(v reflect.Value) (reflect.Value, bool) {
	v = v.Field(f.index[0])
	for _, i := range f.index[1:] {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				return v, false
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	if f.typ.form == formUnsupported {
		return v, true
	}
	switch v.Kind() {
	case reflect.String, reflect.Slice, reflect.Map:
		if v.Len() == 0 {
			return v, false
		}
	case reflect.Pointer, reflect.Interface:
		// A pointer to zero counts, whatever its IsZero says.
		return v, !v.IsNil()
	default:
		if f.typ.form != formStruct && v.IsZero() {
			return v, false
		}
	}
	return v, !f.omitZero || !receiver[zeroer](v).IsZero()
}

// fieldsOf applies encoding/json's rule for embedded structs: of fields with
// one name the shallowest wins, then the tagged one, and a tie hides them all.
func (b builder) fieldsOf(t reflect.Type) []field {
	all := b.collect(t, nil, []reflect.Type{t})
	rank := func(f field) int {
		if f.tagged {
			return 2 * len(f.index)
		}
		return 2*len(f.index) + 1
	}
	slices.SortFunc(all, func(x, y field) int { return cmp.Or(strings.Compare(x.name, y.name), rank(x)-rank(y)) })
	var visible []field
	for i, f := range all {
		beaten := i > 0 && all[i-1].name == f.name
		tied := i+1 < len(all) && all[i+1].name == f.name && rank(all[i+1]) == rank(f)
		if !beaten && !tied {
			visible = append(visible, f)
		}
	}
	return visible
}

func (b builder) collect(t reflect.Type, index []int, within []reflect.Type) (all []field) {
	for i := range t.NumField() {
		sf := t.Field(i)
		tag := sf.Tag.Get("json")
		name, options, _ := strings.Cut(tag, ",")
		inner := sf.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		embedded := sf.Anonymous && inner.Kind() == reflect.Struct
		path := append(slices.Clip(index), i)
		switch {
		case tag == "-", !sf.IsExported() && !embedded:
		case embedded && name == "":
			if !slices.Contains(within, inner) {
				all = append(all, b.collect(inner, path, append(slices.Clip(within), inner))...)
			}
		default:
			f := field{name: cmp.Or(name, sf.Name), index: path, tagged: name != "", typ: b.build(sf.Type)}
			// Reflection can't call the methods of an embedded type that is not exported.
			if sf.IsExported() {
				f.omitZero = slices.Contains(strings.Split(options, ","), "omitzero") &&
					reflect.PointerTo(sf.Type).Implements(reflect.TypeFor[zeroer]())
			} else if formOf(inner) != formStruct {
				f.typ = &typeInfo{}
			}
			all = append(all, f)
		}
	}
	return all
}
