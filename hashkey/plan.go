package hashkey

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/names"
)

// Plan says what to do about one owner's children of one kind. Each list is
// sorted by namespace and name, and no name appears twice in a Plan. The objects
// are those given to [NewPlan], so if they are a cache's, copy one before changing it.
type Plan[T metav1.Object] struct {
	// Create holds the wanted names that no object has.
	Create []types.NamespacedName
	// Keep holds the wanted children. Stamp and update them.
	Keep []T
	// Delete holds the unwanted objects that are proven to be children, and that
	// nobody else has. Delete them with [Preconditions].
	Delete []T
	// Leave holds the unwanted children that must stay. Remove only the owner's
	// marks from them, with [Marker.Unstamp], and its ownerRef if they have one.
	//
	// A child must stay if it has an ownerRef to another object, or the record of
	// children.Retain, or another Marker's stamp. That stamp may name the same
	// owner, or be unreadable. A stamp that was copied from another object does
	// not count.
	Leave []T
	// Terminating holds the children that are being deleted, wanted or not. Wait for them to go.
	Terminating []T
	// Suspect holds the unwanted objects that have the owner's marks, or can't be
	// checked, and are not proven to be children. Report them, and don't delete them.
	Suspect []T
	// Conflicts has an error for each wanted name that is held by something other than a child.
	Conflicts []*ConflictError

	// Remaining counts the objects that are or may be children: those that are
	// [Ours] or [Unknown], and those that have the owner's label and a stamp of a
	// later release. An owner that wants no children can drop its finalizer when
	// Remaining is zero.
	Remaining int
}

// NewPlan compares the names that owner wants with the objects that exist. It
// ignores nil objects, and objects that are neither wanted nor marked as owner's.
// If several objects have one name, the last counts. It takes O(n log n) time.
//
// Get have from [Gather], not from [Find]. Find omits objects that are not
// children, so NewPlan would plan to create a child at a name that is taken.
//
// A plan is for one kind, because want has only namespaces and names. If have
// shows several kinds, or its objects and the wanted names are not all namespaced
// or all cluster-scoped, the plan creates and deletes nothing: each wanted name is
// a conflict, and each other object is Suspect. The same holds with a bad Marker
// or owner.
func NewPlan[T metav1.Object](m *Marker, owner names.ID, want []types.NamespacedName, have []T) Plan[T] {
	var p Plan[T]
	misuse := cmp.Or(m.usable(owner), checkOneKind(want, have))
	wanted, existing := sets.New(want...), byName(have)
	for _, name := range sortedNames(want, existing) {
		if obj, ok := existing[name]; ok {
			f := finding{err: misuse}
			if misuse == nil {
				f = m.examine(obj, owner)
			}
			p.place(m, obj, f, owner, wanted.Has(name))
		} else if err := cmp.Or(misuse, checkWanted(name, owner)); err != nil {
			p.Conflicts = append(p.Conflicts, &ConflictError{Object: name, Claimant: owner, cause: err})
		} else {
			p.Create = append(p.Create, name)
		}
	}
	return p
}

// checkOneKind catches the mistakes by which a wanted child would look unwanted.
func checkOneKind[T metav1.Object](want []types.NamespacedName, have []T) error {
	var kind string
	var namespaced, clusterScoped bool
	note := func(namespace string) {
		namespaced, clusterScoped = namespaced || namespace != "", clusterScoped || namespace == ""
	}
	for _, obj := range have {
		if objmeta.CheckName(obj) != nil {
			continue
		}
		next := cmp.Or(objmeta.Kind(obj), kind)
		if kind != "" && next != kind {
			return invalid("a plan is for one kind, but has a %s and a %s", min(kind, next), max(kind, next))
		}
		kind = next
		note(obj.GetNamespace())
	}
	if !namespaced && !clusterScoped {
		return nil // there is nothing to delete
	}
	for _, name := range want {
		if name.Name != "" {
			note(name.Namespace)
		}
	}
	if namespaced && clusterScoped {
		return invalid("a plan is for one kind, but has names with and without a namespace")
	}
	return nil
}

// place puts an existing object in its list, if it belongs in one.
func (p *Plan[T]) place(m *Marker, obj T, f finding, owner names.ID, wanted bool) {
	if f.mayBeChild() {
		p.Remaining++
	}
	switch {
	case wanted && f.verdict != Ours:
		p.Conflicts = append(p.Conflicts, f.conflict(nameOf(obj), owner))
	case f.verdict == Ours && obj.GetDeletionTimestamp() != nil:
		p.Terminating = append(p.Terminating, obj)
	case wanted:
		p.Keep = append(p.Keep, obj)
	case f.proven && (hasOtherRef(obj, owner) || m.hasOtherStamp(obj) || m.isRetained(f.annotations)):
		p.Leave = append(p.Leave, obj)
	case f.proven:
		p.Delete = append(p.Delete, obj)
	case f.claimsUs || f.verdict == Unknown:
		p.Suspect = append(p.Suspect, obj)
	}
}

// Preconditions returns preconditions that make a delete fail with 409 Conflict
// if obj has changed or was re-created since it was read. Both fields are always
// set. So if obj is nil or was never read from the server, the delete fails.
func Preconditions(obj metav1.Object) metav1.Preconditions {
	var uid types.UID
	var version string
	if !objmeta.IsNil(obj) {
		uid, version = obj.GetUID(), obj.GetResourceVersion()
	}
	return metav1.Preconditions{UID: &uid, ResourceVersion: &version}
}
