// Package fields has what Apply does with the fields of a config and of a stored child.
// These are functions of JSON, and need no client.
package fields

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
)

// Config is what a caller has given to Apply.
type Config struct {
	// Body is the config without what only the server sets.
	Body *unstructured.Unstructured
	// Sum is the hash of the config and its options.
	Sum        [sha256.Size]byte
	CreateOnly []Path
}

// NewConfig decodes config. With an error too, the Config has a Body.
func NewConfig(config runtime.ApplyConfiguration, createOnly []Path, managers []string) (*Config, error) {
	c := &Config{Body: &unstructured.Unstructured{}}
	data, err := json.Marshal(config)
	if err == nil {
		err = json.Unmarshal(data, &c.Body.Object)
	}
	if err != nil {
		return c, err
	}
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(c.Body.Object, "metadata", field)
	}
	for _, path := range createOnly {
		c.CreateOnly = append(c.CreateOnly, c.resolve(path))
		data = fmt.Appendf(data, "%q", path)
	}
	if managers != nil {
		data = fmt.Appendf(data, " %q", managers)
	}
	if c.Sum = sha256.Sum256(data); isSecret(c.Body) {
		err = foldStringData(c.Body)
	}
	return c, err
}

func isSecret(body *unstructured.Unstructured) bool {
	return body.GroupVersionKind().GroupKind() == kinds.Secret
}

// foldStringData moves a Secret's stringData into data. The server does so too,
// but then can't remove a key that is no longer given.
func foldStringData(secret *unstructured.Unstructured) error {
	if secret.Object["stringData"] == nil {
		return nil
	}
	values, ok := secret.Object["stringData"].(map[string]any)
	if !ok {
		return fmt.Errorf("the stringData of Secret %q is not a map", secret.GetName())
	}
	if delete(secret.Object, "stringData"); secret.Object["data"] == nil && len(values) > 0 {
		delete(secret.Object, "data")
	}
	for key, value := range values {
		text, ok := value.(string)
		if !ok {
			return fmt.Errorf("stringData[%q] of Secret %q is not a string", key, secret.GetName())
		}
		if err := unstructured.SetNestedField(secret.Object, base64.StdEncoding.EncodeToString([]byte(text)), "data", key); err != nil {
			return err
		}
	}
	return nil
}

// resolve returns a path as it is once a Secret's stringData has become data.
func (c *Config) resolve(path Path) Path {
	if len(path) > 0 && path[0] == "stringData" && isSecret(c.Body) {
		return append(Path{"data"}, path[1:]...)
	}
	return path
}

// CheckPath says why a path names no field of the kind that is the caller's.
func (c *Config) CheckPath(path Path, k *kinds.Kind, owner *marks.Owner) error {
	path = c.resolve(path)
	isUsersMetadata := len(path) == 3 && (path[1] == "labels" || path[1] == "annotations") && !owner.IsMarkKey(path[2]) ||
		slices.Equal(path, Path{"metadata", "finalizers"})
	switch {
	case len(path) == 0, slices.Contains(path, ""), strings.ContainsAny(path[0], "./"):
		return errors.New(`give each key that leads to the field as an argument, as in CreateOnly("spec", "replicas")`)
	case path[0] == "apiVersion", path[0] == "kind", path[0] == "metadata" && !isUsersMetadata:
		return errors.New("the child's name and marks are Sync's; in metadata, name the finalizers or one label or annotation of your own")
	}
	if leadsThroughValue(c.Body.Object, path) {
		return errThroughValue
	}
	if _, untyped := k.Example.(runtime.Unstructured); untyped || valuesAt(c.Body.Object, path) != nil {
		return nil
	}
	// Decode a longer and longer part of the path. Where a map doesn't fit the Go type, a list may.
	isList := make([]bool, len(path))
	decode := func(n int) error {
		var part any
		for i := n - 1; i >= 0; i-- {
			if isList[i] {
				part = []any{part}
			}
			part = map[string]any{path[i]: part}
		}
		return runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(part.(map[string]any), k.NewObject(), true)
	}
	for n := 1; n <= len(path); n++ {
		err := decode(n)
		if n > 1 && err != nil && !runtime.IsStrictDecodingError(err) {
			isList[n-2] = true
			err = decode(n)
		}
		if runtime.IsStrictDecodingError(err) {
			return fmt.Errorf("a %s has no such field", k.Kind)
		} else if err != nil {
			return errThroughValue
		}
	}
	return nil
}

// Marked is a Config as it is applied: with the owner's marks and its own hash.
type Marked struct {
	*Config
	Object *unstructured.Unstructured
	owner  *marks.Owner
}

// Mark returns the config as it is to be applied to have, which is nil if the name is free.
// The hash shows when a field is no longer given, which the child itself can't.
func (c *Config) Mark(owner *marks.Owner, m marks.Marking, have client.Object) (Marked, error) {
	body, hashed := c.Body.DeepCopy(), blank(c.Body.Object, c.CreateOnly...)
	if data, ok := hashed["data"].(map[string]any); ok && isSecret(body) {
		// A hash of the values would let whoever sees the annotation test guesses.
		keys := map[string]any{}
		for key := range data {
			keys[key] = ""
		}
		hashed = maps.Clone(hashed)
		hashed["data"] = keys
	}
	// Rendered YAML has a null where a template has nothing to say. The server would refuse it, or erase others' keys.
	metadata, _ := body.Object["metadata"].(map[string]any)
	for _, part := range []map[string]any{body.Object, metadata} {
		maps.DeleteFunc(part, func(_ string, value any) bool { return value == nil })
	}
	hash, err := marks.AppliedValue(hashed)
	if err == nil {
		err = owner.MarkApplied(body, have, m, hash)
	}
	if !kinds.MayBeCustom(body.GroupVersionKind().Group) {
		dropEmptyProtocols([]any{body.Object["spec"], body.Object["template"]})
	}
	return Marked{c, body, owner}, err
}

// dropEmptyProtocols removes the protocol "" from each port in a part of a built-in kind. The
// server merges a list by its keys before it defaults them, so each apply would add the
// port again. No other key of a built-in list has a default, and a custom kind stores "" as it is.
func dropEmptyProtocols(part any) {
	switch part := part.(type) {
	case map[string]any:
		for _, field := range part {
			dropEmptyProtocols(field)
		}
	case []any:
		for _, item := range part {
			if port, ok := item.(map[string]any); ok && (port["protocol"] == "" || port["protocol"] == nil) {
				delete(port, "protocol")
			}
			dropEmptyProtocols(item)
		}
	}
}

// isSpared reports whether a field is one that Sync never takes from another manager.
func (c Marked) isSpared(have client.Object, keys Path) bool {
	isBelow := func(path Path) bool { return len(keys) >= len(path) && slices.Equal(keys[:len(path)], path) }
	if len(keys) > 1 && keys[0] == "metadata" && (keys[1] == "labels" || keys[1] == "annotations") &&
		(len(keys) == 2 || keys[2] == "helm.sh/resource-policy" || c.owner.IsMarkKey(keys[2]) || marks.IsAnybodys(have, keys[2])) {
		return true
	}
	return isBelow(Path{"status"}) || keys[0] == "metadata" && !isBelow(Path{"metadata", "labels"}) && !isBelow(Path{"metadata", "annotations"}) ||
		slices.ContainsFunc(c.CreateOnly, isBelow)
}

// Decides reports whether the config gives a field, and not only at creation.
func (c *Config) Decides(path ...string) bool {
	return valuesAt(blank(c.Body.Object, c.CreateOnly...), path) != nil
}
