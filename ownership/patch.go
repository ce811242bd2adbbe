package ownership

import (
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kinship/kinship/internal/objmeta"
)

// Patch is a request body for a client's Patch call. With client-go, pass Type
// and Data. With controller-runtime, pass client.RawPatch(p.Type, p.Data).
type Patch struct {
	Type types.PatchType
	Data []byte
}

// RefsPatch returns a patch that sets the object's refs on the server to those
// that obj has, and changes nothing else. It works for built-in kinds and custom
// resources. Call it after [SetController], [AddOwner] or [RemoveOwner] has
// reported a change, and send it to the object itself, not to a subresource.
//
// If the object has been changed or re-created since obj was read, the server
// answers 409 Conflict, so no other writer's ref is lost. Read the object again
// and repeat the edit.
//
// RefsPatch returns [ErrInvalid] if obj is nil, is malformed or has no resourceVersion.
func RefsPatch(obj metav1.Object) (*Patch, error) {
	data, err := refsPatch(obj)
	if err != nil {
		return nil, fmt.Errorf("ownership: patching the refs of %s: %w", objmeta.Describe(obj), err)
	}
	return &Patch{Type: types.MergePatchType, Data: data}, nil
}

// refsPatch makes a merge patch. Custom resources refuse a strategic merge
// patch, and a JSON patch's failed test is a 422, which retry loops give up on.
func refsPatch(obj metav1.Object) ([]byte, error) {
	refs, err := refsOf(obj)
	if err != nil {
		return nil, err
	}
	// The server reads version 0 as "unconditional".
	if strings.Trim(obj.GetResourceVersion(), "0") == "" {
		return nil, invalid("it has no resourceVersion to guard a patch; read it from the server")
	}
	if len(refs) == 0 {
		refs = nil // null removes the field
	}
	type metadata struct {
		OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
		ResourceVersion string                  `json:"resourceVersion"`
		UID             types.UID               `json:"uid,omitempty"`
	}
	return json.Marshal(map[string]metadata{"metadata": {refs, obj.GetResourceVersion(), obj.GetUID()}})
}
