package inspect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
)

// limits bounds the input, so that too much of it is an error and not a crash.
type limits struct {
	// YAML is parsed in memory, where it takes over 30 times its size.
	yamlBytes  int // also with its aliases expanded
	yamlValues int // counted as lines and commas

	// JSON is read a field at a time, and little of it is kept.
	jsonBytes  int64
	fieldBytes int64 // in one field of one object, such as its spec

	entries int // objects and Lists
	nesting int // of Lists in Lists
}

var standardLimits = limits{
	yamlBytes: 32 << 20, yamlValues: 1_500_000,
	jsonBytes: 4 << 30, fieldBytes: 64 << 20,
	entries: 1_000_000, nesting: 10,
}

const askForLess = "ask kubectl for fewer kinds or namespaces"

func (l limits) errJSONSize() error {
	return fmt.Errorf("it is over the limit of %d GiB; %s", l.jsonBytes>>30, askForLess)
}

func (l limits) errYAMLSize() error {
	return fmt.Errorf("it is over the limit for YAML, %d MiB or %d lines and commas; use kubectl get -o json, saved as UTF-8",
		l.yamlBytes>>20, l.yamlValues)
}

// newJSONDecoder returns a decoder that fails once r is over a limit for JSON.
func (l limits) newJSONDecoder(r io.Reader) *json.Decoder {
	m := &meter{Reader: r, limits: l}
	m.decoder = json.NewDecoder(m)
	return m.decoder
}

type meter struct {
	io.Reader
	limits
	decoder *json.Decoder
	total   int64
}

func (m *meter) Read(p []byte) (int, error) {
	switch {
	case m.total > m.jsonBytes:
		return 0, m.errJSONSize()
	case m.total-m.decoder.InputOffset() > m.fieldBytes:
		return 0, fmt.Errorf("a field is over the limit of %d MiB, which no API server would store", m.fieldBytes>>20)
	}
	n, err := m.Reader.Read(p)
	m.total += int64(n)
	return n, err
}

// checkYAML refuses text that would take too much memory to parse as YAML.
func (l limits) checkYAML(text []byte) error {
	values := bytes.Count(text, []byte("\n")) + bytes.Count(text, []byte(","))
	if values > l.yamlValues && !looksLikeJSON(text) {
		return l.errYAMLSize()
	}
	if expandedSize(text) > float64(l.yamlBytes) && hasAliases(text) {
		return fmt.Errorf("its YAML aliases could expand past the limit of %d MiB; write them out, or use kubectl get -o json",
			l.yamlBytes>>20)
	}
	return nil
}

// anchorOrAlias also matches text inside a string, such as a YAML file in a ConfigMap.
var anchorOrAlias = regexp.MustCompile(`[&*][\w-]+`)

// expandedSize returns an upper bound on the size of text with its aliases written out.
// An anchor with n aliases makes its document at most n+1 times as large.
func expandedSize(text []byte) (total float64) {
	if !bytes.Contains(text, []byte("&")) {
		return float64(len(text))
	}
	for doc := range bytes.SplitSeq(text, []byte("\n---")) {
		size, copies := float64(len(doc)), map[string]float64{}
		for _, match := range anchorOrAlias.FindAll(doc, -1) {
			name := string(match[1:])
			if match[0] == '&' {
				copies[name] = 1
			} else if n := copies[name]; n > 0 {
				size *= (n + 1) / n
				copies[name]++
			}
		}
		total += size
	}
	return total
}

// hasAliases tells aliases from text that looks like them. Once every alias names an
// anchor that does not exist, the parser fails on the first real one.
func hasAliases(text []byte) bool {
	renamed := anchorOrAlias.ReplaceAllFunc(text, func(match []byte) []byte {
		if match[0] == '&' {
			return []byte("&a")
		}
		return []byte("*b")
	})
	return eachDocument(renamed, func(json.RawMessage) error { return nil }) != nil
}
