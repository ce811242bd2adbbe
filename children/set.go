package children

import (
	"fmt"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/children/internal/reader"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
)

// Config describes one controller's owners and children.
type Config struct {
	// Owner is an object of the owners' kind, such as &Cache{}.
	Owner client.Object

	// Kinds has an object of every kind that is, or once was, a child. Sync
	// prunes only these kinds. Each may be typed, or an Unstructured with its
	// apiVersion and kind set. A kind that is no longer wanted may also be a
	// PartialObjectMetadata.
	//
	// A kind that the server doesn't serve is an error only when a child of that
	// kind is wanted. Otherwise Sync looks for the kind again once a minute at most.
	Kinds []client.Object

	// Marker stamps the children. If it has legacy schemes, Sync also finds the
	// children that they labelled. Sync prunes every child that it was not given,
	// so two Sets for one kind of owner need Markers with different keys.
	Marker *hashkey.Marker

	// Finalizer is kept on an owner only while the owner has a child that no
	// ownerRef can hold, and during a [Replace] with the policy Orphan. Leave it zero if
	// no owner ever has such a child. Use it for nothing else, another Set included,
	// because Sync removes it when the last such child is gone.
	Finalizer finalizers.Finalizer

	// DeleteData is optional. It returns true to delete a child that Sync would keep: an
	// unwanted child that is data, or any retained child of an owner that is being deleted.
	// It is not asked after an orphaning delete. Before each deletion, Sync reads the owner
	// live and asks again with that version. Sync does not wait for the child to go.
	//
	// Sync asks on every pass, so a change of policy also deletes what was kept earlier.
	//
	// An owner inherits the data of an earlier owner of its name. While the owner lives,
	// DeleteData is asked only about children that this very owner has wanted. If one of those
	// is retained and still exists when the owner is deleted, DeleteData is asked about the others too.
	//
	// The arguments have the Go types of Owner and Kinds. The function must not change them.
	DeleteData func(owner, child client.Object) bool

	// Namespaces is optional. If it is set, owners and children are only in these
	// namespaces, and Sync and [Set.Strays] list no other, so Roles there are enough.
	// Limit the manager's cache to them too. It is then an error to sync an owner in
	// another namespace, or to want a child that is cluster-scoped or in another
	// namespace. Such a child from earlier is not found, and is not deleted. With Remote,
	// these are namespaces of the remote cluster, and an owner may be anywhere.
	//
	// If one of them is deleted, its Roles go too, and Sync's lists there are forbidden. That
	// holds up the deletion of owners, unless the controller has the permission to get namespaces.
	Namespaces []string

	// Client sends the writes. It may read from a cache, as a manager's does.
	// After [Set.Watch], children are read from the manager's cache instead.
	Client client.Client

	// Live reads from the API server and never from a cache, as a manager's
	// GetAPIReader does.
	Live client.Reader

	// Remote is optional. If it is set, the children are in that cluster, and
	// Client and Live reach only the owners.
	Remote *Remote

	// Events is optional. Sync records Warning Events on the owner, at most five in a pass and a
	// count of the others. It does so for each [Problem] that needs a person (Lost, Failed, Conflict or
	// Stalled), each Suspect object, each time that [Apply] undoes another writer's change
	// (Reverted), and when it leaves pods or children without an owner (Replacing, Orphaned).
	Events events.EventRecorder
}

// Remote is a cluster that has the children of owners in another cluster. The
// fields are what a controller-runtime cluster.Cluster's GetClient, GetAPIReader
// and GetCache return. Each such cluster needs its own Set, Marker key and Finalizer.
//
// No child there gets an ownerRef, so the Config needs a Finalizer.
// While the cluster can't be reached, a deleted owner keeps the finalizer. That
// does not keep the manager from starting. A server that is starting may deny that
// it has a custom kind, so if it lacks one of Config.Kinds, the first deletion after
// each start of the controller waits 30 seconds.
type Remote struct {
	Client client.Client
	Live   client.Reader
	// Cache is needed only for [Set.Watch]. Add the cluster to the manager, which
	// starts it. The first pass starts its informers, and waits briefly for them.
	Cache cache.Cache
}

// Set keeps the children of all the owners of one controller. It is safe for
// concurrent use. Make one with [New].
type Set struct {
	scope       *reader.Scope
	owners      reader.Cluster
	ownerKind   *kinds.Kind
	deleteData  func(owner, child client.Object) bool
	remoteCache cache.Cache
	events      events.EventRecorder
	watcher     atomic.Pointer[reader.Watcher] // nil without Watch
}

// New returns a Set. It sends no request. An error wraps [hashkey.ErrInvalid].
func New(c Config) (*Set, error) {
	err := c.check()
	if err != nil {
		return nil, err
	}
	s := &Set{owners: reader.Cluster{Client: c.Client, Live: c.Live}, deleteData: c.DeleteData}
	s.scope = &reader.Scope{Cluster: s.owners, Finalizer: c.Finalizer, Namespaces: slices.Compact(slices.Sorted(slices.Values(c.Namespaces)))}
	if c.Remote != nil {
		s.scope.Cluster, s.remoteCache = reader.Cluster{Client: c.Remote.Client, Live: c.Remote.Live}, c.Remote.Cache
	}
	if !kinds.IsNil(c.Events) {
		s.events = c.Events
	}
	if s.ownerKind, err = kinds.New(c.Owner, c.Client); err != nil {
		return nil, invalid("Config.Owner: %w", err)
	}
	for i, example := range c.Kinds {
		k, err := kinds.New(example, s.scope.Client)
		if err != nil {
			return nil, invalid("Config.Kinds[%d]: %w", i, err)
		}
		if s.scope.Kinds.Find(k.GroupKind()) != nil {
			return nil, invalid("Config.Kinds has %s twice; list each kind once, in one version", k.GroupKind())
		}
		s.scope.Kinds = append(s.scope.Kinds, k)
	}
	if s.scope.Scheme, err = marks.NewScheme(c.Marker, s.ownerKind.GroupVersionKind, c.Remote != nil); err != nil {
		return nil, fmt.Errorf("children: %w", err)
	}
	return s, nil
}

func (c *Config) check() error {
	switch {
	case kinds.IsNil(c.Client), kinds.IsNil(c.Live):
		return invalid("Config needs both Client and Live; pass the manager's GetClient and GetAPIReader")
	case c.Remote != nil && (kinds.IsNil(c.Remote.Client) || kinds.IsNil(c.Remote.Live)):
		return invalid("Config.Remote needs both Client and Live; pass its cluster's GetClient and GetAPIReader")
	case c.Remote != nil && c.Finalizer == finalizers.Finalizer{}:
		return invalid("no ownerRef can hold a child in another cluster; set Config.Finalizer")
	case c.Marker.Key() == "":
		return invalid("Config needs a Marker; make one with hashkey.NewMarker")
	case len(c.Kinds) == 0:
		return invalid("Config.Kinds is empty; list every kind that is, or once was, a child")
	}
	for _, namespace := range c.Namespaces {
		if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
			return invalid("Config.Namespaces has %q, which can't be a namespace: %s", namespace, problems[0])
		}
	}
	return nil
}

func (s *Set) check() error {
	if s == nil || s.scope == nil {
		return invalid("the Set is nil or zero; make one with New")
	}
	return nil
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("children: %w: %w", hashkey.ErrInvalid, fmt.Errorf(format, args...))
}
