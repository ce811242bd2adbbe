package recipes

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/kinship/kinship/ownership"
)

// fromMetadata reads owners through client-go's metadata client.
func fromMetadata(c metadata.Interface, mapper meta.RESTMapper) ownership.Getter {
	return ownership.GetterFunc(func(ctx context.Context, ref ownership.Ref) (metav1.Object, error) {
		mapping, err := mapper.RESTMapping(ref.Kind.GroupKind())
		if err != nil {
			return nil, err
		}
		if mapping.Scope.Name() == meta.RESTScopeNameRoot {
			ref.Namespace = ""
		}
		return c.Resource(mapping.Resource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	})
}
