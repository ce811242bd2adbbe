package inspect

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/kinship/kinship/names"
)

// decoder collects the objects in JSON documents.
type decoder struct {
	limits
	documents int
	count     int // of entries
	objects   []*object
}

// entry is a document or an item of a list. kubectl writes a list's kind after its items,
// so an entry is judged only once its whole document is read.
type entry struct {
	*object  // nil if the value is not a JSON object
	hasItems bool
	items    []entry
}

// decodeDocument reads the next document. It returns io.EOF if there is none.
func (d *decoder) decodeDocument(stream *json.Decoder) error {
	first, err := stream.Token()
	if err != nil {
		return err
	}
	d.documents++
	doc, err := d.decodeEntry(stream, first, 0)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it ends inside an object; is it cut short?")
	} else if err != nil {
		return err
	}
	return d.add(doc)
}

// decodeEntry reads the value that starts with the token first, and is inside depth lists.
func (d *decoder) decodeEntry(stream *json.Decoder, first json.Token, depth int) (entry, error) {
	if depth > d.nesting {
		return entry{}, fmt.Errorf("its Lists are nested over the limit of %d deep; put the objects in one List", d.nesting)
	}
	if d.count++; d.count > d.entries {
		return entry{}, fmt.Errorf("it is over the limit of %d objects and Lists; %s", d.entries, askForLess)
	}
	if first != json.Delim('{') {
		return entry{}, skipValue(stream, first)
	}
	e := entry{object: &object{}}
	for stream.More() {
		token, err := stream.Token()
		if err != nil {
			return e, err
		}
		if key, _ := token.(string); strings.EqualFold(key, "items") {
			e.hasItems = true
			e.items, err = d.decodeItems(stream, depth+1)
		} else if err = stream.Decode(e.field(key)); err != nil {
			err = fmt.Errorf("field %q: %w", key, err)
		}
		if err != nil {
			return e, err
		}
	}
	e.dropUnused()
	_, err := stream.Token()
	return e, err
}

func (d *decoder) decodeItems(stream *json.Decoder, depth int) ([]entry, error) {
	first, err := stream.Token()
	if err != nil || first == nil {
		return nil, err
	}
	if first != json.Delim('[') {
		return []entry{{}}, skipValue(stream, first)
	}
	var items []entry
	for stream.More() {
		if first, err = stream.Token(); err != nil {
			return nil, err
		}
		item, err := d.decodeEntry(stream, first, depth)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", len(items)+1, err)
		}
		items = append(items, item)
	}
	_, err = stream.Token()
	return items, err
}

// skipValue reads the rest of the value that starts with token.
func skipValue(stream *json.Decoder, token json.Token) (err error) {
	for open := 0; err == nil; token, err = stream.Token() {
		switch token {
		case json.Delim('['), json.Delim('{'):
			open++
		case json.Delim(']'), json.Delim('}'):
			open--
		}
		if open == 0 {
			break
		}
	}
	return err
}

// add adds an object, or a list's items.
func (d *decoder) add(e entry) error {
	if e.object == nil {
		return errors.New("it is not a Kubernetes object; use kubectl get -o yaml or -o json")
	}
	if kind := e.GroupVersionKind(); kind.Kind == "" || kind.Version == "" {
		return errors.New("it has no kind, or no valid apiVersion; is it cut short?")
	}
	itemKind, isList := strings.CutSuffix(e.Kind, "List")
	if !isList || !e.hasItems {
		e.id = names.IDOf(currentKind(e.APIVersion, e.Kind), e.object)
		d.objects = append(d.objects, e.object)
		return checkID(e.id)
	}
	for i, item := range e.items {
		// In the API server's own lists, such as a PodList, only the list has a kind.
		if item.object != nil && item.Kind == "" && item.APIVersion == "" {
			item.Kind, item.APIVersion = itemKind, e.APIVersion
		}
		if err := d.add(item); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return nil
}

// checkID refuses what no server would have stored, since a mistyped kind or
// namespace would silently drop a pod or cut it off from its owners.
func checkID(id names.ID) error {
	mistypedPod := id.Group == "" && id.Kind != "Pod" && strings.EqualFold(id.Kind, "Pod")
	switch {
	case id.Name == "":
		return fmt.Errorf("%s has no metadata.name", id)
	case mistypedPod, names.Service.Validate(strings.ToLower(id.Kind)) != nil:
		return fmt.Errorf("%q is not a valid kind", id.Kind)
	case id.Namespace != "" && names.DNSLabel.Validate(id.Namespace) != nil:
		return fmt.Errorf("%q is not a valid namespace", id.Namespace)
	}
	return nil
}
