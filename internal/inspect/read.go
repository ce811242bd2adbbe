package inspect

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/yaml"
)

// read returns the objects in r. Input within the limit for YAML is read as kubectl
// reads a manifest. Larger input must be plain JSON, which is never held in memory whole.
func read(r io.Reader, l limits) (*cluster, error) {
	head, err := io.ReadAll(io.LimitReader(r, int64(l.yamlBytes)+1))
	if err != nil {
		return nil, err
	}
	small := len(head) <= l.yamlBytes
	// After a comment, the decoder would read only the first of several JSON objects.
	head = withoutComments(bytes.TrimPrefix(head, []byte("\ufeff")))

	d := &decoder{limits: l}
	switch {
	case small:
		err = d.readText(head)
	case looksLikeJSON(head):
		err = d.readJSON(io.MultiReader(bytes.NewReader(head), r))
	default:
		err = l.errYAMLSize()
	}
	if err != nil {
		return nil, err
	}
	if d.documents == 0 {
		return nil, errors.New("it is empty")
	}
	return newCluster(d.objects), nil
}

var looksLikeJSON = regexp.MustCompile(`^\s*\{\s*"`).Match

func withoutComments(text []byte) []byte {
	kept := text[:0]
	for line := range bytes.Lines(text) {
		if line[0] == '#' {
			line = line[len(bytes.TrimSuffix(line, []byte("\n"))):] // later lines keep their numbers
		}
		kept = append(kept, line...)
	}
	return kept
}

func (d *decoder) readText(text []byte) error {
	if !utf8.Valid(text) {
		return errors.New("it is not UTF-8 text; save it as UTF-8")
	}
	if err := checkSeparators(text); err != nil {
		return err
	}
	if err := d.checkYAML(text); err != nil {
		return err
	}
	return eachDocument(text, func(doc json.RawMessage) error {
		return d.decodeDocument(json.NewDecoder(bytes.NewReader(doc)))
	})
}

func (d *decoder) readJSON(r io.Reader) error {
	stream := d.newJSONDecoder(r)
	for n := 1; ; n++ {
		if err := d.decodeDocument(stream); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("document %d: %w", n, err)
		}
	}
}

// eachDocument calls f with the JSON of each YAML or JSON document that is not empty.
func eachDocument(text []byte, f func(json.RawMessage) error) error {
	documents := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096)
	for n := 1; ; n++ {
		var doc json.RawMessage
		err := documents.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && len(doc) > 0 && string(doc) != "null" {
			err = f(doc)
		}
		if err != nil {
			return fmt.Errorf("document %d: %w", n, err)
		}
	}
}

// checkSeparators refuses YAML outputs that were appended to one file, of which the decoder would keep the last.
func checkSeparators(text []byte) error {
	n, inObject := 0, false
	for line := range bytes.Lines(text) {
		n++
		if bytes.HasPrefix(line, []byte("apiVersion:")) {
			if inObject {
				return fmt.Errorf(`line %d starts another object; put a line "---" before it`, n)
			}
			inObject = true
		} else if bytes.HasPrefix(line, []byte("---")) {
			inObject = false
		}
	}
	return nil
}
