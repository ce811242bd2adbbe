package children

import (
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Child is one object that an owner wants. Make one with [Update], [Apply]
// or [Keep], and pass it to [Set.Sync].
type Child struct {
	obj    client.Object
	mutate func() error
	config runtime.ApplyConfiguration
	keep   bool
	options
}

// Update returns a child that is written as by controllerutil.CreateOrUpdate.
// Set obj's name, and its namespace unless the kind is cluster-scoped. If the
// child exists, Sync overwrites obj with it. Sync then marks obj, calls mutate,
// and creates the child, or sends what has changed as a merge patch, which fails if the
// child has changed meanwhile. If any item of a list has changed, the patch has the whole list.
// Afterwards obj holds the child, unless Sync left it Pending or returned an error for it.
//
// The mutate function must keep obj's name, and the labels, annotations and
// ownerRefs that Sync put on it: add labels with kinship's labels.MergeInto or a
// labels.Tracker, and don't assign the whole map. It should set single fields,
// because replacing a whole spec erases the server's defaults and costs a write
// on every pass. Sync may call it several times, or not at all. A nil mutate creates obj
// as it is, and never changes its content.
func Update(obj client.Object, mutate func() error, opts ...Option) Child {
	return Child{obj: obj, mutate: mutate, options: optionsOf(opts)}
}

// Apply returns a child that is written by server-side apply. The config is one
// of client-go's apply configurations, or the result of
// client.ApplyConfigurationFromUnstructured. Sync does not change it.
//
// The field manager is the Marker's key. Sync takes back each field of config
// that somebody changed, restores the order of its list items, removes a field
// that an earlier config had and this one lacks, and leaves all other fields
// alone. A Secret's stringData is applied as data, and a port's protocol of "" as
// no protocol. A status is applied only to a kind with no status subresource.
//
// Sync sends no request while the child is as config says. The server may store
// less than it was given, as when a feature gate drops a field. With [Set.Watch],
// such a child costs one request after each start of the controller. Without it,
// the child costs one on every pass.
//
// The server removes a field only if no other manager has set it too. So a field stays if
// it was written by Update, by Helm or by a restore, unless the child has [TakeFields].
//
// Sync finds drift through the child's managedFields. If a cache strips those,
// Sync misses a changed status, a key that was added to an atomic map such as a
// nodeSelector, and the removal of a field that was given as false, 0, "" or {}.
// A value that the server normalises, and a list that holds somebody else's
// item, then cost requests as a dropped field does.
//
// Sync applies every config as Unstructured. So a client with controller-runtime's
// EnableReadYourWritesConsistency starts a second informer for a kind that is typed
// in Config.Kinds. To avoid that, give the Set a client without that option.
func Apply(config runtime.ApplyConfiguration, opts ...Option) Child {
	return Child{config: config, options: optionsOf(opts)}
}

// Keep returns a child that stays as it is, if it exists. Use it for a child whose
// content can't be worked out now, or for a paused owner. Set obj's name and namespace as for [Update].
//
// Sync neither creates nor prunes the child, and changes only its marks: it gets back a lost
// ownerRef or stamp. A child that is shared, is retained or has [DeleteFirst] stays so without the
// option. [Retain], DeleteFirst, [Await], [Claims] and [CreateFirst] work as on any other child.
//
// obj receives the child. Its UID is empty, and there is no error, if the name is
// free in the cache, or the object is somebody else's or is being deleted. For an
// owner that is being deleted, obj is left untouched.
func Keep(obj client.Object, opts ...Option) Child {
	return Child{obj: obj, keep: true, options: optionsOf(opts)}
}
