package fakeserver

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// This file creates, updates and deletes. Checks come in an API server's order, so that a request with two faults
// gets the same error.

// defaultManager owns the fields of a write that names no field manager.
const defaultManager = "childrentest"

// A request is what all writes have in common.
type request struct {
	kind        servedKind
	key         Key
	subresource string // empty or "status"
	manager     string
	dryRun      bool
	collector   bool
}

func (k servedKind) request(namespace, name string) request {
	if k.clusterWide {
		namespace = ""
	}
	return request{kind: k, key: Key{k.GroupKind(), namespace, name}}
}

func (r request) conflict(format string, args ...any) error {
	return apierrors.NewConflict(r.kind.resource().GroupResource(), r.key.Name, fmt.Errorf(format, args...))
}

// get returns what r names, which the caller must not change.
func (s *Server) get(r request) (*unstructured.Unstructured, error) {
	u := s.Objects[r.key]
	if u == nil {
		return nil, apierrors.NewNotFound(r.kind.resource().GroupResource(), r.key.Name)
	}
	return inVersion(u, r.kind.GroupVersionKind), nil
}

// add stores one of the objects given to New.
func (s *Server) add(u *unstructured.Unstructured) error {
	r := s.Kinds.byKind[u.GroupVersionKind()].request(u.GetNamespace(), u.GetName())
	if u.GetDeletionTimestamp() != nil && len(u.GetFinalizers()) == 0 {
		return errors.New("it has a deletionTimestamp and no finalizer, so it would be gone")
	}
	uid := u.GetUID()
	u.SetResourceVersion("")
	u, err := r.track(nil, u)
	if err != nil {
		return err
	}
	u.SetUID(uid)
	return s.insert(r, u)
}

// post is a Create.
func (s *Server) post(r request, u *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	wipeSystemFields(u)
	dropRepeatedRefs(u)
	u, err := r.track(nil, u)
	if err != nil {
		return nil, err
	}
	return s.create(r, u)
}

// create stores u, whose managedFields are up to date, as a new object.
func (s *Server) create(r request, u *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	wipeSystemFields(u)
	u, err := s.admit(r, u)
	if err != nil {
		return nil, err
	}
	if r.kind.has(firstGeneration) {
		u.SetGeneration(1)
	}
	if r.kind.hasStatus {
		empty, err := r.kind.empty()
		if err != nil {
			return nil, err
		}
		copyStatus(u, empty)
	}
	return u, s.insert(r, u)
}

// insert fills in what u lacks of a stored object, and stores it.
func (s *Server) insert(r request, u *unstructured.Unstructured) error {
	if u.GetName() == "" && u.GetGenerateName() != "" {
		r.key.Name = fmt.Sprintf("%.58s%05d", u.GetGenerateName(), s.Version%100000)
		u.SetName(r.key.Name)
	}
	u.SetNamespace(r.key.Namespace)
	if u.GetUID() == "" {
		u.SetUID(s.nextUID())
	}
	if u.GetCreationTimestamp().Time.IsZero() {
		u.SetCreationTimestamp(s.now)
	}
	if u.GetGeneration() == 0 && r.kind.has(firstGeneration) {
		u.SetGeneration(1)
	}
	dropRepeatedRefs(u)
	if err := s.checkNodePorts(r, u, nil); err != nil {
		return err
	}
	if err := r.kind.validate(u, nil); err != nil {
		return err
	}
	if versionOf(u) != "" && !r.dryRun {
		return apierrors.NewInternalError(errors.New("resourceVersion should not be set on objects to be created"))
	}
	if s.Objects[r.key] != nil {
		return apierrors.NewAlreadyExists(r.kind.resource().GroupResource(), r.key.Name)
	}
	s.commit(r, u)
	return nil
}

// put is an Update.
func (s *Server) put(r request, u *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	old, missing := s.get(r)
	creates := r.subresource == "" && r.kind.has(createsOnUpdate)
	if missing != nil && !creates {
		return nil, missing
	}
	if uid := u.GetUID(); uid != "" {
		if err := r.check(cmp.Or(old, &unstructured.Unstructured{}), &metav1.Preconditions{UID: &uid}); err != nil {
			return nil, err
		}
	}
	dropRepeatedRefs(u)
	u, err := r.track(old, u)
	if err != nil {
		return nil, err
	}
	if old == nil {
		u.SetResourceVersion("")
		return s.create(r, u)
	}
	return s.update(r, old, u)
}

// update replaces old with u, whose managedFields are up to date.
func (s *Server) update(r request, old, u *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	u, err := s.admit(r, u)
	if err != nil {
		return nil, err
	}
	switch version := versionOf(u); {
	case version == "" && r.kind.has(needsVersion):
		return nil, apierrors.NewInvalid(r.key.Kind, r.key.Name, field.ErrorList{
			field.Invalid(metadataPath.Child("resourceVersion"), 0, "must be specified for an update"),
		})
	case version != "" && version != old.GetResourceVersion():
		return nil, r.conflict("the object has been modified; please apply your changes to the latest version and try again")
	}
	switch {
	case r.subresource != "":
		u = r.kind.afterStatusWrite(u, old)
	case r.kind.hasStatus:
		copyStatus(u, old)
	}
	keepSystemFields(u, old)
	r.kind.keepClusterIP(u, old)
	if r.subresource == "" && r.kind.startsGeneration(u, old) {
		u.SetGeneration(old.GetGeneration() + 1)
	}
	dropRepeatedRefs(u)
	if err := s.checkNodePorts(r, u, old); err != nil {
		return nil, err
	}
	if err := r.kind.validate(u, old); err != nil {
		return nil, err
	}
	switch {
	case old.GetDeletionTimestamp() != nil && len(u.GetFinalizers()) == 0:
		s.commit(r, nil)
	case !reflect.DeepEqual(u.Object, old.Object):
		s.commit(r, u)
	}
	return u, nil
}

func wipeSystemFields(u *unstructured.Unstructured) {
	for _, name := range []string{"uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"} {
		unstructured.RemoveNestedField(u.Object, "metadata", name)
	}
}

// keepSystemFields gives u the metadata of old that no client can change.
func keepSystemFields(u, old *unstructured.Unstructured) {
	u.SetNamespace(old.GetNamespace())
	u.SetResourceVersion(old.GetResourceVersion())
	u.SetGeneration(old.GetGeneration())
	u.SetCreationTimestamp(old.GetCreationTimestamp())
	if u.GetUID() == "" {
		u.SetUID(old.GetUID())
	}
	if old.GetDeletionTimestamp() != nil {
		u.SetDeletionTimestamp(old.GetDeletionTimestamp())
	}
	if u.GetDeletionGracePeriodSeconds() == nil {
		u.SetDeletionGracePeriodSeconds(old.GetDeletionGracePeriodSeconds())
	}
}

func (s *Server) delete(r request, opts *metav1.DeleteOptions) error {
	old, err := s.get(r)
	if err != nil {
		return err
	}
	if err := r.check(old, opts.Preconditions); err != nil {
		return err
	}
	finalizers := cascadeFinalizers(r.kind, old.GetFinalizers(), opts)
	if len(finalizers) == 0 {
		// A server loses track of the resourceVersion when a delete takes away the collector's finalizer.
		byVersion := opts.Preconditions != nil && opts.Preconditions.ResourceVersion != nil
		if byVersion && len(old.GetFinalizers()) > 0 && !r.dryRun {
			return r.conflict("a delete that removes the last finalizer can't have a resourceVersion precondition")
		}
		s.commit(r, nil)
		return nil
	}
	u := old.DeepCopy()
	u.SetFinalizers(finalizers)
	if u.GetDeletionTimestamp() == nil {
		u.SetDeletionTimestamp(&s.now)
		u.SetDeletionGracePeriodSeconds(ptr.To[int64](0))
		if u.GetGeneration() > 0 {
			u.SetGeneration(u.GetGeneration() + 1)
		}
	}
	if !reflect.DeepEqual(u.Object, old.Object) {
		s.commit(r, u)
	}
	return nil
}

// cascadeFinalizers returns finalizers with the collector's finalizer for the delete's cascade policy, and no other
// of the collector's. A delete that names no policy takes it from the finalizers, or else from the kind.
func cascadeFinalizers(k servedKind, finalizers []string, opts *metav1.DeleteOptions) []string {
	policy, orphan := k.defaultPolicy(), opts.OrphanDependents //nolint:staticcheck // a server still obeys it
	switch {
	case opts.PropagationPolicy != nil:
		policy = *opts.PropagationPolicy
	case orphan != nil && *orphan:
		policy = metav1.DeletePropagationOrphan
	case orphan != nil:
		policy = metav1.DeletePropagationBackground
	case slices.ContainsFunc(finalizers, isCollectors):
		return finalizers
	}
	want := map[metav1.DeletionPropagation]string{
		metav1.DeletePropagationOrphan:     metav1.FinalizerOrphanDependents,
		metav1.DeletePropagationForeground: metav1.FinalizerDeleteDependents,
	}[policy]
	if want != "" && slices.Contains(finalizers, want) {
		return finalizers
	}
	finalizers = slices.DeleteFunc(finalizers, isCollectors)
	if want != "" {
		finalizers = append(finalizers, want)
	}
	return finalizers
}

func isCollectors(finalizer string) bool {
	return finalizer == metav1.FinalizerOrphanDependents || finalizer == metav1.FinalizerDeleteDependents
}

func (r request) check(u *unstructured.Unstructured, p *metav1.Preconditions) error {
	switch {
	case p == nil:
	case p.UID != nil && *p.UID != u.GetUID():
		return r.conflict("the UID in the precondition (%s) does not match the UID in record (%s)", *p.UID, u.GetUID())
	case p.ResourceVersion != nil && *p.ResourceVersion != u.GetResourceVersion():
		return r.conflict("the ResourceVersion in the precondition (%s) does not match the ResourceVersion in record (%s)",
			*p.ResourceVersion, u.GetResourceVersion())
	}
	return nil
}

// versionOf returns u's resourceVersion. To a server, "0" is none.
func versionOf(u *unstructured.Unstructured) string {
	if version := u.GetResourceVersion(); version != "0" {
		return version
	}
	return ""
}

func copyStatus(to, from *unstructured.Unstructured) {
	delete(to.Object, "status")
	if status, ok := from.Object["status"]; ok {
		to.Object["status"] = status
	}
}

func dropRepeatedRefs(u *unstructured.Unstructured) {
	var refs []metav1.OwnerReference
	for _, ref := range u.GetOwnerReferences() {
		if !slices.ContainsFunc(refs, func(kept metav1.OwnerReference) bool { return reflect.DeepEqual(kept, ref) }) {
			refs = append(refs, ref)
		}
	}
	u.SetOwnerReferences(refs)
}
