package canonical

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"sync"
)

// form is how a type's values are encoded.
type form uint8

const (
	formUnsupported form = iota
	formBool
	formInt
	formUint
	formFloat
	formNumber
	formString
	formBytes
	formJSON
	formText
	formInterface
	formPointer
	formSlice
	formArray
	formMap
	formStruct
)

// typeInfo is what reflection says about a type, worked out once.
type typeInfo struct {
	form   form
	elem   *typeInfo
	fields []field // sorted by name
	opaque bool    // a struct with data and no JSON field

	// The encoding of the type's zero value, without and with KeepNulls.
	zero, zeroWithNulls func() string
}

// infos is a cache, like encoding/json's. No result depends on what is in it.
var infos sync.Map // reflect.Type to *typeInfo

var (
	jsonMarshaler = reflect.TypeFor[json.Marshaler]()
	textMarshaler = reflect.TypeFor[encoding.TextMarshaler]()
)

func infoOf(t reflect.Type) *typeInfo {
	if info, ok := infos.Load(t); ok {
		return info.(*typeInfo)
	}
	// A recursive type's info is incomplete until build returns, so it is published afterwards.
	info := builder{}.build(t)
	infos.Store(t, info)
	return info
}

type builder map[reflect.Type]*typeInfo

func (b builder) build(t reflect.Type) *typeInfo {
	if info, ok := b[t]; ok {
		return info
	}
	info := &typeInfo{form: formOf(t)}
	b[t] = info
	switch info.form {
	case formPointer, formSlice, formArray, formMap:
		info.elem = b.build(t.Elem())
	case formStruct:
		info.fields = b.fieldsOf(t)
		info.opaque = len(info.fields) == 0 && slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool {
			return !f.IsExported() && !f.Anonymous
		})
	}
	info.zero = sync.OnceValue(func() string { return zeroOf(t, info, false) })
	info.zeroWithNulls = sync.OnceValue(func() string { return zeroOf(t, info, true) })
	return info
}

func formOf(t reflect.Type) form {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Pointer:
		return formPointer
	case t.Kind() == reflect.Interface:
		return formInterface
	case reflect.PointerTo(t).Implements(jsonMarshaler):
		return formJSON
	case reflect.PointerTo(t).Implements(textMarshaler):
		return formText
	case t == reflect.TypeFor[json.Number]():
		return formNumber
	case zero.CanInt():
		return formInt
	case zero.CanUint():
		return formUint
	case zero.CanFloat():
		return formFloat
	}
	switch t.Kind() {
	case reflect.Bool:
		return formBool
	case reflect.String:
		return formString
	case reflect.Struct:
		return formStruct
	case reflect.Array:
		return formArray
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 && formOf(t.Elem()) == formUint {
			return formBytes
		}
		return formSlice
	case reflect.Map:
		if key := reflect.Zero(t.Key()); key.Kind() == reflect.String || key.CanInt() || key.CanUint() || t.Key().Implements(textMarshaler) {
			return formMap
		}
	}
	return formUnsupported
}

// isBlank reports whether a struct's field with this encoding is left out.
func (t *typeInfo) isBlank(encoded []byte, keepNulls bool) bool {
	switch t.form {
	case formStruct, formMap:
		return string(encoded) == emptyObject
	case formSlice:
		return string(encoded) == emptyList
	case formBytes, formString:
		return string(encoded) == emptyString
	case formPointer, formInterface:
		return false
	}
	if keepNulls {
		return string(encoded) == t.zeroWithNulls()
	}
	return string(encoded) == t.zero()
}

// zeroOf returns the encoding of a type's zero, or "" if its marshaler can't give one.
func zeroOf(t reflect.Type, info *typeInfo, keepNulls bool) (zero string) {
	// The caller did not pass this value, so a marshaler's panic on it must not fail the call.
	defer func() { _ = recover() }()
	e := encoder{keepNulls: keepNulls}
	if e.value(reflect.New(t).Elem(), info, nil) != nil {
		return ""
	}
	return string(e.buf)
}
