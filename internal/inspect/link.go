package inspect

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// link ties a dependent to an owner, by an ownerRef, by stamps, by both, or as its witness.
type link struct {
	dependent *object
	ownerID   names.ID // as the ref or stamp names it
	owner     *object  // the object that it seems to mean, or nil

	ref       *metav1.OwnerReference // or nil
	stampKeys []string
	life      life
	asked     bool // the dependent is retained, and its controller may give it up when the owner is deleted
	witness   bool

	state state
	cause string // of a state other than sound
}

type state int

const (
	sound      state = iota // the owner is in the input
	unverified              // the input can't tell whether the owner exists
	dangling                // there is no such owner
	unusable                // the garbage collector can't follow the ref, and so never deletes the dependent
	wrongKind               // dangling if the cluster has the ref's kind, and otherwise unusable
)

func (l *link) isController() bool { return l.ref != nil && isTrue(l.ref.Controller) }

func isTrue(flag *bool) bool { return flag != nil && *flag }

// how says what the link is made of.
func (l *link) how() string {
	var parts []string
	if l.isController() {
		parts = append(parts, "controller ref")
	} else if l.ref != nil {
		parts = append(parts, "ref")
	}
	for _, key := range l.stampKeys {
		parts = append(parts, "stamp "+key)
	}
	if l.life == retained {
		parts = append(parts, "retained")
	}
	if set := l.recordedSet(); set.Name != "" {
		parts = append(parts, "claim of "+set.String())
	}
	if l.witness {
		parts = append(parts, "witness")
	}
	return strings.Join(parts, ", ")
}

// linkToOwners adds o's links to o and to its owners. A copied or damaged stamp makes no link.
func (c *cluster) linkToOwners(o *object) {
	byOwner := map[names.ID]*link{}
	for i := range o.OwnerReferences {
		l := c.refLink(o, &o.OwnerReferences[i])
		o.owners = append(o.owners, l)
		// A stamp outlives a broken ref, so it needs a link of its own.
		if l.state == sound || l.state == unverified {
			byOwner[l.ownerID] = l
		}
	}
	for _, stamp := range o.stamps() {
		if stamp.Verdict != hashkey.Ours {
			continue
		}
		l := byOwner[stamp.Owner]
		if l == nil {
			l = c.stampLink(o, stamp.Owner)
			o.owners, byOwner[stamp.Owner] = append(o.owners, l), l
		}
		l.stampKeys = append(l.stampKeys, stamp.Key)
		l.life = cmp.Or(l.life, stamp.life)
	}
	for _, l := range o.owners {
		if l.owner != nil {
			l.owner.dependents = append(l.owner.dependents, l)
		}
	}
}

func (c *cluster) stampLink(o *object, ownerID names.ID) *link {
	l := &link{dependent: o, ownerID: ownerID, owner: c.byID[ownerID]}
	if l.owner != nil {
		return l
	}
	l.state, l.cause = unverified, errNotInInput.Error()
	if ownerID.GroupKind() == retainedKind {
		l.cause = "its stamp was removed, and its record names the owner only by this key"
	} else if why := c.whyGone(ownerID); why != "" {
		l.state, l.cause = dangling, "the owner is gone: "+why
	}
	return l
}

func (c *cluster) refLink(o *object, ref *metav1.OwnerReference) *link {
	kind := c.spell(currentKind(ref.APIVersion, ref.Kind))
	l := &link{dependent: o, ref: ref, ownerID: names.ID{Group: kind.Group, Kind: kind.Kind, Name: ref.Name}}
	// A ref has no namespace. It means the dependent's, unless the owner's kind is cluster-scoped.
	if !c.isClusterScoped(kind) {
		l.ownerID.Namespace = o.Namespace
	}
	l.owner = c.find(l.ownerID)
	if l.owner == nil || l.owner.UID != ref.UID {
		l.owner = cmp.Or(c.byUID[ref.UID], l.owner)
	}
	if l.state, l.cause = c.judgeRef(l); l.state == sound {
		l.ownerID = l.owner.id
	}
	return l
}

// judgeRef follows a ref as the garbage collector does: it looks up the kind and name, and then compares the UID.
func (c *cluster) judgeRef(l *link) (state, string) {
	const (
		never   = "; the garbage collector never follows such a ref"
		deleted = "; the garbage collector takes the owner to be gone"
	)
	ref, owner, kind := l.ref, l.owner, l.ownerID.GroupKind()
	savedBeforeRetiring := owner != nil && owner.APIVersion == ref.APIVersion
	switch {
	case ref.APIVersion == "" || ref.Kind == "" || ref.Name == "" || ref.UID == "":
		return unusable, "a ref needs an apiVersion, a kind, a name and a UID"
	case isRetired(ref.APIVersion) && !savedBeforeRetiring:
		return unusable, fmt.Sprintf("the apiVersion %q is not served", ref.APIVersion) + never
	case l.dependent.Namespace == "" && c.isNamespaced(kind):
		return unusable, "a cluster-scoped object can't have a namespaced owner" + never
	case owner == nil:
		// Had the owner been deleted, the garbage collector would have taken the dependent or the ref.
		return unverified, errNotInInput.Error()
	case owner.UID == "":
		return unverified, "it has no UID in the input"
	case owner.UID != ref.UID:
		return dangling, fmt.Sprintf("the owner was replaced: its UID is %.64q, not %.64q", owner.UID, ref.UID) + deleted
	case kind != owner.id.GroupKind():
		return wrongKind, fmt.Sprintf("the kind is wrong: the UID is that of %s", owner) + deleted + ", if the ref's kind exists"
	case owner.Name != ref.Name:
		return dangling, fmt.Sprintf("the name is wrong: the UID is that of %s", owner) + deleted
	case owner.Namespace != "" && owner.Namespace != l.dependent.Namespace:
		return dangling, fmt.Sprintf("a ref can't cross namespaces: the UID is that of %s", owner) + deleted
	}
	return sound, ""
}
