package canonical

import (
	"encoding"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"

	"github.com/kinship/kinship/internal/digest"
)

const (
	maxDepth = 1000
	// Cycles are looked for only past this depth, because an excluded path may cut one short.
	watchDepth = 32

	null        = "z"
	emptyList   = "[]"
	emptyObject = "{}"
	emptyString = "s\x00"
)

var (
	errCycle   = errors.New("the value is cyclic")
	errTooDeep = fmt.Errorf("the value is nested past %d levels", maxDepth)
)

type encoder struct {
	buf    []byte
	depth  int // of lists and objects
	hops   int // pointers, maps and slices followed
	onPath map[visit]bool

	keepNulls bool
}

type visit struct {
	address uintptr
	length  int
	typ     reflect.Type
}

// dynamic encodes a value whose type is not known beforehand.
func (e *encoder) dynamic(v reflect.Value, skip *exclusions) error {
	if !v.IsValid() {
		e.buf = append(e.buf, null...)
		return nil
	}
	return e.value(v, infoOf(v.Type()), skip)
}

func (e *encoder) value(v reflect.Value, t *typeInfo, skip *exclusions) error {
	switch t.form {
	case formBool:
		if v.Bool() {
			e.buf = append(e.buf, 't')
		} else {
			e.buf = append(e.buf, 'f')
		}
	case formInt:
		return e.number(strconv.FormatInt(v.Int(), 10))
	case formUint:
		return e.number(strconv.FormatUint(v.Uint(), 10))
	case formFloat:
		return e.number(strconv.FormatFloat(v.Float(), 'e', -1, v.Type().Bits()))
	case formNumber:
		return e.number(v.String())
	case formString:
		e.string(v.String())
	case formBytes:
		if v.IsNil() {
			e.buf = append(e.buf, null...)
		} else {
			e.string(base64.StdEncoding.EncodeToString(v.Bytes()))
		}
	case formJSON:
		data, err := receiver[json.Marshaler](v).MarshalJSON()
		if err != nil {
			return fmt.Errorf("%s: %w", v.Type(), err)
		}
		return e.json(data, skip)
	case formText:
		text, err := receiver[encoding.TextMarshaler](v).MarshalText()
		if err != nil {
			return fmt.Errorf("%s: %w", v.Type(), err)
		}
		e.string(string(text))
	case formInterface:
		return e.dynamic(v.Elem(), skip)
	case formPointer, formSlice, formMap:
		return e.follow(v, t, skip)
	case formArray, formStruct:
		return e.nested(v, t, skip)
	default:
		return fmt.Errorf("type %s has no JSON form", v.Type())
	}
	return nil
}

// receiver returns a pointer to v or to a copy, so that a value and its
// address hash alike even if the method needs a pointer.
func receiver[I any](v reflect.Value) I {
	if !v.CanAddr() {
		c := reflect.New(v.Type()).Elem()
		c.Set(v)
		v = c
	}
	return v.Addr().Interface().(I)
}

// follow encodes the kinds of value that can be nil or lead back to themselves.
func (e *encoder) follow(v reflect.Value, t *typeInfo, skip *exclusions) (err error) {
	if v.IsNil() {
		e.buf = append(e.buf, null...)
		return nil
	}
	if e.hops++; e.hops > watchDepth {
		here := visit{address: v.Pointer(), typ: v.Type()}
		if t.form == formSlice {
			here.length = v.Len()
		}
		switch {
		case e.onPath[here]:
			return errCycle
		case e.hops > 4*maxDepth: // pointers to pointers, which are no JSON level
			return errTooDeep
		case e.onPath == nil:
			e.onPath = map[visit]bool{}
		}
		e.onPath[here] = true
		defer delete(e.onPath, here)
	}
	if t.form == formPointer {
		err = e.value(v.Elem(), t.elem, skip)
	} else {
		err = e.nested(v, t, skip)
	}
	e.hops--
	return err
}

func (e *encoder) nested(v reflect.Value, t *typeInfo, skip *exclusions) (err error) {
	if e.depth++; e.depth > maxDepth {
		return errTooDeep
	}
	switch t.form {
	case formStruct:
		err = e.fields(v, t, skip)
	case formMap:
		err = e.entries(v, t, skip)
	default:
		err = e.elements(v, t, skip)
	}
	e.depth--
	return err
}

func (e *encoder) elements(v reflect.Value, t *typeInfo, skip *exclusions) error {
	e.buf = append(e.buf, '[')
	for i := range v.Len() {
		if err := e.value(v.Index(i), t.elem, skip); err != nil {
			return err
		}
	}
	e.buf = append(e.buf, ']')
	return nil
}

// at puts a member's name before err, except where the path has no useful end.
func at(name string, err error) error {
	if errors.Is(err, errCycle) || errors.Is(err, errTooDeep) {
		return err
	}
	return fmt.Errorf("%.64q: %w", name, err)
}

func (e *encoder) string(s string) {
	e.buf = digest.AppendField(append(e.buf, 's'), s)
}
