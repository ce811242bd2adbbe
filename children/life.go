package children

import (
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/hashkey"
	kinlabels "github.com/kinship/kinship/labels"
)

// Retain says that a child is data. The child then outlives its owner, and its own
// removal from want, unless Config.DeleteData gives it up. The Config needs a Finalizer.
//
// A retained child has no ownerRef, because a foreground delete takes every child that
// has one before a controller can act. It has a record instead: a label and an annotation
// whose key is the Marker's followed by ".retained". Sync writes the record even if the
// child's content can't be written or is held back, and even for an owner that is being
// deleted. Leaving the option out later does not erase the record. To make the child an
// ordinary one again, remove the annotation by hand.
//
// The child keeps its stamp, so an owner of the same name gets it back, and any
// other owner gets a conflict. A Namespace or CustomResourceDefinition that is a child
// and holds a retained child is retained too. Nothing guards a child against somebody
// else's ownerRef, or against a user who deletes its namespace.
//
// Neither the option nor the record goes with [Shared], [DeleteFirst] or [Replace].
func Retain() Option { return retained }

// DeleteFirst is for a child whose own finalizer needs its siblings, such as a
// custom resource beside its controller's Deployment. While such a child is
// unwanted and still exists, Sync prunes no child that lacks the option. The option
// is recorded on the child. The Config needs a Finalizer.
//
// While an owner has such a child, none of its children has an ownerRef, so the order
// holds in a foreground delete too. For an owner that is not being deleted, Sync goes by
// its cache, which may lack a child that was created a moment ago.
//
// DeleteFirst can't be combined with [Shared] or [Retain]. It is an error for a
// PersistentVolumeClaim, which would wait for its pods for ever.
func DeleteFirst() Option { return deletedFirst }

// life is what becomes of a child that is no longer wanted. Unless it is ordinary, it is recorded on the child.
type life int

const (
	ordinary life = iota
	retained
	unretained // retained until it is next wanted; this release only reads the record
	deletedFirst
	unreadable // the record is damaged, copied, or of a later release
)

func (l life) isRetained() bool { return l == retained || l == unretained }

func (l life) addTo(o *options) {
	if o.life != ordinary && o.life != l {
		o.misuse = errors.New("it can have only one of Retain and DeleteFirst")
	}
	// A terminating owner's misuse is not reported, and must lose nothing.
	if o.life != retained {
		o.life = l
	}
}

func (w *wanted) checkLife() error {
	switch {
	case w.life != ordinary && w.shared:
		return errors.New("a shared child goes with its last owner, so it can't have Retain or DeleteFirst")
	case w.life == deletedFirst && w.kind.GroupKind() == claimKind:
		return errors.New("with DeleteFirst, a claim would wait for its pods for ever")
	}
	return nil
}

// lifeOf reads the record on obj.
func (c *claimant) lifeOf(obj metav1.Object) life {
	found, annotations := ordinary, obj.GetAnnotations()
	for l := retained; l < unreadable; l++ {
		switch value, ok := annotations[c.recordKeys[l]]; {
		case !ok:
		case found != ordinary:
			return unreadable
		case l == retained && c.retainer.Check(obj, c.retainedID()) == hashkey.Ours, l != retained && value == c.key():
			found = l
		default:
			return unreadable
		}
	}
	return found
}

// record makes l the only record on obj.
func (c *claimant) record(obj metav1.Object, l life) (err error) {
	if l == ordinary || c.lifeOf(obj) != l {
		dropKeys(obj, c.recordKeys[retained:]...)
	}
	switch l {
	case retained:
		_, err = c.retainer.Stamp(obj, c.retainedID(), hashkey.Adopt())
	case deletedFirst:
		annotate(obj, c.recordKeys[l], c.key())
	}
	return err
}

func annotate(obj metav1.Object, key, value string) {
	if annotations, changed := kinlabels.Merge(obj.GetAnnotations(), map[string]string{key: value}); changed {
		obj.SetAnnotations(annotations)
	}
}

// lifeOfUnwanted returns the life that is recorded on a child, unless the child is now to be retained.
func (c *claimant) lifeOfUnwanted(obj object) life {
	recorded := c.lifeOf(obj.Object)
	switch {
	// An owner of the same name must not take the record of an unretained child for its own.
	case recorded == unretained && c.owner.GetDeletionTimestamp() != nil:
	case !c.lastWanted.Has(obj.id()) && (!c.containers.Has(obj.id()) || c.shares(obj.Object)):
		return recorded
	case recorded == unreadable, slices.ContainsFunc(c.otherStamps(obj.Object), c.isShareStamp):
		return recorded
	}
	return retained
}
