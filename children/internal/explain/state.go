package explain

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Readiness says what the conditions of a child that is not ready show, and whether one says that it has failed.
func Readiness(child client.Object) (message string, stalled bool) {
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(child)
	conditions, _, _ := unstructured.NestedSlice(content, "status", "conditions")
	var all []string
	for _, item := range conditions {
		c, _ := item.(map[string]any)
		text := fmt.Sprintf("%v is %v", c["type"], c["status"])
		for _, key := range []string{"reason", "message"} {
			if detail, _ := c[key].(string); detail != "" {
				text += ": " + redact(detail, secretsIn(child))
			}
		}
		if (c["type"] == "Failed" || c["type"] == "Stalled") && c["status"] == "True" {
			return "it has stalled: " + text, true
		}
		all = append(all, text)
	}
	slices.Sort(all) // some controllers reorder them
	return strings.Join(append([]string{"it is not ready yet"}, all...), "; "), false
}

// Going says what a child that is being deleted, or is about to be collected, waits for.
func Going(child client.Object) string {
	switch finalizers := child.GetFinalizers(); {
	case child.GetDeletionTimestamp() == nil:
		return "it belonged to an earlier owner of this name, and waits for the garbage collector; if that lasts, delete it"
	case len(finalizers) > 0:
		return "it is being deleted, and waits for its finalizers: " + List(finalizers)
	}
	return "it is being deleted"
}
