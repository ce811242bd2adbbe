package objmeta

import (
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// SetFinalizers sets the finalizers of an object that [Finalizers] has read.
func SetFinalizers(obj metav1.Object, finalizers []string) {
	makeSettable(obj)
	obj.SetFinalizers(finalizers)
}

// SetUID sets the UID of an object that has passed [Check].
func SetUID(obj metav1.Object, uid types.UID) {
	makeSettable(obj)
	obj.SetUID(uid)
}

// SetOwnerReferences sets the ownerReferences of an object that has passed [CheckOwnerReferences].
func SetOwnerReferences(obj metav1.Object, refs []metav1.OwnerReference) {
	makeSettable(obj)
	obj.SetOwnerReferences(refs)
}

// Edit is a change to an object's labels and annotations that is applied whole or not at all.
type Edit struct{ Labels, Annotations MapEdit }

// NewEdit returns an Edit that starts from the given maps. It never writes to them.
func NewEdit(labels, annotations map[string]string) Edit {
	return Edit{MapEdit{m: labels}, MapEdit{m: annotations}}
}

// Apply is like [Edit.Set], but if the annotations would pass the API server's
// size limit, it returns an error and sets nothing.
func (e *Edit) Apply(obj metav1.Object) (changed bool, err error) {
	if e.Annotations.changed {
		if err := validation.ValidateAnnotationsSize(e.Annotations.m); err != nil {
			return false, fmt.Errorf("its annotations would be too large, since the limit is %d bytes (256 KiB): %w",
				validation.TotalAnnotationSizeLimitB, err)
		}
	}
	return e.Set(obj), nil
}

// Set calls obj's setters for the maps that changed, and reports whether any did.
func (e *Edit) Set(obj metav1.Object) (changed bool) {
	if e.Annotations.changed {
		makeSettable(obj)
		obj.SetAnnotations(e.Annotations.Map())
	}
	if e.Labels.changed {
		makeSettable(obj)
		obj.SetLabels(e.Labels.Map())
	}
	return e.Labels.changed || e.Annotations.changed
}

// MapEdit is a change to one map. It copies the map before the first write.
type MapEdit struct {
	m       map[string]string
	changed bool
}

// Set sets key to value, and reports whether that is a change.
func (e *MapEdit) Set(key, value string) bool {
	if old, ok := e.m[key]; ok && old == value {
		return false
	}
	e.own()
	e.m[key] = value
	return true
}

// Delete removes key, and reports whether it was there.
func (e *MapEdit) Delete(key string) bool {
	if _, ok := e.m[key]; !ok {
		return false
	}
	e.own()
	delete(e.m, key)
	return true
}

func (e *MapEdit) own() {
	if !e.changed {
		own := make(map[string]string, len(e.m)+1)
		maps.Copy(own, e.m)
		e.m, e.changed = own, true
	}
}

// Map returns the edited map, which the caller must not write to. An empty map
// is returned as nil, as the API server would return it.
func (e *MapEdit) Map() map[string]string {
	if len(e.m) == 0 {
		return nil
	}
	return e.m
}
