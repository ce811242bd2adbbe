package karmada

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/names"
)

// ResourceBinding returns the scheme by which r labelled a ResourceBinding's
// Works. It does not find the Works of v1.10 and later: see [ResourceBindingByID].
//
// The scheme verifies a Work by the annotations that hold the binding's namespace
// and name. It never verifies a Work for a cluster-scoped owner, or for one whose
// kind is not a binding's. Its Mark is set, and its Prune is false.
func (r Release) ResourceBinding() hashkey.Legacy {
	return resourceBinding.scheme("key", r.referenceKeyOf)
}

// ClusterResourceBinding is like [Release.ResourceBinding] for a
// ClusterResourceBinding. It never verifies a Work for a namespaced owner.
func (r Release) ClusterResourceBinding() hashkey.Legacy {
	return clusterResourceBinding.scheme("key", r.referenceKeyOf)
}

func (r Release) referenceKeyOf(owner names.ID) string {
	return r.ReferenceKey(owner.Namespace, owner.Name)
}

// ResourceBindingByID returns the scheme by which Karmada v1.10 and later label
// a ResourceBinding's Works. It is like [Release.ResourceBinding], but the label
// is resourcebinding.karmada.io/permanent-id.
//
// The label's value is copied from the binding, so the scheme calls get to read
// the owner. It may do so for each Work, and from several goroutines, so get
// should read from a cache.
//
// If get fails, or the binding has no permanent ID, the owner's Works are still
// found: the scheme lists every unstamped Work that has the label, and goes by
// the annotations. Only stamping a new Work fails, with [hashkey.ErrUnknownHash].
//
// If get is nil, Works are always found in that way, and the scheme has no Mark.
// New Works then get no permanent ID, so Karmada won't find them after a rollback.
func ResourceBindingByID(get func(owner names.ID) (metav1.Object, error)) hashkey.Legacy {
	return resourceBinding.byID(get)
}

// ClusterResourceBindingByID is like [ResourceBindingByID] for a
// ClusterResourceBinding, whose label is clusterresourcebinding.karmada.io/permanent-id.
// It calls get only for cluster-scoped owners, and ResourceBindingByID calls get
// only for namespaced ones.
func ClusterResourceBindingByID(get func(owner names.ID) (metav1.Object, error)) hashkey.Legacy {
	return clusterResourceBinding.byID(get)
}

// bindingKind is one of Karmada's two kinds of binding. Its value starts the
// keys of the labels and annotations that Karmada puts on that kind's Works.
type bindingKind string

const (
	resourceBinding        bindingKind = "resourcebinding.karmada.io/"
	clusterResourceBinding bindingKind = "clusterresourcebinding.karmada.io/"
)

func (k bindingKind) key(name string) string { return string(k) + name }

// fits reports whether owner is a binding of this kind's scope. Karmada records no
// kind, so any other owner with a binding's name would pass for it.
func (k bindingKind) fits(owner names.ID) bool {
	isBinding := owner.Kind == "ResourceBinding" || owner.Kind == "ClusterResourceBinding"
	return isBinding && owner.Name != "" && (owner.Namespace != "") == (k == resourceBinding)
}

func (k bindingKind) byID(get func(names.ID) (metav1.Object, error)) hashkey.Legacy {
	const name = "permanent-id"
	scheme := k.scheme(name, func(owner names.ID) string {
		if !k.fits(owner) {
			return "none" // an owner of the other kind has no such Works, and no UUID equals this
		}
		if get == nil {
			return hashkey.UnknownHash
		}
		binding, err := get(owner)
		if err != nil {
			return hashkey.UnknownHash
		}
		labels, _ := objmeta.Labels(binding) // a nil or malformed binding has none
		if id := labels[k.key(name)]; id != "" {
			return id
		}
		return hashkey.UnknownHash
	})
	if get == nil {
		scheme.Mark = nil
	}
	return scheme
}

func (k bindingKind) scheme(labelName string, hash func(names.ID) string) hashkey.Legacy {
	label, namespaceKey, nameKey := k.key(labelName), k.key("namespace"), k.key("name")
	return hashkey.Legacy{
		Label: label,
		Hash:  hash,
		Verify: func(obj metav1.Object, owner names.ID) bool {
			_, annotations, err := objmeta.Maps(obj)
			if err != nil || !k.fits(owner) || annotations[nameKey] != owner.Name {
				return false
			}
			return k == clusterResourceBinding || annotations[namespaceKey] == owner.Namespace
		},
		Mark: func(obj metav1.Object, owner names.ID) {
			labels, annotations, err := objmeta.Maps(obj)
			if err != nil || !k.fits(owner) {
				return
			}
			edit := objmeta.NewEdit(labels, annotations)
			if value := hash(owner); value != hashkey.UnknownHash {
				edit.Labels.Set(label, value)
			}
			edit.Annotations.Set(nameKey, owner.Name)
			if k == resourceBinding {
				edit.Annotations.Set(namespaceKey, owner.Namespace)
			}
			edit.Set(obj) // Stamp checks the size of the annotations
		},
	}
}
