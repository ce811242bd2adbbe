package objmeta

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/internal/quote"
)

// Describe returns obj's quoted namespace and name, for a message.
func Describe(obj metav1.Object) string {
	if IsNil(obj) {
		return "<nil>"
	}
	name := obj.GetName()
	if name == "" && obj.GetGenerateName() != "" {
		name = obj.GetGenerateName() + "*"
	}
	return DescribeName(obj.GetNamespace(), name)
}

// DescribeName is like [Describe] for an object known only by name.
func DescribeName(namespace, name string) string {
	if namespace != "" {
		name = namespace + "/" + name
	}
	return quote.String(name)
}
