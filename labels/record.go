package labels

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kinship/kinship/internal/mark"
	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/internal/quote"
	"github.com/kinship/kinship/internal/syntax"
)

// ErrRecord means that a [Tracker] can't read its record, and so doesn't know
// which keys are its own.
var ErrRecord = errors.New("unreadable record")

// record lists the keys that one Tracker set. Its text is stored in clusters, so
// the format is frozen:
//
//	kinship:v1:record labels=app,team annotations=example.com/note
type record struct{ labels, annotations keyList }

const (
	labelsField      = mark.RecordPrefix + "labels="
	annotationsField = " annotations="
)

// write stores r in the annotation key, or removes the annotation if r is empty.
func (r record) write(annotations *objmeta.MapEdit, key string) (changed bool) {
	if r == (record{}) {
		return annotations.Delete(key)
	}
	return annotations.Set(key, r.String())
}

func (r record) String() string {
	return labelsField + string(r.labels) + annotationsField + string(r.annotations)
}

// readRecord returns the record in the annotation key. Under Force, one that
// can't be parsed is read as empty and not intact, so that it gets rewritten.
func readRecord(annotations map[string]string, key string, take takeover) (r record, intact bool, err error) {
	text, ok := annotations[key]
	if !ok {
		return record{}, true, nil
	}
	switch mark.TypeOf(text) {
	case mark.Stamp:
		return record{}, false, fmt.Errorf("annotation %q: it is a Marker's stamp; give the Tracker a key of its own", key)
	case mark.Newer:
		return record{}, false, fmt.Errorf("annotation %q: a later release of kinship wrote it", key)
	}
	if r, err = parseRecord(text); err != nil && take != takeAll {
		return record{}, false, fmt.Errorf("annotation %q: %w; Force rewrites it", key, err)
	}
	return r, err == nil, nil
}

func parseRecord(text string) (record, error) {
	rest, hasLabels := strings.CutPrefix(text, labelsField)
	labels, annotations, hasAnnotations := strings.Cut(rest, annotationsField)
	if !hasLabels || !hasAnnotations {
		return record{}, errors.New("it is not in the form of a record")
	}
	r := record{keyList(labels), keyList(annotations)}
	if err := r.labels.check(syntax.CheckKey); err != nil {
		return record{}, err
	}
	if err := r.annotations.check(syntax.CheckAnnotationKey); err != nil {
		return record{}, err
	}
	return r, nil
}

// keyList is a sorted, comma-separated list of keys. It stays text so that a
// Sync with nothing to do allocates nothing.
type keyList string

func newKeyList(keys []string) keyList {
	slices.Sort(keys)
	return keyList(strings.Join(keys, ","))
}

func (l keyList) all(yield func(string) bool) {
	for rest, more := string(l), l != ""; more; {
		var key string
		if key, rest, more = strings.Cut(rest, ","); !yield(key) {
			return
		}
	}
}

// plus returns l with those keys of other that are in current. It allocates only
// if l lacks one.
func (l keyList) plus(other keyList, current map[string]string) keyList {
	var missing []string
	next, rest, _ := strings.Cut(string(l), ",")
	for key := range other.all {
		for next != "" && next < key {
			next, rest, _ = strings.Cut(rest, ",")
		}
		if _, ok := current[key]; ok && key != next {
			missing = append(missing, key)
		}
	}
	if missing == nil {
		return l
	}
	return newKeyList(slices.AppendSeq(missing, l.all))
}

func (l keyList) check(checkKey func(string) error) error {
	previous := ""
	for key := range l.all {
		if err := checkKey(key); err != nil {
			return fmt.Errorf("it lists the key %s: %w", quote.String(key), err)
		}
		if key <= previous {
			return fmt.Errorf("it lists the key %q out of order", key)
		}
		previous = key
	}
	return nil
}
