package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// cluster is the input's objects. It is an ownership.Getter.
type cluster struct {
	savedBy time.Time // the latest time at which the input can have been saved

	objects     []*object // sorted by ID
	byID        map[names.ID]*object
	byUID       map[types.UID]*object
	byKind      map[schema.GroupKind][]*object
	byNamespace map[string][]*object
	scopes      map[scope]bool // those that have an object

	kinds      map[schema.GroupKind]schema.GroupKind // by their lower-case names
	namespaced map[schema.GroupKind]bool             // kinds seen with a namespace
}

// scope is a kind in a namespace, or a cluster-scoped kind.
type scope struct {
	kind      schema.GroupKind
	namespace string
}

// newCluster indexes objects. Of two with one ID, the later counts.
func newCluster(objects []*object) *cluster {
	c := &cluster{
		byID: map[names.ID]*object{}, byUID: map[types.UID]*object{},
		byKind: map[schema.GroupKind][]*object{}, byNamespace: map[string][]*object{}, scopes: map[scope]bool{},
		kinds: map[schema.GroupKind]schema.GroupKind{}, namespaced: map[schema.GroupKind]bool{},
	}
	for _, o := range objects {
		kind := o.id.GroupKind()
		c.kinds[schema.GroupKind{Group: kind.Group, Kind: strings.ToLower(kind.Kind)}] = kind
		if o.Namespace != "" {
			c.namespaced[kind] = true
		}
	}
	for _, o := range objects {
		if o.Namespace == "" && c.needsNamespace(o) {
			o.Namespace, o.id.Namespace = metav1.NamespaceDefault, metav1.NamespaceDefault
		}
		c.byID[o.id] = o
	}
	c.objects = slices.SortedFunc(maps.Values(c.byID), func(a, b *object) int { return a.id.Compare(b.id) })
	for _, o := range c.objects {
		if o.UID != "" {
			c.byUID[o.UID] = o
		}
		kind := o.id.GroupKind()
		c.byKind[kind] = append(c.byKind[kind], o)
		c.byNamespace[o.Namespace] = append(c.byNamespace[o.Namespace], o)
		c.scopes[scope{kind, o.Namespace}] = true
	}
	for _, o := range c.objects {
		c.linkToOwners(o)
	}
	for _, o := range c.objects {
		c.linkWitnesses(o)
		o.findAsked()
	}
	return c
}

func (c *cluster) isNamespaced(kind schema.GroupKind) bool {
	return c.namespaced[kind] || isBuiltInNamespaced(kind)
}

// isClusterScoped is not the opposite of isNamespaced: both are false for a custom kind that the input lacks.
func (c *cluster) isClusterScoped(kind schema.GroupKind) bool {
	if kind.Group == "" {
		return !isBuiltInNamespaced(kind)
	}
	return c.scopes[scope{kind, ""}]
}

// needsNamespace reports whether o, which has no namespace, is a manifest that kubectl would put in "default".
// The input does not say which custom kinds are cluster-scoped, so for those it goes by what o refers to.
func (c *cluster) needsNamespace(o *object) bool {
	switch {
	case c.isNamespaced(o.id.GroupKind()):
		return true
	case o.ResourceVersion != "", o.id.Group == "":
		return false
	case o.isPolicy():
		return !strings.HasPrefix(o.Kind, "Cluster")
	}
	return len(o.OwnerReferences) > 0 && len(c.namespaced) == 0
}

// spell returns kind as its objects have it. An ownerRef may have it in lower case.
func (c *cluster) spell(kind schema.GroupKind) schema.GroupKind { return cmp.Or(c.kinds[kind], kind) }

// find returns the object with that ID, or the cluster-scoped one of that kind and name, or nil.
func (c *cluster) find(id names.ID) *object {
	id.Kind = c.spell(id.GroupKind()).Kind
	if o := c.byID[id]; o != nil {
		return o
	}
	id.Namespace = ""
	return c.byID[id]
}

// whyGone says why an object that is not in the input must be gone, or returns "" if the input can't tell.
//
// A dump does not record what kubectl was asked for. inspect assumes that kinds were asked for whole,
// so another object of the same kind in the same namespace shows that this one would have been listed.
func (c *cluster) whyGone(id names.ID) string {
	switch {
	case c.scopes[scope{id.GroupKind(), ""}]:
		return fmt.Sprintf("the input has other %s objects, but not this one", id.Kind)
	case c.scopes[scope{id.GroupKind(), id.Namespace}]:
		return fmt.Sprintf("the input has other %s objects in that namespace, but not this one", id.Kind)
	}
	return ""
}

// errNotInInput is not ownership.ErrMissing: the owner may well be in the cluster.
var errNotInInput = errors.New("it is not in the input")

func (c *cluster) Get(_ context.Context, ref ownership.Ref) (metav1.Object, error) {
	if o := c.find(names.ID{Group: ref.Kind.Group, Kind: ref.Kind.Kind, Namespace: ref.Namespace, Name: ref.Name}); o != nil {
		return o, nil
	}
	return nil, errNotInInput
}
