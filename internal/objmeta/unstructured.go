package objmeta

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/internal/quote"
)

// unstructured also matches types that embed an Unstructured.
type unstructured interface{ UnstructuredContent() map[string]any }

// field returns metadata.name as a T, or the zero T if it is absent or null.
func field[T any](u unstructured, name string) (value T, err error) {
	raw := u.UnstructuredContent()["metadata"]
	metadata, ok := raw.(map[string]any)
	if !ok && raw != nil {
		return value, fmt.Errorf("metadata is a %T, not a %T", raw, metadata)
	}
	if value, ok = metadata[name].(T); !ok && metadata[name] != nil {
		return value, fmt.Errorf("metadata.%s is a %T, not a %T", name, metadata[name], value)
	}
	return value, nil
}

func checkStrings(u unstructured, names ...string) error {
	for _, name := range names {
		if _, err := field[string](u, name); err != nil {
			return err
		}
	}
	return nil
}

func checkScalars(u unstructured) error {
	if err := checkStrings(u, "name", "generateName", "namespace", "uid", "resourceVersion"); err != nil {
		return err
	}
	text, err := field[string](u, "deletionTimestamp")
	if new(metav1.Time).UnmarshalQueryParameter(text) != nil {
		return fmt.Errorf("metadata.deletionTimestamp is %s, not an RFC 3339 time", quote.String(text))
	}
	return err
}

// checkMap names the smallest bad key, so that the error does not depend on the map's order.
func checkMap(u unstructured, name string) error {
	m, err := field[map[string]any](u, name)
	var bad []string
	for k, v := range m {
		if !isOrNull[string](v) {
			bad = append(bad, k)
		}
	}
	if len(bad) == 0 {
		return err
	}
	key := slices.Min(bad)
	return fmt.Errorf("metadata.%s[%s] is a %T, not a string", name, quote.String(key), m[key])
}

func checkList(u unstructured, name string, valid func(any) bool) error {
	list, err := field[[]any](u, name)
	for i, v := range list {
		if !valid(v) {
			return fmt.Errorf("metadata.%s[%d] holds a value of the wrong type", name, i)
		}
	}
	return err
}

func isOwnerReference(v any) bool {
	ref, ok := v.(map[string]any)
	return ok && isOrNull[string](ref["apiVersion"]) && isOrNull[string](ref["kind"]) &&
		isOrNull[string](ref["name"]) && isOrNull[string](ref["uid"]) &&
		isOrNull[bool](ref["controller"]) && isOrNull[bool](ref["blockOwnerDeletion"])
}

func is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}

func isOrNull[T any](v any) bool { return v == nil || is[T](v) }

// makeSettable removes metadata that is null or a nil map, so that a setter creates it.
func makeSettable(obj metav1.Object) {
	if u, ok := obj.(unstructured); ok {
		content := u.UnstructuredContent()
		if metadata, _ := content["metadata"].(map[string]any); metadata == nil {
			delete(content, "metadata")
		}
	}
}
