package children

import (
	"errors"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/fields"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/names"
)

// Option changes how a [Child] is owned or written. Options that don't go together
// are an error from [Set.Sync], before anything is written.
type Option interface{ addTo(*options) }

type options struct {
	life                marks.Life
	shared, adopt       bool
	claims, createFirst bool
	formers             []names.ID
	takeFields          []string
	createOnly          []fields.Path
	replace             metav1.DeletionPropagation
	replaceable         []fields.Path // nil without Replace; an empty path stands for the kind's immutable fields
	viewers             []viewer
	awaited             bool
	misuse              error
}

// viewer is an option that looks at a child.
type viewer struct {
	awaits bool
	like   client.Object // of the Go type that see takes
	see    func(client.Object) (ready bool)
}

type option func(*options)

func (f option) addTo(o *options) { f(o) }

func optionsOf(opts []Option) (all options) {
	for _, opt := range opts {
		if opt != nil {
			opt.addTo(&all)
		}
	}
	return all
}

// Shared lets several owners want one child, which is deleted when the last of
// them no longer does. An owner joins only an object that this Set created or
// adopted as a shared child. The Config needs a Finalizer.
//
// All owners must want the same content, or each must change only its own part
// with [Update]. Otherwise they overwrite each other for ever. What an owner wrote
// with Update stays after it leaves. If that must go, give each owner its own child.
//
// A shared child has no ownerRefs. It has a label and a stamp for each owner, so
// the server's limit on annotations allows it about a thousand owners.
func Shared() Option { return sharedOption{} }

type sharedOption struct{}

func (sharedOption) addTo(o *options) { o.shared = true }

// Adopt lets Sync take an existing object that has no other owner: a user's
// object, a copy of a child, or a child that was restored into another namespace.
// The object is then overwritten and deleted like any other child.
//
// Adopt also takes a child whose ownerRef points to an earlier owner of the same
// name. It never takes an object that has an ownerRef to anything else, or
// another owner's stamp.
func Adopt() Option { return adoptOption{} }

type adoptOption struct{}

func (adoptOption) addTo(o *options) { o.adopt = true }

// AdoptFrom does what [Adopt] does, and also moves the child from a former owner, which may be of any kind
// or group, and alive or gone. Repeat the option for each former owner.
//
// Sync takes an object that has only the former owner's marks: its stamp under any Marker key,
// its records, or an ownerRef with its group, kind and name. One write removes them all and adds
// the new owner's marks, and the object keeps its UID. The fields that the former Set applied
// become this one's, as with [TakeFields]. A retained child stays retained, and with [Claims],
// the claims move before their StatefulSet.
//
// Sync takes no shared child, and nothing that a third owner has. It waits while a former owner of
// the Set's own kind is being deleted, since the child may be the only sign of an orphaning delete.
//
// A former owner that still wants the child gets a conflict. One that stops wanting the child
// before it has moved deletes it, unless it is data. So give the option first.
//
// With the owner's own ID, AdoptFrom moves a child from another Marker key to this Set's.
func AdoptFrom(former names.ID) Option {
	return option(func(o *options) {
		if o.adopt, o.formers = true, append(o.formers, former); former.Kind == "" || former.Name == "" {
			o.misuse = errors.New("the ID that is given to AdoptFrom needs a kind and a name")
		}
	})
}

// TakeFields makes [Apply] take over the fields of other field managers, such as "helm",
// "kubectl-client-side-apply", or the one that the operator's older code used. Sync then removes each
// such field that the config lacks, now and later, and logs it. To take an object that is not yet
// the owner's, give [Adopt] too.
//
// Sync never removes a status, a finalizer, an ownerRef, anybody's stamp or record, a
// [CreateOnly] field, or the annotation helm.sh/resource-policy. It first tries the result in a
// dry run. If the server refuses that, the object stays as it was, and is not replaced.
//
// The option costs requests only while one of the managers has a field to take. If a cache strips
// managedFields, Sync reads the child live whenever it would compare it with its config.
func TakeFields(managers ...string) Option {
	managers = slices.Clone(managers)
	return option(func(o *options) {
		if o.takeFields = append(o.takeFields, managers...); len(managers) == 0 || slices.Contains(managers, "") {
			o.misuse = errors.New("the option TakeFields needs the name of each field manager")
		}
	})
}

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
// else's ownerRef, or against the deletion of its namespace by a user or with another owner.
//
// A child that has the option or the record can't have [Shared] or [DeleteFirst], and [Replace] never deletes it.
func Retain() Option { return lifeOption(marks.Retained) }

// Claims makes the PersistentVolumeClaims of a StatefulSet retained children too, as with
// [Retain]. It works with [Apply], [Update] and [Keep]. The Config needs a Finalizer, and
// PersistentVolumeClaim in Kinds. To delete a claim after a scale-down, the controller needs get on pods.
//
// Sync goes by the StatefulSet as it is stored, and only once that is the owner's. It creates
// no claim. It takes each one that has the set's name pattern and selector labels, also one
// that an earlier scale-down left, unless somebody else has it. With [Adopt], it also takes
// an unlabelled claim that the set uses. A claim in want that has the set's name pattern is retained too.
//
// While the owner lives, Config.DeleteData is asked about a claim only if its set is wanted with
// Claims, exists, and excludes the claim's ordinal. So a missing set is no scale-down. If Sync creates
// the set again with fewer replicas, that is a scale-down only if an Apply config sets replicas
// without [CreateOnly]. Otherwise the earlier number may have been an autoscaler's.
//
// After a scale-down, a claim is deleted only once its pod has gone. If the owner is being deleted and
// DeleteData gives up a claim, Sync first deletes the set, which would otherwise make the claim again.
//
// A claim that the set uses grows to its template's size, and never shrinks. To change a template,
// use [Replace] with the policy Orphan. If the server refuses the growth, that is a [Problem] but
// no error, and holds back nothing.
//
// Kubernetes must not delete the claims itself, so a persistentVolumeClaimRetentionPolicy that
// says Delete is ErrInvalid. If the stored one says so, Sync sets it to Retain with its first
// write to the set. It also removes a claim's ownerRefs to the set and its pods.
func Claims() Option { return option(func(o *options) { o.claims = true }) }

// CreateFirst is for a child on which the data after it in want depends, such as a generated
// password. The later children wait until it exists, as for [Await].
//
// Sync creates the child only if live reads show that none of that data exists: no later child
// that is retained or is a claim or a volume, and no claim of a later StatefulSet with [Claims]. Otherwise a
// new password would lock the data away, so Sync returns an error and a Problem with the reason
// Lost. To make a new one on purpose, leave the option out.
//
// If a later child has [Retain] or Claims, this one is retained too. Config.DeleteData is asked about it
// only when the owner is deleted, since the data may outlast its place in want. CreateFirst can't be combined with [Replace].
func CreateFirst() Option { return option(func(o *options) { o.createFirst = true }) }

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
func DeleteFirst() Option { return lifeOption(marks.DeletedFirst) }

type lifeOption marks.Life

func (l lifeOption) addTo(o *options) {
	if o.life != marks.Ordinary && o.life != marks.Life(l) {
		o.misuse = errors.New("it can have only one of Retain and DeleteFirst")
	}
	// A terminating owner's misuse is not reported, and must lose nothing.
	if o.life != marks.Retained {
		o.life = marks.Life(l)
	}
}

// Await makes the children after this one in want, and all pruning, wait until
// ready returns true. Until then Sync treats each later child as by [Keep], and
// reports it and the awaited child as Pending. That is no error, so a Job that
// has failed stops all that follows it. An awaited child is created only after a
// live read of the owner, so that a stale owner runs no Job a second time.
//
// The ready function gets a copy of the child, once the child is as this pass wants
// it: as the server just returned it, or as it was read if nothing had to be written.
// It never sees a child that failed, is being deleted or replaced, or is itself held
// back. Such a child is not ready. T is a pointer to the child's Go type, or
// *unstructured.Unstructured. If Await is repeated, each function must return true.
func Await[T client.Object](ready func(T) bool) Option {
	v := viewer{awaits: true}
	if t := reflect.TypeFor[T](); t.Kind() == reflect.Pointer && ready != nil {
		v.like = reflect.New(t.Elem()).Interface().(client.Object)
		v.see = func(child client.Object) bool { return ready(kinds.Clone(child).(T)) }
	}
	return v
}

// Into makes obj receive an [Apply] child, at the times when [Await] would see it.
// At other times obj is left untouched, so pass an empty object, and test its UID.
// obj is of the child's Go type, or Unstructured.
func Into(obj client.Object) Option { return into(obj) }

func into(obj client.Object) viewer {
	return viewer{like: obj, see: func(child client.Object) bool { kinds.Load(obj, child); return true }}
}

func (v viewer) addTo(o *options) {
	o.viewers = append(o.viewers, v)
	o.awaited = o.awaited || v.awaits
}

// CreateOnly makes [Apply] set a field when it creates the child, and leave it as
// stored from then on. The path is the keys that lead to the field, such as
// CreateOnly("spec", "replicas"). Give the option once for each field. If the path reaches
// a list, the rest of it applies to each item. A new item gets the config's value.
//
// An existing child keeps the field's value, or its absence, whatever the config
// gives or omits, also if it was written before the option was added. A config
// that differs only there costs no request. Use the option for replicas under an
// autoscaler, a generated password, or a list that another controller fills. In a
// Secret, "stringData" and "data" name the same field.
//
// A child that somebody deletes is created again from the config, so with a new
// password, unless it has [CreateFirst].
//
// Each write to an existing child takes one more request, to read the stored value.
//
// The path must not be empty, or name a field that the kind's
// Go type lacks. Within metadata it may name only the finalizers, or one label or
// annotation that is not a mark of Sync's. Otherwise, and with [Update] or [Keep],
// Sync returns ErrInvalid.
func CreateOnly(path ...string) Option {
	path = slices.Clone(path)
	return option(func(o *options) { o.createOnly = append(o.createOnly, path) })
}

// Replace makes [Apply] delete a child and create it again when the config changes
// a field that can't be changed, such as a Job's template. The policy says what
// becomes of the child's dependents: Foreground lets a Job's pods go before the new
// Job starts, and Orphan leaves a StatefulSet's pods for the new one to adopt.
//
// The path names the field that is worth a replacement, as for [CreateOnly]. Repeat the
// option, with one policy, for each such field. Without a path, Replace covers the immutable fields of
// a Deployment, ReplicaSet, StatefulSet, DaemonSet, Job, Service, ConfigMap, Secret, RoleBinding,
// ClusterRoleBinding, StorageClass or PriorityClass.
//
// Sync deletes the child only if all of these hold. Otherwise it returns the
// server's error, and says why the child stays.
//
//   - The server refused the apply as Invalid, and a dry run shows that it would accept the
//     config if those fields kept their stored values. So a rule against shrinking a disk,
//     or a policy against updates, destroys nothing.
//   - A dry run shows that the config can be created, so a typo destroys nothing. It
//     fails for a Service that asks for a nodePort that the old one holds. It can't show
//     that a clusterIP is free, so a Service that asks for another one is not replaced.
//   - The child was written from another config. So somebody's edit that can't be
//     undone is an error, and a config that differs on every pass is replaced for ever.
//   - The child is not retained, has no other owner's stamp, and has no [CreateOnly] field
//     that differs from the config.
//   - With Orphan, a workload keeps its selector and gains no claim template, so that the new
//     one can take the pods over.
//   - With another policy, deleting a StatefulSet would delete none of its claims. To check
//     that, the controller needs list on PersistentVolumeClaims.
//   - A live read shows that the owner has not changed.
//
// The child is then Pending until its name is free. Whatever others have written to the
// old child is lost. If the owner is deleted between the two halves of a replacement with
// Orphan, the pods run on, and a Warning Event says so.
//
// Only a Secret's data shows whether it was written from this config. So if a
// webhook rewrites the data of an immutable Secret at creation, the Secret is
// replaced after each start of the controller, and without [Set.Watch] for ever.
//
// Sync returns ErrInvalid for Replace with [Update], [Keep], [Shared], [Retain] or [CreateFirst], with no
// path on any other kind than those above, and for a PersistentVolumeClaim, PersistentVolume,
// Namespace or CustomResourceDefinition, whose deletion takes data with it.
func Replace(policy metav1.DeletionPropagation, path ...string) Option {
	path = slices.Clone(path)
	return option(func(o *options) {
		if o.replaceable != nil && o.replace != policy {
			o.misuse = errors.New("it has Replace with two policies; give each Replace the same one")
		}
		o.replace, o.replaceable = policy, append(o.replaceable, path)
	})
}
