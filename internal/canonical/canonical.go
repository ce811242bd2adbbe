// Package canonical turns a Go value into the bytes that hashkey.Content hashes.
// Those hashes are stored in clusters, so the bytes must never change: see
// docs/formats.md.
//
// That is why the package does not hash the output of encoding/json. That output
// changes when a dependency adds a field without omitempty, reorders fields or
// changes a tag's options, and each such change would restart users' pods.
// Leaving out zero fields but not pointers to zero needs the Go types, so it
// can't be done on the JSON text afterwards.
package canonical

import (
	"fmt"
	"reflect"
)

// Options say what [Append] covers.
type Options struct {
	Exclude   [][]string // paths of JSON names to leave out
	KeepNulls bool       // write the null values of maps and JSON objects
}

// Append appends the canonical form of v.
func Append(dst []byte, v any, opts Options) (_ []byte, err error) {
	skip, err := newExclusions(opts.Exclude)
	if skip != nil && v != nil {
		err = skip.check(infoOf(reflect.TypeOf(v)))
	}
	if err != nil {
		return nil, err
	}
	// A method that a struct has from an embedded nil pointer panics.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a method of the value panicked: %v", cause)
		}
	}()
	e := encoder{buf: dst, keepNulls: opts.KeepNulls}
	err = e.dynamic(reflect.ValueOf(v), skip)
	return e.buf, err
}
