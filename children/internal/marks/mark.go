package marks

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/ownership"
)

// Hold says what keeps a child from outliving its owner.
type Hold int

// The holds.
const (
	ByRef       Hold = iota // the garbage collector deletes it
	ByFinalizer             // Sync deletes it, before it removes the owner's finalizer
	ByNothing               // it may outlive the owner
)

// Marking says which marks a child gets.
type Marking struct {
	Life    Life
	Hold    Hold
	Shared  bool
	Adopt   bool   // the marks that were copied along with it go
	Noted   bool   // it is noted as wanted by this incarnation of the owner
	ClaimOf string // the StatefulSet that it records, unless it has a record of one
}

// Mark gives obj the marks of a child. It takes whatever it is given, so judge a stored object first.
func (o *Owner) Mark(obj metav1.Object, m Marking) error {
	if m.Adopt {
		o.dropCopiedShares(obj)
		if o.Marker.Check(obj, o.ID) == hashkey.Cloned {
			DropKeys(obj, o.wantedByKey, o.claimOfKey, o.unusedKey)
		}
	}
	if !m.Shared && o.Shares(obj) {
		if err := o.Unmark(obj); err != nil {
			return err
		}
	}
	if err := o.record(obj, m.Life); err != nil {
		return err
	}
	if m.Noted {
		Annotate(obj, o.wantedByKey, o.UIDKey())
	}
	if m.Noted && m.ClaimOf != "" {
		DropKeys(obj, o.unusedKey)
	}
	if m.ClaimOf != "" && o.SetOf(obj) == "" {
		Annotate(obj, o.claimOfKey, m.ClaimOf)
	}
	if m.Shared {
		return o.markShared(obj)
	}
	_, err := o.Marker.Stamp(obj, o.ID, hashkey.Adopt())
	if m.Hold != ByRef {
		o.DropRefs(obj)
	} else if err == nil {
		_, err = ownership.SetController(obj, o.Object, o.OwnerKind, ownership.Adopt())
	}
	return err
}

func (o *Owner) markShared(obj metav1.Object) error {
	key := o.Marker.Key()
	if _, stamped := obj.GetAnnotations()[key]; stamped || o.Marker.Check(obj, o.ID) == hashkey.Ours {
		// Stamp refuses what must not be overwritten, and Unstamp then removes the rest.
		if _, err := o.Marker.Stamp(obj, o.ID, hashkey.Adopt(), hashkey.DropLegacy()); err != nil {
			return err
		}
		if _, err := o.Marker.Unstamp(obj, o.ID); err != nil {
			return err
		}
	}
	o.DropRefs(obj)
	Label(obj, key, o.SharedValue)
	_, err := o.share.Stamp(obj, o.ID, hashkey.Adopt())
	return err
}

// MarkApplied is Mark for a config that is to be applied to have, which may be nil. hash is the config's AppliedValue.
func (o *Owner) MarkApplied(config, have metav1.Object, m Marking, hash string) error {
	if err := o.Mark(config, m); err != nil {
		return err
	}
	Annotate(config, o.AppliedKey, hash)
	if have == nil || !m.Shared {
		return nil
	}
	// All owners apply as one manager, so leaving out another's stamp would remove it.
	labels, annotations := config.GetLabels(), config.GetAnnotations()
	haveLabels, haveAnnotations := have.GetLabels(), have.GetAnnotations()
	for _, stamp := range o.OtherStamps(have) {
		if stamp.Verdict == hashkey.Ours && !o.IsShareStamp(stamp) {
			continue // another Marker's
		}
		if value, ok := haveLabels[stamp.Key]; ok {
			labels[stamp.Key] = value
		}
		annotations[stamp.Key] = haveAnnotations[stamp.Key]
	}
	config.SetLabels(labels)
	config.SetAnnotations(annotations)
	return nil
}

// Unmark removes the owner's marks from one of its children.
func (o *Owner) Unmark(obj metav1.Object) error {
	_, err := o.MarkerOn(obj).Unstamp(obj, o.ID)
	o.DropRefs(obj)
	DropKeys(obj, o.wantedByKey, o.claimOfKey, o.unusedKey)
	return cmp.Or(err, o.record(obj, Ordinary))
}

// DropRefs removes each ref that names the owner.
func (o *Owner) DropRefs(obj metav1.Object) {
	isOurs := func(ref metav1.OwnerReference) bool { return o.IsNamedBy(obj, ref) }
	if refs := obj.GetOwnerReferences(); slices.ContainsFunc(refs, isOurs) {
		obj.SetOwnerReferences(slices.DeleteFunc(slices.Clone(refs), isOurs))
	}
}

// dropCopiedShares removes the stamps that came along when a shared child was copied.
func (o *Owner) dropCopiedShares(obj metav1.Object) {
	var keys []string
	for _, stamp := range hashkey.Stamps(obj) {
		if stamp.Verdict == hashkey.Cloned && o.IsShareStamp(stamp) {
			keys = append(keys, stamp.Key)
		}
	}
	DropKeys(obj, keys...)
}

// IsMarked reports whether Mark would change nothing.
func (o *Owner) IsMarked(obj metav1.Object, m Marking) bool {
	marked := &metav1.ObjectMeta{
		Namespace: obj.GetNamespace(), Name: obj.GetName(),
		Labels: obj.GetLabels(), Annotations: obj.GetAnnotations(), OwnerReferences: obj.GetOwnerReferences(),
	}
	return o.Mark(marked, m) == nil &&
		maps.Equal(marked.Labels, obj.GetLabels()) &&
		maps.Equal(marked.Annotations, obj.GetAnnotations()) &&
		reflect.DeepEqual(marked.OwnerReferences, obj.GetOwnerReferences())
}

// MarkUnused records that a claim's StatefulSet has been made anew, and has not used the claim since.
func (o *Owner) MarkUnused(claim metav1.Object) { Annotate(claim, o.unusedKey, o.UIDKey()) }

// IsUnused reads that record.
func (o *Owner) IsUnused(claim metav1.Object) bool {
	return claim.GetAnnotations()[o.unusedKey] == o.UIDKey()
}
