package fidelity

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A user draws writes. Two users with the same seed draw the same writes, each with the UIDs and resourceVersions of
// its own side, for as long as the sides agree.
type user struct {
	*side
	rand *rand.Rand
}

// A write is one request.
type write struct {
	verb string
	at   slot
	text string // the rest, for a failure message
	send func(context.Context) error
}

func pick[T any](u user, from ...T) T { return from[u.rand.IntN(len(from))] }

func (u user) oneIn(n int) bool { return u.rand.IntN(n) == 0 }

func (u user) now() state { return u.history[len(u.history)-1] }

// slot picks a slot, and usually one that is as full or empty as asked.
func (u user) slot(full bool) slot {
	fitting := slices.DeleteFunc(slices.Clone(u.slots), func(at slot) bool { return (u.now()[at] != nil) != full })
	if len(fitting) == 0 || u.oneIn(8) {
		return pick(u, u.slots...)
	}
	return pick(u, fitting...)
}

// copyOf returns the object in a slot as the user knows it, which is now and then out of date.
func (u user) copyOf(at slot) *unstructured.Unstructured {
	obj := u.seen(at, pick(u, 0, 0, 0, 0, 0, 1, 3))
	// An earlier object's deletion time differs from the present one's only if the clock ticked between the deletes,
	// which the Cluster's never does. A server ignores such a change, but records it in managedFields.
	if live := u.now()[at]; live != nil && live.GetDeletionTimestamp() != nil && obj.GetDeletionTimestamp() != nil {
		obj.SetDeletionTimestamp(live.GetDeletionTimestamp())
	}
	return obj
}

func (u user) draw() write {
	if len(u.now()) < 4 && !u.oneIn(4) {
		return u.create()
	}
	return pick(u, u.create, u.create, u.update, u.update, u.mergePatch, u.jsonPatch, u.apply, u.apply, u.delete, u.delete)()
}

func (u user) create() write {
	at := u.slot(false)
	obj := at.object()
	if u.oneIn(10) {
		obj = u.copyOf(at) // as in a restore
		if !u.oneIn(3) {
			obj.SetResourceVersion("")
		}
	}
	u.addRef(obj)
	u.edit(obj, u.rand.IntN(4))
	text, form, dryRun := textOf(obj), u.form(obj), u.dryRun()
	return write{"create", at, fmt.Sprintf("%T %v %s", form, dryRun, text), func(ctx context.Context) error {
		return u.Create(ctx, form, &client.CreateOptions{DryRun: dryRun})
	}}
}

func (u user) update() write {
	at := u.slot(true)
	obj := u.copyOf(at)
	u.edit(obj, u.rand.IntN(3))
	if u.oneIn(4) {
		obj.SetUID("")
	}
	if u.oneIn(4) {
		obj.SetResourceVersion(pick(u, "", "0"))
	}
	if u.oneIn(2) {
		obj.SetManagedFields(nil)
	}
	form, opts := u.form(obj), client.UpdateOptions{DryRun: u.dryRun(), FieldManager: pick(u, "", "ann")}
	text := fmt.Sprintf("%T %v %q %s", form, opts.DryRun, opts.FieldManager, textOf(obj))
	if u.oneIn(5) {
		return write{"update status", at, text, func(ctx context.Context) error {
			return u.Status().Update(ctx, form, &client.SubResourceUpdateOptions{UpdateOptions: opts})
		}}
	}
	return write{"update", at, text, func(ctx context.Context) error { return u.Update(ctx, form, &opts) }}
}

func (u user) mergePatch() write {
	at := u.slot(true)
	before := u.copyOf(at)
	after := before.DeepCopy()
	u.edit(after, u.rand.IntN(3))
	// A server merges refs that a patch repeats, and then stores the same object again if the clock has ticked.
	if refs := after.GetOwnerReferences(); hasRepeats(refs) {
		after.SetOwnerReferences(refs[:1])
	}
	// A field that only after has goes into the patch, as a precondition.
	if u.oneIn(3) {
		before.SetUID("")
	}
	if u.oneIn(3) {
		before.SetResourceVersion("")
	}
	data := must(client.MergeFrom(before).Data(after))
	if u.oneIn(4) {
		return u.patch("strategic patch", at, types.StrategicMergePatchType, data)
	}
	return u.patch("merge patch", at, types.MergePatchType, data)
}

func hasRepeats(refs []metav1.OwnerReference) bool {
	distinct := map[string]bool{}
	for _, ref := range refs {
		distinct[ref.String()] = true
	}
	return len(distinct) < len(refs)
}

func (u user) jsonPatch() write {
	at := u.slot(true)
	obj := u.copyOf(at)
	op := func(op, field string, value any) map[string]any {
		return map[string]any{"op": op, "path": "/metadata/" + field, "value": value}
	}
	guard := pick(u,
		op("test", "uid", obj.GetUID()),
		op("replace", "uid", obj.GetUID()),
		op("test", "resourceVersion", obj.GetResourceVersion()),
		op("replace", "resourceVersion", obj.GetResourceVersion()),
		op("test", "finalizers", obj.GetFinalizers()))
	change := pick(u,
		op("add", "finalizers/-", "example.com/a"),
		op("add", "finalizers", []string{"example.com/b"}),
		op("remove", "finalizers/0", nil),
		op("remove", "finalizers/0", nil),
		op("remove", "ownerReferences/0", nil),
		op("add", "labels/x", "3"))
	return u.patch("JSON patch", at, types.JSONPatchType, must(json.Marshal([]any{guard, change})))
}

func (u user) patch(verb string, at slot, t types.PatchType, data []byte) write {
	form, opts := u.formOrMetadata(at.object()), client.PatchOptions{DryRun: u.dryRun(), FieldManager: pick(u, "", "ann")}
	return u.sendPatch(verb, at, form, client.RawPatch(t, data), opts)
}

func (u user) sendPatch(verb string, at slot, form client.Object, p client.Patch, opts client.PatchOptions) write {
	text := fmt.Sprintf("%T %v %q force=%v %s", form, opts.DryRun, opts.FieldManager, ptr.Deref(opts.Force, false), must(p.Data(form)))
	if _, partial := form.(*metav1.PartialObjectMetadata); !partial && u.oneIn(6) {
		return write{verb + " status", at, text, func(ctx context.Context) error {
			return u.Status().Patch(ctx, form, p, &client.SubResourcePatchOptions{PatchOptions: opts})
		}}
	}
	return write{verb, at, text, func(ctx context.Context) error { return u.Patch(ctx, form, p, &opts) }}
}

func (u user) apply() write {
	at := u.slot(!u.oneIn(3))
	obj, known := at.object(), u.copyOf(at)
	u.edit(obj, u.rand.IntN(5))
	// Apply configurations leave out empty lists. A server would store one in a custom object, and never show it.
	obj.SetFinalizers(append([]string(nil), obj.GetFinalizers()...))
	obj.SetOwnerReferences(append([]metav1.OwnerReference(nil), obj.GetOwnerReferences()...))
	obj.SetResourceVersion(pick(u, "", "", "", "1", known.GetResourceVersion(), known.GetResourceVersion()))
	obj.SetUID(pick(u, "", "", known.GetUID()))
	manager, force, dryRun := pick(u, "ann", "bob"), ptr.To(u.oneIn(2)), u.dryRun()
	if u.oneIn(2) {
		return u.sendPatch("apply patch", at, u.formOrMetadata(at.object()), client.RawPatch(types.ApplyPatchType, must(obj.MarshalJSON())),
			client.PatchOptions{FieldManager: manager, Force: force, DryRun: dryRun})
	}
	return write{"apply", at, fmt.Sprintf("%v %q force=%v %s", dryRun, manager, *force, textOf(obj)), func(ctx context.Context) error {
		return u.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), &client.ApplyOptions{FieldManager: manager, Force: force, DryRun: dryRun})
	}}
}

func (u user) delete() write {
	at := u.slot(true)
	known, opts := u.copyOf(at), &client.DeleteOptions{DryRun: u.dryRun(), Preconditions: &metav1.Preconditions{}}
	if u.oneIn(3) {
		opts.Preconditions.UID = ptr.To(known.GetUID())
	}
	if u.oneIn(3) {
		opts.Preconditions.ResourceVersion = ptr.To(known.GetResourceVersion())
	}
	verb := "delete"
	if policy := pick(u, "", metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan); policy != "" {
		verb, opts.PropagationPolicy = verb+" "+string(policy), &policy
	}
	form := u.formOrMetadata(at.object())
	return write{verb, at, fmt.Sprintf("%T %s", form, must(json.Marshal(opts.AsDeleteOptions()))), func(ctx context.Context) error {
		return u.Delete(ctx, form, opts)
	}}
}

// edit makes n changes to obj.
func (u user) edit(obj *unstructured.Unstructured, n int) {
	for range n {
		pick(u, u.setLabel, u.setContent, u.setContent, u.toggleFinalizer, u.toggleFinalizer, u.addRef, u.addRef, u.dropRef)(obj)
	}
}

func (u user) setLabel(obj *unstructured.Unstructured) {
	obj.SetLabels(map[string]string{pick(u, "x", "y"): pick(u, "1", "1", "1", "2", "2", "2", "2", "not valid")})
}

func (u user) setContent(obj *unstructured.Unstructured) {
	key, n := pick(u, "x", "y"), pick[int64](u, 1, 2)
	set := func(value any, path ...string) { _ = unstructured.SetNestedField(obj.Object, value, path...) }
	switch status := u.oneIn(2); {
	case obj.GroupVersionKind() == configMap:
		set(fmt.Sprint(n), "data", key)
	case obj.GroupVersionKind() == clusterRole:
		set(fmt.Sprint(n), "metadata", "annotations", key)
	case obj.GroupVersionKind() == budget && status:
		set(n, "status", "currentHealthy")
	case obj.GroupVersionKind() == budget:
		set(n, "spec", "minAvailable")
	case status:
		set(fmt.Sprint(n), "status", key)
	default:
		set(fmt.Sprint(n), "spec", key)
	}
}

func (u user) toggleFinalizer(obj *unstructured.Unstructured) {
	finalizers, name := obj.GetFinalizers(), pick(u, "example.com/a", "example.com/a", "example.com/b")
	if i := slices.Index(finalizers, name); i >= 0 {
		obj.SetFinalizers(slices.Delete(finalizers, i, i+1))
	} else {
		obj.SetFinalizers(append(finalizers, name))
	}
}

// addRef usually adds a ref that is legal. Otherwise the owner may be gone, in another namespace, or obj itself.
func (u user) addRef(obj *unstructured.Unstructured) {
	legal := slices.DeleteFunc(slices.Clone(u.slots), func(at slot) bool {
		reachable := at.namespace == "" || at.namespace == obj.GetNamespace()
		itself := at.kind == obj.GroupVersionKind() && at.name == obj.GetName()
		return u.now()[at] == nil || !reachable || itself
	})
	var owner *unstructured.Unstructured
	switch {
	case u.oneIn(6):
		owner = u.copyOf(pick(u, u.slots...))
	case len(legal) > 0:
		owner = u.seen(pick(u, legal...), 0)
	default:
		return
	}
	blocks := pick(u, nil, ptr.To(true), ptr.To(true))
	if isWaiting(owner) {
		blocks = ptr.To(true) // see whyOrderMatters
	}
	obj.SetOwnerReferences(append(obj.GetOwnerReferences(), metav1.OwnerReference{
		APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID(),
		Controller: pick(u, nil, nil, ptr.To(true)), BlockOwnerDeletion: blocks,
	}))
}

func (u user) dropRef(obj *unstructured.Unstructured) {
	if refs := obj.GetOwnerReferences(); len(refs) > 0 {
		obj.SetOwnerReferences(refs[1:])
	}
}

func (u user) dryRun() []string {
	if u.oneIn(25) {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// form returns obj as it is or, if its kind has a Go type, typed.
func (u user) form(obj *unstructured.Unstructured) client.Object {
	typed, err := u.Scheme().New(obj.GroupVersionKind())
	if err != nil || u.oneIn(2) {
		return obj
	}
	return must(typed.(client.Object), runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed))
}

func (u user) formOrMetadata(obj *unstructured.Unstructured) client.Object {
	if !u.oneIn(3) {
		return u.form(obj)
	}
	partial := &metav1.PartialObjectMetadata{}
	return must(partial, runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, partial))
}

func textOf(obj *unstructured.Unstructured) string {
	obj = obj.DeepCopy()
	if len(obj.GetManagedFields()) > 0 {
		_ = unstructured.SetNestedField(obj.Object, "...", "metadata", "managedFields")
	}
	return string(must(json.Marshal(obj.Object)))
}
