package finalizers

import (
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Patch is a patch that changes only an object's finalizers. It works on
// built-in kinds and custom resources. If the object has changed or was
// re-created since it was read, the API server answers 409 Conflict: read the
// object again and make a new patch.
//
// Send the patch to the object itself, not to its status subresource. A custom
// resource's status subresource answers with success and changes nothing.
type Patch struct {
	Type types.PatchType
	Data []byte
}

// AddPatch returns a patch that does on the server what [Finalizer.Add] does
// in memory, or nil if there is nothing to send. It does not change obj.
// obj must have the resourceVersion that it was read with.
func (f Finalizer) AddPatch(obj metav1.Object) (*Patch, error) {
	list, changed, err := f.added(obj)
	if !changed {
		return nil, err
	}
	return f.patch(obj, list)
}

// RemovePatch is like [Finalizer.AddPatch] for [Finalizer.Remove].
func (f Finalizer) RemovePatch(obj metav1.Object) (*Patch, error) {
	list, changed, err := f.removed(obj)
	if !changed {
		return nil, err
	}
	return f.patch(obj, list)
}

// patch returns a merge patch guarded by the resourceVersion. The other patch
// types don't serve: a JSON patch's failed test is a 422, which retry loops
// give up on; custom resources refuse strategic merge patches; and apply can't
// remove another field manager's entry.
func (f Finalizer) patch(obj metav1.Object, list []string) (*Patch, error) {
	// The server reads version 0 as "unconditional".
	if strings.Trim(obj.GetResourceVersion(), "0") == "" {
		return nil, f.failed(obj, fmt.Errorf("%w: it has no resourceVersion to guard a patch; read it from the server", ErrInvalid))
	}
	type metadata struct {
		Finalizers      []string  `json:"finalizers"`
		ResourceVersion string    `json:"resourceVersion"`
		UID             types.UID `json:"uid,omitempty"`
	}
	data, err := json.Marshal(map[string]metadata{"metadata": {list, obj.GetResourceVersion(), obj.GetUID()}})
	if err != nil {
		return nil, f.failed(obj, err)
	}
	return &Patch{Type: types.MergePatchType, Data: data}, nil
}
