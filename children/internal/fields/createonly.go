package fields

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/hashkey"
)

// For returns an apply that changes stored and no other version of it, or with nil only creates.
// The apply leaves the CreateOnly fields as they are, so if there are any, stored must be whole.
func (c Marked) For(stored client.Object) (*unstructured.Unstructured, error) {
	apply := c.Object.DeepCopy()
	if stored == nil {
		// No stored object has this version, so the server answers 409 if the name is
		// taken. A Create would make us a second manager of every field, which
		// no later apply could remove.
		apply.SetResourceVersion("1")
		return apply, nil
	}
	apply.SetResourceVersion(stored.GetResourceVersion())
	apply.SetUID(stored.GetUID()) // without it, applying to a deleted child would create it again
	if c.CreateOnly == nil {
		return apply, nil
	}
	content, m := Of(stored), managedIn(stored, c.owner.FieldManager)
	for _, path := range c.CreateOnly {
		if leadsThroughValue(content, path) {
			return nil, fmt.Errorf("%w: CreateOnly%q: %w", hashkey.ErrInvalid, path, errThroughValue)
		}
		keepField(apply.Object, content, path, m)
	}
	return apply, nil
}

// keepField changes body so that applying it leaves one field as it is in stored.
// Leaving the field out is not enough, since that removes a value that only we manage.
func keepField(body, stored map[string]any, path Path, m managed) {
	key := path[0]
	value, keep := stored[key]
	_, wasList := value.([]any)
	if items, isList := body[key].([]any); len(path) > 1 && (isList || wasList) {
		m = m.field(key)
		eachPair(items, value, m, func(item, storedItem map[string]any) { keepField(item, storedItem, path[1:], m.item(storedItem)) })
		return
	}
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
