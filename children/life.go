package children

import (
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/hashkey"
	kinlabels "github.com/kinship/kinship/labels"
)

// Retain says whether a child outlives its owner, and its own removal from want.
// The Config needs a Finalizer, which stays on the owner while the child is wanted.
//
// With either value the child has no ownerRef, because a foreground delete takes
// every child that has one before a controller can act. Sync records the value on
// the child, and the promise starts then. It does so even if the child's content
// can't be written, or is held back by [Await].
//
// With true, Sync never deletes the child, and the child holds up no deletion. It
// keeps its stamp, so an owner of the same name gets it back, and any other owner
// gets a conflict. [Set.Strays] leaves it out. It has a label whose key is the
// Marker's followed by ".retained". With false, Sync deletes the child, and doesn't
// wait for it to go, since a claim stays for as long as a pod uses it. Creating a
// retained child by [Apply] takes a second request.
//
// Sync reads this option also for an owner that is being deleted. So pass the child
// then too, with [Keep] if need be: a user who sets a policy and deletes the owner
// at once gets that policy. Where want doesn't say, the record decides. If a live
// owner wants the child by [Update] or [Apply] without this option, it becomes an
// ordinary child again.
//
// Retain can't be combined with [Shared], [DeleteFirst] or [Replace]. It doesn't
// guard against somebody else's ownerRef, or the deletion of the child's namespace.
func Retain(retain bool) Option {
	if retain {
		return retained
	}
	return unretained
}

// DeleteFirst is for a child whose own finalizer needs its siblings, such as a
// custom resource beside its controller's Deployment. While such a child is
// unwanted and still exists, Sync prunes no child that lacks the option. The child
// has no ownerRef, and the option is recorded on it. The Config needs a Finalizer.
// For an owner that is not being deleted, Sync goes by its cache, which may lack a
// child that was just created or given the option, or whose kind can't be listed.
//
// Children with ownerRefs wait for the owner's finalizer, except in a foreground
// delete, where the garbage collector takes them at once. Give Retain(false) to a
// sibling that must wait then too.
//
// DeleteFirst can't be combined with [Shared] or [Retain]. It is an error for a
// PersistentVolumeClaim, which would wait for its pods for ever.
func DeleteFirst() Option { return deletedFirst }

// life is what becomes of a child that is no longer wanted. Unless it is ordinary, it is recorded on the child.
type life int

const (
	ordinary life = iota
	retained
	unretained
	deletedFirst
	unreadable // the record is damaged, copied, or of a later release
)

func (l life) addTo(o *options) {
	if o.life != ordinary && o.life != l {
		o.misuse = errors.New("it can have only one of Retain(true), Retain(false) and DeleteFirst")
	}
	// A terminating owner's misuse is not reported, and must lose nothing.
	if o.life != retained {
		o.life = l
	}
}

var claimKind = schema.GroupKind{Kind: "PersistentVolumeClaim"}

func (w *wanted) checkLife() error {
	switch {
	case w.life != ordinary && w.shared:
		return errors.New("a shared child goes with its last owner, so it can't have Retain or DeleteFirst")
	case w.life == deletedFirst && w.kind.GroupKind() == claimKind:
		return errors.New("with DeleteFirst, a claim would wait for its pods for ever; use Retain(false)")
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
	if c.lifeOf(obj) != l {
		dropKeys(obj, c.recordKeys[retained:]...)
	}
	switch l {
	case retained:
		_, err = c.retainer.Stamp(obj, c.retainedID(), hashkey.Adopt())
	case unretained, deletedFirst:
		if annotations, changed := kinlabels.Merge(obj.GetAnnotations(), map[string]string{c.recordKeys[l]: c.key()}); changed {
			obj.SetAnnotations(annotations)
		}
	}
	return err
}

// lifeOfUnwanted returns the life that a terminating owner's want gives a child, or else the recorded one.
func (c *claimant) lifeOfUnwanted(obj object) life {
	recorded := c.lifeOf(obj.Object)
	said, ok := c.lastWishes[obj.id()]
	if !ok || recorded == unreadable || slices.ContainsFunc(c.otherStamps(obj.Object), c.isShareStamp) {
		return recorded
	}
	return said
}
