package canonical

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// json encodes the value of a JSON text, whatever its spacing, key order and escapes.
func (e *encoder) json(data []byte, skip *exclusions) error {
	if !json.Valid(data) {
		return errors.New("MarshalJSON returned text that is not JSON, or is nested too deeply")
	}
	var v any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&v); err != nil {
		return err
	}
	return e.dynamic(reflect.ValueOf(v), skip)
}

// number encodes a JSON number exactly, so that 100, 100.0 and 1e2 are one.
func (e *encoder) number(text string) error {
	text = cmp.Or(text, "0") // an empty json.Number
	mantissa, power, hasPower := strings.Cut(strings.ToLower(text), "e")
	var exponent int64
	var err error
	if hasPower {
		exponent, err = strconv.ParseInt(power, 10, 32)
	}
	if err != nil || strings.Trim(text, "0123456789+-.eE") != "" || !json.Valid([]byte(text)) {
		return fmt.Errorf("%.64q is no number that JSON can hold", text)
	}
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	exponent += int64(len(padded) - len(digits) - len(fraction))
	if digits == "" {
		digits, exponent = "0", 0
	} else if negative {
		digits = "-" + digits
	}
	e.buf = fmt.Appendf(e.buf, "n%se%d;", digits, exponent)
	return nil
}
