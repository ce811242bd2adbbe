package children

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/hashkey"
)

// CreateOnly makes [Apply] set a field when it creates the child, and leave it as
// stored from then on. The path is the keys that lead to the field, such as
// CreateOnly("spec", "replicas"). Give the option once for each field.
//
// An existing child keeps the field's value, or its absence, whatever the config
// gives or omits, also if it was written before the option was added. A config
// that differs only there costs no request. Use the option for replicas under an
// autoscaler, a generated password, or a list that another controller fills. In a
// Secret, "stringData" and "data" name the same field.
//
// A child that somebody deletes is created again from the config, so with a new
// password. To prevent that, want it by [Keep] once the password is in use.
//
// Each write to an existing child takes one more request, to read the stored value.
//
// The path must not be empty, lead through a list, or name a field that the kind's
// Go type lacks. Within metadata it may name only the finalizers, or one label or
// annotation that is not a mark of Sync's. Otherwise, and with [Update] or [Keep],
// Sync returns ErrInvalid.
func CreateOnly(path ...string) Option { return fieldPath(slices.Clone(path)) }

// fieldPath is the keys that lead to a field.
type fieldPath []string

func (p fieldPath) addTo(o *options) { o.createOnly = append(o.createOnly, p) }

// in returns the path as it is in a config whose stringData has become data.
func (p fieldPath) in(body *unstructured.Unstructured) fieldPath {
	if len(p) > 0 && p[0] == "stringData" && isSecret(body) {
		return append(fieldPath{"data"}, p[1:]...)
	}
	return p
}

// resolveCreateOnly checks w's paths, makes them paths into w.body, and adds them to w.sum.
func (c *claimant) resolveCreateOnly(w *wanted) error {
	if w.createOnly == nil {
		return nil
	}
	if w.body == nil {
		return errors.New("the option CreateOnly is for Apply; a mutate function sees the stored value, and Keep changes nothing")
	}
	w.createOnly = slices.Clone(w.createOnly) // the caller may use the Child again
	for i, path := range w.createOnly {
		w.createOnly[i] = path.in(w.body)
		if err := c.checkPath(w, w.createOnly[i]); err != nil {
			return fmt.Errorf("CreateOnly%q: %w", path, err)
		}
	}
	w.sum = sha256.Sum256(fmt.Appendf(nil, "%s%q", w.sum, w.createOnly))
	return nil
}

func (c *claimant) checkPath(w *wanted, path fieldPath) error {
	switch {
	case len(path) == 0, slices.Contains(path, ""), strings.ContainsAny(path[0], "./"):
		return errors.New(`give each key that leads to the field as an argument, as in CreateOnly("spec", "replicas")`)
	case path[0] == "apiVersion", path[0] == "kind", path[0] == "metadata" && !c.isUsersMetadata(path[1:]):
		return errors.New("the child's name and marks are Sync's; in metadata, name the finalizers or one label or annotation of your own")
	}
	_, given, err := unstructured.NestedFieldNoCopy(w.body.Object, path...)
	if _, untyped := w.kind.object.(runtime.Unstructured); err == nil && !given && !untyped {
		err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(blank(nil, path), w.kind.newObject(), true)
	}
	switch {
	case runtime.IsStrictDecodingError(err):
		return fmt.Errorf("a %s has no such field", w.kind.Kind)
	case err != nil:
		return errThroughList
	}
	return nil
}

var errThroughList = errors.New("the path leads through a list or a single value; end it there")

func (c *claimant) isUsersMetadata(path fieldPath) bool {
	if len(path) == 2 && (path[0] == "labels" || path[0] == "annotations") {
		return !slices.Contains(append(c.recordKeys[retained:], c.marker.Key(), c.share.Key(), c.appliedKey, c.wantedByKey), path[1])
	}
	return slices.Equal(path, fieldPath{"finalizers"})
}

// blank returns obj with a null at each path, whether it has the field or not. It does not write to obj.
func blank(obj map[string]any, paths ...fieldPath) map[string]any {
	for _, path := range paths {
		inner, _ := obj[path[0]].(map[string]any)
		out := make(map[string]any, len(obj)+1)
		maps.Copy(out, obj)
		if out[path[0]] = nil; len(path) > 1 {
			out[path[0]] = blank(inner, path[1:])
		}
		obj = out
	}
	return obj
}

// keepCreateOnly gives body the stored values of w's CreateOnly fields, and returns the stored child.
func (wr *writer) keepCreateOnly(ctx context.Context, w *wanted, have client.Object, body *unstructured.Unstructured) (client.Object, error) {
	if w.createOnly == nil {
		return have, nil
	}
	stored, err := wr.readWhole(ctx, w, have)
	if err != nil {
		return nil, err
	}
	m := managedIn(stored, wr.fieldManager)
	for _, path := range w.createOnly {
		if _, _, err := unstructured.NestedFieldNoCopy(stored.Object, path...); err != nil {
			return nil, fmt.Errorf("%w: CreateOnly%q: %w", hashkey.ErrInvalid, path, errThroughList)
		}
		keepField(body.Object, stored.Object, path, m)
	}
	return stored, nil
}

// keepField changes body so that applying it leaves one field as it is in stored.
// Leaving the field out is not enough, since that removes a value that only we manage.
func keepField(body, stored map[string]any, path fieldPath, m managed) {
	key := path[0]
	value, keep := stored[key]
	if len(path) == 1 {
		m = m.field(key)
		value, keep = withoutTheirs(value, m), keep && !m.onlyTheirs()
	} else {
		inner, given := body[key].(map[string]any)
		if !given && m.inParts() && m.field(key).ours == nil {
			return // the apply doesn't touch it
		}
		if !given {
			inner = map[string]any{}
		}
		storedInner, _ := value.(map[string]any)
		keepField(inner, storedInner, path[1:], m.field(key))
		// Without a parent that we manage, the server would remove even another's field in it.
		_, hasField, _ := unstructured.NestedFieldNoCopy(stored, path...)
		value, keep = inner, len(inner) > 0 || hasField || given && keep
	}
	if delete(body, key); keep {
		body[key] = value
	}
}

// withoutTheirs returns a stored value without the parts that only others manage.
// If we managed those too, their applies could neither change nor remove them.
func withoutTheirs(value any, m managed) any {
	switch value := value.(type) {
	case map[string]any:
		fields := map[string]any{}
		for key, field := range value {
			if m := m.field(key); !m.onlyTheirs() {
				fields[key] = withoutTheirs(field, m)
			}
		}
		return fields
	case []any:
		items := []any{}
		for _, item := range value {
			if m := m.item(item); !m.onlyTheirs() {
				items = append(items, withoutTheirs(item, m))
			}
		}
		return items
	}
	return value
}
