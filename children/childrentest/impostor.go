package childrentest

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// impostor returns an object that has child's name and content, and none of its marks. Where the reconciler may adopt,
// it has another controller.
func (h *harness) impostor(child *unstructured.Unstructured) *unstructured.Unstructured {
	u := manifest(child)
	delete(u.Object, "metadata")
	u.SetNamespace(child.GetNamespace())
	u.SetName(child.GetName())
	u.SetLabels(map[string]string{"made-by": "a-user"})
	if h.ask("Adopted", h.Adopted, child) {
		u.SetOwnerReferences([]metav1.OwnerReference{otherController()})
	}
	return u
}

// altered returns u with other values, so that a reconciler that writes only what differs has something to write. Its
// immutable fields differ only if asked for, since the server would then refuse such a write.
func (h *harness) altered(u *unstructured.Unstructured, immutablesToo bool) *unstructured.Unstructured {
	other := u.DeepCopy()
	fits := func() bool {
		_, err := h.typed(other)
		return err == nil && (immutablesToo || !fakeserver.ImmutableDiffers(other, u))
	}
	alterFields(other.Object, fits, "apiVersion", "kind", "metadata")
	return other
}

// withoutNodePorts returns u as it can exist beside the Service that it was made from.
func withoutNodePorts(u *unstructured.Unstructured) *unstructured.Unstructured {
	if fakeserver.KeyOf(u).Kind != (schema.GroupKind{Kind: "Service"}) {
		return u
	}
	u = u.DeepCopy()
	field, _, _ := unstructured.NestedFieldNoCopy(u.Object, "spec", "ports")
	ports, _ := field.([]any)
	for _, port := range ports {
		fields, _ := port.(map[string]any)
		delete(fields, "nodePort")
	}
	return u
}

// alterFields changes each string and integer below fields, and takes back each change that doesn't fit.
func alterFields(fields map[string]any, fits func() bool, except ...string) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(except, key) {
			alter(fields[key], func(value any) { fields[key] = value }, fits)
		}
	}
}

func alter(value any, set func(any), fits func() bool) {
	try := func(other any) {
		if set(other); !fits() {
			set(value)
		}
	}
	switch value := value.(type) {
	case string:
		try("1111" + value) // which keeps base64, a quantity or a duration well formed
	case int64:
		try(value + 1)
	case map[string]any:
		alterFields(value, fits)
	case []any:
		for i, item := range value {
			if fields, ok := item.(map[string]any); ok {
				alterFields(fields, fits, "name") // by which a reconciler finds a container
			} else {
				alter(item, func(other any) { value[i] = other }, fits)
			}
		}
	}
}
