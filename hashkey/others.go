package hashkey

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/names"
)

// This file has the reasons why an unwanted child is not its owner's to delete.

// hasOtherRef reports whether obj has, or may have, an ownerRef that does not name
// owner. An ID has no UID, so a ref to an earlier owner of the same name is owner's too.
func hasOtherRef(obj metav1.Object, owner names.ID) bool {
	inReach := owner.Namespace == "" || owner.Namespace == obj.GetNamespace()
	return objmeta.CheckOwnerReferences(obj) != nil || slices.ContainsFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
		return !inReach || kind != owner.GroupKind() || ref.Name != owner.Name
	})
}

// hasOtherStamp reports whether another Marker has, or may have, stamped obj itself.
func (m *Marker) hasOtherStamp(obj metav1.Object) bool {
	return slices.ContainsFunc(Stamps(obj), func(s StampInfo) bool { return s.Key != m.key && s.Verdict != Cloned })
}

// isRetained reports whether a children.Set with this Marker has recorded that
// the child is data. A record that can't be read counts too. See docs/formats.md.
func (m *Marker) isRetained(annotations map[string]string) bool {
	cut := strings.IndexByte(m.key, '/') + 1
	for _, suffix := range []string{".retained", ".unretained"} {
		name, _ := names.LabelValue.Fit(m.key[cut:] + suffix) // this rule has room for any name
		if _, ok := annotations[m.key[:cut]+name]; ok {
			return true
		}
	}
	return false
}
