package marks

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/labels"
)

// Annotate sets an annotation, in a copy of obj's map.
func Annotate(obj metav1.Object, key, value string) {
	if annotations, changed := labels.Merge(obj.GetAnnotations(), map[string]string{key: value}); changed {
		obj.SetAnnotations(annotations)
	}
}

// Label sets a label, in a copy of obj's map.
func Label(obj metav1.Object, key, value string) {
	if merged, changed := labels.Merge(obj.GetLabels(), map[string]string{key: value}); changed {
		obj.SetLabels(merged)
	}
}

// DropKeys removes the labels and annotations that have the keys.
func DropKeys(obj metav1.Object, keys ...string) {
	if rest, changed := labels.Without(obj.GetLabels(), keys...); changed {
		obj.SetLabels(rest)
	}
	if rest, changed := labels.Without(obj.GetAnnotations(), keys...); changed {
		obj.SetAnnotations(rest)
	}
}
