package marks

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/hashkey"
)

// Life is what becomes of a child that is no longer wanted. Unless it is Ordinary, it is recorded on the child.
type Life int

// The lives.
const (
	Ordinary Life = iota
	Retained
	Unretained // retained until it is next wanted; this record is only read
	DeletedFirst
	Unreadable // the record is damaged, copied, or of a later release
)

// IsRetained reports whether a child with this life outlives its owner.
func (l Life) IsRetained() bool { return l == Retained || l == Unretained }

func (s *Scheme) recordKeys() [Unreadable]string {
	return [...]string{Retained: s.RetainedKey, Unretained: s.unretainedKey, DeletedFirst: s.deleteFirstKey}
}

// LifeOf reads the record on obj.
func (o *Owner) LifeOf(obj metav1.Object) Life {
	found, annotations, keys := Ordinary, obj.GetAnnotations(), o.recordKeys()
	for l := Retained; l < Unreadable; l++ {
		switch value, ok := annotations[keys[l]]; {
		case !ok:
		case found != Ordinary:
			return Unreadable
		case l == Retained && o.retainer.Check(obj, o.retainedID()) == hashkey.Ours, l != Retained && value == o.key():
			found = l
		default:
			return Unreadable
		}
	}
	return found
}

// record makes l the only record on obj.
func (o *Owner) record(obj metav1.Object, l Life) (err error) {
	if l == Ordinary || o.LifeOf(obj) != l {
		DropKeys(obj, o.RetainedKey, o.unretainedKey, o.deleteFirstKey)
	}
	switch l {
	case Retained:
		_, err = o.retainer.Stamp(obj, o.retainedID(), hashkey.Adopt())
	case DeletedFirst:
		Annotate(obj, o.deleteFirstKey, o.key())
	}
	return err
}
